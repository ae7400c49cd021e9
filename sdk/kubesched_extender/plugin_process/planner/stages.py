"""Turns the server's jobs, and so the scheduler's requests, into events for the planner."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from kubesched_extender.plugin_process.planner.executor import Executor
from kubesched_extender.plugin_process.planner.explaining import Explainer, brief
from kubesched_extender.plugin_process.planner.figures import Figures
from kubesched_extender.plugin_process.requests import read_pod
from kubesched_extender.plugin_process.served_cycle import ServedCycle, event_about
from kubesched_extender.plugin_process.stages import PluginStages
from kubesched_extender.settings import PlannerSettings
from kubesched_extender.shared import log
from kubesched_extender.shared.orders import Planned
from kubesched_extender.shared.protocol import PodHeader, RequestFailed, RequestOutcome
from kubesched_extender.shared.stages import Filtered, News, Wait
from kubesched_host.records import UNRESOLVABLE, Event, Verdict
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.cycle import Cycle, CycleFailed, Profile, reach
from kubesched_scheduler.plugins import Call, Plugin
from kubesched_scheduler.scheduling import Options, Scheduler, State, chosen, events
from kubesched_scheduler.stock import ScoreFailed, Stock

_SLICE, _SLICE_FOR_A_REQUEST = 0.05, 1.0
"""Seconds of planning between two requests, and before a request is answered."""
_ROUND_SECONDS, _ASK_AGAIN_SECONDS = 1, 30
_SURVEYED_A_SECOND, _LONGEST_PAUSE = 20, 10
"""The longer the queue, the less often all of it is gone through, for reasons and metrics."""
_RETRIES_PER_ROUND = 10
_SOON = 60
"""A retry that is due within this many seconds counts as outstanding work."""
_GROUP_WAIT = Wait(720, "the rest of its group did not come")
"""The promise's own expiry comes long before this."""
_UNSEEN = "the pod had not yet reached the plugin's watch"
_PLAIN_POD = b"""{"metadata": {"name": "p", "namespace": "default", "uid": "p"},
    "spec": {"containers": [{"name": "c", "resources": {"requests": {"cpu": "1m"}}}]}}"""
_KEPT = Verdict(UNRESOLVABLE, "node(s) had room kept for other pods")


