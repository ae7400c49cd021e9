"""The room that is kept for pods while their victims leave, and the rate limit on evictions."""

import math
from collections.abc import Callable, Iterable, Sequence

from kubesched_scheduler.cluster import Nomination, Store
from kubesched_scheduler.scheduling import _events as events
from kubesched_scheduler.scheduling._asking import GroupKey
from kubesched_scheduler.scheduling._attempt import Attempt
from kubesched_scheduler.scheduling._options import Options
from kubesched_scheduler.scheduling._pods import STAYING, Pods, Record, State
from kubesched_scheduler.scheduling._queue import Job

BURST_SECONDS = 5
"""The rate limit lets this many seconds' worth of evictions go at once."""
RESTART_SECONDS = 660
"""How long a restarted group keeps its room. A Job may wait 600 s before it makes new pods."""


class Rooms:
    """Keeps each record's `room` and the store's nomination in step."""

    def __init__(
        self, cluster: Store, pods: Pods, options: Options, emit: Callable[[events.Effect], None]
    ) -> None:
        self.displaced: list[Record] = []
        """Pods whose kept room a higher pod may have taken. They are planned again first."""
        self.evict_from = -math.inf
        """When the rate limit next lets a plan evict."""
        self._cluster, self._pods, self._options, self._emit = cluster, pods, options, emit
        self._stand_ins: dict[GroupKey | None, tuple[float, Sequence[Nomination]]] = {}
        """The room of each group that is to start again, and when it is given up."""

    @property
    def next_time(self) -> float:
        return min(end for end, _ in self._stand_ins.values()) if self._stand_ins else math.inf

    def expire(self, now: float) -> None:
        for key, (end, _) in list(self._stand_ins.items()):
            if end <= now or key not in self._pods.members:
                self.vacate(key, for_good=True)

    def vacate(self, group: GroupKey | None, *, for_good: bool) -> None:
        """Let a group's real members have the room of their stand-ins."""
        if group in self._stand_ins:
            for each in self._stand_ins[group][1]:
                self._cluster.nominate(each.pod, "")
            if for_good:
                del self._stand_ins[group]

    def give_up(self, group: GroupKey) -> None:
        """End the stand-ins of a group that has been tried whole, once its last run has left."""
        if group not in self._stand_ins:
            return
        if not any(each.state is State.LEAVING for each in self._pods.members[group].values()):
            self.vacate(group, for_good=True)

    def nodes(self, job: Job) -> dict[str, str]:
        """Return the node to which each member is nominated, by UID."""
        rooms = (self._cluster.nominations.get(x.pod.uid) or x.room for x in job.members)
        return {each.pod.uid: each.node for each in rooms if each}

    def keep(self, job: Job, plan: events.Evict, now: float) -> None:
        rooms, new = {each.pod.uid: each for each in plan.nominations}, set()
        for each in job.members:
            if room := rooms.get(each.pod.uid):
                new |= {room.node} - {each.room and each.room.node}
                each.room = room
                each.top_victim = room.priority if plan.evictions else each.top_victim
                self._cluster.nominate(*room)
            else:
                self.release(each)
        self.vacate(group := job.members[0].group, for_good=True)
        if plan.stand_ins:
            grace = max(each.pod.grace_period for each in plan.stand_ins)
            self._stand_ins[group] = now + grace + RESTART_SECONDS, plan.stand_ins
        for stand_in in plan.stand_ins:
            self._cluster.nominate(*stand_in)
        # A plan goes whole or not at all, so a large one leaves a debt to be waited out.
        earliest = max(self.evict_from, now - BURST_SECONDS)
        self.evict_from = earliest + len(plan.evictions) / self._options.evictions_per_second
        self.evict(each.victim.uid for each in plan.evictions)
        self.displace(job.members, new)
        self._emit(plan)

    def adopt(self, record: Record, nomination: Nomination) -> None:
        record.room = nomination if nomination.node else None
        record.top_victim = nomination.priority if nomination.node else None
        self._cluster.nominate(*nomination)

    def restore(self, record: Record) -> None:
        """Nominate a pod again, whatever its status says."""
        if record.room and record not in self.displaced:
            self._cluster.nominate(record.pod, *record.room[1:])

    def release(self, record: Record) -> None:
        self._cluster.nominate(record.pod, "")
        if record.room:
            record.room = None
            self._emit(events.Release(record.pod))

    def release_after(self, attempt: Attempt) -> None:
        """PostFilter may nominate a node. Preemption that finds no room ends a nomination."""
        cycles = {cycle.pod.uid: cycle for cycle in attempt.failed}
        for each in attempt.job.members:
            cycle = cycles.get(each.pod.uid)
            if self._options.preempt or not cycle or cycle.feasible or cycle.nominated_node == "":
                self.release(each)
            if cycle and cycle.nominated_node:
                self._cluster.nominate(each.pod, cycle.nominated_node)

    def evict(self, uids: Iterable[str]) -> None:
        for record in self._pods.each(uids):
            if record.state in STAYING:
                record.victim = True
                self._pods.move(record, State.LEAVING)

    def spare(self, uids: Iterable[str]) -> None:
        for record in self._pods.each(uids):
            view = record.pod.view
            if record.state is State.LEAVING and not view.metadata.deletion_timestamp:
                record.victim = False
                self._pods.move(record, State.RUNNING if view.spec.node_name else State.STARTING)

    def displace(self, takers: Sequence[Record], nodes: set[str]) -> None:
        """End the nominations that these pods could ignore, so that no room is kept twice."""
        priority, rooms = max(each.priority for each in takers), self._cluster.nominations
        lower = (x for x, y in rooms.items() if y.node in nodes and y.priority < priority)
        losers = (x for x in self._pods.each(lower) if x.room and x not in takers)
        for record in sorted(losers, key=lambda each: each.rank):
            self._cluster.nominate(record.pod, "")
            record.outbid_by = max(priority, record.outbid_by or priority)
            self.displaced.append(record)
