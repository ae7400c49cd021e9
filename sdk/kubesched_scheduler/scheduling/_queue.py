"""Which job is tried next.

A job is *active*, and is tried in the order of its rank. Or it is *blocked* behind the first job of
its strict queue. Or it is *unschedulable*, until its queueing hint says that a change could help
it, or its back-off ends.

Jobs that would fail alike, such as replicas that no node has room for, share an equivalence class.
A change activates only the class's first job, the *probe*. The next job follows only if the probe
does not come back. So a change costs one try for each class, however long the queue is.

With backfill no job is blocked. One that is behind a head is tried, and `_backfill.py` judges it.
"""

import heapq
import math
from bisect import bisect_left, insort
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count, islice
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from kubesched_scheduler.scheduling._asking import GroupKey, Rank
from kubesched_scheduler.scheduling._pods import Record

if TYPE_CHECKING:
    from kubesched_scheduler.scheduling._kinds import Kind

Path = tuple[str | None, ...]
"""The names that lead to a field of a pod, and for a map a key, or None for all of its keys."""
Freed = Mapping[str, int]
"""The nodes that have gained room, each with the highest priority that held that room."""
Hint = Callable[[Freed], bool]
"""Says whether a change could help a job. A change that frees no room gives an empty mapping."""

_RANK = attrgetter("rank")
_FEW_ACCOUNTS = 5


class Failure(NamedTuple):
    """Why a job's last try failed, in terms that hold for its whole class."""

    why: str
    lack: str = ""
    """For a group: how far it falls short, such as ", and 3 fit"."""
    member: int | None = None
    """For a group: the index of the member that `why` is about."""
    by_stock: bool = False
    """Whether the real scheduler would give the same reason."""
    is_hopeless: bool = False
    """Whether even an empty cluster is too small."""


@dataclass(eq=False, slots=True, weakref_slot=True)
class Job:
    """One pod, or the pending members of a group that is below its minimum."""

    members: list[Record]
    need: int
    """How many members must get a node together."""
    rank: Rank
    """The least goes first. No two jobs have the same rank."""
    strict: str | None = None
    group: GroupKey | None = None
    account: str | None = None
    """Set if its key reads usage. `rank` then orders it only among this account's jobs."""
    limit: float = math.inf
    """The most seconds that any member will run."""
    lacked_victims: bool = False
    """Whether its last try failed for want of room, and its plugin listed too few victims."""
    closed: set[str] = field(default_factory=set)
    """The nodes on which it last found no victim."""
    overtaking: bool = False
    """Whether it was behind a head when it was last tried."""
    latest: tuple[float, Rank] = -math.inf, ()
    """With an account: the number of the change of usage at which it was last ranked, and how."""
    kinds: "list[Kind]" = field(default_factory=list)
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

    @property
    def backfills(self) -> bool:
        return self.strict is not None and bool(self.members[0].ours.having("timelimit"))


Ranker = Callable[[Job, int], Rank]
"""Returns a job's rank with the usage of now, or of at most so many changes of usage ago."""


class Line(dict[str | None, list[Job]]):
    """Jobs in order, by account. As usage changes, only each account's first job is ranked anew."""

    def add(self, job: Job) -> None:
        insort(self.setdefault(job.account, []), job, key=_RANK)

    def remove(self, job: Job) -> None:
        jobs = self[job.account]
        del jobs[jobs.index(job, bisect_left(jobs, job.rank, key=_RANK))]
        if not jobs:
            del self[job.account]

    def first(self, rank: Ranker, longest: float = math.inf) -> Job | None:
        """Return the first job whose limit is at most `longest`.

        With many accounts, a change of usage has only about three jobs ranked anew.
        """
        found = []
        for jobs in self.values():
            for job in jobs:
                if job.limit <= longest:
                    found.append(job)
                    break
        if found[1:]:
            slack = len(found) // 3 if len(found) > _FEW_ACCOUNTS else 0
            return min(found, key=lambda job: rank(job, slack))
        return found[0] if found else None


@dataclass(eq=False, slots=True)
class EquivalenceClass:
    key: Hashable
    hint: Hint
    failure: Failure
    stale: bool = False
    """Whether room has been freed since the failure, which may now have another cause."""
    retry_at: float = math.inf
    backs_off: bool = False
    """Whether that time is our own, and not one that the plugin has asked for."""
    jobs: Line = field(default_factory=Line)
    probe: Job | None = None


