"""Pods as a cluster would hand them over. tests/cluster/test_admission.py holds the details."""

from collections import Counter

import pytest

from kubesched._errors import InputError
from kubesched.helpers import untolerated_taints
from kubesched_scheduler.manifests import (
    from_manifest,
    limits,
    load_inputs,
    load_objects,
    load_pods,
    notes,
    to_manifest,
)
from support.charts import CHART, NODES, REPLICAS, autoscaler, named, pod, template, workload


def addresses(objects):
    return [each.address for each in objects]


def dumped(manifest):
    return manifest | {"metadata": manifest["metadata"] | {"resourceVersion": "7"}}


def custom(kind, name, group="example.com", namespace=None, **fields):
    return named(kind, name, namespace, **fields) | {"apiVersion": f"{group}/v1alpha1"}


def warned(path, **options):
    warnings = []
    return load_pods(path, warn=warnings.append, **options), warnings


def test_a_daemon_tolerates_a_cordon(save):
    (daemon,) = load_pods(save(workload("DaemonSet", "agent")))
    refusing = [n for n in NODES if untolerated_taints(daemon.view, from_manifest(n, "Node").view)]
    assert [node["metadata"]["name"] for node in refusing] == ["offline", "dedicated"]


def test_a_priority_class_counts_wherever_it_stands(inputs):
    polite = named("PriorityClass", "polite", value=1000, preemptionPolicy="Never")
    user = pod("web", priorityClassName="polite")
    for nodes, pods in (([], [polite, user]), ([], [user, polite]), ([polite], [user])):
        spec = inputs(NODES + nodes, pods).pods[0].view.spec
        assert (spec.priority, spec.preemption_policy) == (1000, "Never")


@pytest.mark.parametrize(
    ("spec", "warning"),
    [
        ({"priorityClassName": "gone"}, 'the input has no PriorityClass "gone"'),
        ({"runtimeClassName": "gone"}, 'the input has no RuntimeClass "gone"'),
        ({"priorityClassName": "high", "priority": 1}, 'refuses a pod whose "priority" differs'),
    ],
)
def test_what_admission_lacks_or_refuses_is_said_once(save, spec, warning):
    content = [workload("Deployment", "web", spec, replicas=3), named("PriorityClass", "high")]
    pods, (said,) = warned(save(content), replicas=True)
    assert (len(pods), said[:6], warning in said) == (3, "in:2: ", True)


def test_a_pod_from_a_cluster_is_not_admitted_again(save):
    usual = named("PriorityClass", "usual", value=10, globalDefault=True)
    old, new = load_pods(save([usual, dumped(pod("old")), pod("new")]))
    assert (old.view.spec.priority, len(old.view.spec.tolerations)) == (0, 0)
    assert (new.view.spec.priority, len(new.view.spec.tolerations)) == (10, 2)


def test_a_pod_loses_its_managed_fields(save):
    managed = dumped(pod("web"))
    managed["metadata"]["managedFields"] = [{"manager": "kubelet", "fieldsV1": {"f:status": {}}}]
    assert load_pods(save(managed)) == load_pods(save(dumped(pod("web"))))


def test_admitting_twice_changes_nothing(save):
    once = load_pods(save(CHART))
    policies = [each for each in CHART if each["kind"].endswith(("Class", "Range", "Account"))]
    copies = [to_manifest(each) for each in once]
    for copy in copies:
        del copy["metadata"]["uid"]
    assert load_pods(save([*policies, *copies]), warn=pytest.fail) == once


@pytest.mark.parametrize("field", ["uid", "creationTimestamp"])
def test_a_pod_that_is_dressed_as_a_clusters_gets_its_priority(save, field):
    dressed = pod("web", priorityClassName="high")
    dressed["metadata"][field] = "2026-01-05T10:00:00Z"
    (loaded,) = load_pods(save([dressed, named("PriorityClass", "high", value=9)]))
    assert loaded.view.spec.priority == 9


def test_replicas(inputs):
    pods = inputs(NODES, CHART, replicas=True).pods
    assert Counter(each.view.metadata.labels["case"] for each in pods) == Counter(REPLICAS)
    assert len({each.uid for each in pods}) == len(pods)
    names = {each.name for each in pods}
    assert {"bare", "web-0", "web-2", "store-5", "store-6", "agent-cordoned"} <= names


