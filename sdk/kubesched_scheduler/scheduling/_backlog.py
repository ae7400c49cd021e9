"""The pending pods: asks the queue's hooks about each, and files them in the queue as jobs."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from operator import attrgetter

from kubesched_scheduler.scheduling._groups import Groups
from kubesched_scheduler.scheduling._jobs import Answers, Entry, GroupKey, Job
from kubesched_scheduler.scheduling._queue import Queue


class Backlog:
    def __init__(self, groups: Groups, ask: Callable[[Entry], Answers]) -> None:
        self.entries: dict[str, Entry] = {}
        self.queue = Queue()
        self.released: list[Entry] = []
        """The entries that have dropped out of the queue, and so must give up any promised room."""
        self._groups, self._ask = groups, ask
        self._unasked: dict[str, Entry] = {}
        self._readers: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
        self._stale_kinds: set[str] = set()
        self._group_jobs: dict[GroupKey, Job] = {}

    def add(self, entry: Entry) -> None:
        self.remove(entry.pod.uid)
        self.entries[entry.pod.uid] = self._unasked[entry.pod.uid] = entry

    def remove(self, uid: str) -> Entry | None:
        entry = self.entries.pop(uid, None)
        if entry:
            self._unasked.pop(uid, None)
            for kind in entry.answers.kinds_read:
                self._readers[kind].pop(uid, None)
            self._withdraw(entry.job)
            self._groups.touch(uid)
        return entry

    def changed(self, *kinds: str) -> None:
        """Have the hooks asked again about each pod for which they read one of these kinds."""
        self._stale_kinds.update(kinds)

    def ask_again(self) -> None:
        self._unasked |= self.entries

    def catch_up(self) -> None:
        """Bring the queue up to date with every change so far."""
        while self._stale_kinds:
            self._unasked |= self._readers.get(self._stale_kinds.pop(), {})
        for entry in list(self._unasked.values()):
            self._file(entry, self._ask(entry))
            del self._unasked[entry.pod.uid]
        for key in list(self._groups.changed):
            self._regroup(key)
        self._groups.changed.clear()

    def reason(self, entry: Entry) -> str:
        """Return why a pod waits."""
        job, key = entry.job, self._groups.key_of(entry.pod.uid)
        if entry.answers.gate:
            return entry.answers.gate.reason or "the plugin keeps it out of the queue"
        if job is None and key:
            there = self._groups.standing(key) + len(self._queued(key))
            minimums = self._groups.minimums(key)
            reason = f'group "{key[1]}": {there} of {minimums[-1]} members exist'
            held = sum(uid in self.entries for uid in self._groups.members(key))
            if held := held - len(self._queued(key)):
                reason += f" and may start; pre_enqueue holds back {held} more"
            return reason + (f"; {disagreement(minimums)}" if minimums[1:] else "")
        if job and not job.promised and (first := self.queue.blocker(job)):
            return f"behind {first.name} in queue {job.strict}"
        return (job and job.reason) or "waiting for its turn"

    def _file(self, entry: Entry, new: Answers) -> None:
        uid, old, entry.answers = entry.pod.uid, entry.answers, new
        for kind in old.kinds_read - new.kinds_read:
            self._readers[kind].pop(uid, None)
        for kind in new.kinds_read:
            self._readers[kind][uid] = entry
        self._groups.join(uid, new.group)
        if entry.job and (new.gate or (old.strict, old.group) != (new.strict, new.group)):
            self._withdraw(entry.job)
        if new.gate:
            self.released.append(entry)
        if new.group is None and not new.gate:
            self._queue([entry])
        elif old != new or not (entry.job or new.gate):
            self._groups.touch(uid)

    def _queued(self, key: GroupKey) -> list[Entry]:
        pending = filter(None, map(self.entries.get, self._groups.members(key)))
        return [entry for entry in pending if not entry.answers.gate]

    def _regroup(self, key: GroupKey) -> None:
        members = sorted(self._queued(key), key=attrgetter("rank"))
        need = -self._groups.spare(key) if members else 0
        if 0 < need <= len(members):
            self._queue(members, need, key)
            return
        self._withdraw(self._group_jobs.get(key))
        for entry in members:
            if need > 0:
                self._withdraw(entry.job)
                self.released.append(entry)
            else:  # The group is whole, so each further member goes alone.
                self._queue([entry])

    def _queue(self, members: list[Entry], need: int = 1, group: GroupKey | None = None) -> None:
        """Make these entries one job, or keep their job if only its rank has changed."""
        first = members[0]
        # A group that is partly running wastes its room until it is whole, so it goes first.
        partial = group is not None and bool(self._groups.running(group))
        rank, job = (not partial, *first.rank), first.job
        if job and (job.members, job.need, job.group) == (members, need, group):
            if job.rank != rank:
                self.queue.rerank(job, rank)
            return
        self._withdraw(*(entry.job for entry in members), group and self._group_jobs.get(group))
        job = Job(members, need, rank, first.answers.strict, group)
        for entry in members:
            entry.job = job
        if group:
            self._group_jobs[group] = job
        self.queue.add(job)

    def _withdraw(self, *jobs: Job | None) -> None:
        for job in _distinct(jobs):
            self.queue.remove(job)
            for entry in job.members:
                entry.job = None
            if job.group:
                del self._group_jobs[job.group]
                self._groups.changed.setdefault(job.group)


def disagreement(minimums: list[int]) -> str:
    stated = " and ".join(map(str, minimums))
    return f"its members disagree on the minimum ({stated}), so the largest holds"


def _distinct(jobs: Iterable[Job | None]) -> Iterable[Job]:
    return dict.fromkeys(filter(None, jobs))