class Queue:
    def __init__(self, rank: Ranker) -> None:
        self._rank, self._active = rank, Line()
        self._strict: dict[str, Line] = {}
        self._heads: dict[str, Job] = {}
        self._unsure: dict[str, None] = {}
        """The strict queues whose head may have changed."""
        self._aside: set[Job] = set()
        self._group_jobs: dict[GroupKey, Job] = {}
        self._classes: dict[Hashable, EquivalenceClass] = {}
        self._line_of: dict[Job, Line] = {}
        """The line that each active or unschedulable job is in."""
        self._class_of: dict[Job, EquivalenceClass] = {}
        self._timers: list[tuple[float, int, EquivalenceClass]] = []
        self._sequence = count()

    def file(self, members: list[Record], need: int, group: GroupKey | None, rank: Rank) -> None:
        """Make these pods one job, or keep their job if only its rank has changed."""
        first, limit = members[0], max(each.answers.limit for each in members)
        job, strict = first.job, first.answers.strict
        account = first.account if first.answers.by_usage else None
        old = job and (job.members, job.need, job.group, job.strict, job.account, job.limit)
        if job and old == (members, need, group, strict, account, limit):
            job.latest = -math.inf, ()
            if job.rank != rank:
                self._rerank(job, rank)
            return
        self.remove(*(each.job for each in members), group and self.job_of(group))
        job = Job(members, need, rank, strict, group, account, limit)
        for each in members:
            each.job = job
        if group:
            self._group_jobs[group] = job
        self._join(job)
        self._move(job, self._active)

    def remove(self, *jobs: Job | None) -> None:
        for job in dict.fromkeys(filter(None, jobs)):
            self._move(job, None)
            self._leave_class(job)
            for each in job.members:
                each.job = None
            if job.group:
                del self._group_jobs[job.group]
            self.set_aside(job)
            self._aside.discard(job)

    def set_aside(self, job: Job) -> None:
        """Take a job out of its strict queue until `begin_try`, so that it blocks nobody."""
        if job.strict is not None and job not in self._aside:
            self._aside.add(job)
            self._strict[job.strict].remove(job)
            self._unsure[job.strict] = None

    def begin_try(self, job: Job) -> None:
        if job in self._aside:
            self._join(job)
        job.overtaking = bool(self.blocker(job))

    def by_usage(self) -> list[str]:
        """Return the strict queues in which a change of usage could change the head."""
        lines = (x for x in self._strict.items() if x[1].keys() - {None})
        return [name for name, line in lines if sum(map(len, line.values())) > 1]

    def reorder(self) -> None:
        self._unsure.update(dict.fromkeys(self.by_usage()))

    def heads(self) -> Iterator[Job]:
        self._find_heads()
        return iter(list(self._heads.values()))

    def front(self, name: str, most: int) -> list[Job]:
        """Return the first jobs of a strict queue."""
        lines = self._strict.get(name, Line()).values()
        return list(islice(heapq.merge(*lines, key=lambda job: self._rank(job, 0)), most))

    def is_head(self, job: Job) -> bool:
        self._find_heads()
        return job.strict is not None and self._heads.get(job.strict) is job

    def job_of(self, group: GroupKey) -> Job | None:
        return self._group_jobs.get(group)

    def class_of(self, job: Job | None) -> EquivalenceClass | None:
        return self._class_of.get(job) if job else None

    def blocker(self, job: Job) -> Job | None:
        """Return the job that this one waits behind. Promised room waits for no newcomer."""
        if job.strict is None or job in self._aside or self.is_head(job) or job.promised:
            return None
        return self._heads[job.strict]

    def pop(self) -> Job | None:
        """Return the next job to try. The caller then parks it or removes it."""
        self._find_heads()
        while job := self._active.first(self._rank):
            self._move(job, None)
            if job.backfills or not self.blocker(job):
                return job
            self._leave_class(job)
        return None

    def park(
        self,
        job: Job,
        failure: Failure,
        hint: Hint,
        key: Hashable = None,
        until: float = math.inf,
        shorter: float = -math.inf,
    ) -> None:
        """Make a job unschedulable. Jobs with equal keys must fit, or fail, alike.

        The exception is a job whose limit is at most `shorter`. The first of those is tried next.
        """
        alone = key is None or (job.strict is not None and not job.overtaking)
        key = job if alone else (key, job.strict)
        found = self._classes.get(key)
        if found is None or found is not self._class_of.get(job):
            self._leave_class(job)
            found = self._classes.setdefault(key, EquivalenceClass(key, hint, failure))
        self._class_of[job] = found
        found.hint, found.failure, found.stale = hint, failure, False
        self._move(job, found.jobs)
        self.retry(job, until, backs_off=True)
        if found.probe is job:
            found.probe = None
            if shorter >= 0:
                self._send_probe(found, min(shorter, math.nextafter(job.limit, -1)))

    def retry(self, job: Job, moment: float, *, backs_off: bool = False) -> None:
        """Have a job that is parked tried again by this time."""
        if (found := self._class_of.get(job)) and moment < found.retry_at:
            found.retry_at, found.backs_off = moment, backs_off
            heapq.heappush(self._timers, (moment, next(self._sequence), found))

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
        return sum(
            bool(x.jobs) and x.backs_off and x.retry_at < before for x in self._classes.values()
        )

    def _send_probe(self, found: EquivalenceClass, longest: float = math.inf) -> None:
        found.probe = found.jobs.first(self._rank, longest)
        if found.probe:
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
        line, in_strict = self._line_of.get(job), job not in self._aside
        self._move(job, None)
        self.set_aside(job)
        job.rank = rank
        self._move(job, line)
        if in_strict:
            self._join(job)

    def _join(self, job: Job) -> None:
        if job.strict is not None:
            self._aside.discard(job)
            self._strict.setdefault(job.strict, Line()).add(job)
            self._unsure[job.strict] = None

    def _find_heads(self) -> None:
        while self._unsure:
            name, _ = self._unsure.popitem()
            old = self._heads.pop(name, None)
            if not (head := self._strict[name].first(self._rank)):
                del self._strict[name]
                continue
            self._heads[name] = head
            if head.overtaking or (head is not old and head not in self._line_of):
                head.overtaking = False
                self.activate(head)

    def _move(self, job: Job, line: Line | None) -> None:
        if (former := self._line_of.pop(job, None)) is not None:
            former.remove(job)
        if line is not None:
            line.add(job)
            self._line_of[job] = line
