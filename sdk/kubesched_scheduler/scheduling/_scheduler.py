"""The scheduler that carries its decisions out in the store, on a clock that its caller moves."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from kubesched_host.records import UNSCHEDULABLE, Verdict
from kubesched_scheduler.cluster import ApiObject, Cluster
from kubesched_scheduler.cycle import Cycle, CycleFailed, Eviction, Profile, on_one_node, reach
from kubesched_scheduler.scheduling._core import Core
from kubesched_scheduler.scheduling._intake import Profiles
from kubesched_scheduler.scheduling._jobs import Entry, Job
from kubesched_scheduler.scheduling._planner import EvictionPlan, chosen, release
from kubesched_scheduler.scheduling._waits import Waits


class Departure(NamedTuple):
    """A terminating pod has left, at the end of its grace period."""

    pod: ApiObject


@dataclass(eq=False)
class _Start:
    """Pods that are bound together, once Permit has allowed them all."""

    entries: list[Entry]
    cycles: list[Cycle]


class Scheduler(Core):
    """Tell it of each change with `put`, `delete` and `finish`, then call `settle`.

    `fit` applies the stock filters, and `stock` the stock scores too. Without `grace`, a victim
    leaves at once. `listener` hears each cycle as it ends, each `Eviction` and each `Departure`.
    """

    def __init__(
        self,
        profiles: Profiles,
        cluster: Cluster,
        *,
        fit: bool = True,
        stock: bool = False,
        preempt: bool = True,
        grace: bool = True,
        trace: bool = False,
        now: float = 0.0,
        waits: Waits | None = None,
        listener: Callable[[Cycle | Eviction | Departure], object] = lambda _: None,
    ) -> None:
        super().__init__(profiles, cluster, preempt=preempt, now=now)
        self._fit, self._stock, self._grace, self._trace = fit or stock, stock, grace, trace
        self._waits, self._listener = waits or Waits(cluster), listener
        self._starts: dict[str, _Start] = {}
        self._plans: dict[str, EvictionPlan] = {}
        """What has been evicted so far for each pod that still waits."""
        self._timed: set[str] = set()
        for pod in list(self.residents.leaving.values()):
            self._time_departure(pod)

    def put(self, new: ApiObject, node: str = "") -> None:
        super().put(new, node)
        if new.uid in self.residents.leaving:
            self._time_departure(new)

    def finish(self, pod: ApiObject) -> None:
        """Remove a pod that has succeeded. It still counts towards its group's minimum."""
        self.delete(pod, succeeded=True)

    def delete(self, old: ApiObject, *, succeeded: bool = False) -> None:
        self._plans.pop(old.uid, None)
        self._timed.discard(old.uid)
        super().delete(old, succeeded=succeeded)

    @property
    def next_time(self) -> float | None:
        """When the next wait at Permit ends or the next victim leaves, if ever."""
        timer = super().next_time
        due = min(math.inf if timer is None else timer, self._waits.next_deadline)
        return None if due == math.inf else due

    def advance(self, now: float) -> None:
        super().advance(now)
        if self._waits.next_deadline <= now:
            self._inside(partial(self._waits.settle, now))

    def reason(self, uid: str) -> str:
        if start := self._starts.get(uid):
            holder = next(cycle.wait.plugin for cycle in start.cycles if cycle.wait)
            return f'waiting at Permit for plugin "{holder}"'
        return super().reason(uid)

    def new_cycle(self, profile: Profile, pod: ApiObject) -> Cycle:
        cycle = Cycle(profile, self.cluster, pod, self._trace, stock_scores=self._stock)
        if self._fit:
            cycle.fit = self.stock_of(profile)
        else:
            cycle.unapplied = self.stock_of(profile)
        return cycle

    def _step(self) -> bool:
        tried = super()._step()
        self._waits.settle(self.now)
        super().advance(self.now)  # A victim with no grace period leaves now.
        return tried

    def _report(self, cycle: Cycle) -> None:
        self._listener(cycle)

    # Binding

    def _start(self, entries: list[Entry], cycles: list[Cycle]) -> None:
        start = _Start(entries, cycles)
        for cycle in cycles:
            self._starts[cycle.pod.uid] = start
            if cycle.wait:
                self._waits.hold(cycle, partial(self._waited, start), self.now)
        if any(cycle.wait for cycle in cycles):
            for cycle in cycles if self._preempt else ():
                self.residents.note(cycle.pod)
        else:
            self._bind(start)

    def _waited(self, start: _Start, cycle: Cycle, rejection: Verdict | None) -> None:
        if rejection:
            cycle.status = on_one_node(rejection)
            self._undo(start, cycle)
        elif not any(each.wait for each in start.cycles):
            self._bind(start)

    def _bind(self, start: _Start) -> None:
        """Every member passes PreBind before any is bound."""
        for step in ("prebind", "bind") if start.cycles[1:] else ("bind",):
            for cycle in list(start.cycles):
                try:
                    passed = reach(cycle, step, [chosen(cycle)])
                except CycleFailed as failure:
                    cycle.fail(failure.verdict)
                    passed = ()
                if not passed:
                    return self._undo(start, cycle)
                if step == "bind":
                    start.cycles.remove(cycle)
                    self._bound(cycle)
        return None

    def _bound(self, cycle: Cycle) -> None:
        uid, node = cycle.pod.uid, chosen(cycle)
        reach(cycle, "postbind", [node])
        del self._starts[uid], self.starting[uid]
        if self._preempt:  # Victims are chosen by their age.
            cycle.pod = cycle.pod.started(self.now)
            self.cluster.put(cycle.pod, node)
        if self._preempt or self._grouping:
            self.residents.note(cycle.pod)
        if plan := self._plans.pop(uid, None):
            cycle.evictions, cycle.why_there = plan.evictions, plan.why
        self.placed(uid)
        self._listener(cycle)

    def _undo(self, start: _Start, culprit: Cycle) -> None:
        for cycle in start.cycles:
            del self._starts[cycle.pod.uid]
            self._waits.drop(cycle.pod.uid)
            self.residents.forget(cycle.pod.uid)
            if cycle is not culprit:
                reason = f"{culprit.pod.name}, of its group, failed: {culprit.status.reason}"
                cycle.status = Verdict(UNSCHEDULABLE, reason)
        release(start.cycles)
        self.requeue(start.entries, culprit.status.reason, map(chosen, start.cycles))
        for cycle in start.cycles:
            self._listener(cycle)

    def _abandon(self, uid: str, reason: str = "it was deleted") -> None:
        if start := self._starts.get(uid):
            cycle = next(each for each in start.cycles if each.pod.uid == uid)
            cycle.status = Verdict(UNSCHEDULABLE, reason)
            self._inside(partial(self._undo, start, cycle))

    # Evicting

    def _evict(self, job: Job, plan: EvictionPlan) -> bool:
        waiting = {each.victim.uid for each in plan.evictions} & self._starts.keys()
        evictions = []
        for eviction in plan.evictions:
            uid = eviction.victim.uid
            if uid in waiting:  # It has not begun to run, so it goes back to the queue.
                self._abandon(uid, f"preempted by {eviction.preemptor.address} while it waited")
            elif uid not in self.residents.leaving:
                evictions.append(eviction)
                self.put(eviction.victim.terminating(self.now), eviction.node)
                self._listener(eviction)
        for uid in {each.preemptor.uid for each in evictions}:
            earlier = self._plans[uid].evictions if uid in self._plans else []
            own = [each for each in evictions if each.preemptor.uid == uid]
            self._plans[uid] = plan._replace(evictions=earlier + own)
        return True

    def _time_departure(self, pod: ApiObject) -> None:
        if pod.uid not in self._timed:
            self._timed.add(pod.uid)
            self.after(pod.grace_period if self._grace else 0, partial(self._depart, pod))

    def _depart(self, pod: ApiObject) -> None:
        if pod.uid in self._timed:
            self.delete(pod)
            self._listener(Departure(pod))
