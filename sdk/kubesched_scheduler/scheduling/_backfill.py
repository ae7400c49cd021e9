"""Lets a job overtake the head of its strict queue, if that delays no queue's head.

A head's *reservation* is a plan at the earliest moment at which the head fits, if every pod runs to
its limit. A job that ends by then may take any room. A longer one must leave the head a plan at
that moment. If the head has no such moment, no job may take a node that the head could use.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from weakref import WeakSet

from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.cycle import Cycle
from kubesched_scheduler.scheduling._attempt import Attempt
from kubesched_scheduler.scheduling._forecast import Forecast
from kubesched_scheduler.scheduling._holdings import Holding, Holdings, Move, held_by
from kubesched_scheduler.scheduling._placement import Nodes, Placement
from kubesched_scheduler.scheduling._queue import Job, Queue
from kubesched_scheduler.scheduling._transaction import Transaction, chosen

_MOST_TRIES = 4
"""How many sets of nodes a job tries, before it keeps off every node of a reservation."""
_MOST_ESTIMATES, _MOST_ESTIMATED_PODS = 10, 500
_ON_EVERY_NODE = ("DaemonSet", "Node")
"""The owners of the pods that even an empty cluster has."""


@dataclass(eq=False)
class Reservation:
    head: Job
    forecast: Forecast
    """The nodes that the head could use, as they will be at the moment."""
    is_plain: bool
    """Whether the stock filters judge each of those nodes by itself."""
    is_local: bool
    """Whether only the pods of those nodes can keep the head from them."""
    moment: float = math.inf
    nodes: Nodes = field(default_factory=dict)
    gone: list[str] = field(default_factory=list)
    """The UIDs of the pods that have ended by the moment."""
    expires: float = math.inf
    """When the next pod ends after the moment. If the head still waits, it then has more room."""
    hopeless: bool = False
    """Whether the head would not fit an empty cluster."""
    starts: dict[Job, float] = field(default_factory=dict)
    """When the first jobs of the queue are expected to start, once somebody has asked."""
    heeded: bool = False
    stale: bool = False

    def bears(self, move: Move, now: float) -> bool:
        """Return whether a change leaves the moment as it is, and the cluster at that moment."""
        uid, old, new = move
        if self.is_local and not any(x and x.node in self.forecast.scope_of for x in (old, new)):
            return True
        self.gone += [uid] * bool(new)
        # The head did not fit just before the moment, even without the pods that end earlier.
        was_gone = not old or old.end <= now or old.end < self.moment
        return was_gone and (not new or new.end <= self.moment < math.inf)


class Backfill:
    def __init__(self, cluster: Store, queue: Queue, placement: Placement, held: Holdings) -> None:
        self._cluster, self._queue = cluster, queue
        self._placement, self._holdings = placement, held
        self._reservations: dict[Job, Reservation] = {}
        self._hopeful = WeakSet[Job]()
        """The heads that would fit an empty cluster, which no pod's coming or going changes."""
        self._waved_on = WeakSet[Job]()
        """The heads that the plugins have passed without a look at any node or other pod."""

    def outdate(self, moves: Sequence[Move], *, anywhere: bool, read: bool, now: float) -> bool:
        """End the reservations that may now be wrong. Return whether a job had heeded one.

        `read` says that an object has changed which a plugin reads.
        """
        heeded = False
        if anywhere or read:
            self._hopeful.clear()
            self._waved_on.clear()
        for head, each in list(self._reservations.items()):
            holds = not (anywhere or (read and not each.is_local)) and now < each.expires
            if not (holds and self._queue.is_head(head) and all(each.bears(x, now) for x in moves)):
                del self._reservations[head]
                each.stale, heeded = True, heeded or each.heeded
        return heeded

    def is_known_to_fit(self, head: Job) -> bool:
        return not head.backfills or head in self._hopeful

    def is_hopeless(self, head: Job, now: float) -> bool:
        if head not in self._hopeful and not self.reservation(head, now).hopeless:
            self._hopeful.add(head)
        return head not in self._hopeful

    def reservation(self, head: Job, now: float) -> Reservation:
        found = self._reservations.get(head) or self._reserve(head, now, self._holdings)
        if not found.hopeless:
            self._reservations[head] = found
        return found

    def expected_start(self, job: Job, now: float) -> float | None:
        """Return when one of a queue's first jobs starts, if no job overtakes from now on."""
        head = self._queue.blocker(job) or job
        if not (job.strict is not None and job.backfills and self._queue.is_head(head)):
            return None
        found = self.reservation(head, now)
        if job is head or not found.nodes:
            return found.moment
        if job not in (front := self._queue.front(job.strict, _MOST_ESTIMATES)):
            return None
        if list(found.starts) != front:
            found.starts = dict.fromkeys(front, math.inf)
            self._estimate(found, now)
        return found.starts[job]

    def _estimate(self, reservation: Reservation, now: float) -> None:
        cluster, held, pods = self._cluster, dict(self._holdings), 0
        with cluster.suppose():
            for job in reservation.starts:
                plan = reservation if job is reservation.head else self._reserve(job, now, held)
                if plan.hopeless:
                    continue
                now = reservation.starts[job] = plan.moment
                if now == math.inf or (pods := pods + job.need) > _MOST_ESTIMATED_PODS:
                    return
                cluster.remove(cluster.pods[uid] for uid in plan.gone if uid in cluster.pods)
                for each in job.members:
                    if node := plan.nodes.get(each.pod.uid):
                        cluster.assume(each.pod.on_node(node))
                        end = now + each.answers.limit
                        held[each.pod.uid] = Holding(node, held_by(cluster, each.pod), now, end)

    def place(
        self, transaction: Transaction, attempt: Attempt, now: float
    ) -> tuple[Attempt, list[Reservation]]:
        """Reserve nodes for a job that is not the head of its queue.

        Return its last attempt, and the reservations that it had to heed.
        """
        job, cluster = attempt.job, self._cluster
        capacity = attempt.capacity(cluster.nodes)

        def has_room() -> bool:
            scopes = self._placement.scopes(attempt)
            return any(capacity.members(each.nodes or ()) >= job.need for each in scopes)

        if not has_room():
            return attempt, []
        heads = (self.reservation(head, now) for head in self._queue.heads() if head.backfills)
        heeded = [x for x in heads if not x.hopeless and not now + job.limit <= x.moment < math.inf]
        amounts, free = [held_by(cluster, kind.pod) for kind in attempt.kinds], capacity.nodes()
        for each in heeded:
            each.heeded, forecast = True, each.forecast
            attempt.barred |= {
                name
                for name in free.intersection(forecast.scope_of)
                if not (each.nodes and any(forecast.fits_beside([(name, x)]) for x in amounts))
            }
        for left in reversed(range(_MOST_TRIES + 1)):
            if not has_room():
                break
            attempt, earlier = self._placement.attempt(job, attempt.barred), attempt
            attempt.is_special = earlier.is_special
            with transaction.trial():
                if not self._placement.place(transaction, attempt, {}, trying=bool(heeded)):
                    break
                if not heeded:
                    transaction.commit()
                    break
                nodes = {cycle.pod.uid: chosen(cycle) for cycle in attempt.placed}
                delayed = [each for each in heeded if self._delays(attempt, each)]
            taken, attempt.placed, attempt.failed = set(nodes.values()), [], []
            if not delayed:
                attempt = self._placement.attempt(job, cluster.nodes.keys() - taken)
                attempt.is_special = True
                self._placement.place(transaction, attempt, nodes)
                break
            wanted = {name for each in delayed for name in each.nodes.values()}
            attempt.barred |= wanted if left == 1 else wanted & taken or taken
        return attempt, heeded

    def _delays(self, attempt: Attempt, reservation: Reservation) -> bool:
        """Return whether a head no longer fits at its moment, now that a job holds its room."""
        if not reservation.nodes:
            return False  # The job has kept off its nodes.
        taken = [(chosen(x), held_by(self._cluster, x.pod)) for x in attempt.placed]
        if not reservation.forecast.fits_beside(taken):
            return True
        fits = self._plan(reservation, reservation.gone)
        attempt.is_special |= not fits
        return not fits

    def _reserve(self, head: Job, now: float, held: dict[str, Holding]) -> Reservation:
        cluster, first = self._cluster, head.members[0]
        attempt = self._placement.attempt(head)
        empty = attempt.capacity(cluster.nodes, empty=True)
        usable = empty.nodes()
        scopes = (
            [x for x in y.nodes or () if x in usable] for y in self._placement.scopes(attempt)
        )
        large = [nodes for nodes in scopes if empty.members(nodes) >= head.need]
        forecast, stock = Forecast(cluster, attempt, large, held), attempt.stock
        plain = all(stock.shape(kind.pod) == stock.outline(kind.pod) for kind in attempt.kinds)
        plain &= not any(stock.ties_nodes_together(kind.pod) for kind in attempt.kinds)
        found = Reservation(head, forecast, plain, plain and not first.ours.filters)
        nodes = forecast.scope_of if found.is_local else cluster.nodes
        others = [pod for name in nodes for pod in cluster.pods_on(name)]
        ends = sorted((max(held[x.uid].end, now), x.uid) for x in others if x.uid in held)
        uids = [uid for end, uid in ends if end < math.inf]
        # For each moment at which pods end: how many have ended by then.
        moments = list(({now: 0} | {ends[at][0]: at + 1 for at in range(len(uids))}).items())

        def free(start: int, stop: int) -> None:
            for uid in uids[start:stop]:
                forecast.change(held[uid].node, 1, held[uid].amounts)

        plans: dict[int, Nodes] = {}

        def fits(at: int) -> bool:
            plans[at] = self._plan(found, uids[: moments[at][1]])
            return bool(plans[at])

        at = freed = 0
        while at < len(moments):
            free(freed, freed := moments[at][1])
            if forecast.fits:
                break
            at += 1
        if at < len(moments) and not fits(at):
            at = bisect_left(range(len(moments)), True, at + 1, key=fits)
        if at < len(moments):
            found.moment, ended = moments[at]
            found.nodes, found.gone = plans[at], uids[:ended]
            found.expires = moments[at + 1][0] if moments[at + 1 :] else math.inf
            free(freed, ended)
            return found
        with cluster.suppose():
            for each in list(cluster.nominations.values()):
                cluster.nominate(each.pod, "")
            # Most heads fit once a few nodes are empty, and to empty a large cluster takes seconds.
            tries = (large[0][: head.need], nodes) if large else ()
            found.hopeless = not any(self._plan(found, self._movable(each)) for each in tries)
        return found

    def _movable(self, nodes: Iterable[str]) -> list[str]:
        """Return the UIDs of the pods that these nodes would not have in an empty cluster."""
        pods = (pod for name in nodes for pod in self._cluster.pods_on(name))
        return [pod.uid for pod in pods if not _is_on_every_node(pod)]

    def _plan(self, reservation: Reservation, gone: Sequence[str]) -> Nodes:
        """Return the head's nodes if these pods were gone, or none. Change nothing."""
        cluster, head, forecast = self._cluster, reservation.head, reservation.forecast
        # To begin with the nodes that the count suggests saves scoring all the others.
        first = dict(zip((x.pod.uid for x in head.members), forecast.nodes(), strict=False))
        nodes, member, transaction = set(first.values()), head.members[0], Transaction(cluster)
        if len(nodes) == head.need == len(head.members) and self._only_stock_matters(reservation):
            there = (cluster.pods[uid] for uid in gone if cluster.node_of(uid) in nodes)
            with cluster.suppose(removed=there):
                if not self._placement.stock(member.ours).refusals(member.pod, nodes):
                    return first
        attempt = self._placement.attempt(head, cluster.nodes.keys() - forecast.scope_of)
        with transaction.trial():
            cluster.remove(cluster.pods[uid] for uid in gone if uid in cluster.pods)
            for each in head.members:
                cluster.nominate(each.pod, "")
            if not self._placement.place(transaction, attempt, first, trying=True):
                return {}
        if len(attempt.placed) == len(head.members) and all(map(_was_waved_on, attempt.placed)):
            self._waved_on.add(head)
        return {cycle.pod.uid: chosen(cycle) for cycle in attempt.placed}

    def _only_stock_matters(self, reservation: Reservation) -> bool:
        """Return whether a head fits any nodes that each pass the stock filters for one member."""
        head, profile = reservation.head, reservation.head.members[0].ours
        if self._cluster.nominations or profile.at("reserve") or not reservation.is_plain:
            return False
        alike = not (head.kinds[1:] or any(each.back_off for each in head.members))
        return alike and (not profile.filters or head in self._waved_on)


def _was_waved_on(cycle: Cycle) -> bool:
    """Return whether no plugin has filtered a node, or has looked at nodes or pods beforehand."""
    filters = (x for x in cycle.profile.at("filter") if x.name not in cycle.skipped)
    return not (cycle.counted or cycle.allowed is not None or any(filters))


def _is_on_every_node(pod: ApiObject) -> bool:
    return any(each.kind in _ON_EVERY_NODE for each in pod.view.metadata.owner_references)
