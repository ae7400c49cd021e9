"""What the stock scheduler's rules read besides pods and nodes, whether written or implied."""

import pytest

from kubesched_scheduler.cluster import Store
from kubesched_scheduler.manifests import load_pods, reason_to_stay, to_manifest
from support.charts import NODES, autoscaler, named, pod, workload

CLAIM = "PersistentVolumeClaim"
REQUEST = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
KINDS = {
    "PersistentVolume": ("v1", "x"),
    CLAIM: ("v1", "shop/x"),
    "StorageClass": ("storage.k8s.io/v1", "x"),
    "CSINode": ("storage.k8s.io/v1", "x"),
    "CSIDriver": ("storage.k8s.io/v1", "x"),
    "VolumeAttachment": ("storage.k8s.io/v1", "x"),
    "Namespace": ("v1", "x"),
    "Service": ("v1", "shop/x"),
    "PodDisruptionBudget": ("policy/v1", "shop/x"),
    "DeviceClass": ("resource.k8s.io/v1", "x"),
}


def of_kind(found, kind):
    return {each.address: to_manifest(each) for each in found.objects if each.kind == kind}


def storage_class(name, created=None):
    annotations = {"storageclass.kubernetes.io/is-default-class": "true"}
    metadata = {"name": name, "annotations": annotations, "creationTimestamp": created}
    return {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": metadata}


def owned(name, kind, owner, **labels):
    reference = {"apiVersion": "apps/v1", "kind": kind, "name": owner, "controller": True}
    metadata = {"name": name, "labels": labels, "ownerReferences": [reference | {"uid": "u"}]}
    return pod(name, nodeName="ssd") | {"metadata": metadata}


@pytest.mark.parametrize("in_nodes", [True, False])
def test_each_kind_reaches_the_store_from_either_file(inputs, in_nodes):
    # Charts often give a namespace to kinds that have none. The API server drops it.
    objects = [named(kind, "x", "shop") | {"apiVersion": v} for kind, (v, _) in KINDS.items()]
    found = inputs(NODES + objects * in_nodes, [pod("a"), *objects * (not in_nodes)])
    store = Store(found.objects)
    assert [kind for kind, (v, key) in KINDS.items() if key not in store.objects(v, kind)] == []


def test_a_deployment_implies_the_replica_set_that_owns_its_pods(inputs):
    web = workload("Deployment", "web", replicas=2)
    web["spec"]["template"]["metadata"]["labels"]["not-selected"] = "yes"
    found = inputs(NODES, [web], replicas=True)
    [made] = of_kind(found, "ReplicaSet").values()
    for each in found.pods:
        metadata = each.view.metadata
        [owner] = metadata.owner_references
        assert (owner.name, owner.uid) == (made["metadata"]["name"], made["metadata"]["uid"])
        selected = {"case": "web", "pod-template-hash": metadata.labels["pod-template-hash"]}
        assert made["spec"]["selector"] == {"matchLabels": selected}


def test_a_dump_without_controllers_implies_them_by_the_labels_that_pods_share(inputs):
    running = [owned(f"web-{n}", "ReplicaSet", "web", app="web", own=str(n)) for n in (0, 1)]
    lone = {"app": "db", "statefulset.kubernetes.io/pod-name": "db-0"}
    given = workload("ReplicaSet", "given")
    running += [
        owned("db-0", "StatefulSet", "db", **lone),
        owned("g", "ReplicaSet", "given", a="b"),
    ]
    found = inputs([*NODES, *running, given], [pod("new")])
    controllers = of_kind(found, "ReplicaSet") | of_kind(found, "StatefulSet")
    assert {key: each["spec"]["selector"]["matchLabels"] for key, each in controllers.items()} == {
        "default/web": {"app": "web"},
        "default/db": {"app": "db"},
        "default/given": {"case": "given"},
    }


def test_a_replication_controller_selects_its_templates_labels(inputs):
    found = of_kind(
        inputs(NODES, [workload("ReplicationController", "a")]), "ReplicationController"
    )
    assert found["default/a"]["spec"]["selector"] == {"case": "a"}


def test_a_stateful_set_gets_the_claims_that_it_lacks(inputs):
    templates = [{"metadata": {"name": "data"}, "spec": REQUEST}]
    store = workload("StatefulSet", "db", replicas=2, volumeClaimTemplates=templates)
    bound = named(CLAIM, "data-db-0", spec={"volumeName": "disk", "storageClassName": ""})
    classes = [storage_class("old", "2020-01-01T00:00:00Z"), *map(storage_class, ("b", "a"))]
    claims = of_kind(inputs([*NODES, bound, *classes], [store], replicas=True), CLAIM)
    assert claims.pop("default/data-db-0")["spec"] == bound["spec"]
    [(address, made)] = claims.items()
    assert (address, made["metadata"]["labels"]) == ("default/data-db-1", {"case": "db"})
    assert made["spec"] == REQUEST | {"volumeMode": "Filesystem", "storageClassName": "a"}


def test_an_ephemeral_volume_gets_a_claim_that_its_pod_owns(inputs):
    volumes = [{"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": REQUEST}}}]
    found = inputs(NODES, [pod("a", volumes=volumes), workload("Job", "b", {"volumes": volumes})])
    owners = {
        k: v["metadata"]["ownerReferences"][0]["uid"] for k, v in of_kind(found, CLAIM).items()
    }
    assert owners == {f"{each.address}-tmp": each.uid for each in found.pods}


def test_every_namespace_exists_and_has_its_name_as_a_label(inputs):
    written = named("Namespace", "a") | {"metadata": {"name": "a", "labels": {"team": "x"}}}
    found = of_kind(inputs([*NODES, written], [pod("p", "a"), pod("q", "b")]), "Namespace")
    assert {name: each["metadata"]["labels"] for name, each in found.items()} == {
        "a": {"team": "x", "kubernetes.io/metadata.name": "a"},
        "b": {"kubernetes.io/metadata.name": "b"},
    }


def test_a_chart_without_namespaces_goes_where_it_is_meant_to(inputs):
    limits = {"limits": [{"type": "Container", "default": {"cpu": "2"}}]}
    chart = [workload("Deployment", "web"), autoscaler("web", 2, 3), named("Service", "web")]
    cluster = [*NODES, named("LimitRange", "usual", "shop", spec=limits)]
    found = inputs(cluster, [*chart, pod("own", "other")], replicas=True, namespace="shop")
    assert [each.address for each in found.pods] == ["shop/web-0", "shop/web-1", "other/own"]
    assert found.pods[0].view.spec.containers[0].resources.requests["cpu"].value == 2
    assert list(of_kind(found, "Service")) == ["shop/web"]


def test_which_pods_stay_when_the_others_are_rescheduled(save):
    mirror = pod("static", annotations={"kubernetes.io/config.mirror": "x"}, nodeName="ssd")
    leaving, pending = pod("leaving", nodeName="ssd"), owned("pending", "DaemonSet", "agent")
    leaving["metadata"]["deletionTimestamp"] = "2026-01-05T10:00:00Z"
    del pending["spec"]["nodeName"]
    others = [owned("daemon", "DaemonSet", "agent"), owned("web", "ReplicaSet", "web")]
    pods = load_pods(save([mirror, leaving, pending, *others]))
    assert [each.name for each in pods if reason_to_stay(each.view)] == [
        "static",
        "leaving",
        "daemon",
    ]
