from kubesched import Status
from kubesched.testing import check_contract, make_node, make_pod, strategies

WANTED = "example.com/zone"
ZONE = "topology.kubernetes.io/zone"
NODES = [make_node("a", labels={ZONE: "a"}), make_node("b", labels={ZONE: "b"}), make_node("none")]


def test_a_pod_stays_in_its_zone(plugin):
    outcome = plugin.schedule(make_pod(annotations={WANTED: "b"}), NODES)
    assert outcome.node == "b"
    assert outcome.rejected == dict.fromkeys(["a", "none"], Status.unschedulable("not in zone b"))


def test_other_pods_go_anywhere(plugin):
    assert plugin.schedule(make_pod(), NODES).feasible == ["a", "b", "none"]


def test_the_contract(plugin):
    pods = strategies.pods(annotations={WANTED: ["a", "b", "elsewhere", ""]})
    check_contract(plugin, strategies.clusters(pods=pods))
