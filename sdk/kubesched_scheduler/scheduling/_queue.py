"""Which job is tried next.

A job is *active*, and is tried in the order of its rank. Or it is *blocked* behind the first job of
its strict queue. Or it is *unschedulable*, until its queueing hint says that a change could help
it, or its back-off ends.

Jobs that would fail alike, such as replicas that no node has room for, share an equivalence class.
A change activates only the class's first job, the *probe*. The next job follows only if the probe
does not come back. So a change costs one try for each class, however long the queue is.
"""

import heapq
import math
from bisect import bisect_left, insort
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter
from typing import NamedTuple

from kubesched_scheduler.scheduling._asking import GroupKey, Rank
from kubesched_scheduler.scheduling._pods import Record

Path = tuple[str | None, ...]
"""The names that lead to a field of a pod, and for a map a key, or None for all of its keys."""
Freed = Mapping[str, int]
"""The nodes that have gained room, each with the highest priority that held that room."""
Hint = Callable[[Freed], bool]
"""Says whether a change could help a job. A change that frees no room gives an empty mapping."""

_RANK = attrgetter("rank")


class Failure(NamedTuple):
    """Why a job's last try failed, in terms that hold for its whole class."""

    why: str
    lack: str = ""
    """For a group: how far it falls short, such as ", and 3 fit"."""
    member: int | None = None
    """For a group: the index of the member that `why` is about."""
    by_stock: bool = False
    """Whether the real scheduler would give the same reason."""


@dataclass(eq=False, slots=True)
class Job:
    """One pod, or the pending members of a group that is below its minimum."""

    members: list[Record]
    need: int
    """How many members must get a node together."""
    rank: Rank
    """The least goes first. No two jobs have the same rank."""
    strict: str | None = None
    group: GroupKey | None = None
    ruled_out: tuple[bytes, frozenset[str]] = b"", frozenset()
    """A version of the cluster's nodes, and those of them that steady plugins have refused."""
    reads: frozenset[Path] = frozenset()
    """The fields of its pods that a plugin has read on the way to refusing it."""

    @property
    def name(self) -> str:
        return self.group[1] if self.group else self.members[0].pod.name

    @property
    def promised(self) -> bool:
        """Whether room is kept for it while other pods leave."""
        return any(each.room for each in self.members)


@dataclass(eq=False, slots=True)
class EquivalenceClass:
    key: Hashable
    hint: Hint
    failure: Failure
    stale: bool = False
    """Whether room has been freed since the failure, which may now have another cause."""
    retry_at: float = math.inf
    jobs: list[Job] = field(default_factory=list)
    probe: Job | None = None


