"""A promise is room that pods hold in the store until the real scheduler brings them to /bind."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile

from kubesched_extender.shared.recent import Recent
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.cycle import Cycle
from kubesched_scheduler.scheduling import (
    Record,
    Scheduler,
    Timers,
    chosen,
    events,
    has_our_gate,
    is_unschedulable,
    release,
)
from kubesched_scheduler.stock.devices import (
    awaits_binding_conditions,
    awaits_claim_controller,
    order_matters,
)

PATIENCE = 5.0, 15.0
"""Seconds for the next pod to come: at first, and later. The scheduler backs off for up to 10."""
LONGEST = 60.0
"""While the scheduler is busy with other pods, a promise lasts this long."""
BINDING_CONDITIONS = 660.0
"""The scheduler waits up to 600 seconds for a device's binding conditions, before /bind."""
_MOST_MISSES, _LOOK_SECONDS, _REMEMBERED_REFUSALS = 3, 1.0, 10_000


@dataclass(eq=False)
class _Promise:
    records: dict[str, Record]
    planned: dict[str, Cycle]
    """The reservation of each pod that has yet to come to /bind."""
    progress: float
    """When the promise was made, or one of its pods last came."""
    confirmed: dict[str, Cycle] = field(default_factory=dict)
    offered: set[str] = field(default_factory=set)
    """The pods that have passed /filter, and so have been given their devices."""
    permitted: set[str] = field(default_factory=set)
    misses: Counter[str] = field(default_factory=Counter)
    """How often the scheduler has offered a pod only nodes that it could not take."""


