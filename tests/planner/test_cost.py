"""Waiting is cheap. These tests count calls of hooks; benchmarks/waiting.py measures time."""

import pytest

from support.planner.offline import Offline
from support.planner.policies import Gangs, OnlyTiers
from support.planner.served import Served
from support.planner.world import Node, Pod, World, gang

EXECUTORS = pytest.mark.parametrize("executor", [Offline, Served], ids=["offline", "served"])


def calls_to_drain(executor, jobs):
    """The jobs all arrive at once, and run one after another on two nodes."""
    world = World()
    world.add(Node("a", 1), Node("b", 1))
    # As the pods of Jobs do, each has a label of its own.
    world.add(*(Pod(f"job-{x}", labels={"job-name": f"job-{x}"}) for x in range(jobs)))
    with executor(world, OnlyTiers) as planner:
        while world.pods:
            planner.wait(2)
            world.remove(world.pods[world.running()[0]])
        return len(planner.calls)


@EXECUTORS
def test_calls_of_evictable_grow_with_the_jobs_and_not_with_their_square(executor):
    few, many = (calls_to_drain(executor, jobs) for jobs in (10, 40))
    assert 0 < many <= 6 * few


def test_a_gang_that_is_larger_than_the_cluster_is_set_aside_until_a_node_is_added(world, either):
    world.add(*(Node(f"n{number}", 1) for number in range(12)), *gang("huge", 13, priority=9))
    planner = either(Gangs)
    planner.wait(3)
    planner.calls.clear()
    for number in range(5):
        world.add(small := Pod(f"small-{number}"))
        planner.wait(2)
        assert small.running
        world.remove(small)
        planner.wait(2)
    tries = [name for hook, name in planner.calls if hook == "pre_filter" and "huge" in name]
    assert len(tries) == 0

    world.add(Node("last", 1))
    planner.wait(3)
    assert len(world.running()) == 13
    assert not planner.missed_wakeups
