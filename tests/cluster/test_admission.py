"""The pods that are loaded from a chart equal those that a real control plane makes of it."""

import json
import re
from collections import defaultdict
from typing import NamedTuple

import pytest

from kubesched import Quantity
from kubesched_scheduler.manifests import from_manifest, load_inputs, to_manifest
from kubesched_scheduler.manifests.defaults import complete_pod_level_resources
from kubesched_scheduler.stock import NEWEST
from support.charts import CHART, NODES, REPLICAS
from support.cluster import Process, control_plane, program
from support.stock_oracle import version_of

pytestmark = pytest.mark.cluster

CONTROLLERS = (
    "cronjob,daemonset,deployment,horizontalpodautoscaling,job,replicaset,replicationcontroller,"
    "serviceaccount,statefulset,ephemeral-volume"
)
HASHES = ("pod-template-hash", "controller-revision-hash")
CLAIM = "PersistentVolumeClaim"
UID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def comparable(pod):
    """Without what a cluster draws at random or reads from its clock."""
    metadata = pod["metadata"]
    for key in ("creationTimestamp", "managedFields", "resourceVersion"):
        metadata.pop(key, None)
    if "generateName" in metadata and metadata["ownerReferences"][0]["kind"] != "StatefulSet":
        del metadata["name"]
    for condition in pod["status"].get("conditions", ()):
        condition.pop("lastTransitionTime", None)
    # A StatefulSet's claims come in the order of a Go map.
    pod["spec"].get("volumes", []).sort(key=lambda volume: volume["name"])
    text = json.dumps(pod, sort_keys=True)
    for key in metadata["labels"].keys() & HASHES:
        text = text.replace(metadata["labels"][key].rpartition("-")[2], "HASH")
    text = re.sub(r"kube-api-access-\w{5}", "kube-api-access", re.sub(UID, "UID", text))
    return re.sub(r"(?<=-)\d{8}\b", "MINUTE", text)


def by_case(pods):
    cases = defaultdict(list)
    for text in sorted(comparable(to_manifest(pod)) for pod in pods):
        cases[json.loads(text)["metadata"]["labels"]["case"]].append(json.loads(text))
    return cases


class Made(NamedTuple):
    pods: dict
    implied: dict
    version: tuple = NEWEST


def implied(objects):
    """Return what the scheduler reads of each claim and ReplicaSet, with no hashes."""
    found = {}
    for each in objects:
        kind, metadata, spec = each["kind"], each["metadata"], each.get("spec")
        owners = [(owner["kind"], owner["name"]) for owner in metadata.get("ownerReferences", ())]
        if kind == CLAIM:
            size = Quantity(spec.pop("resources")["requests"]["storage"])
            found[kind, metadata["name"]] = metadata.get("labels", {}), owners, spec, size
        elif kind == "ReplicaSet" and spec.get("replicas") != 0:
            labels = spec["selector"]["matchLabels"]
            found[kind, labels["case"]] = sorted(labels), owners
    return found


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    file = tmp_path_factory.mktemp("chart") / "chart.json"
    # A file may have a policy after the pods that it applies to.
    file.write_text(json.dumps([*reversed(CHART), *NODES]))
    inputs = load_inputs(file, file, replicas=True, warn=pytest.fail)
    return Made(by_case(inputs.pods), implied(map(to_manifest, inputs.objects)))


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    folder, manager = tmp_path_factory.mktemp("admission"), program("kube-controller-manager")
    # Nothing would take the not-ready taint off a node again.
    with control_plane(folder, ["--disable-admission-plugins=TaintNodesByCondition"]) as cluster:
        cluster.create_nodes(NODES)
        command = [manager, f"--kubeconfig={cluster.kubeconfig()}", f"--controllers={CONTROLLERS}"]
        command += ["--secure-port=0", "--leader-elect=false", "--kube-api-qps=1000"]
        command += ["--horizontal-pod-autoscaler-sync-period=1s"]
        with Process(command, folder / "controllers.log") as controllers:
            for manifest in CHART:
                apply(cluster, controllers, manifest)

            def all_started():
                pods = cluster.request("GET", "/api/v1/pods")["items"]
                return pods if len(pods) >= sum(REPLICAS.values()) else None

            pods = controllers.wait_for(all_started, "the pods")
            objects = controllers.wait_for(lambda: with_claims(cluster, pods), "the claims")
        version = version_of(cluster)
    views = (from_manifest(pod, "Pod", defaults=False, warn=pytest.fail) for pod in pods)
    return Made(by_case(views), implied(objects), version)


def with_claims(cluster, pods):
    """Return the claims and ReplicaSets, once each ephemeral volume has its claim."""
    found = json.loads(cluster.kubectl("get", "pvc,replicasets", "-A", "-o", "json"))["items"]
    volumes = (volume for pod in pods for volume in pod["spec"].get("volumes", ()))
    wanted = sum("ephemeral" in each or "persistentVolumeClaim" in each for each in volumes)
    return found if sum(each["kind"] == CLAIM for each in found) >= wanted else None


def apply(cluster, controllers, manifest):
    if manifest["kind"] == "Pod":
        namespace = manifest["metadata"].get("namespace", "default")
        account = f"/api/v1/namespaces/{namespace}/serviceaccounts/default"
        controllers.wait_for(lambda: cluster.answers(account), "the default account")
    cluster.create(manifest)
    if manifest["kind"] == "CronJob":
        # It is overdue then, and starts a Job at once.
        path = cluster.resource("batch/v1", "CronJob").path(name=manifest["metadata"]["name"])
        overdue = {"status": {"lastScheduleTime": "2020-06-01T00:00:00Z"}}
        cluster.request("PATCH", f"{path}/status", overdue)


@pytest.mark.parametrize("case", REPLICAS)
def test_the_pods_are_the_same(ours, theirs, case):
    if theirs.version < (1, 37):  # It fills in less of a pod's own limits and requests.
        for pod in theirs.pods[case]:
            complete_pod_level_resources(pod)
    assert ours.pods[case] == theirs.pods[case]
    assert len(ours.pods[case]) == REPLICAS[case]


def test_the_claims_and_replica_sets_are_the_same(ours, theirs):
    assert {CLAIM, "ReplicaSet"} == {kind for kind, _ in theirs.implied}
    assert ours.implied == theirs.implied
