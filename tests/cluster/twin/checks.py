"""Tests of the `cluster` fixture that must pass both with and without --real-scheduler."""

from datetime import timedelta

import pytest

from kubesched.testing import PluginFailure, make_node, make_pod


@pytest.fixture
def plugin(plugin):
    return plugin.with_config("n77")


def node(name, cpu=1):
    return make_node(name, allocatable={"cpu": cpu})


def pod(name, priority=0, **more):
    return make_pod(name, requests={"cpu": 1}, spec={"priority": priority}, **more)


def limit(pods, **metadata):
    body = {"metadata": {"name": "limit", **metadata}, "spec": {"pods": pods}}
    return {"apiVersion": "example.com/v1", "kind": "Limit", **body}


def test_a_burst_on_many_nodes_and_the_configuration(cluster):
    cluster.add(*(node(f"n{number}") for number in range(120)), pod("early"))
    assert cluster.settle() == {"early": "n77"}
    cluster.add(*(pod(f"web-{number}", namespace="shop") for number in range(125)))
    placed = list(cluster.settle().values())
    assert (len(set(placed) - {None}), placed.count(None)) == (120, 6)
    assert "Insufficient cpu" in cluster.reason("web-124")


def test_changes_are_met_together_and_earlier_tests_leave_nothing(cluster):
    assert cluster.settle() == {}
    cluster.add(pod("low"), pod("high", 10, namespace="shop"), pod("runs", 20, node="a"))
    cluster.add(node("a", 2))
    assert cluster.settle() == {"low": None, "high": "a", "runs": "a"}
    cluster.add(pod("runs", 20, status={"phase": "Succeeded"}))
    assert cluster.settle() == {"low": "a", "high": "a", "runs": "a"}
    cluster.delete("a")
    assert (cluster.settle(), cluster.evicted) == ({}, [])


@pytest.mark.parametrize("scope", [{}, {"namespace": "shop"}], ids=["cluster", "namespace"])
def test_a_change_that_only_the_plugin_sees_is_waited_for(cluster, scope):
    cluster.add(node("a", 9), limit(1, **scope), pod("x"), pod("y"), pod("z"))
    assert cluster.settle() == {"x": "a", "y": None, "z": None}
    assert "had reached their limit" in cluster.reason("y")
    cluster.add(limit(2, **scope))
    assert list(cluster.settle().values()).count("a") == 2
    cluster.delete("limit")
    assert set(cluster.settle().values()) == {"a"}


def test_a_slow_hook_is_waited_for_and_a_refused_or_gated_pod_is_not(cluster):
    gates = {"schedulingGates": [{"name": "example.com/later"}]}
    cluster.add(node("a", 9), pod("slow", labels={"slow": "1.5"}), make_pod("gated", spec=gates))
    assert cluster.settle() == {"slow": "a", "gated": None}
    ours = {"schedulingGates": [{"name": "kubesched.io/queue"}]}
    cluster.add(make_pod("gated", spec=ours), pod("unwanted", labels={"unwanted": "yes"}))
    assert cluster.settle() == {"slow": "a", "gated": "a", "unwanted": None}
    assert "never" in cluster.reason("unwanted")


def test_a_victim_leaves_on_the_tests_clock_and_a_budget_chooses_it(cluster):
    spec = {"selector": {"matchLabels": {"app": "db"}}, "minAvailable": 1}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "spec": spec}
    cluster.add(node("a"), node("b"), budget | {"metadata": {"name": "quorum"}})
    cluster.add(pod("db", node="a", labels={"app": "db"}), pod("web", 5, node="b"), pod("vip", 9))
    cluster.advance(timedelta(seconds=29))
    assert (cluster.settle(), cluster.evicted) == ({"db": "a", "web": "b", "vip": None}, ["web"])
    cluster.advance(timedelta(hours=1))
    assert cluster.settle() == {"db": "a", "vip": "b"}


def test_a_pod_waits_at_permit_from_one_settle_to_the_next(cluster):
    cluster.add(node("a", 2), pod("first"))
    cluster.advance(timedelta(seconds=1))
    assert "waiting at Permit" in cluster.reason("first")
    cluster.add(pod("second"))
    assert cluster.settle() == {"first": "a", "second": "a"}


def test_a_bug_in_the_plugin_fails_the_test(cluster):
    cluster.add(node("a"), pod("x", labels={"faulty": "yes"}))
    with pytest.raises(PluginFailure, match="a bug"):
        cluster.settle()


def test_what_the_api_server_refuses_is_named(cluster, request):
    if not request.config.getoption("--real-scheduler"):
        pytest.skip("needs --real-scheduler")
    cluster.add(pod("Upper"))
    with pytest.raises(ValueError, match="kube-apiserver refuses the Pod Upper"):
        cluster.settle()
