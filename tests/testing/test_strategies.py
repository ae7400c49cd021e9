import copy

import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

from kubesched.helpers import matches_required_node_affinity, pod_requests, untolerated_taints
from kubesched.testing import load_nodes, load_pods, strategies
from kubesched_testing._contract import _cases, _replay
from support.cluster import control_plane

TEXTS = st.text() | st.sampled_from(["y", "No", "1e3", "0o7", "null", "1:30", "a: b", "2001-01-01"])
CLUSTERS = strategies.clusters(
    nodes=strategies.nodes(
        labels={"rank": strategies.label_values()}, allocatable={"memory": strategies.quantities()}
    ),
    pods=strategies.pods(annotations={"note": TEXTS}, requests={"example.com/gpu": [0, 1, 8]}),
)


def occurs(strategy, condition):
    find(strategy, condition, settings=settings(max_examples=2000, phases=[Phase.generate]))


@given(CLUSTERS)
def test_a_saved_cluster_loads_as_the_same_bytes(tmp_path_factory, cluster):
    file = tmp_path_factory.getbasetemp() / "cluster.yaml"
    run = _cases.Run(None, *cluster, cluster.existing)
    file.write_text(_replay.manifest(run), encoding="utf-8")
    assert load_nodes(file) == cluster.nodes
    assert load_pods(file) == [*cluster.existing, *cluster.pods]
    hosts = {pod.spec.node_name for pod in cluster.existing}
    assert hosts <= {node.metadata.name for node in cluster.nodes}
    pods = [*cluster.existing, *cluster.pods]
    assert len({pod.metadata.uid for pod in pods}) == len(pods)


@pytest.mark.parametrize(
    "condition",
    [
        lambda pods: len({pod.spec.node_name for pod in pods}) < len(pods),
        lambda pods: len({pod.spec.node_name for pod in pods}) > 1,
        lambda pods: any(pod.metadata.deletion_timestamp for pod in pods),
        lambda pods: any(pod.status.phase == "Succeeded" for pod in pods),
        lambda pods: any("note" in pod.metadata.annotations for pod in pods),
    ],
    ids=["together", "apart", "leaving", "finished", "steered"],
)
def test_clusters_are_loaded(condition):
    occurs(CLUSTERS, lambda cluster: condition(cluster.existing))


@pytest.mark.parametrize("expected", [[], [{"kind": "A"}], [{"kind": "A"}, {"kind": "B"}]])
def test_each_object_is_sometimes_missing(expected):
    objects = [{"kind": "A"}, st.fixed_dictionaries({"kind": st.sampled_from("BC")})]
    occurs(strategies.clusters(objects=objects), lambda cluster: cluster.objects == expected)


def test_a_loaded_cluster_is_still_a_pair():
    cluster = strategies.Cluster(["node"], ["pod"], ["old"])._replace(pods=[])
    assert tuple(cluster) == (["node"], [])
    assert repr(copy.copy(cluster)) == "Cluster(nodes=['node'], pods=[], existing=['old'])"


@pytest.mark.parametrize("value", ["x", "y", None])
def test_a_steered_key_takes_each_value_and_is_sometimes_missing(value):
    steering = {"key": ["x", "y"]}
    for make in (strategies.nodes, strategies.pods):
        occurs(make(labels=steering), lambda made: made.metadata.labels.get("key") == value)
        occurs(make(annotations=steering), lambda x: x.metadata.annotations.get("key") == value)


@pytest.mark.parametrize(
    "condition",
    [
        lambda pod, node: node.spec.taints and not untolerated_taints(pod, node, ["NoSchedule"]),
        lambda pod, node: pod.spec.affinity and not matches_required_node_affinity(pod, node),
        lambda pod, node: pod.spec.node_selector and matches_required_node_affinity(pod, node),
        lambda pod, node: pod_requests(pod).get("cpu", 0) > node.status.allocatable.get("cpu", 1),
        lambda pod, node: any(pod.spec.containers[0].image in i.names for i in node.status.images),
    ],
    ids=["taints", "affinity", "selector", "requests", "images"],
)
def test_pods_and_nodes_meet(condition):
    occurs(st.tuples(strategies.pods(), strategies.nodes()), lambda pair: condition(*pair))


@pytest.mark.parametrize("labels", [{"key": "value"}, {"key": []}, ["key"]])
def test_steering_of_the_wrong_shape_is_refused(labels):
    with pytest.raises(TypeError, match="expected a"):
        strategies.nodes(labels=labels)


@pytest.mark.cluster
def test_the_api_server_accepts_every_object(tmp_path):
    with control_plane(tmp_path) as server:

        @given(CLUSTERS)
        def accepted(cluster):
            for node in cluster.nodes:
                assert server.request("POST", "/api/v1/nodes?dryRun=All", node._written)
            for pod in (*cluster.existing, *cluster.pods):
                path = f"/api/v1/namespaces/{pod.metadata.namespace}/pods?dryRun=All"
                assert server.request("POST", path, pod._written)

        accepted()
