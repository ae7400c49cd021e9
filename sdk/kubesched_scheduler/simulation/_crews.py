"""How far each pod's work has come, and which of its time on a node was wasted.

A *crew* is the pods that work only while all of them run: those of a job that needs all its pods,
or else one pod alone. When a member stops early, the crew goes back to its last checkpoint.
"""

from collections.abc import Callable
from functools import partial

from kubesched_scheduler.scheduling import Timer, Timers
from kubesched_scheduler.simulation._history import History, Span


class Crew:
    __slots__ = ("_absent", "_ready", "_saved", "_since", "_timers", "members")

    def __init__(self) -> None:
        self.members: list[History] = []
        self._absent = 0
        self._ready: dict[History, int] = {}
        """The members that are on a node, each with the time since when it has not worked."""
        self._saved = 0
        """How much work the last checkpoint holds."""
        self._since: int | None = None
        """When the crew last began to work, or None if it does not work now."""
        self._timers: list[Timer] = []

    def add(self, member: History) -> None:
        self.members.append(member)
        self._absent += 1

    def start(
        self, member: History, time: int, endings: Timers, finish: Callable[[History], object]
    ) -> None:
        """Note that a member has a node. With the last one, time each member's end."""
        self._ready[member] = time
        self._absent -= 1
        if self._absent:
            return
        self._since = max(self._ready.values())
        for each, since in self._ready.items():
            each.stays[-1].waste(Span(since, self._since, lost=False))
            if (duration := each.submission.duration) is not None:
                end = max(self._since + duration - self._saved, each.stays[-1].start)
                self._timers.append(endings.at(end, partial(finish, each)))

    def finish(self, member: History) -> None:
        del self._ready[member]
        if not self._ready:
            self._ready, self._timers = {}, []

    def stop(self, member: History, now: int) -> bool:
        """Note that a member has left before its end. Return whether new work was saved."""
        before = self._saved
        if self._since is not None:
            done = before + max(now - self._since, 0)
            every = self.members[0].submission.traits.checkpoint_every
            self._saved = done - done % every if every else 0
            for each in self._ready:
                each.stays[-1].waste(Span(now - (done - self._saved), now, lost=True))
            for timer in self._timers:
                timer.cancel()
            self._ready, self._since, self._timers = dict.fromkeys(self._ready, now), None, []
        member.stays[-1].waste(Span(self._ready.pop(member), now, lost=False))
        self._absent += 1
        return self._saved > before

    def close(self, end: int) -> None:
        """At the end of a run, count the time of the members that still wait for the others."""
        for each, since in self._ready.items() if self._since is None else ():
            each.stays[-1].waste(Span(since, end, lost=False))
