"""Keeps track of the pods about which the queue's hooks must be asked, and asks them."""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from functools import partial

from kubesched_scheduler.cluster import Store
from kubesched_scheduler.cycle import CycleFailed
from kubesched_scheduler.plugins import MEMBERS, USAGE
from kubesched_scheduler.scheduling import _events as events
from kubesched_scheduler.scheduling._asking import (
    FAILURE,
    QUARANTINED,
    QUEUE_HOOKS,
    RUNNING_HOOKS,
    Answers,
    Asker,
    Rank,
)
from kubesched_scheduler.scheduling._changes import Changes
from kubesched_scheduler.scheduling._options import Options
from kubesched_scheduler.scheduling._placement import MakeCycle
from kubesched_scheduler.scheduling._pods import WAITING, Pods, Record, State
from kubesched_scheduler.scheduling._queue import Job
from kubesched_scheduler.scheduling._timers import Timers
from kubesched_scheduler.scheduling._usage import Ledger

SHORT_QUEUE = 32
"""Each time that usage changes, up to so many pods are all asked for their keys again."""


class Questions:
    def __init__(
        self,
        cluster: Store,
        pods: Pods,
        make_cycle: MakeCycle,
        emit: Callable[[events.Effect], None],
        options: Options,
        ledger: Ledger | None,
    ) -> None:
        self.timers = Timers()
        self.sampled_at = self._now = -math.inf
        """When usage last changed, as far as the order of the queue goes."""
        self._cluster, self._pods, self._options, self._ledger = cluster, pods, options, ledger
        self._changes = self._all_asked = 0
        """How often it has changed: by now, and when every key that reads it was last asked for."""
        self._fresh_from = 0
        """The last change that came after so long that no earlier rank is of any use."""
        self._make_cycle, self._emit = make_cycle, emit
        self._unasked: dict[str, Record] = {}
        self._unkeyed: dict[str, Record] = {}
        """Pods of which only usage has changed."""
        self._quarantined: Collection[str] = ()
        self._outdated: set[str] = set()
        """The kinds that have changed since every running pod that reads them was last asked."""

    def add(self, records: Iterable[Record]) -> None:
        for each in records:
            self._unasked[each.pod.uid] = each

    def has_running(self, uid: str) -> bool:
        """Return whether a pod runs, and is about to be asked about."""
        return uid in self._unasked and self._unasked[uid].state in (State.RUNNING, State.LEAVING)

    def drop(self, record: Record) -> None:
        self._unasked.pop(record.pod.uid, None)

    def advance(self, now: float) -> bool:
        """Take up the answers whose time has run out. Return whether usage has changed."""
        self._now = now
        self.timers.run(now)
        if not self._ledger or now < self.sampled_at + 1:
            return False
        self._changes += 1
        if now > self.sampled_at + self._ledger.half_life:
            self._fresh_from = self._changes
        self.sampled_at = now
        # A long queue is gone through so seldom that this costs a call for every four changes.
        readers = len(self._pods.readers(USAGE, waiting=True))
        if readers <= SHORT_QUEUE + (self._changes - self._all_asked) // 4:
            self.add_usage_readers()
        return True

    def add_usage_readers(self) -> None:
        if self._ledger:
            self._ledger.resample()
            self._unkeyed |= self._pods.readers(USAGE, waiting=True)
            self._all_asked = self._changes

    def rank(self, job: Job, slack: int = 0) -> Rank:
        """Return a job's rank with the usage of now, or of at most `slack` changes ago."""
        if job.account is None or self._all_asked == self._changes:
            return job.rank
        if job.latest[0] < max(self._changes - slack, self._fresh_from):
            first, (goes_last, priority, key, arrival) = job.members[0], job.rank
            cycle = self._make_cycle(first.ours, self._cluster, first.pod)
            try:
                key = Asker(cycle, self._ledger, self._now).key()
            except CycleFailed:
                self.add_usage_readers()  # That reports the failure, and holds the pod back.
            job.latest = self._changes, (goes_last, priority, key, arrival)
        return job.latest[1]

    def add_failures(self) -> None:
        for waiting in (True, False):
            self._unasked |= self._pods.readers(FAILURE, waiting=waiting)

    def add_readers(self, changes: Changes) -> None:
        """Running pods are many, so most of them are asked again only by `add_outdated`."""
        for kind in changes.kinds:
            self._unasked |= self._pods.readers(kind, waiting=True)
            if self._pods.readers(kind, waiting=False):
                self._outdated.add(kind)
        for kind, namespace in changes.objects:
            running = self._pods.readers(kind, waiting=False).values() if kind != "Node" else ()
            self.add(each for each in running if namespace in ("", each.pod.namespace))

    def add_outdated(self) -> bool:
        """Return whether there was any running pod whose group may have changed unseen."""
        kinds, self._outdated = self._outdated, set()
        for kind in kinds:
            self._unasked |= self._pods.readers(kind, waiting=False)
        return bool(kinds)

    def quarantine(self, addresses: Collection[str]) -> None:
        table, changed = self._cluster.objects("v1", "Pod"), {*addresses} ^ {*self._quarantined}
        self._quarantined = addresses
        self.add(self._pods.each(pod.uid for pod in map(table.get, changed) if pod))

    def ask_all(self) -> Iterator[tuple[Record, Answers]]:
        """Yield each record that has been asked about, with the answers that it had before."""
        yield from self._ask_each()
        if self._unkeyed:
            yield from self._ask_keys()
            yield from self._ask_each()
        # The members that were asked first have not seen those that joined after them.
        if readers := self._pods.readers(MEMBERS, waiting=True):
            for key in self._pods.changed_groups:
                self.add(x for uid, x in self._pods.members.get(key, {}).items() if uid in readers)
            yield from self._ask_each()

    def _ask_keys(self) -> Iterator[tuple[Record, Answers]]:
        """Ask only for `queue_key`. The other hooks that read usage have a time of their own."""
        unkeyed, self._unkeyed = self._unkeyed, {}
        shared: dict[Hashable, Answers] = {}
        # A group has one place in the queue, so members that were alike take one new key.
        for uid, record in unkeyed.items():
            if record.state not in WAITING or uid in self._unasked:
                continue
            old = record.answers
            alike = record.job and record.job.group and (record.job, old.key, old.account)
            if (first := shared.get(alike)) and alike:
                new: Answers | None = old._replace(key=first.key)
            else:
                cycle = self._make_cycle(record.ours, self._cluster, record.pod)
                new = Asker(cycle, self._ledger, self._now).rekey(old)
            if new:
                shared[alike] = new
                self._pods.answer(record, new)
                yield record, old
            else:
                self._unasked[uid] = record

    def _ask_each(self) -> Iterator[tuple[Record, Answers]]:
        unasked, self._unasked = self._unasked, {}
        # A waiting pod's hooks may read usage, which needs the accounts of the running pods.
        for record in sorted(unasked.values(), key=lambda each: each.state in WAITING):
            if record.state not in (State.GONE, State.FOREIGN):
                old = record.answers
                self._unkeyed.pop(record.pod.uid, None)
                self._pods.answer(record, self._ask(record))
                yield record, old

    def _ask(self, record: Record) -> Answers:
        waits, old, profile = record.state in WAITING, record.answers, record.profile
        has_hook = profile and any(map(profile.having, QUEUE_HOOKS if waits else RUNNING_HOOKS))
        if record.pod.address in self._quarantined and (waits or has_hook):
            # A running member whose hook fails still counts towards its group.
            return QUARANTINED._replace(group=None if waits else old.group, account=old.account)
        if not has_hook:
            return Answers()
        cycle = self._make_cycle(profile, self._cluster, record.pod)
        join, served = partial(self._pods.answer, record), self._options.served
        new = Asker(cycle, self._ledger, self._now).ask(old, join, waits=waits, served=served)
        record.calls = cycle.calls if waits and not new.gate else ()
        if new.gate != old.gate if new.gate else cycle.failures and FAILURE not in old.kinds_read:
            cycle.status = new.gate or cycle.status
            self._emit(events.Report(cycle))
        if new.until != old.until and new.until < math.inf and self._options.timed:
            self.timers.at(new.until, partial(self._time_up, record.pod.uid, new.until))
        return new

    def _time_up(self, uid: str, until: float) -> None:
        self.add(each for each in self._pods.each([uid]) if each.answers.until == until)
