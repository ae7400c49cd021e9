"""A promise: room that pods hold in the store until the real scheduler brings them to /bind."""

from collections import Counter
from dataclasses import dataclass, field

from kubesched_scheduler.cycle import Cycle
from kubesched_scheduler.scheduling import Entry

PATIENCE = 5.0, 15.0
"""Seconds for the next pod to come: at first, and later. The scheduler backs off for up to 10."""
LONGEST = 60.0
"""While the scheduler is busy with other pods, a promise lasts this long."""
_LONGEST_BACK_OFF, _AVOID_SECONDS = 30.0, 300.0


@dataclass(eq=False)
class Promise:
    entries: dict[str, Entry]
    planned: dict[str, Cycle]
    """The reservation of each pod that has yet to come to /bind."""
    progress: float
    """When the promise was made, or one of its pods last came."""
    doubtful: bool
    """Whether the stock rules could not judge one of its pods."""
    confirmed: dict[str, Cycle] = field(default_factory=dict)
    permitted: set[str] = field(default_factory=set)
    misses: Counter[str] = field(default_factory=Counter)
    """How often the scheduler has offered a pod only nodes that it could not take."""


@dataclass
class Setbacks:
    """What has gone wrong for one pod, so that the next try waits, and avoids it."""

    count: int = 0
    not_before: float = 0.0
    reason: str = ""
    avoided: dict[str, float] = field(default_factory=dict)
    """Until when to leave out each node that the real scheduler would not offer."""
    evicted: bool = False
    """Whether pods have been evicted for it."""
    may_evict_at: float = 0.0

    def add(self, now: float, reason: str, refused_node: str = "") -> None:
        self.not_before = now + min(2.0**self.count, _LONGEST_BACK_OFF)
        self.count, self.reason = min(self.count + 1, 10), reason
        if refused_node:
            self.avoided[refused_node] = now + _AVOID_SECONDS
            if self.evicted:  # The scheduler knows something that we do not. Do no more harm.
                self.may_evict_at = now + _AVOID_SECONDS
