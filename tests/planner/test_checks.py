"""Each check of the rules can fail, and passes the nearest thing that is right."""

from types import SimpleNamespace

import pytest

from support.planner.arithmetic import POLICIES
from support.planner.histories import SERVED_FAULTS, generate
from support.planner.offline import Offline
from support.planner.player import play, shrink
from support.planner.rules import Judge
from support.planner.world import Budget, Node, Plan, Pod, Quota, encoded, gang

NO_ROOM = "0/1 nodes are available: 1 Insufficient cpu."


def broken(violations):
    return [each.rule for each in violations]


def judge_plan(world, preemptor, victims, kept=()):
    judge, pods = Judge(world, POLICIES["gangs"]), world.pods
    kept = {(pods[name], node) for name, node in kept}
    world.plan(Plan(pods[preemptor], [pods[name] for name in victims.split()], kept, set()))
    return broken(judge.violations)


def judge_rest(world, policy="gangs", **reasons):
    planner = SimpleNamespace(reason=lambda pod: reasons.get(pod.group or pod.name, NO_ROOM))
    return broken(Judge(world, POLICIES[policy]).at_rest(planner))


@pytest.mark.parametrize(
    ("fields", "rules"),
    [
        ({}, [1]),
        ({"cpu": 2}, []),
        ({"cpu": 2, "priority": 1}, [1]),
        ({"cpu": 2, "priority": 1, "never": True}, []),
    ],
)
def test_a_pod_that_could_start_or_evict_is_stranded(world, fields, rules):
    world.add(Node("n", 2), Pod("old", node="n"), Pod("new", **fields))
    assert judge_rest(world) == rules


@pytest.mark.parametrize(("least", "rules"), [(1, [1]), (0, [])])
def test_a_pod_that_could_reclaim_its_quota_is_stranded(world, least, rules):
    world.add(Node("n", 1), Quota("lab", 0, 9), Quota("shop", least, 9))
    world.add(Pod("old", team="lab", node="n"), Pod("new", team="shop"))
    assert judge_rest(world, "quotas") == rules


@pytest.mark.parametrize(
    ("victims", "kept", "rules"),
    [
        ("a b", [], []),
        ("a", [], [2]),
        ("a b c", [], [2]),
        ("a b c", [("rival", "n")], []),
        ("a high", [], [2]),
    ],
)
def test_too_few_victims_too_many_or_the_wrong_ones_are_in_vain(world, victims, kept, rules):
    world.add(Node("n", 4), *(Pod(name, node="n") for name in "abc"), Pod("rival", priority=5))
    world.add(Pod("high", priority=9, node="n"), *gang("new", 2, priority=5))
    assert judge_plan(world, "new-0", victims, kept) == rules


@pytest.mark.parametrize(
    ("minimum", "victims", "rules"),
    [(2, "old-0 old-1", []), (2, "old-0", [4]), (1, "old-0", []), (1, "old-0 old-1", [2])],
)
def test_a_group_goes_whole_or_keeps_its_minimum(world, minimum, victims, rules):
    world.add(Node("n", 2), *gang("old", minimum, 2, node="n"), Pod("new", priority=1))
    assert judge_plan(world, "new", victims) == rules


@pytest.mark.parametrize(("cpu", "started", "rules"), [(2, 2, []), (2, 1, [4]), (1, 2, [0])])
def test_a_group_starts_whole_and_where_it_fits(world, cpu, started, rules):
    world.add(Node("n", cpu), *(pods := gang("new", 2)))
    judge = Judge(world, POLICIES["gangs"])
    for pod in pods[:started]:
        world.bind(pod, "n")
    judge.bound(pods[:started])
    assert broken(judge.violations) == rules


@pytest.mark.parametrize(("rack", "rules"), [("east", []), ("west", [4])])
def test_a_group_stays_within_its_rack(world, rack, rules):
    world.add(Node("a", 1, rack="east"), Node("b", 1, rack=rack))
    world.add(*(pods := gang("new", 2, within=True)))
    judge = Judge(world, POLICIES["gangs"])
    for pod, node in zip(pods, "ab", strict=True):
        world.bind(pod, node)
    assert broken(judge.violations) == rules


@pytest.mark.parametrize(
    ("waited", "east", "west", "rules"),
    [(5, 1, 2, []), (4, 1, 2, [2]), (5, 2, 2, [2]), (5, 1, 1, [2])],
    ids=["due", "early", "the replacement fits", "the group does not"],
)
def test_a_group_restarts_only_when_that_is_due_and_helps(world, waited, east, west, rules):
    world.add(Node("a", east, rack="east"), Node("b", west, rack="west"))
    world.add(*(pods := gang("old", 2, within=True, restart_after=5)))
    world.bind(pods[0], "a")
    world.now += waited
    assert judge_plan(world, "old-1", "old-0") == rules