class Queue:
    def __init__(self) -> None:
        self._active: list[Job] = []
        self._strict: dict[str, list[Job]] = {}
        self._group_jobs: dict[GroupKey, Job] = {}
        self._classes: dict[Hashable, EquivalenceClass] = {}
        self._line_of: dict[Job, list[Job]] = {}
        """The list that each active or unschedulable job is in."""
        self._class_of: dict[Job, EquivalenceClass] = {}
        self._timers: list[tuple[float, int, EquivalenceClass]] = []
        self._sequence = count()

    def file(self, members: list[Record], need: int, group: GroupKey | None, rank: Rank) -> None:
        """Make these pods one job, or keep their job if only its rank has changed."""
        job, strict = members[0].job, members[0].answers.strict
        if job and (job.members, job.need, job.group, job.strict) == (members, need, group, strict):
            if job.rank != rank:
                self._rerank(job, rank)
            return
        self.remove(*(each.job for each in members), group and self.job_of(group))
        job = Job(members, need, rank, strict, group)
        for each in members:
            each.job = job
        if group:
            self._group_jobs[group] = job
        if strict is not None:
            insort(self._strict.setdefault(strict, []), job, key=_RANK)
        self._move(job, self._active)

    def remove(self, *jobs: Job | None) -> None:
        for job in dict.fromkeys(filter(None, jobs)):
            self._move(job, None)
            self._leave_class(job)
            for each in job.members:
                each.job = None
            if job.group:
                del self._group_jobs[job.group]
            if job.strict is not None:
                _delete(self._strict[job.strict], job)
                self._activate_head(job.strict)

    def job_of(self, group: GroupKey) -> Job | None:
        return self._group_jobs.get(group)

    def class_of(self, job: Job | None) -> EquivalenceClass | None:
        return self._class_of.get(job) if job else None

    def blocker(self, job: Job) -> Job | None:
        """Return the job that this one waits behind. Promised room waits for no newcomer."""
        head = job if job.strict is None else self._strict[job.strict][0]
        return None if head is job or job.promised else head

    def pop(self) -> Job | None:
        """Return the next job to try. The caller then parks it or removes it."""
        while self._active:
            job = self._active[0]
            self._move(job, None)
            if not self.blocker(job):
                return job
            self._leave_class(job)
        return None

    def park(
        self, job: Job, failure: Failure, hint: Hint, key: Hashable = None, until: float = math.inf
    ) -> None:
        """Make a job unschedulable. Jobs with equal keys must fit, or fail, alike."""
        key = job if key is None or job.strict is not None else key
        found = self._classes.get(key)
        if found is None or found is not self._class_of.get(job):
            self._leave_class(job)
            found = self._classes.setdefault(key, EquivalenceClass(key, hint, failure))
        self._class_of[job] = found
        found.hint, found.failure, found.stale = hint, failure, False
        if until < found.retry_at:
            found.retry_at = until
            heapq.heappush(self._timers, (until, next(self._sequence), found))
        if found.probe is job:
            found.probe = None
        self._move(job, found.jobs)

    def wake(self, freed: Freed | None) -> None:
        """Activate the jobs that a change could help. None stands for a change that helps any."""
        for each in self._classes.values():
            if each.probe is None and (freed is None or each.hint(freed)):
                self._send_probe(each)
            elif freed:
                each.stale = True

    def activate(self, job: Job) -> None:
        self._move(job, self._active)
        self._leave_class(job)

    def expire(self, now: float) -> None:
        """Activate the jobs whose back-off has ended."""
        while self._timers and self._timers[0][0] <= now:
            due, _, found = heapq.heappop(self._timers)
            if found.retry_at == due:
                found.retry_at = math.inf
                if found.jobs and found.probe is None:
                    self._send_probe(found)

    @property
    def next_time(self) -> float:
        while self._timers and not self._timers[0][2].jobs and self._timers[0][2].probe is None:
            heapq.heappop(self._timers)
        return self._timers[0][0] if self._timers else math.inf

    def backing_off(self, before: float) -> int:
        """Return how many classes will be tried again before this time, with no further change."""
        return sum(bool(x.jobs) and due == x.retry_at < before for due, _, x in self._timers)

    def _send_probe(self, found: EquivalenceClass) -> None:
        found.probe = found.jobs[0]
        self._move(found.probe, self._active)

    def _leave_class(self, job: Job) -> None:
        found = self._class_of.pop(job, None)
        if found is None:
            return
        if self._line_of.get(job) is found.jobs:
            self._move(job, None)
        if found.probe is job:
            found.probe = None
            if found.jobs:
                self._send_probe(found)
        if not (found.jobs or found.probe):
            del self._classes[found.key]

    def _rerank(self, job: Job, rank: Rank) -> None:
        lines = [self._line_of.get(job), None if job.strict is None else self._strict[job.strict]]
        holding = [line for line in lines if line is not None]
        for line in holding:
            _delete(line, job)
        job.rank = rank
        for line in holding:
            insort(line, job, key=_RANK)
        if job.strict is not None:
            self._activate_head(job.strict)

    def _activate_head(self, name: str) -> None:
        if not (line := self._strict[name]):
            del self._strict[name]
        elif line[0] not in self._line_of:
            self._move(line[0], self._active)

    def _move(self, job: Job, line: list[Job] | None) -> None:
        if (former := self._line_of.pop(job, None)) is not None:
            _delete(former, job)
        if line is not None:
            insort(line, job, key=_RANK)
            self._line_of[job] = line


def _delete(line: list[Job], job: Job) -> None:
    del line[line.index(job, bisect_left(line, job.rank, key=_RANK))]
