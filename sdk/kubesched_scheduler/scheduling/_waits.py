"""The pods that wait at Permit, until a plugin allows or rejects them, or their time is up."""

import math
from collections.abc import Callable
from typing import NamedTuple

from kubesched_host.records import UNSCHEDULABLE, Verdict
from kubesched_scheduler.cluster import Store
from kubesched_scheduler.cycle import Cycle, end_wait

_REJECTED = Verdict(UNSCHEDULABLE, "removed")


class _Held(NamedTuple):
    cycle: Cycle
    deadline: float
    then: Callable[[Cycle, Verdict | None], object]


class Waits:
    """One for each cluster store, in which the plugins' hooks leave their decisions."""

    def __init__(self, cluster: Store) -> None:
        self._cluster = cluster
        self._held: dict[str, _Held] = {}

    @property
    def next_deadline(self) -> float:
        return min(each.deadline for each in self._held.values()) if self._held else math.inf

    def hold(
        self, cycle: Cycle, then: Callable[[Cycle, Verdict | None], object], now: float = math.inf
    ) -> None:
        """Keep a cycle that Permit told to wait. Without `now`, the wait never times out.

        When the wait ends, `then` gets the cycle and the rejection, or None if the pod is allowed.
        """
        assert cycle.wait
        self._held[cycle.pod.uid] = _Held(cycle, now + cycle.wait.milliseconds / 1000, then)

    def drop(self, uid: str) -> None:
        """End a wait without a word to its `then`."""
        self._held.pop(uid, None)
        self._cluster.release(uid)

    def settle(self, now: float = -math.inf) -> None:
        """Act on what hooks have decided, and end the waits that are due.

        The hooks that then run may decide more.
        """
        allowed, rejected = self._cluster.allowed, self._cluster.rejected
        while allowed or rejected or (self._held and self.next_deadline <= now):
            if allowed:
                self._end(allowed.pop(0), None)
            elif rejected:
                self._end(rejected.pop(0), _REJECTED)
            else:
                cycle = min(self._held.values(), key=lambda each: each.deadline).cycle
                self._end(cycle.pod.uid, cycle.wait and cycle.wait.expired)

    def _end(self, uid: str, rejection: Verdict | None) -> None:
        if held := self._held.get(uid):
            self.drop(uid)
            if rejection is None:
                end_wait(held.cycle)
            held.then(held.cycle, rejection)
