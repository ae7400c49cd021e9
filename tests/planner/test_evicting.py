"""Whom the planner evicts, offline and served."""

import pytest

from kubesched_extender.settings import PlannerSettings
from support.planner.policies import GangExample, Gangs, OnlyTiers, QuotaExample, QuotaGangs
from support.planner.served import MARKS_LAST
from support.planner.world import START, Budget, Node, Pod, PodGroup, Quota, gang


@pytest.mark.parametrize("policy", [QuotaExample, OnlyTiers])
def test_room_that_was_reclaimed_goes_to_its_owner_and_evictions_end(world, either, policy):
    def lab(name, cpu, priority):
        return Pod(name, cpu, priority, "lab", replaced=True)

    world.add(Node("n", 8), Quota("lab", 2, 99), Quota("shop", 6, 99), lab("big", 6, 2))
    planner = either(policy)
    planner.wait(60)
    world.add(shop := Pod("shop", 4, 1, "shop", replaced=True))
    planner.wait(5)
    world.add(lab("low", 4, 1))
    planner.wait(5)
    world.add(lab("high", 4, 2))
    planner.wait(600)
    assert world.evicted == ["big"]
    assert 90 <= shop.started - START <= 92


@pytest.mark.parametrize("stated", [None, 1], ids=["no status", "a status that lags"])
@pytest.mark.parametrize("grouped", [False, True], ids=["two pods", "a gang"])
def test_plans_under_way_share_a_budget(world, either, grouped, stated):
    world.add(*(Node(name, 1) for name in "abc"), Budget("db", max_unavailable=1, stated=stated))
    world.add(Pod("db1", app="db", node="a"), Pod("db2", app="db", node="b"))
    world.add(Pod("web1", priority=1, node="c"))
    planner = either(GangExample)
    planner.controls_budgets = False
    lone = [Pod(f"new-{number}", priority=9) for number in range(2)]
    world.add(*(gang("new", 2, priority=9) if grouped else lone))
    planner.rest()
    assert sorted(world.evicted) in (["db1", "web1"], ["db2", "web1"])
    assert {"new-0", "new-1"} < set(world.running())


def test_a_pod_that_never_preempts_does_not_stand_for_one_that_does(world, either):
    world.add(Node("n", 2), high := Pod("high", priority=9, node="n"), Pod("low", node="n"))
    world.add(Pod("meek", 2, 5, never=True), Pod("bold", 2, 5))
    planner = either(GangExample)
    planner.rest()
    assert world.evicted == []
    world.remove(high)
    planner.wait(2)
    assert world.evicted == ["low"]
    assert not planner.missed_wakeups


@pytest.mark.parametrize("change", ["its PodGroup arrives", "its size is raised"])
@pytest.mark.parametrize("priority", [0, 9], ids=["evictable", "with a member that is not"])
def test_a_running_gang_is_what_its_pods_say_now(world, either, change, priority):
    late = change == "its PodGroup arrives"
    labels = {"scheduling.x-k8s.io/pod-group": "old"}
    pods = [Pod(f"old-{x}", labels=labels) for x in range(3)] if late else gang("old", 1, 3)
    for pod in pods:
        pod.node = "n"
    pods[0].priority = priority
    world.add(Node("n", 3), *pods)
    planner = either(GangExample)
    planner.settle()
    if late:
        world.add(PodGroup("old", 3))
    for pod in () if late else pods:
        world.update(pod, minimum=3)
    planner.settle()
    world.add(Pod("urgent", priority=5))
    planner.rest()
    assert len(world.evicted) == (0 if priority else 3)


def test_a_running_pod_whose_group_hook_raises_is_the_only_one_spared(world, either):
    world.add(Node("a", 2), Node("b", 1, cordoned=True), Pod("other", node="b"))
    world.add(Pod("odd", raises="group", node="a"), Pod("plain", priority=1, node="a"))
    planner = either(Gangs)
    world.add(Pod("urgent", priority=5))
    planner.rest()
    assert world.running() == ["odd", "other", "urgent"]