class Promises:
    def __init__(
        self,
        scheduler: Scheduler,
        cluster: Store,
        send: Callable[[events.Event], None],
        wake: Callable[[ApiObject, str | None], None],
        reject: Callable[[str, str], None],
        timers: Timers,
    ) -> None:
        self._scheduler, self._cluster, self._timers = scheduler, cluster, timers
        self._send, self._wake, self._reject = send, wake, reject
        self._of: dict[str, _Promise] = {}
        self._refused: Recent[str, bool] = Recent(_REMEMBERED_REFUSALS, 0)
        """Whether the real scheduler has set a pod aside since it was last woken."""
        self._now = self._last_asked = 0.0

    def __contains__(self, uid: str) -> bool:
        return uid in self._of

    @property
    def awaited(self) -> int:
        """How many pods have yet to come to /bind."""
        return sum(uid in promise.planned for uid, promise in self._of.items())

    @property
    def nodes(self) -> set[str]:
        return set(map(self._cluster.node_of, self._of))

    def advance(self, now: float) -> None:
        self._now = now
        self._timers.run(now)

    def make(self, cycles: Sequence[Cycle]) -> None:
        planned = {cycle.pod.uid: cycle for cycle in cycles}
        records = {each.pod.uid: each for each in self._scheduler.pods.each(planned)}
        promise = _Promise(records, planned, self._now)
        for uid, record in records.items():
            self._of[uid] = promise
            if is_unschedulable(record.pod.view):
                self.note_refusal(uid)
        self._look_after(promise)

    def undo(self, uid: str, reason: str, refused: Iterable[str] = ()) -> bool:
        """End this pod's promise whole, if it has one. The nodes of the `refused` are avoided."""
        promise = self._of.get(uid)
        if promise is None:
            return False
        self.keep(uid)
        avoid = {each: chosen(promise.planned[each]) for each in refused}
        release(promise.planned.values())
        unconfirmed = [each for each in promise.records if each not in promise.confirmed]
        self._send(events.Failed(unconfirmed, reason, refused=avoid))
        for each in filter(promise.misses.get, unconfirmed):
            self._wake(promise.records[each].pod, "")
        for each in promise.confirmed:
            self._reject(each, reason)  # Its reservation ends, and that sends its `Failed`.
        return True

    def keep(self, uid: str) -> None:
        """End the promise of pods that are about to be bound."""
        for each in self._of[uid].records:
            del self._of[each]

    # The scheduler's requests

    def note_request(self) -> None:
        self._last_asked = self._now

    def note_refusal(self, uid: str) -> None:
        self._refused.put(uid, True, 0)

    def offer(self, uid: str, names: Collection[str]) -> str:
        """Return the one of these nodes that a pod is to take, if it has a promise and any will do.

        The planned node may be missing because the scheduler refuses it, or has not sampled it.
        """
        promise = self._of.get(uid)
        if promise is None or uid not in promise.planned:
            return ""
        record, node = promise.records[uid], chosen(promise.planned[uid])
        if node in names:
            if self._comes_too_early(promise, record.pod):
                return ""
            promise.offered.add(uid)
            promise.progress = self._now
            return node
        release([promise.planned.pop(uid)])
        for choice in names, [node]:
            if cycle := self._scheduler.placement.reserve_among(record, choice):
                promise.planned[uid] = cycle
                break
        if cycle and chosen(cycle) != node:
            return chosen(cycle)
        if cycle and awaits_claim_controller(self._cluster, record.pod, node):
            return ""  # The scheduler tries the pod again when the devices have been freed.
        promise.misses[uid] += 1
        if cycle is None or promise.misses[uid] >= _MOST_MISSES:
            reason = f"the scheduler refuses {node} for {record.pod.name}"
            self.undo(uid, reason, [uid] if cycle else [])
        elif promise.misses[uid] == 1:
            self._wake(record.pod, node)
        return ""

    def _comes_too_early(self, promise: _Promise, pod: ApiObject) -> bool:
        """The scheduler chooses the plan's devices only for pods that come in the plan's order."""
        if not pod.view.spec.resource_claims:
            return False
        earlier = takewhile(pod.uid.__ne__, promise.planned)
        awaited = (promise.records[x].pod for x in earlier if x not in promise.offered)
        return any(order_matters(self._cluster, each, pod) for each in awaited)

    def arrive(self, uid: str) -> None:
        """Make way for a pod's real reservation, at /bind."""
        if (promise := self._of.get(uid)) and (planned := promise.planned.pop(uid, None)):
            promise.progress = self._now
            release([planned])

    def confirm(self, cycle: Cycle) -> None:
        if promise := self._of.get(cycle.pod.uid):
            promise.confirmed[cycle.pod.uid] = cycle

    def permit(self, uid: str) -> list[Cycle]:
        """Note that a pod has passed Permit. Return its promise's cycles once all have."""
        promise = self._of[uid]
        promise.permitted.add(uid)
        return (
            list(promise.confirmed.values())
            if len(promise.permitted) == len(promise.records)
            else []
        )

    def _look_after(self, promise: _Promise) -> None:
        """Wake the pods that the scheduler has set aside, and end a promise that has expired."""
        first = next(iter(promise.records))
        if self._of.get(first) is not promise:
            return
        quiet, idle = self._now - promise.progress, self._now - self._last_asked > PATIENCE[0]
        retried = any(x.back_off or _has_failed(x.pod) for x in promise.records.values())
        late = [promise.records[uid].pod for uid in promise.planned]
        cluster, patience = self._cluster, PATIENCE[retried] if idle else LONGEST
        if binding := [pod for pod in late if awaits_binding_conditions(cluster, pod)]:
            patience = BINDING_CONDITIONS
        elif quiet > patience and any(
            awaits_claim_controller(cluster, pod, cluster.node_of(pod.uid)) for pod in late
        ):
            patience = LONGEST
        if late and quiet > patience:
            if gated := [pod for pod in late if has_our_gate(pod.view)]:
                self.undo(first, f"{gated[0].name} still had its scheduling gate")
            else:
                reason = f"the scheduler did not take {late[0].name} to its planned node"
                self.undo(first, reason, promise.planned if idle else ())
            return
        for pod in late:
            overlooked = idle and quiet >= _LOOK_SECONDS and not has_our_gate(pod.view)
            if (self._refused.get(pod.uid) or overlooked) and pod not in binding:
                self._refused.put(pod.uid, False, 0)
                self._wake(pod, None)
        self._timers.at(self._now + _LOOK_SECONDS, partial(self._look_after, promise))


def _has_failed(pod: ApiObject) -> bool:
    """Return whether the scheduler is backing off after an error, as when the server was away."""
    conditions = pod.view.status.conditions
    return any((x.type, x.reason) == ("PodScheduled", "SchedulerError") for x in conditions)
