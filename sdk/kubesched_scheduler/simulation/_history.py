"""What happened to each pod in one run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from kubesched_scheduler.simulation._pods import Submission
from kubesched_scheduler.simulation._trace import Trace


class Evicted(NamedTuple):
    time: int
    """When the pod was told to leave. It keeps its room until its grace period is over."""
    preemptor: str
    why: str


@dataclass(slots=True)
class Stay:
    """A pod's time on one node."""

    node: str
    start: int
    end: int | None = None
    evicted: Evicted | None = None


@dataclass(slots=True)
class History:
    submission: Submission
    stays: list[Stay] = field(default_factory=list)
    """Every stay but the last ended in an eviction."""
    finished: bool = False
    reason: str = ""
    """Why the pod has no node when the run ends, if it has none."""
    reasons: list[tuple[int, str]] | None = None
    """For a pod that is being explained: each new reason for its waiting, with its time."""

    @property
    def last(self) -> Stay | None:
        """The stay in which the pod finished or still runs, or None if the pod is left waiting."""
        if self.stays and (self.finished or self.stays[-1].end is None):
            return self.stays[-1]
        return None

    @property
    def wait(self) -> int | None:
        """The pod's whole time in the queue, or None if the pod is left waiting."""
        if self.last is None:
            return None
        return sum(end - start for start, end in self.waits() if end is not None)

    @property
    def end(self) -> int | None:
        return self.stays[-1].end if self.finished else None

    def waits(self) -> Iterator[tuple[int, int | None]]:
        """Yield the start and end of each time in the queue. The last may have no end."""
        since: int | None = self.submission.arrival
        for stay in self.stays:
            if since is not None:
                yield since, stay.start
            since = stay.end
        if since is not None and not self.finished:
            yield since, None


@dataclass(frozen=True)
class Run:
    trace: Trace
    pods: list[History]
    """In the order of `trace.pods`."""
    existing: list[History]
    start: int
    """The first arrival."""
    end: int
    """The last time that a pod arrived, started or left."""
