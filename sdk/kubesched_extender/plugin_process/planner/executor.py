"""Applies the scheduler's effects to a real cluster, as orders for the server."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import partial

from kubesched_extender.plugin_process.planner.promises import Promises
from kubesched_extender.shared import conditions
from kubesched_extender.shared.conditions import KeptRoom, Mark
from kubesched_extender.shared.orders import Orders, Preemption, Room, Victim, Wake, header
from kubesched_scheduler.cluster import ApiObject, Nomination, Store
from kubesched_scheduler.cycle import Cycle
from kubesched_scheduler.scheduling import (
    OUR_GATE,
    Record,
    Scheduler,
    State,
    Timers,
    events,
    has_our_gate,
)

STUCK_SECONDS = 300
"""A pod that is still there so long after its grace period no longer counts as gone."""
_PAUSE_SECONDS = 5
"""After a failed eviction, the time until its marks are looked at again."""


class Executor:
    def __init__(
        self,
        scheduler: Scheduler,
        cluster: Store,
        reject: Callable[[str, str], None],
        report: Callable[[Cycle], None],
    ) -> None:
        """`reject` ends the wait of a pod that has come to /bind, given its UID and a reason."""
        self.now = 0.0
        self.orders = Orders()
        self._timers = Timers()
        self.promises = Promises(scheduler, cluster, self.send, self._wake, reject, self._timers)
        self._scheduler, self._pods, self._cluster = scheduler, scheduler.pods, cluster
        self._reject, self._report = reject, report
        self._rooms: dict[str, KeptRoom | None] = {}
        """What each pod's condition says, or is about to say."""
        self._decided: set[str] = set()
        """The pods to whose condition this process has written. Any other's is adopted."""
        self._marks: dict[str, Mark] = {}
        self._recover_at = 0.0
        self._dry_runs: dict[str, frozenset[str]] = {}

    def advance(self, now: float) -> None:
        self.now = max(self.now, now)
        self.promises.advance(self.now)

    def take_orders(self) -> Orders:
        orders, self.orders = self.orders, Orders()
        return orders

    def send(self, event: events.Event) -> None:
        for effect in self._scheduler.handle(event, self.now):
            match effect:
                case events.Start(cycles):
                    self.promises.make(cycles)
                    self._ungate(cycle.pod for cycle in cycles)
                    for cycle in cycles:
                        self._report(cycle)
                case events.Stop(uid, reason):
                    self.promises.undo(uid, reason)
                case events.Evict():
                    self._evict(effect)
                case events.Release(pod) if self._exists(pod):
                    self._write_rooms([Room(header(pod))], [])
                case events.Delegate(pod):
                    self._ungate([pod])
                case events.Report(cycle):
                    self._report(cycle)
                    self.review_gates([cycle.pod.uid])

    # The watch

    def put(self, new: ApiObject, *, listed: bool) -> None:
        old = self._cluster.objects(new.api_version, new.kind).get(new.address)
        if old and old.uid != new.uid:
            self.delete(old)
        self.send(events.Put(new, listed))
        started = new.kind == "Pod" and b"kubesched" in new.data and new.view.spec.node_name
        if started and conditions.queued(new.view):
            self.orders.explanations.append((header(new), [conditions.queued_condition("", 0)]))
        if new.kind != "Pod" or not self._scheduler.options.preempt:
            return
        end = new.view.metadata.deletion_timestamp
        if end and not (old and old.view.metadata.deletion_timestamp):
            stuck = partial(self.send, events.Stuck(new.uid))
            self._timers.at(end.timestamp() + STUCK_SECONDS, stuck)
        self._marks.pop(new.uid, None)
        if b"kubesched" in new.data or new.uid in self._rooms:  # Most pods need no decoding.
            self._read_conditions(new)

    def delete(self, old: ApiObject) -> None:
        self.send(events.Delete(old))
        self._decided.discard(old.uid)
        for table in (self._rooms, self._marks, self._dry_runs):
            table.pop(old.uid, None)

    # What another server, or an earlier process, has left

    def _read_conditions(self, pod: ApiObject) -> None:
        if mark := conditions.mark(pod.view):
            self._marks[pod.uid] = mark
        room = conditions.kept_room(pod.view)
        if pod.uid in self._decided or room == self._rooms.get(pod.uid):
            return
        self._rooms[pod.uid] = room
        if pod.view.spec.node_name:
            self._write_rooms([Room(header(pod))], [])
        elif not self._cluster.is_assumed(pod.uid):
            node, priority = (room.node, room.priority) if room else ("", 0)
            self.send(events.RoomKept(Nomination(pod, node, priority)))

    def recover(self) -> None:
        """Finish each group whose eviction was cut short, and call off any other eviction."""
        if self.now < self._recover_at or self._scheduler.options.dry_run:
            return
        rest, groups = [], self._scheduler.groups
        for record in self._pods.each(self._marks):
            pod, key, mark = record.pod, record.group, self._marks[record.pod.uid]
            theirs = mark.scheduler and not self._scheduler.serves(mark.scheduler)
            if theirs or record.state is not State.RUNNING:
                continue
            running = groups.members(key, [State.RUNNING]) if key else []
            # All are marked before any is deleted. If one has no mark, the loss is not our doing.
            ours = len(running) < mark.members and all(x.pod.uid in self._marks for x in running)
            if key and ours and groups.lacking(key) > 0:
                why = "the rest of its group has been evicted"
                rest.append(Victim(header(pod), self._cluster.node_of(pod.uid), why))
            else:
                del self._marks[pod.uid]
                self.orders.unmark.append((header(pod), conditions.has_our_disruption(pod.view)))
        if rest:
            self.orders.preemptions.append(Preemption([], rest))
            self.send(events.Evicted([each.pod.uid for each in rest]))

    # Evictions

    def spare(self, victims: Collection[str], preemptors: Collection[str], reason: str) -> None:
        self._recover_at = self.now + _PAUSE_SECONDS
        self.send(events.Spared(victims, preemptors, reason))

    def _evict(self, plan: events.Evict) -> None:
        # A victim that has not begun goes back to the queue, and is not deleted.
        waiting = self._cluster.waiting
        held = [
            x for x in plan.evictions if x.victim.uid in self.promises or x.victim.uid in waiting
        ]
        evictions, groups = [x for x in plan.evictions if x not in held], self._scheduler.groups
        lost = Counter(groups.key_of(each.victim.uid) for each in evictions)
        whole = {key: count for key, count in lost.items() if key and groups.lacking(key) > 0}
        victims = []
        for pod, node, preemptor, why in evictions:
            key = groups.key_of(pod.uid)
            mark = Mark(preemptor.view.spec.scheduler_name, whole.get(key, 0) if key else 0)
            victims.append(Victim(header(pod), node, why, header(preemptor), mark))
        if plan.dry_run:
            uids = frozenset(each.pod.uid for each in victims)
            if victims and self._dry_runs.get(uid := evictions[0].preemptor.uid) != uids:
                self._dry_runs[uid] = uids
                self.orders.preemptions.append(Preemption([], victims, dry_run=True))
            return
        self._write_rooms(
            [Room(header(x.pod), KeptRoom(*x[1:])) for x in plan.nominations], victims
        )
        for victim, _, preemptor, _ in held:
            reason = f"it made way for {preemptor.address}, and is back in the queue"
            if not self.promises.undo(victim.uid, reason) and victim.uid in waiting:
                self._reject(victim.uid, reason)

    def _write_rooms(self, rooms: list[Room], victims: list[Victim]) -> None:
        """Before an eviction every room is written, to find out whether its pod still exists."""
        rooms = [x for x in rooms if victims or x.kept != self._rooms.get(x.pod.uid)]
        if rooms or victims:
            self._rooms.update((each.pod.uid, each.kept) for each in rooms)
            self._decided.update(each.pod.uid for each in rooms)
            self.orders.preemptions.append(Preemption(rooms, victims))

    def leaves_to_scheduler(self, record: Record) -> bool:
        """Return whether the real scheduler may preempt for this pod. Only one party ever does."""
        if record.answers.gate or record.group or record.room:
            return False
        if record.job and self._scheduler.queue.blocker(record.job):
            return False
        options = self._scheduler.options
        evicts = options.preempt and not options.dry_run
        return not evicts or self._scheduler.placement.is_unchecked(record)

    # Gates

    def review_gates(self, uids: Iterable[str]) -> None:
        """Let through each of these waiting pods that needs the real scheduler to try it."""
        waiting = filter(None, map(self._pods.waiting.get, uids))
        gated = (each for each in waiting if OUR_GATE.encode() in each.pod.data)  # Saves decoding.
        self._ungate(each.pod for each in gated if self._needs_a_try(each))

    def _needs_a_try(self, record: Record) -> bool:
        if record.job is None:
            return record.state is State.DELEGATED
        if (found := self._scheduler.queue.class_of(record.job)) and found.failure.is_hopeless:
            return False
        if self._scheduler.options.preempt and self._scheduler.placement.is_unchecked(record):
            return record.may_preempt  # We evict only on nodes that the real filters have passed.
        has_victims = self._pods.any_below(record.priority) and record.may_preempt
        return has_victims and self.leaves_to_scheduler(record)

    def _ungate(self, pods: Iterable[ApiObject]) -> None:
        self.orders.ungate += (header(pod) for pod in pods if has_our_gate(pod.view))

    def _wake(self, pod: ApiObject, nominate: str | None) -> None:
        self.orders.wakes.append(Wake(header(pod), nominate))

    def _exists(self, pod: ApiObject) -> bool:
        found = self._cluster.objects("v1", "Pod").get(pod.address)
        return found is not None and found.uid == pod.uid