@pytest.mark.parametrize(
    ("content", "count"),
    [
        ([workload("Deployment", "web", replicas=9), autoscaler("web", 2, 5)], 5),
        ([workload("Deployment", "web", replicas=3), autoscaler("other", 4, 5)], 3),
        ([workload("Job", "a", parallelism=4, completions=6) | {"status": {"succeeded": 5}}], 1),
        ([workload("Job", "a", parallelism=4) | {"status": {"succeeded": 1}}], 0),
        ([workload("DaemonSet", "without-nodes")], 1),
    ],
)
def test_counts(save, content, count):
    assert len(load_pods(save(content), replicas=True, warn=pytest.fail)) == count


def test_wrong_counts_are_refused(save):
    for replicas, problem in (
        (limits.MAX_REPLICAS + 1, "more than 500,000 replicas"),
        (-1, "spec.replicas: expected a whole number from 0"),
    ):
        with pytest.raises(InputError, match=rf"in:\d+: .*{problem}"):
            load_pods(save(workload("Deployment", "web", replicas=replicas)), replicas=True)


def test_a_rollout_gives_its_pod(save):
    rollout = custom("Rollout", "canary", "argoproj.io", spec={"template": template("canary")})
    canary, web = load_pods(save([rollout, workload("Deployment", "web")]), warn=pytest.fail)
    assert (canary.name, web.name) == ("canary", "web")
    assert "rollouts-pod-template-hash" in canary.view.metadata.labels


@pytest.mark.parametrize(
    "unknown",
    [
        custom("Rollout", "x", "argoproj.io", spec={"workloadRef": {"name": "web"}}),
        custom("Job", "x", "batch.volcano.sh", spec={"tasks": [{"template": template("x")}]}),
        custom("Service", "x", "serving.knative.dev", spec={"template": template("x")}),
        custom("CronWorkflow", "x", spec={"templates": [{"container": {"image": "app"}}]}),
        custom("Prometheus", "x", spec={"image": "prometheus", "replicas": 2}),
    ],
    ids=lambda unknown: unknown["kind"],
)
def test_other_workloads_are_said_to_be_left_out(save, unknown):
    pods, (warning,) = warned(save([unknown, workload("Deployment", "web")]))
    assert addresses(pods) == ["default/web"]
    assert warning.startswith('in:2: the pods of "x" are left out')


def test_an_unknown_workload_is_not_missed_when_its_pods_are_there(save):
    owner = custom("CloneSet", "x", spec={"template": template("x")})
    owned = pod("x-1")
    reference = {"apiVersion": owner["apiVersion"], "kind": "CloneSet", "name": "x"}
    owned["metadata"]["ownerReferences"] = [reference]
    assert addresses(load_pods(save([owner, owned]), warn=pytest.fail)) == ["default/x-1"]


def test_the_file_of_nodes_gives_its_bound_pods_and_objects(inputs):
    running = [pod(name, nodeName="ssd") for name in ("stays", "again")]
    cluster = [*NODES, *running, pod("pending"), workload("Job", "j"), named("ConfigMap", "a")]
    found = inputs(cluster, [pod("again"), pod("new"), named("ConfigMap", "a", data={"k": "v"})])
    assert addresses(found.existing) == ["default/stays"]
    assert addresses(found.pods) == ["default/again", "default/new"]
    job, later, _namespace = map(to_manifest, found.objects)
    assert (job["kind"], later["data"]) == ("Job", {"k": "v"})


def test_one_file_is_read_once(save):
    path = save([*NODES, pod("bound", nodeName="ssd")])
    found = load_inputs(path, f"./{path}")
    assert (len(found.nodes), addresses(found.pods), found.existing) == (5, ["default/bound"], [])


def test_objects_get_the_namespace_that_kubectl_would_give(save):
    spec = {"scope": "Namespaced", "group": "example.com", "names": {"kind": "Queue"}}
    content = [
        named("ConfigMap", "a"),
        named("ConfigMap", "a", "prices"),
        named("Namespace", "prices"),
        custom("Queue", "q"),
        custom("Flavor", "f"),
        custom("CustomResourceDefinition", "queues", "apiextensions.k8s.io", spec=spec),
        {"kind": "Kustomization", "resources": []},
    ]
    expected = ["default/a", "prices/a", "prices", "default/q", "f", "queues"]
    assert addresses(load_objects(save(content), warn=pytest.fail)) == expected


def test_progress(inputs, monkeypatch):
    lines = []
    inputs(NODES, [pod("a")], progress=lines.append)
    monkeypatch.setattr(notes, "PROGRESS_SECONDS", 0)
    inputs(NODES, [pod("a"), pod("b")], progress=lines.append)
    assert any(line.startswith("Read 5 objects of ") for line in lines)
    assert lines[-1] == "Prepared 2 pods"