class PlanningStages(PluginStages):
    def __init__(
        self,
        plugin: Plugin,
        send_event: Callable[[Event], None],
        settings: PlannerSettings,
        renew: Callable[[str], None],
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`renew` restarts the time limit, given a pod's address. A plan has many cycles."""
        super().__init__(plugin, send_event, settings.version)
        self._renew, self._clock = renew, clock
        profiles = {name: replace(self._profile, stock=x) for name, x in settings.profiles.items()}
        self._profiles = profiles
        options = Options(
            preempt="evictable" in self._needs.hooks,
            served=True,
            dry_run=settings.dry_run,
            evicts_any=settings.evicts_any,
            evictions_per_second=settings.evictions_per_second,
        )
        self._scheduler = Scheduler(profiles or self._profile, self.cluster, options, self._planned)
        self._executor = Executor(self._scheduler, self.cluster, self._send_back, self._report)
        self._explainer = Explainer(self._scheduler, self._executor, send_event)
        self._figures = Figures(self._scheduler, self._executor, send_event)
        self._promises, self._send = self._executor.promises, self._executor.send
        self._next_round = self._next_survey = self._next_asking = 0.0
        self._refreshes = 0
        self._listing = True
        """The server has nothing planned until it has sent every list."""

    @property
    def has_reservations(self) -> bool:
        return True

    @property
    def missed_wakeups(self) -> int:
        return self._scheduler.missed_wakeups

    def update(
        self, changes: Iterable[tuple[ApiObject, str | None]], settled: Iterable[str]
    ) -> None:
        self._executor.advance(self._clock())
        for changed, node in changes:
            table = self.cluster.objects(changed.api_version, changed.kind)
            if node is not None:
                self._executor.put(changed, listed=self._listing)
            elif old := table.get(changed.address):
                self._executor.delete(old)
        for uid in settled:
            # By now the pod may hold a new promise, or a new reservation.
            if self.cluster.is_assumed(uid) and not (
                uid in self._promises or uid in self._reserved
            ):
                node = self.cluster.node_of(uid)
                self.cluster.forget(uid)
                self._give_up(uid, node, "its binding was never seen")

    def news(self) -> News:
        self._waits.settle(time.monotonic())
        news = super().news()
        news.orders = self._executor.take_orders()
        return news

    def plan(self, refreshes: int, quarantined: Collection[str]) -> Planned:
        scheduler, executor = self._scheduler, self._executor
        queues = broken = accounts = None
        self._send(events.Quarantine(set(quarantined)))
        if refreshes != self._refreshes:
            self._refreshes = refreshes
            self._send(events.Refresh())
        if executor.now >= self._next_asking:
            self._next_asking = executor.now + _ASK_AGAIN_SECONDS
            self._send(events.Refresh(only_failures=True))
            executor.review_gates(scheduler.pods.waiting)
        busy = self._plan_for(_SLICE)
        if executor.now >= self._next_round and not executor.orders.faulty:
            self._next_round = executor.now + _ROUND_SECONDS
            for _ in range(0 if busy else _RETRIES_PER_ROUND):
                self._send(events.Retry())
            survey = executor.now >= self._next_survey
            self._explainer.explain(again=survey)
            self._renew("")
            broken = self._figures.broken_groups()
            if survey:
                pause = min(len(scheduler.pods.waiting) / _SURVEYED_A_SECOND, _LONGEST_PAUSE)
                self._next_survey = executor.now + pause
                queues, accounts = self._figures.queues(), self._figures.accounts()
        awaited = self._promises.awaited
        outstanding = busy + awaited + scheduler.queue.backing_off(executor.now + _SOON)
        promised = awaited + len(self.cluster.nominations)
        return Planned(busy, outstanding, promised, self.missed_wakeups, queues, broken, accounts)

    def dump_usage(self) -> bytes:
        self._send(events.CatchUp())
        return self._scheduler.ledger.dump() if self._scheduler.ledger else b""

    def load_usage(self, data: bytes) -> str:
        self._send(events.CatchUp())
        problem = self._scheduler.ledger.load(data) if self._scheduler.ledger else ""
        self._send(events.Recount())
        return problem

    def adopt(self, scheduler_names: Collection[str]) -> None:
        self._promises.note_request()
        for name in scheduler_names:
            self._send(events.Adopt(name))

    def recall(self, doomed: Collection[str], quarantined: Collection[str]) -> None:
        self._send(events.Evicted(doomed))
        self._send(events.Quarantine(set(quarantined)))

    def spare(self, victims: Collection[str], preemptors: Collection[str], reason: str) -> None:
        self._executor.spare(victims, preemptors, reason)

    def filter(self, pod: bytes, names: Sequence[str]) -> Filtered:
        uid = self._hear_of(pod)
        if node := self._promises.offer(uid, names):
            return Filtered([node], {}, promised=True)
        record = self._scheduler.pods.waiting.get(uid)
        refused: dict[str, Verdict] = {}
        if record and not record.needs_plan:
            feasible, refused, _ = filtered = super().filter(pod, names)
            if feasible:
                return filtered
        self._promises.note_refusal(uid)
        self._send(events.Offered(uid, names))
        reason = "its room is kept elsewhere" if uid in self._scheduler.pods.starting else _UNSEEN
        if record:
            plain = bool(refused) and not self._explainer.has_news(record)
            told = self._explainer.refuse(record, ours=not plain or _KEPT in refused.values())
            if plain:
                return Filtered([], refused)
            reason = brief(told)
        codes = {name: refused[name].code if name in refused else UNRESOLVABLE for name in names}
        return Filtered([], {name: Verdict(code, reason) for name, code in codes.items()})

    def preempt(self, pod: bytes, victims: Mapping[str, Sequence[str]]) -> list[str]:
        pods, groups = self._scheduler.pods, self._scheduler.groups
        record = pods.waiting.get(self._hear_of(pod))
        if record is None or not self._executor.leaves_to_scheduler(record):
            return []
        whole = {
            node: uids
            for node, uids in victims.items()
            if not (groups.broken_by(uids) or any(each.answers.gate for each in pods.each(uids)))
        }
        return super().preempt(pod, whole)

    def reserve(self, uid: str, pod: bytes, node: str, allowed: bool = False) -> Wait | None:
        self._send(events.Adopt(PodHeader.of(pod).scheduler))
        self._send(events.CatchUp())
        record = self._scheduler.pods.waiting.get(uid)
        if record and record.needs_plan and not allowed:
            reason = f"its promise has ended: {brief(self._scheduler.reason(uid))}"
            raise RequestFailed(RequestOutcome.REFUSED, reason)
        self._promises.arrive(uid)
        try:
            wait = super().reserve(uid, pod, node, allowed)
        except (RequestFailed, CycleFailed) as failure:
            self._give_up(uid, node, str(failure))
            raise
        if wait is None and self._go_on(uid):
            return None
        return wait if wait and uid not in self._promises else _GROUP_WAIT

    def assume(self, pod: ApiObject) -> None:
        super().assume(pod)
        if self.cluster.is_assumed(pod.uid):
            self._send(events.Adopt(pod.view.spec.scheduler_name))
            self._send(events.CatchUp())
            self._send(events.Reserved(pod))

    def unreserve(self, uid: str) -> None:
        reserved = self._reserved.get(uid)
        reason = self._news.rejected.get(uid) or (reserved and reserved[0].status.reason)
        super().unreserve(uid)
        if reserved and not self.cluster.node_of(uid):
            self._give_up(uid, reserved[1], reason or "its binding was given up")

    # What `PluginStages` leaves to the planner

    def _reserved_for_real(self, cycle: Cycle) -> None:
        self._send(events.Reserved(cycle.pod))
        self._promises.confirm(cycle)

    def _allowed(self, uid: str) -> None:
        if self._go_on(uid):
            super()._allowed(uid)

    def _warm_cluster(self) -> None:
        for name in self._profiles:
            self._send(events.Adopt(name))
        self._send(events.CatchUp())
        pod, nodes = read_pod(_PLAIN_POD), list(self.cluster.nodes)
        for profile in self._profiles.values() or [self._profile]:
            stock = self._scheduler.placement.stock(profile)
            stock.refusals(pod, nodes)
            if nodes:
                with suppress(ScoreFailed):  # The pod that meets it will report it.
                    stock.scores(pod, nodes)
        self._renew("")

    def _is_held(self, uid: str) -> bool:
        return uid in self._promises or super()._is_held(uid)

    def _post_filter(self, cycle: Cycle) -> None:
        """The planner runs PostFilter, once the scheduler has found the pod unschedulable."""

    def _cycle(self, pod: ApiObject, **given: Any) -> ServedCycle:
        placement, profile = self._scheduler.placement, self._scheduler.profile_of(pod.view)
        kept = self._promises.nodes.union(each.node for each in self.cluster.nominations.values())
        if profile and kept and pod.uid not in self._promises:
            rivals = self.cluster.rivals(pod, pod.view.spec.priority or 0)
            return super()._cycle(
                pod, rivals=rivals, fit=_WhereKept(placement.stock(profile), kept)
            )
        return super()._cycle(pod)

    # Planning

    def _hear_of(self, pod: bytes) -> str:
        """Plan what can be planned before a request about this pod is answered. Return its UID."""
        header = PodHeader.of(pod)
        self.adopt([header.scheduler])
        self._plan_for(_SLICE_FOR_A_REQUEST)
        return header.uid

    def _plan_for(self, seconds: float) -> bool:
        """Plan for about this long. Return whether there is more to do."""
        executor, end, busy = self._executor, time.monotonic() + seconds, False
        self._listing = False
        self._send(events.CatchUp())
        executor.recover()
        # After a hook has run away, this process is about to be replaced.
        while not (busy or executor.orders.faulty):
            self._send(events.Step())
            if self._scheduler.idle:
                break
            self._waits.settle()
            busy = time.monotonic() > end
        self._renew("")
        return busy

    def _give_up(self, uid: str, node: str, reason: str) -> None:
        """Take back a pod whose real reservation has ended without a binding."""
        groups = self._scheduler.groups
        for record in self._scheduler.pods.each([uid]):
            # A group that is partly bound wastes its room, and the scheduler has its own back-off
            # for a pod that needs no plan. So neither backs off here at its first failure. Each
            # further try would hold room that other pods could use.
            partly_bound = record.group and groups.members(record.group, [State.RUNNING])
            hurries = (partly_bound or not record.needs_plan) and not record.back_off
            back_off = bool(record.profile and not hurries)
            self._send(events.Failed([uid], reason, back_off))
            self._promises.undo(uid, f"{record.pod.name} gave up {node}: {reason}")

    def _go_on(self, uid: str) -> bool:
        """Return whether a pod that has passed Permit may be bound, and if so release its group."""
        if uid not in self._promises:
            return True
        cycles = self._promises.permit(uid)
        for cycle in cycles if cycles[1:] else ():  # All pass PreBind before any is bound.
            try:
                reach(self._timed(self._reserved[cycle.pod.uid][0]), "prebind", [chosen(cycle)])
            except (CycleFailed, RequestFailed) as failure:
                cycle.fail(Verdict(UNRESOLVABLE, str(failure)))
            if not cycle.passed.get("prebind", {}).get(chosen(cycle)):
                self._promises.undo(
                    uid, f"pre_bind refused {cycle.pod.name}: {cycle.status.reason}"
                )
                return False
        if cycles:
            self._promises.keep(uid)
            self._news.allowed += (each.pod.uid for each in cycles if each.pod.uid != uid)
        return bool(cycles)

    def _planned(self, profile: Profile, cluster: Store, pod: ApiObject, **given: Any) -> Cycle:
        if "rivals" in given:  # Unlike the queue's hooks, PreFilter replaces the guest's state.
            self._current = None
        cycle = ServedCycle(
            profile,
            cluster,
            pod,
            **given,
            stock_scores=True,
            listener=self._heard,
            deadline=math.inf,
            send_event=self._send_event,
            renew=self._renew,
        )
        cycle.pulse()
        return cycle

    def _heard(self, call: Call) -> None:
        if call.pod:
            self._renew(call.pod.address)
            if call.fault:
                self._executor.orders.faulty.append(call.pod.address)

    def _report(self, cycle: Cycle) -> None:
        for failure in cycle.failures:
            log.write("error", "planning failed", pod=cycle.pod.address, error=failure)
            self._send_event(event_about(cycle.pod, "Warning", "FailedPlanning", failure))
        for warning in cycle.warnings:
            self._send_event(event_about(cycle.pod, "Warning", "InconsistentGroup", warning))


class _WhereKept(Stock):
    """The stock filters, on the nodes whose kept room the real scheduler knows nothing of."""

    def __init__(self, stock: Stock, nodes: Collection[str]) -> None:
        self._stock, self._nodes = stock, nodes

    def refusals(self, pod: ApiObject, names: Iterable[str]) -> dict[str, Verdict]:
        return dict.fromkeys(
            self._stock.refusals(pod, filter(self._nodes.__contains__, names)), _KEPT
        )

    def refusal_beside(
        self, pod: ApiObject, node: str, nominated: Iterable[ApiObject]
    ) -> Verdict | None:
        return _KEPT if self._stock.refusal_beside(pod, node, nominated) else None
