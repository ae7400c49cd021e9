"""Tells people what each pod waits for: in its condition, in Events and in metrics."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter

from kubesched_extender.plugin_process.planner.executor import Executor
from kubesched_extender.plugin_process.served_cycle import event_about
from kubesched_extender.shared.orders import AccountState, QueueState, header
from kubesched_host.records import Event
from kubesched_scheduler.scheduling import Record, Scheduler, State, events, has_our_gate

_LOOKS, _EVENTS, _TRIES = 200, 20, 2
"""How many pods one round looks at, tells, and tries again. There is a round a second."""
_WRITES_PER_ROUND, _MOST_WRITES = 5, 100
_QUIET_SECONDS = 5
"""The least time between two Events about one pod, or two writes, or two tries."""
_REPEAT_SECONDS = 1800
"""An Event lasts an hour, and the scheduler says nothing about a gated pod."""
_LONGEST = 1000
MOST_NAMES, _LONGEST_NAME, MOST_GROUPS = 50, 63, 1000
OTHERS = "(other)"
_NO_FIT = re.compile(
    r"0/\d+ nodes are available: (.*?)\.?(?=$|; (?:the scheduler|the pods of|group|its) )",
    re.DOTALL,
)


def brief(reason: str) -> str:
    """Word a reason for /filter, after which the scheduler puts its own count of nodes."""

    def without_count(found: re.Match[str]) -> str:
        several = re.search(r", \d+ ", found[1])
        return f"no node fits ({found[1]})" if several else re.sub(r"^\d+ ", "", found[1])

    return _NO_FIT.sub(without_count, reason[:_LONGEST], count=1)


@dataclass
class _Said:
    event: str = ""
    event_at: float = 0.0
    written: str = ""
    """The last reason that we gave the scheduler, or wrote ourselves."""
    written_at: float = 0.0
    ours: bool = False
    """Whether the pod's condition may hold our words, which nobody else would correct."""


