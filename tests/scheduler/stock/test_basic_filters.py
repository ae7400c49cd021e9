"""What a real scheduler cannot show of the basic filters. tests/cluster has the rest."""

from kubesched_host.records import UNRESOLVABLE, UNSCHEDULABLE, Verdict
from kubesched_scheduler.cluster import Store
from kubesched_scheduler.manifests import from_manifest
from kubesched_scheduler.stock import Stock
from support import stage

PORT = {"containerPort": 80, "hostPort": 80}


def node(name="a", cpu=2, labels=None, **spec):
    manifest = stage.node(name) | {"spec": spec}
    manifest["metadata"]["labels"] = labels or {}
    manifest["status"]["allocatable"]["cpu"] = cpu
    return from_manifest(manifest, "Node")


def pod(name="pod", cpu=0, ports=(), **spec):
    manifest = stage.pod(name, **spec)
    manifest["spec"]["containers"][0] |= {
        "resources": {"requests": {"cpu": cpu}},
        "ports": [*ports],
    }
    return from_manifest(manifest, "Pod")


def test_the_first_filter_that_refuses_is_named():
    taints, ssd = [{"key": "gpu", "effect": "NoSchedule"}], {"disk": "ssd"}
    cluster = Store([pod("old", ports=[PORT], nodeName="a")])
    fit, new = Stock(cluster), pod(cpu=3, ports=[PORT], nodeSelector=ssd)

    def refuser(asking, host):
        cluster.put(host)
        return fit.refusals(asking, ["a"])["a"].plugin

    assert refuser(new, node(unschedulable=True, taints=taints)) == "NodeUnschedulable"
    assert refuser(pod(nodeName="b"), node(taints=taints)) == "NodeName"
    assert refuser(new, node(taints=taints)) == "TaintToleration"
    assert refuser(new, node()) == "NodeAffinity"
    assert refuser(new, node(labels=ssd)) == "NodePorts"
    assert refuser(pod(cpu=3, nodeName="a"), node()) == "NodeResourcesFit"


def test_each_change_of_a_node_or_its_pods_is_seen():
    cluster, first, second = Store([node(), node("b")]), pod("first", 2), pod("second", 1)
    fit = Stock(cluster)
    assert fit.refusals(second, "ab") == {}
    cluster.assume(placed := first.on_node("a"))
    assert fit.refusals(second, "ab") == {
        "a": Verdict(UNSCHEDULABLE, "Insufficient cpu", "NodeResourcesFit")
    }
    assert fit.refusals(second, "b") == {}
    with cluster.suppose(removed=[placed]):
        assert fit.refusals(second, "ab") == {}
    assert list(fit.refusals(second, "ab")) == ["a"]
    cluster.delete(node("b"))
    cluster.put(node("b", cpu=0))
    assert fit.refusals(second, "b")["b"].code == UNRESOLVABLE
