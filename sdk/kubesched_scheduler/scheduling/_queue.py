"""Which job is tried next.

A job is in one of three states. It is *ready*, and is tried in the order of its rank. It is
*behind* the first job of its strict queue. Or it has failed and is *parked* in a lot, until a
change to the cluster could help it.

Jobs that would fail for the same reason, such as replicas that no node has room for, share a lot.
A change wakes only the lot's first job, and the next one follows only if the first does not come
back. So an instant costs what has changed, and not the length of the queue.
"""

from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from operator import attrgetter

from kubesched_scheduler.scheduling._jobs import Job, Rank

Hope = Callable[[Collection[str]], bool]
"""Says whether room that was freed on these nodes could help a job."""

_RANK = attrgetter("rank")


@dataclass(eq=False, slots=True)
class _Lot:
    key: Hashable
    hope: Hope | None
    """None if any change at all could help."""
    jobs: list[Job] = field(default_factory=list)
    scout: Job | None = None
    """The job that was woken to try for all."""


class Queue:
    def __init__(self) -> None:
        self.strict: dict[str, list[Job]] = {}
        """Each strict queue's jobs, in order."""
        self._ready: list[Job] = []
        self._lots: dict[Hashable, _Lot] = {}
        self._line_of: dict[Job, list[Job]] = {}
        """The list that each ready or parked job is in."""
        self._lot_of: dict[Job, _Lot] = {}
        """The lot of each parked job, and of each scout."""

    def add(self, job: Job) -> None:
        if job.strict is not None:
            insort(self.strict.setdefault(job.strict, []), job, key=_RANK)
        self._move(job, self._ready)

    def remove(self, job: Job) -> None:
        self._move(job, None)
        self._leave_lot(job)
        if job.strict is not None:
            _delete(self.strict[job.strict], job)
            self._wake_first(job.strict)

    def rerank(self, job: Job, rank: Rank) -> None:
        lines = [self._line_of.get(job), None if job.strict is None else self.strict[job.strict]]
        holding = [line for line in lines if line is not None]
        for line in holding:
            _delete(line, job)
        job.rank = rank
        for line in holding:
            insort(line, job, key=_RANK)
        if job.strict is not None:
            self._wake_first(job.strict)

    def pop(self) -> Job | None:
        """Return the next job to try. The caller then parks it or removes it."""
        while self._ready:
            job = self._ready[0]
            self._move(job, None)
            # Promised room must not stay unused because a newcomer went to the front.
            if job.promised or not self.blocker(job):
                return job
            self._leave_lot(job)
        return None

    def blocker(self, job: Job) -> Job | None:
        """Return the first job of this job's strict queue, unless that is the job itself."""
        first = job if job.strict is None else self.strict[job.strict][0]
        return None if first is job else first

    def park(self, job: Job, hope: Hope | None, key: Hashable = None) -> None:
        """Set a failed job aside. Jobs with equal keys must fit, or fail, alike."""
        key = job if key is None or job.strict is not None else key
        lot = self._lots.get(key)
        if lot is None or lot is not self._lot_of.get(job):
            self._leave_lot(job)
            lot = self._lot_of[job] = self._lots.setdefault(key, _Lot(key, hope))
        lot.hope = hope
        if lot.scout is job:
            lot.scout = None
        self._move(job, lot.jobs)

    def wake(self, freed: Collection[str] | None) -> None:
        """Wake the jobs that room on these nodes, or any change at all, could help.

        With None, wake every lot.
        """
        for lot in self._lots.values():
            if not lot.scout and (freed is None or lot.hope is None or (freed and lot.hope(freed))):
                self._send_scout(lot)

    def retry(self, job: Job) -> None:
        self._move(job, self._ready)
        self._leave_lot(job)

    def _send_scout(self, lot: _Lot) -> None:
        lot.scout = lot.jobs[0]
        self._move(lot.scout, self._ready)

    def _leave_lot(self, job: Job) -> None:
        lot = self._lot_of.pop(job, None)
        if lot is None:
            return
        if self._line_of.get(job) is lot.jobs:
            self._move(job, None)
        if lot.scout is job:
            lot.scout = None
            if lot.jobs:
                self._send_scout(lot)
        if not (lot.jobs or lot.scout):
            del self._lots[lot.key]

    def _wake_first(self, name: str) -> None:
        if not (line := self.strict[name]):
            del self.strict[name]
        elif line[0] not in self._line_of:
            self._move(line[0], self._ready)

    def _move(self, job: Job, line: list[Job] | None) -> None:
        if (former := self._line_of.pop(job, None)) is not None:
            _delete(former, job)
        if line is not None:
            insort(line, job, key=_RANK)
            self._line_of[job] = line


def _delete(line: list[Job], job: Job) -> None:
    del line[line.index(job, bisect_left(line, job.rank, key=_RANK))]
