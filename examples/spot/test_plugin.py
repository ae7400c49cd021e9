import pytest

from kubesched.testing import check_contract, make_node, make_pod, strategies

CAPACITY_TYPE = "karpenter.sh/capacity-type"
NODES = [make_node(kind, labels={CAPACITY_TYPE: kind}) for kind in ("on-demand", "spot")]
CRITICAL = {"priorityClassName": "system-node-critical"}


@pytest.mark.parametrize(
    "pod",
    [make_pod(owner="StatefulSet"), make_pod(spec=CRITICAL), make_pod(owner="Job", spec=CRITICAL)],
)
def test_stateful_and_critical_pods_stay_off_spot(plugin, pod):
    assert plugin.schedule(pod, NODES).feasible == ["on-demand"]


def test_jobs_prefer_spot(plugin):
    assert plugin.schedule(make_pod(owner="Job"), NODES).scores == {"on-demand": 0, "spot": 100}


@pytest.mark.parametrize(
    "pod", [make_pod(), make_pod(owner="ReplicaSet"), make_pod(owner="DaemonSet", spec=CRITICAL)]
)
def test_other_pods_go_anywhere(plugin, pod):
    outcome = plugin.schedule(pod, NODES)
    assert (outcome.rejected, outcome.scores) == ({}, {})


def test_the_configuration_says_what_is_critical_and_what_is_spot(plugin):
    plugin = plugin.with_config({"criticalPriority": 1000, "spotLabels": {"pool": "cheap"}})
    nodes = [*NODES, make_node("cheap", labels={"pool": "cheap"})]
    assert list(plugin.schedule(make_pod(spec={"priority": 1000}), nodes).rejected) == ["cheap"]
    assert not plugin.schedule(make_pod(spec={"priority": 999}), nodes).rejected


def test_the_contract(plugin):
    nodes = strategies.nodes(labels={CAPACITY_TYPE: ["spot", "on-demand"]})
    check_contract(plugin, strategies.clusters(nodes=nodes))