def kill_when(planner, condition):
    """Let the server make one write after another, and kill it once the condition holds."""
    world, update = planner.world, planner.world.update

    def watched(thing, **fields):
        update(thing, **fields)
        if condition():
            world.update = update
            planner.writes.left = 0

    world.update = watched


def test_marks_that_a_killed_server_left_on_pods_that_stay_are_removed(world, served):
    old = gang("old", 2, node="a")
    world.add(Node("a", 2), *old)
    planner = served(GangExample)
    planner.kill(down_for=10, after_writes=100)
    kill_when(planner, lambda: all(pod.marked for pod in old))
    world.add(Pod("urgent", 2, 5))
    planner.settle()
    assert (world.evicted, [pod.marked for pod in old]) == ([], [True, True])

    world.update(world.nodes["a"], cordoned=True)
    world.add(Node("b", 2), Pod("lone", 2, -1, node="b"))
    planner.wait(MARKS_LAST / 2)
    assert world.running() == ["old-0", "old-1", "urgent"]
    assert [pod.marked for pod in old] == [False, False]


@pytest.mark.parametrize("away", [10, MARKS_LAST + 60])
def test_a_gang_that_was_half_deleted_is_finished_however_long_the_server_is_away(
    world, served, away
):
    world.add(Node("a", 4), *gang("old", 4, node="a"))
    planner = served(GangExample)
    planner.kill(down_for=away, after_writes=100)
    kill_when(planner, lambda: len(world.evicted) == 2)
    world.add(Pod("urgent", 1, 5))
    planner.settle()
    assert len(world.evicted) == 2
    planner.rest()
    assert world.running() == ["urgent"]


def test_a_group_does_not_restart_while_a_leaving_pod_makes_room_for_it(world, either):
    members = gang("g", 2, never=True, restart_after=20)
    members[0].node = "a"
    world.add(Node("a", 1), Node("b", 1), old := Pod("old", node="b"), *members)
    planner = either(Gangs)
    planner.wait(10)
    world.terminate(old)
    planner.rest()
    assert (world.evicted, world.running()) == ([], ["g-0", "g-1"])


def test_a_server_evicts_only_the_pods_of_its_own_scheduler(world, served):
    world.add(Node("n", 2), theirs := Pod("theirs", node="n", scheduler="other"))
    world.add(Pod("ours", priority=1, node="n"), large := Pod("large", 2, 9))
    planner = served(GangExample)
    planner.rest()
    assert (world.evicted, theirs.conditions) == ([], {})
    assert "the pods of other are not evicted" in large.message
    world.remove(theirs)
    planner.rest()
    assert (world.evicted, world.running()) == (["ours"], ["large"])


def test_a_server_that_is_asked_to_evicts_any_schedulers_pods(world, served):
    world.add(Node("n", 1), Pod("theirs", node="n", scheduler="other"), Pod("high", priority=9))
    served(GangExample, PlannerSettings(evicts_any=True)).rest()
    assert (world.evicted, world.running()) == (["theirs"], ["high"])


def test_a_preemptor_that_can_never_be_bound_gives_up_its_room(world, served):
    world.add(Node("n", 1), Pod("low", node="n", replaced=True))
    world.add(Pod("high", priority=9, raises="pre_bind"))
    served(Gangs).wait(1200)
    assert (world.evicted, world.running()) == (["low"], ["low.1"])


def test_a_quota_counts_the_room_of_a_restarted_group_and_lets_other_pods_start(world, either):
    members = gang("g", 2, team="lab", within=True, restart_after=5)
    members[0].node = "a"
    world.add(Node("a", 1, rack="east"), Node("b", 3, rack="west"), Quota("lab", 3, 3), *members)
    planner = either(QuotaGangs)
    planner.wait(60)
    assert (world.evicted, list(world.pods)) == (["g-0"], ["g-1"])
    world.add(Pod("lone-0", team="lab"), Pod("lone-1", team="lab"))
    planner.wait(5)
    assert world.running() == ["lone-0"]
    world.add(members[0].successor())
    planner.wait(30)
    assert world.running() == ["g-0.1", "g-1", "lone-0"]
