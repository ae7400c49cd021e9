"""Where a waiting job stands in its queue, and when it is expected to start."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from kubesched_scheduler.scheduling._asking import Rank
from kubesched_scheduler.scheduling._pods import Record
from kubesched_scheduler.scheduling._queue import Job

_FRONT = 100
"""No job further back than this has an estimate."""
_LAST_DATE = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


class Outlook(NamedTuple):
    """A waiting pod's prospects. The members of a group that has yet to start share theirs."""

    place: int
    """1 for the first job."""
    queue: str | None
    """The name of its strict queue, or `None` for the queue of all other jobs."""
    start: datetime | None = None
    """When it is expected to start, if time limits tell."""

    def __str__(self) -> str:
        where = "the queue" if self.queue is None else f"queue {self.queue}"
        return f"number {self.place} in {where}{expected(self.start)}"


def date_of(moment: float | None) -> datetime | None:
    return None if moment is None or moment > _LAST_DATE else datetime.fromtimestamp(moment, UTC)


def expected(start: datetime | None) -> str:
    return f"; expected to start at {start:%Y-%m-%dT%H:%M:%SZ}" if start else ""


def outlooks(
    waiting: Iterable[Record], rank: Callable[[Job], Rank], start: Callable[[Job], float | None]
) -> dict[str, Outlook]:
    """Return the outlook of each pod that is in a queue, by UID."""
    queues: defaultdict[str | None, list[Job]] = defaultdict(list)
    for job in sorted({each.job for each in waiting if each.job}, key=rank):
        queues[job.strict].append(job)
    return {
        member.pod.uid: Outlook(place, name, date_of(start(job)) if place <= _FRONT else None)
        for name, jobs in queues.items()
        for place, job in enumerate(jobs, 1)
        for member in job.members
    }
