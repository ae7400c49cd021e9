"""`pytest --wasm` runs these against the built file, and `--real-scheduler` on a control plane."""

from datetime import timedelta

import pytest

from kubesched.testing import check_contract, make_node, make_pod, strategies

GRACE = timedelta(seconds=1)


def quota(team, least, most):
    return {
        "apiVersion": "scheduling.x-k8s.io/v1alpha1",
        "kind": "ElasticQuota",
        "metadata": {"name": "quota", "namespace": team},
        "spec": {"min": {"cpu": least}, "max": {"cpu": most}},
    }


def pods(team, count, priority=0):
    spec = {"priority": priority, "terminationGracePeriodSeconds": GRACE.seconds}
    names = (f"{team}-{priority}-{number}" for number in range(count))
    return [make_pod(name, namespace=team, requests={"cpu": 1}, spec=spec) for name in names]


def running(cluster, team):
    return sum(bool(node) for name, node in cluster.settle().items() if name.startswith(team))


@pytest.fixture
def shared(cluster):
    """Four CPUs, of which each of two teams is guaranteed two."""
    cluster.add(*(make_node(name, allocatable={"cpu": 2}) for name in "ab"))
    cluster.add(quota("research", 2, 4), quota("shop", 2, 3))
    return cluster


def test_a_team_borrows_idle_room_up_to_its_maximum(shared):
    shared.add(*pods("shop", 4))
    assert running(shared, "shop") == 3
    assert "would exceed its maximum of cpu" in shared.reason("shop-0-3")


@pytest.mark.parametrize("borrowers_priority", [0, 100])
def test_the_owner_takes_back_its_minimum_and_no_more(shared, borrowers_priority):
    shared.add(*pods("research", 4, borrowers_priority))
    assert running(shared, "research") == 4
    shared.add(*pods("shop", 3))
    shared.advance(GRACE)
    assert (running(shared, "research"), running(shared, "shop"), len(shared.evicted)) == (2, 2, 2)


def test_within_a_team_priority_decides(shared):
    shared.add(*pods("research", 2), *pods("shop", 2))
    shared.settle()
    shared.add(*pods("research", 1, priority=100))
    shared.advance(GRACE)
    assert shared.settle()["research-100-0"]
    assert [name.partition("-")[0] for name in shared.evicted] == ["research"]


def test_a_team_at_its_maximum_makes_way_for_its_own_urgent_pod(shared):
    shared.add(*pods("shop", 3))
    shared.settle()
    shared.add(*pods("shop", 1, priority=100))
    shared.advance(GRACE)
    assert shared.settle()["shop-100-0"]
    assert (running(shared, "shop"), len(shared.evicted)) == (3, 1)


def test_a_namespace_with_no_quota_is_never_reclaimed(shared):
    shared.add(*pods("platform", 4))
    shared.settle()
    shared.add(*pods("shop", 1))
    shared.advance(GRACE)
    assert (running(shared, "shop"), shared.evicted) == (0, [])


def test_the_contract(plugin):
    check_contract(plugin, strategies.clusters(objects=[quota("default", 1, 8)]), max_examples=25)
