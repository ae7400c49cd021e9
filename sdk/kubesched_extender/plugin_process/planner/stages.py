"""The stages of a plugin that has a queue hook or preempts: each request consults the ledger."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from kubesched_extender.plugin_process.planner.gating import GatingLedger
from kubesched_extender.plugin_process.planner.telling import Teller
from kubesched_extender.plugin_process.served_cycle import ServedCycle, event_about
from kubesched_extender.plugin_process.stages import PluginStages
from kubesched_extender.settings import PlannerSettings
from kubesched_extender.shared import log
from kubesched_extender.shared.orders import Orders, Planned
from kubesched_extender.shared.protocol import PodHeader, RequestFailed, RequestOutcome
from kubesched_extender.shared.stages import Filtered, News, Wait
from kubesched_host.records import UNRESOLVABLE, Event, Verdict
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cycle import Cycle, CycleFailed, Profile, reach
from kubesched_scheduler.plugins import Call, Plugin
from kubesched_scheduler.scheduling import AFTER_A_FAILURE, Profiles, chosen
from kubesched_scheduler.stock import Stock

_SLICE, _SLICE_FOR_A_REQUEST = 0.05, 1.0
"""Seconds of planning between two requests, and before a request is answered."""
_ROUND_SECONDS, _ASK_AGAIN_SECONDS = 1, 30
_GROUP_WAIT = Wait(600, "the rest of its group did not come")
"""The promise's own expiry comes long before this."""
_UNSEEN = "the pod had not yet reached the plugin's watch"