class Explainer:
    def __init__(
        self, scheduler: Scheduler, executor: Executor, send_event: Callable[[Event], None]
    ) -> None:
        self._scheduler, self._executor, self._send_event = scheduler, executor, send_event
        self._said: defaultdict[str, _Said] = defaultdict(_Said)
        self._round: list[str] = []
        self._writes = _MOST_WRITES
        self._queues, self._accounts = set[str](), set[str]()
        self._broken: dict[tuple[str, str], float] = {}
        """When the next Event is due about each group that is below its minimum."""

    def note_refusal(self, uid: str, *, ours: bool) -> None:
        """Note that the scheduler will itself write the pod's reason, in an Event too."""
        said = self._said[uid]
        said.event = said.written = self._scheduler.reason(uid)
        said.ours = ours

    def has_news(self, record: Record) -> bool:
        """Return whether the real scheduler cannot know why the pod waits."""
        found = self._scheduler.queue.class_of(record.job)
        return _is_ours_to_tell(record) or bool(found and not found.failure.by_stock)

    def explain(self) -> None:
        """Look at some of the waiting pods, and tell those whose reason has changed."""
        scheduler, waiting, now = self._scheduler, self._scheduler.pods.waiting, self._executor.now
        if not self._round:
            self._round = list(reversed(waiting))
            for uid in self._said.keys() - waiting.keys():
                del self._said[uid]
        self._writes = min(self._writes + _WRITES_PER_ROUND, _MOST_WRITES)
        sent = tries = 0
        for _ in range(min(_LOOKS, len(self._round))):
            record = waiting.get(uid := self._round.pop())
            if record is None or record.state not in (State.HELD, State.QUEUED):
                continue
            news, gated = self.has_news(record), has_our_gate(record.pod.view)
            if not (news or gated or self._said[uid].ours):
                continue
            if tries < _TRIES and scheduler.is_stale(uid) and now >= record.tried + _QUIET_SECONDS:
                tries += 1
                self._executor.send(events.Retry(uid))
            if reason := scheduler.reason(uid):
                self._write(record, reason[:_LONGEST], news or gated)
            if reason and (gated or _is_ours_to_tell(record)):
                sent += self._tell(record, reason, gated)
            if sent == _EVENTS:
                break

    def broken_groups(self) -> dict[tuple[str, str], int]:
        """Return how many members some running groups lack, and send an Event about each."""
        groups, now = self._scheduler.groups, self._executor.now
        before, self._broken = self._broken, {}
        for key in groups.below_minimum:
            first = next(iter(groups.members(key, [State.RUNNING])), None)
            if first and self._scheduler.serves(first.pod.view.spec.scheduler_name):
                # A group that is being deleted is below its minimum for a moment.
                due = self._broken[key] = before.get(key, now + _QUIET_SECONDS)
                if due <= now:
                    self._broken[key], lacking = now + _REPEAT_SECONDS, groups.below_minimum[key]
                    minimum = groups.minimums(key)[-1]
                    note = f'group "{key[1]}" runs {lacking} below its minimum of {minimum}'
                    self._send_event(event_about(first.pod, "Warning", "GroupBelowMinimum", note))
        return {key: groups.below_minimum[key] for key in islice(self._broken, MOST_GROUPS)}

    def queues(self) -> dict[str, QueueState]:
        found = self._count(lambda record: record.answers.strict or "", self._queues, [""])
        return {name: QueueState(*each) for name, each in found.items()}

    def accounts(self) -> dict[str, AccountState]:
        ledger = self._scheduler.ledger
        usage = ledger.accounts() if ledger else {}
        found = self._count(attrgetter("account"), self._accounts, usage)
        totals = {name: Counter[str]() for name in found}
        for name, used in usage.items():
            totals[name[:_LONGEST_NAME] if name[:_LONGEST_NAME] in found else OTHERS].update(used)
        return {name: AccountState(*each, dict(totals[name])) for name, each in found.items()}

    def _count(
        self, name_of: Callable[[Record], str], shown: set[str], always: Iterable[str]
    ) -> dict[str, tuple[int, float]]:
        """Count the waiting pods by a name. Users choose those, so only so many are told apart."""
        arrivals: defaultdict[str, list[float]] = defaultdict(list)
        arrivals.update((name[:_LONGEST_NAME], []) for name in always)
        for record in self._scheduler.pods.waiting.values():
            arrivals[name_of(record)[:_LONGEST_NAME]].append(record.arrival[0])
        shown &= arrivals.keys()
        found: dict[str, tuple[int, float]] = {}
        for name, times in arrivals.items():
            if not name or len(shown) < MOST_NAMES:
                shown.add(name)
            label = name if name in shown else OTHERS
            pods, oldest = found.get(label, (0, self._executor.now))
            found[label] = pods + len(times), min([oldest, *times])
        return found

    def _write(self, record: Record, reason: str, ours: bool) -> None:
        """A write makes the scheduler try a pod that we refused, so never write what is there."""
        view, said, now = record.pod.view, self._said[record.pod.uid], self._executor.now
        found = (
            x for x in view.status.conditions if (x.type, x.status) == ("PodScheduled", "False")
        )
        message = next((each.message for each in found), None)
        if message is None or now < said.written_at + _QUIET_SECONDS:
            return
        # An earlier reason may hold this one, and more that is no longer true.
        outdated = said.written not in reason and _says(message, said.written)
        if _says(message, reason) and not outdated:
            said.ours = ours
        elif self._writes:
            self._writes, said.written_at, said.ours = self._writes - 1, now, ours
            said.written = reason
            pod = header(record.pod)._replace(version=view.metadata.resource_version)
            self._executor.orders.reasons.append((pod, reason))

    def _tell(self, record: Record, reason: str, gated: bool) -> bool:
        said, now = self._said[record.pod.uid], self._executor.now
        fading = gated and now >= said.event_at + _REPEAT_SECONDS
        if due := fading or (reason != said.event and now >= said.event_at + _QUIET_SECONDS):
            said.event, said.event_at = reason, now
            self._send_event(event_about(record.pod, "Normal", "Waiting", reason))
        return due


def _says(message: str, reason: str) -> bool:
    return reason in message or brief(reason) in message


def _is_ours_to_tell(record: Record) -> bool:
    answers = record.answers
    return bool(answers.gate or answers.group or answers.strict or record.room)
