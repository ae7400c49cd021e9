import copy
import pickle

import pytest

from kubesched import Node, Pod, Quantity
from kubesched.helpers import pod_requests
from kubesched.testing import load_nodes, load_pods, make_node, make_pod
from support import examples


def test_a_pod_is_the_sdks_own_type_with_the_api_servers_defaults():
    pod = make_pod("web", owner="Job", requests={"cpu": 0.5, "example.com/gpu": Quantity(2)})
    assert isinstance(pod, Pod)
    assert pod
    assert (pod.metadata.namespace, pod.spec.scheduler_name) == ("default", "default-scheduler")
    assert pod.metadata.owner_references[0].api_version == "batch/v1"
    assert pod_requests(pod) == {"cpu": Quantity("500m"), "example.com/gpu": Quantity(2)}
    assert pod.spec.containers[0].resources.limits == {"example.com/gpu": Quantity(2)}


def test_a_node():
    node = make_node(
        allocatable={"cpu": 4},
        taints=["a=b:NoSchedule", "example.com/c:NoExecute"],
        images={"app:1": 7},
        spec={"unschedulable": True},
    )
    assert isinstance(node, Node)
    assert node.status.allocatable == node.status.capacity == {"cpu": Quantity(4)}
    taints = [(taint.key, taint.value, taint.effect) for taint in node.spec.taints]
    assert taints == [("a", "b", "NoSchedule"), ("example.com/c", "", "NoExecute")]
    assert (node.status.images[0].size_bytes, node.spec.unschedulable) == (7, True)


def test_an_object_shares_nothing_with_its_arguments():
    labels = {"a": "1"}
    node = make_node(labels=labels)
    labels["a"] = "2"
    assert "'2'" not in repr(node)
    assert make_node(labels=node.metadata.labels) == node


def test_repr_and_copies_give_the_same_object():
    folder = examples.FOLDER / "node_affinity"
    loaded = [*load_pods(folder / "pods.yaml"), *load_nodes(folder / "nodes.yaml")]
    for original in (make_pod(owner="Job"), make_node(taints=["a:NoSchedule"]), *loaded):
        assert eval(repr(original)) == original
        assert repr(pickle.loads(pickle.dumps(original))) == repr(copy.deepcopy(original))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: make_pod(spec={"nodeSelecter": {"a": "b"}}), ValueError, "nodeSelector"),
        (lambda: make_pod(requests={"cpu": "2 cores"}), ValueError, "requests.cpu"),
        (lambda: make_pod(spec={"priority": object()}), TypeError, "cannot hold"),
        (lambda: make_node(labels={"gpus": 8}), ValueError, "labels.gpus"),
        (lambda: make_node(taints=["a=b"]), ValueError, "key=value:Effect"),
        (lambda: make_node(taints="a:NoSchedule"), TypeError, "is a list"),
    ],
)
def test_a_mistake_is_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()