class PlanningStages(PluginStages):
    def __init__(
        self,
        plugin: Plugin,
        send_event: Callable[[Event], None],
        settings: PlannerSettings,
        renew: Callable[[str], None],
    ) -> None:
        """`renew` restarts the time limit, given a pod's address. A plan has many cycles."""
        super().__init__(plugin, send_event, settings.version)
        self._renew, self._tell = renew, send_event
        stocks = settings.profiles
        profiles: Profiles = {name: replace(self._profile, stock=x) for name, x in stocks.items()}
        self._ledger = ledger = GatingLedger(
            profiles or self._profile,
            self.cluster,
            self._planning_cycle,
            self._send_back,
            self._report,
            settings=settings,
            preempt="evictable" in self._needs.hooks,
        )
        self._teller = Teller(ledger, send_event)
        self._next_round = self._next_asking = 0.0
        self._refreshes = self._cycles_before = 0

    @property
    def has_reservations(self) -> bool:
        return True

    def update(
        self, changes: Iterable[tuple[ApiObject, str | None]], settled: Iterable[str]
    ) -> None:
        ledger = self._ledger
        ledger.now = max(ledger.now, time.time())
        for changed, node in changes:
            table = self.cluster.objects(changed.api_version, changed.kind)
            if node is not None:
                ledger.put(changed)
            elif old := table.get(changed.address):
                ledger.delete(old)
        for uid in settled:
            # By now the pod may hold a new promise, or a new reservation.
            if self.cluster.is_assumed(uid) and not (
                uid in ledger.promises or uid in self._reserved
            ):
                node = self.cluster.node_of(uid)
                self.cluster.forget(uid)
                ledger.give_up(uid, node, "its binding was never seen")
        ledger.advance(ledger.now)

    def news(self) -> News:
        self._waits.settle(time.monotonic())
        news = super().news()
        self._ledger.withdraw_claims()
        news.orders, self._ledger.orders = self._ledger.orders, Orders()
        return news

    def plan(self, refreshes: int, shunned: Collection[str]) -> Planned:
        ledger, queues = self._ledger, None
        if refreshes != self._refreshes:
            self._refreshes = refreshes
            ledger.reconsider()
        if ledger.now >= self._next_asking or set(shunned) != ledger.shunned:
            self._next_asking, ledger.shunned = ledger.now + _ASK_AGAIN_SECONDS, set(shunned)
            ledger.backlog.changed(AFTER_A_FAILURE)
            ledger.review_gates()
        busy = self._plan_for(_SLICE)
        if ledger.now >= self._next_round and not ledger.orders.faulty:
            self._next_round = ledger.now + _ROUND_SECONDS
            self._teller.tell()
            queues = self._teller.queues()
        promised = sum(uid in promise.planned for uid, promise in ledger.promises.items())
        outstanding = busy + promised + ledger.backing_off + ledger.limited
        return Planned(busy, outstanding, promised + len(self.cluster.nominations), queues)

    def adopt(self, scheduler_names: Collection[str]) -> None:
        for name in scheduler_names:
            self._ledger.note_request(name)

    def recall(self, doomed: Collection[str], shunned: Collection[str]) -> None:
        self._ledger.doom(doomed)
        self._ledger.shunned = set(shunned)

    def spare(self, victims: Collection[str], preemptors: Collection[str], reason: str) -> None:
        self._ledger.spare(victims, preemptors, reason)

    def filter(self, pod: bytes, names: Sequence[str]) -> Filtered:
        ledger, header = self._ledger, PodHeader.of(pod)
        uid = header.uid
        ledger.note_request(header.scheduler)
        self._plan_for(_SLICE_FOR_A_REQUEST)
        if uid in ledger.promises and (node := ledger.offer(uid, names)):
            return Filtered([node], {}, promised=True)
        entry = ledger.backlog.entries.get(uid) or ledger.starting.get(uid)
        if entry and not (ledger.decides(entry) or uid in ledger.starting):
            filtered = super().filter(pod, names)
            ledger.note_offer(entry, names, refused=not filtered.feasible)
            return filtered
        reason = ledger.reason(uid) or (_UNSEEN if entry is None else "its room is kept elsewhere")
        if entry:
            ledger.note_offer(entry, names, refused=True)
            self._teller.told(uid, reason)
        return Filtered([], dict.fromkeys(names, Verdict(UNRESOLVABLE, reason)))

    def preempt(self, pod: bytes, victims: Mapping[str, Sequence[str]]) -> list[str]:
        ledger, header = self._ledger, PodHeader.of(pod)
        ledger.note_request(header.scheduler)
        self._plan_for(_SLICE_FOR_A_REQUEST)
        entry = ledger.backlog.entries.get(header.uid)
        if entry is None or not ledger.leaves_to_scheduler(entry):
            return []
        groups = ledger.groups
        whole = {
            node: uids
            for node, uids in victims.items()
            if not groups.broken_by(list(uids)) and groups.unknown.keys().isdisjoint(uids)
        }
        return super().preempt(pod, whole)

    def reserve(self, uid: str, pod: bytes, node: str, allowed: bool = False) -> Wait | None:
        ledger = self._ledger
        ledger.catch_up()
        entry = ledger.backlog.entries.get(uid)
        if entry and ledger.decides(entry) and not allowed:
            raise RequestFailed(
                RequestOutcome.REFUSED, f"its promise has ended: {ledger.reason(uid)}"
            )
        ledger.arrive(uid, node)
        try:
            wait = super().reserve(uid, pod, node, allowed)
        except (RequestFailed, CycleFailed) as failure:
            ledger.give_up(uid, node, str(failure))
            raise
        if wait is None and self._go_on(uid):
            return None
        return wait if wait and uid not in ledger.promises else _GROUP_WAIT

    def assume(self, pod: ApiObject) -> None:
        super().assume(pod)
        if self.cluster.is_assumed(pod.uid):
            self._ledger.take(pod)

    def unreserve(self, uid: str) -> None:
        reserved = self._reserved.get(uid)
        reason = self._news.rejected.get(uid) or (reserved and reserved[0].status.reason)
        super().unreserve(uid)
        if reserved and not self.cluster.node_of(uid):
            self._ledger.give_up(uid, reserved[1], reason or "its binding was given up")

    # What `PluginStages` leaves to a subclass

    def _reserved_for_real(self, cycle: Cycle) -> None:
        self._ledger.reserved(cycle)

    def _allowed(self, uid: str) -> None:
        if self._go_on(uid):
            super()._allowed(uid)

    def _is_held(self, uid: str) -> bool:
        return uid in self._ledger.promises or super()._is_held(uid)

    def _post_filter(self, cycle: Cycle) -> None:
        """The planner runs PostFilter, once the scheduler has found the pod unschedulable."""

    def _cycle(self, pod: ApiObject) -> ServedCycle:
        cycle, ledger = super()._cycle(pod), self._ledger
        self._cycles_before = ledger.cycles
        profile = ledger.profile_of(pod.view)
        if profile and pod.uid not in ledger.promises and ledger.claimed_nodes():
            cycle.rivals = ledger.rivals_of(pod, pod.view.spec.priority or 0)
            cycle.fit = _WhereClaimed(ledger.stock_of(profile), ledger.claimed_nodes())
        return cycle

    def _resume(self, uid: str) -> ServedCycle | None:
        return super()._resume(uid) if self._cycles_before == self._ledger.cycles else None

    # The ledger's work

    def _go_on(self, uid: str) -> bool:
        """Return whether a pod that has passed Permit may be bound, and if so release its group."""
        cycles = self._ledger.permitted(uid)
        if cycles is None:
            return True
        for cycle in cycles if cycles[1:] else ():  # All pass PreBind before any is bound.
            try:
                reach(self._timed(self._reserved[cycle.pod.uid][0]), "prebind", [chosen(cycle)])
            except (CycleFailed, RequestFailed) as failure:
                cycle.fail(Verdict(UNRESOLVABLE, str(failure)))
            if not cycle.passed.get("prebind", {}).get(chosen(cycle)):
                reason = f"pre_bind refused {cycle.pod.name}: {cycle.status.reason}"
                self._ledger.undo(self._ledger.promises[uid], reason)
                return False
        if cycles:
            self._ledger.kept(uid)
            self._news.allowed += (each.pod.uid for each in cycles if each.pod.uid != uid)
        return bool(cycles)

    def _plan_for(self, seconds: float) -> bool:
        """Plan for about this long. Return whether there is more to do."""
        ledger, end, busy = self._ledger, time.monotonic() + seconds, False
        ledger.following = True  # The server has nothing planned until it has sent every list.
        ledger.advance(time.time())
        ledger.catch_up()
        ledger.finish_groups()
        # After a hook has run away, this process is about to be replaced.
        while not ledger.orders.faulty and ledger.step():
            self._waits.settle()
            if busy := time.monotonic() > end:
                break
        self._renew("")
        return busy

    def _planning_cycle(self, profile: Profile, pod: ApiObject) -> Cycle:
        cycle = ServedCycle(profile, self.cluster, pod, deadline=math.inf, listener=self._heard)
        cycle.send_event, cycle.renew = self._tell, self._renew
        cycle.pulse()
        return cycle

    def _heard(self, call: Call) -> None:
        if call.pod:
            self._renew(call.pod.address)
            if call.fault:
                self._ledger.orders.faulty.append(call.pod.address)

    def _report(self, cycle: Cycle) -> None:
        for failure in cycle.failures:
            log.write("error", "planning failed", pod=cycle.pod.address, error=failure)
            self._tell(event_about(cycle.pod, "Warning", "FailedPlanning", failure))
        for warning in cycle.warnings:
            self._tell(event_about(cycle.pod, "Warning", "InconsistentGroup", warning))


class _WhereClaimed(Stock):
    """The stock filters, on the nodes whose promised room the real scheduler knows nothing of."""

    def __init__(self, stock: Stock, nodes: Collection[str]) -> None:
        self._stock, self._nodes = stock, nodes

    def refusals(self, pod: ApiObject, names: Iterable[str]) -> dict[str, Verdict]:
        refused = self._stock.refusals(pod, filter(self._nodes.__contains__, names))
        return dict.fromkeys(refused, Verdict(UNRESOLVABLE, "node(s) had room kept for other pods"))
