"""When the planner has our scheduling gate removed, in this process and on a made-up clock."""

import time
from contextlib import ExitStack

import pytest

from kubesched import Pod, PreemptionPlugin, QueueSortPlugin
from kubesched_extender.plugin_process.planner.stages import PlanningStages
from kubesched_extender.settings import PlannerSettings
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.plugins import Plugin, native_guest
from support import served
from support.mock_api import encode

GATED = {"schedulingGates": [{"name": "kubesched.io/queue"}]}


class Ordering(QueueSortPlugin):
    watches = (Pod,)

    def queue_key(self, pod):
        return (0,)


class Evicting(PreemptionPlugin):
    watches = (Pod,)


class Both(Ordering, Evicting):
    pass


class Planner:
    """It has one node, with two CPUs."""

    def __init__(self, plugin, clock):
        self.events, self._clock = [], clock
        given = self.events.append, PlannerSettings(), bool
        self._stages = PlanningStages(plugin, *given, clock=lambda: clock[0])
        self._stages.adopt(["default-scheduler"])
        self._stages.update([(ApiObject.of("Node", encode("Node", served.node("n", 2))), "")], ())

    def add(self, name, cpu=1, reason="", **spec):
        made = served.pod(name, cpu, schedulerName="default-scheduler", **spec)
        made["metadata"] |= {"namespace": "default", "uid": name}
        if reason:
            condition = {"type": "PodScheduled", "status": "False", "reason": reason}
            made["status"] = {"conditions": [condition]}
        self._stages.update([(ApiObject.of("Pod", encode("Pod", made)), "")], ())

    def orders(self, after=0):
        self._clock[0] += after
        self._stages.update((), ())
        while self._stages.plan(0, ()).busy:
            pass
        return self._stages.news().orders

    def ungated(self, after=0):
        return {each.name for each in self.orders(after).ungate}


@pytest.fixture
def start():
    clock = [time.time()]
    with ExitStack() as stack:
        yield lambda cls: Planner(stack.enter_context(Plugin(native_guest(cls, "p"))), clock)


def test_only_a_pod_with_a_promise_is_let_through(start):
    planner = start(Ordering)
    for name in "abc":
        planner.add(name, reason="SchedulingGated", **GATED)
    orders = planner.orders()
    assert ([each.name for each in orders.ungate], orders.wakes) == (["a", "b"], [])


def test_a_pod_that_the_scheduler_places_is_let_through_even_if_it_does_not_fit(start):
    planner = start(Evicting)
    planner.add("huge", 3, **GATED)
    assert planner.ungated() == {"huge"}


@pytest.mark.parametrize(("reason", "victims"), [("SchedulingGated", 0), ("Unschedulable", 1)])
def test_the_condition_that_a_gate_leaves_behind_is_no_refusal(start, reason, victims):
    planner = start(Evicting)
    planner.add("low", 2, nodeName="n")
    planner.add("high", reason=reason, priority=9)
    assert sum(len(each.victims) for each in planner.orders().preemptions) == victims


@pytest.mark.parametrize(
    ("plugin", "spec", "through"),
    [
        (Ordering, {"priority": 9}, True),
        (Ordering, {}, False),
        (Ordering, {"priority": 9, "preemptionPolicy": "Never"}, False),
        (Both, {"priority": 9}, False),
        (Both, {"priority": 9, "resourceClaims": [{"name": "a", "resourceClaimName": "a"}]}, True),
    ],
)
def test_a_pod_is_let_through_if_preemption_needs_the_scheduler(start, plugin, spec, through):
    planner = start(plugin)
    planner.add("running", 2, nodeName="n")
    planner.add("waiting", **spec, **GATED)
    assert planner.ungated() == ({"waiting"} if through else set())


def test_a_victim_that_starts_later_is_noticed(start):
    planner = start(Ordering)
    planner.add("peer", nodeName="n")
    planner.add("waiting", 2, **GATED)
    assert planner.ungated() == set()
    planner.add("low", nodeName="n", priority=-1)
    assert planner.ungated(after=30) == {"waiting"}


def test_a_gated_pod_is_told_why_it_waits_again_before_the_event_expires(start):
    planner = start(Ordering)
    planner.add("huge", 3, **GATED)
    counts = []
    for seconds in (0, 600, 1200, 600):
        planner.orders(after=seconds)
        counts.append(sum("Insufficient cpu" in each.note for each in planner.events))
    assert counts == [1, 1, 2, 2]
