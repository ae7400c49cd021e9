"""Applies the scheduler's effects to the store, for `run`, `simulate` and the testing kit."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from kubesched_host import stack
from kubesched_host.records import UNSCHEDULABLE, Verdict
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.cycle import Cycle, CycleFailed, Eviction, inside, on_one_node, reach
from kubesched_scheduler.plugins import Call
from kubesched_scheduler.scheduling import _events as events
from kubesched_scheduler.scheduling._options import Options, Profiles
from kubesched_scheduler.scheduling._outlook import date_of, expected
from kubesched_scheduler.scheduling._scheduler import Scheduler
from kubesched_scheduler.scheduling._timers import Timers
from kubesched_scheduler.scheduling._transaction import chosen, release
from kubesched_scheduler.scheduling._waits import Waits


class Departure(NamedTuple):
    """A terminating pod has left, at the end of its grace period."""

    pod: ApiObject


class OfflineScheduler:
    """Tell it of each change with `put`, `delete` and `finish`, then call `settle`.

    `fit` applies the stock filters, and `stock` the stock scores too. Without `grace`, a victim
    leaves at once. Without `timed`, plugins see the real date, and `handle.retry_at` has no effect.
    `listener` hears each cycle as it ends, each `Eviction` and each `Departure`.
    """

    def __init__(
        self,
        profiles: Profiles,
        cluster: Store,
        *,
        fit: bool = True,
        stock: bool = False,
        preempt: bool = True,
        retries: bool = True,
        grace: bool = True,
        timed: bool = True,
        trace: bool = False,
        now: float = 0.0,
        waits: Waits | None = None,
        listener: Callable[[Cycle | Eviction | Departure], object] = lambda _: None,
    ) -> None:
        self.cluster, self.now = cluster, now
        options = Options(fit=fit or stock, preempt=preempt, retries=retries, timed=timed)
        make_cycle = partial(Cycle, trace=trace, stock_scores=stock)
        self._scheduler = Scheduler(profiles, cluster, options, make_cycle)
        self.outlooks = self._scheduler.outlooks
        self.profile_of = self._scheduler.profile_of
        every = profiles.values() if isinstance(profiles, dict) else [profiles]
        self._deep = any(profile.has_wasm for profile in every)
        self._preempt, self._grace, self._listener = preempt, grace, listener
        self._waits, self._timers = waits or Waits(cluster), Timers()
        self._starts: dict[str, list[Cycle]] = {}
        """For each pod that is starting: the cycles that are to be bound with it."""
        self._plans: dict[str, events.Evict] = {}
        """What has been evicted so far for each pod that still waits."""
        self._departing: set[str] = set()
        plugins = (x for profile in every for each in profile.points.values() for x in each)
        self._plugins = list(dict.fromkeys(plugins)) if timed else []
        for plugin in self._plugins:
            plugin.move_to(now)
        for record in self._scheduler.pods.leaving.values():
            self._time_departure(record.pod)

    @property
    def missed_wakeups(self) -> int:
        return self._scheduler.missed_wakeups

    @property
    def next_time(self) -> float | None:
        """When something next happens by itself, such as a victim leaving or a `retry_at`."""
        due = min(self._timers.next_time, self._waits.next_deadline, self._scheduler.next_time)
        return None if due == math.inf else due

    @property
    def next_refresh(self) -> float:
        """When a plugin's `refresh` is next due. That recurs for ever, so it is no `next_time`."""
        return min((each.next_refresh for each in self._plugins), default=math.inf)

    def account(self, uid: str) -> str:
        """Return the account of a pod that waits or runs, or else an empty string."""
        return next((each.account for each in self._scheduler.pods.each([uid])), "")

    def put(self, new: ApiObject) -> None:
        self._send(events.Put(new))
        if new.uid in self._scheduler.pods.leaving and new.view.metadata.deletion_timestamp:
            self._time_departure(new)

    def delete(self, old: ApiObject, *, succeeded: bool = False) -> None:
        self._plans.pop(old.uid, None)
        self._departing.discard(old.uid)
        self._send(events.Delete(old, succeeded))

    def finish(self, pod: ApiObject) -> None:
        """Remove a pod that has succeeded. It still counts towards its group's minimum."""
        self.delete(pod, succeeded=True)

    def reconsider(self) -> None:
        """Ask about every pod again, as after a plugin's `refresh`."""
        self._send(events.Refresh())

    def advance(self, now: float) -> list[Call]:
        """Move the clock, and schedule nothing. Return the calls of `refresh` that came due."""
        self.now = max(self.now, now)
        if refreshes := [call for each in self._plugins if (call := each.move_to(self.now))]:
            self.reconsider()
        if (due := self.next_time) is not None and due <= now:
            inside(self._run_timers, deep=self._deep)
            self._scheduler.expire(now)
        return refreshes

    def step(self, event: events.Step | events.Retry = events.Step()) -> bool:  # noqa: B008
        """Try the next job that could fit. Return False if there is none."""

        def work() -> bool:
            self._send(event)
            tried = not self._scheduler.idle
            self._run_timers()  # A victim with no grace period leaves now.
            return tried

        return inside(work, deep=self._deep)

    def drain(self) -> None:
        """Schedule until no job is active."""
        stack.run(lambda: all(iter(self.step, False)), deep=self._deep)

    def retry(self) -> bool:
        """Try the pod that has gone untried for longest, if its periodic retry is due."""
        return self.step(events.Retry())

    def settle(self) -> None:
        """Schedule until nothing more can happen at this instant, periodic retries included."""
        stack.run(lambda: all(iter(self.retry, False)), deep=self._deep)

    def reason(self, uid: str, *, dated: bool = True) -> str:
        """Return why a pod has no node, or an empty string if it is not in the queue.

        If `dated`, add when the pod is expected to start.
        """
        if self._scheduler.is_stale(uid):
            self.step(events.Retry(uid))
        for cycle in self._starts.get(uid, ()):
            if cycle.wait:
                return f'waiting at Permit for plugin "{cycle.wait.plugin}"'
        record = self._scheduler.pods.waiting.get(uid) if dated else None
        start = self._scheduler.expected_start(record.job) if record and record.job else None
        reason = self._scheduler.reason(uid)
        return reason.removesuffix(".") + note if (note := expected(date_of(start))) else reason

    def _send(self, event: events.Event) -> None:
        for effect in self._scheduler.handle(event, self.now):
            match effect:
                case events.Report(cycle):
                    self._listener(cycle)
                case events.Start(cycles):
                    self._start(list(cycles))
                case events.Stop(uid, reason):
                    self._stop(uid, reason)
                case events.Evict():
                    self._evict(effect)

    def _run_timers(self) -> None:
        self._timers.run(self.now)
        self._waits.settle(self.now)

    # Binding

    def _start(self, cycles: list[Cycle]) -> None:
        for cycle in cycles:
            self._starts[cycle.pod.uid] = cycles
            if cycle.wait:
                self._waits.hold(cycle, partial(self._waited, cycles), self.now)
        self._bind(cycles)

    def _waited(self, cycles: list[Cycle], cycle: Cycle, rejection: Verdict | None) -> None:
        if rejection:
            cycle.status = on_one_node(rejection)
            self._undo(cycles, cycle)
        else:
            self._bind(cycles)

    def _bind(self, cycles: list[Cycle]) -> None:
        """Every member passes Permit, and then PreBind, before any is bound."""
        if any(cycle.wait for cycle in cycles):
            return None
        for step in ("prebind", "bind") if cycles[1:] else ("bind",):
            for cycle in list(cycles):
                try:
                    passed = reach(cycle, step, [chosen(cycle)])
                except CycleFailed as failure:
                    cycle.fail(failure.verdict)
                    passed = ()
                if not passed:
                    return self._undo(cycles, cycle)
                if step == "bind":
                    cycles.remove(cycle)
                    self._bound(cycle)
        return None

    def _bound(self, cycle: Cycle) -> None:
        uid = cycle.pod.uid
        reach(cycle, "postbind", [chosen(cycle)])
        del self._starts[uid]
        if self._preempt:  # Victims are chosen by their age.
            cycle.pod = cycle.pod.started(self.now)
        self._send(events.Put(cycle.pod) if self._preempt else events.Bound(uid))
        if plan := self._plans.pop(uid, None):
            cycle.evictions, cycle.why_there = plan.evictions, plan.why
        self._listener(cycle)

    def _stop(self, uid: str, reason: str) -> None:
        if cycles := self._starts.get(uid):
            cycle = next(each for each in cycles if each.pod.uid == uid)
            cycle.status = Verdict(UNSCHEDULABLE, reason)
            inside(partial(self._undo, cycles, cycle), deep=self._deep)

    def _undo(self, cycles: list[Cycle], culprit: Cycle) -> None:
        for cycle in cycles:
            del self._starts[cycle.pod.uid]
            self._waits.drop(cycle.pod.uid)
            if cycle is not culprit:
                reason = f"{culprit.pod.name}, of its group, failed: {culprit.status.reason}"
                cycle.status = Verdict(UNSCHEDULABLE, reason)
        release(cycles)
        self._send(events.Failed([cycle.pod.uid for cycle in cycles], culprit.status.reason))
        for cycle in cycles:
            self._listener(cycle)

    # Evicting

    def _evict(self, plan: events.Evict) -> None:
        waiting = {each.victim.uid for each in plan.evictions} & self._starts.keys()
        for eviction in plan.evictions:
            victim, _, preemptor, _ = eviction
            if victim.uid in waiting:  # It has not begun to run, so it goes back to the queue.
                self._stop(victim.uid, f"preempted by {preemptor.address} while it waited")
            elif victim.uid not in self._departing:
                self.put(victim.terminating(self.now))
                earlier = (
                    self._plans[preemptor.uid].evictions if preemptor.uid in self._plans else []
                )
                self._plans[preemptor.uid] = plan._replace(evictions=[*earlier, eviction])
                self._listener(eviction)

    def _time_departure(self, pod: ApiObject) -> None:
        if pod.uid not in self._departing:
            self._departing.add(pod.uid)
            grace = pod.grace_period if self._grace else 0
            self._timers.at(self.now + grace, partial(self._depart, pod))

    def _depart(self, pod: ApiObject) -> None:
        if pod.uid in self._departing:
            self.delete(pod)
            self._listener(Departure(pod))
