"""What happened to each pod in one run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from kubesched_scheduler.simulation._pods import Submission
from kubesched_scheduler.simulation._resources import Amounts
from kubesched_scheduler.simulation._rules import Cause
from kubesched_scheduler.simulation._trace import Trace


class Stopped(NamedTuple):
    time: int
    """When the pod was told to leave. It keeps its room until its grace period is over."""
    cause: Cause
    why: str
    preemptor: str = ""


class Span(NamedTuple):
    """A time in which a pod held its room, and either was idle or did work that was then lost."""

    start: int
    end: int
    lost: bool


@dataclass(slots=True)
class Stay:
    """A pod's time on one node."""

    node: str
    start: int
    held: Amounts = field(compare=False)
    end: int | None = None
    stopped: Stopped | None = None
    wasted: tuple[Span, ...] = ()
    """In order of time. The rest of the stay was useful."""

    @property
    def evicted(self) -> Stopped | None:
        """Set if the scheduler preempted the pod."""
        return self.stopped if self.stopped and self.stopped.preemptor else None

    def waste(self, span: Span) -> None:
        if (start := max(span.start, self.start)) < span.end:
            self.wasted += (span._replace(start=start),)

    def lose_all(self) -> None:
        """Count all the work of a stay that has ended as lost."""
        idle, since, self.wasted = [x for x in self.wasted if not x.lost], self.start, ()
        for span in idle:
            self.waste(Span(since, span.start, lost=True))
            self.waste(span)
            since = span.end
        self.waste(Span(since, self.end or 0, lost=True))


@dataclass(slots=True, eq=False)
class History:
    submission: Submission
    arrival: int
    """Later than the submission's for a pod that its Job creates once another has succeeded."""
    stays: list[Stay] = field(default_factory=list)
    """Every stay but the last was stopped."""
    finished: bool = False
    failed: int | None = None
    """When the pod's controller gave up on it."""
    reason: str = ""
    """Why the pod has failed, or has no node when the run ends."""
    reasons: list[tuple[int, str]] | None = None
    """For a pod that is being explained: each new reason for its waiting, with its time."""

    @property
    def is_running(self) -> bool:
        return bool(self.stays) and self.stays[-1].end is None

    @property
    def last(self) -> Stay | None:
        """The stay in which the pod finished or still runs, or None if it waits or has failed."""
        return self.stays[-1] if self.finished or self.is_running else None

    @property
    def wait(self) -> int | None:
        """The pod's whole time without a node, or None if it is left waiting or has failed."""
        if self.last is None:
            return None
        return sum(end - start for start, end in self.waits() if end is not None)

    @property
    def end(self) -> int | None:
        return self.stays[-1].end if self.finished else None

    def waits(self) -> Iterator[tuple[int, int | None]]:
        """Yield the start and end of each time without a node. The last may have no end."""
        since: int | None = self.arrival
        for stay in self.stays:
            if since is not None:
                yield since, stay.start
            since = stay.end
        if since is not None and not self.finished:
            yield since, None if self.failed is None else max(since, self.failed)


class Absence(NamedTuple):
    """A time in which the cluster lacks one node."""

    capacity: Amounts
    start: int
    end: int | None


@dataclass(frozen=True)
class Run:
    trace: Trace
    pods: list[History]
    """In the order of `trace.pods`."""
    existing: list[History]
    absences: list[Absence]
    start: int
    """The first arrival."""
    end: int
    """The last time that a pod arrived, started or left."""
    accounts: dict[str, str] = field(default_factory=dict)
    """By UID: each account that a plugin has named, unless it is the pod's namespace."""