@pytest.mark.parametrize(("launcher", "rules"), [(1, [1]), (2, [])])
def test_unequal_members_are_stranded_if_any_arrangement_fits(world, launcher, rules):
    world.add(Node("a", 3), Node("b", 4), *(pods := gang("new", 3, cpu=3)))
    pods[0].cpu = launcher
    assert judge_rest(world) == rules


@pytest.mark.parametrize(("damaged", "rules"), [((), [4]), (["old"], [])])
def test_an_eviction_that_was_cut_short_must_be_finished(world, damaged, rules):
    world.add(Node("n", 2), *(pods := gang("old", 2, node="n")))
    judge = Judge(world, POLICIES["gangs"])
    world.evict(pods[0])
    world.depart(pods[0])
    world.damaged.update(damaged)
    assert broken(judge.at_rest(None)) == rules


@pytest.mark.parametrize(("priority", "rules"), [(1, [5]), (9, [])])
def test_a_budget_counts_the_plans_under_way(world, priority, rules):
    world.add(Node("n", 3), Budget("db", 1), Pod("web", priority=priority, node="n"))
    world.add(*(Pod(name, app="db", node="n") for name in ("db1", "db2")))
    world.add(Pod("first", priority=5), Pod("second", priority=5))
    assert judge_plan(world, "first", "db1") == []
    assert judge_plan(world, "second", "db2", [("first", "n")]) == rules


@pytest.mark.parametrize(
    ("reasons", "rules"),
    [
        ({}, []),
        ({"head": ""}, [8]),
        ({"head": "waiting for pods to leave n, where room is kept"}, [8]),
        ({"head": "namespace default would exceed its maximum of cpu"}, [8]),
        ({"next": NO_ROOM}, [8]),
        ({"next": "behind gone in queue q"}, [8]),
        ({"few": 'group "few": 2 of 3 members exist'}, [8]),
    ],
)
def test_a_reason_names_what_holds_the_pod_back_now(world, reasons, rules):
    world.add(Node("n", 1), Pod("head", 2, queue="q"), Pod("next", queue="q"), *gang("few", 3, 1))
    true = {"next": "behind head in queue q", "few": 'group "few": 1 of 3 members exist'}
    assert judge_rest(world, "queues", **true | reasons) == rules


def test_a_pod_that_runs_on_is_not_marked_as_a_victim(world):
    world.add(Node("n", 1), pod := Pod("old", node="n"))
    assert judge_rest(world) == []
    pod.conditions["DisruptionTarget"] = {"type": "DisruptionTarget", "status": "True"}
    assert judge_rest(world) == [8]


# Executors with a deliberate fault


class Deaf(Offline):
    """Schedules nothing once a pod has been deleted."""

    deaf = False

    def settle(self):
        self.deaf |= not all(self.world.changes.values())
        if not self.deaf:
            super().settle()


class Spiteful(Offline):
    """Evicts every pod that starts."""

    def settle(self):
        super().settle()
        for pod in [each for each in self.world.pods.values() if each.running]:
            self.world.evict(pod)
        super().settle()


class Fragile(Offline):
    def settle(self):
        if any(pod.unreadable for pod in self.world.pods.values()):
            raise ValueError("unreadable")
        super().settle()


class Busy(Offline):
    """Tries every waiting pod at each change."""

    def settle(self):
        for pod in self.world.pods.values():
            if pod.pending and pod not in self.world.changes:
                self.scheduler.delete(encoded(pod))
                self.scheduler.put(encoded(pod))
        super().settle()


class Lucky(Offline):
    missed_wakeups = 1


FULL = [("node", "n", 1), ("job", "a", {"replaced": True}), ("job", "b", {}), ("rest",)]


@pytest.mark.parametrize(
    ("executor", "steps", "rule"),
    [
        (Deaf, [*FULL, ("delete", "a")], 1),
        (Lucky, FULL, 1),
        (Spiteful, FULL, 3),
        (Busy, [*FULL, ("heartbeat", "a")], 7),
        (Busy, [*FULL[:2], ("job", "huge", {"cpu": 9}), ("delete", "a")], 7),
    ],
)
def test_a_history_catches_a_faulty_executor(executor, steps, rule):
    assert play(executor, "gangs", steps).violation.rule == rule


def test_a_history_catches_an_executor_that_one_pod_brings_down():
    assert play(Fragile, "gangs", FULL).violation is None
    assert play(Fragile, "gangs", [("job", "odd", {"unreadable": True})]).violation.rule == 6


def test_a_failing_history_shrinks():
    steps = [*FULL, ("wait", 3), ("job", "c", {"cpu": 5}), ("delete", "a"), ("rest",)]
    assert shrink(Deaf, "gangs", steps, ignored=[7]) == [
        ("node", "n", 1),
        ("job", "a", {}),
        ("job", "b", {}),
        ("delete", "a"),
    ]


def test_a_seed_always_gives_the_same_history():
    first, again, other = (generate(seed, faults=SERVED_FAULTS) for seed in (5, 5, 10))
    assert first == again != other
