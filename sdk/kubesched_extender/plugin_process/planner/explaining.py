"""Tells people what each pod waits for, and for how long: in its conditions, and in Events.

A pod's first explanation is free. Each later one is paid for from one allowance of writes, which
goes first to the pods near the front. Meanwhile /filter repeats the old words, since new ones would
make the scheduler write to the pod.
"""

import re
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from kubesched_extender.plugin_process.planner.executor import Executor
from kubesched_extender.plugin_process.served_cycle import event_about
from kubesched_extender.shared import conditions
from kubesched_extender.shared.orders import header
from kubesched_host.records import Event
from kubesched_scheduler.scheduling import Outlook, Record, Scheduler, State, events, has_our_gate

_LOOKS, _FIRSTS, _TRIES = 200, 25, 2
"""How many pods one round looks at, tells for the first time, and tries again, once a second."""
_WRITES_FOR_ALL, _LEAST_WRITES, _MOST_WRITES = 1000, 0.8, 25
"""The allowance for each second is the first over the number of waiting pods, within the others."""
_ECHO, _DEAREST = 3, 5
"""The writes with which the scheduler may answer ours, and the most that an explanation costs."""
_SHORT_QUEUE, _FRONT = 100, 10
QUIET_SECONDS = 5
"""The least time between two explanations for one pod, or two tries."""
REPEAT_SECONDS = 1800
"""An Event lasts an hour, and the scheduler says nothing about a gated pod."""
_LONGEST = 1000
_FAR_BACK = "behind other jobs in queue"
_NO_FIT = re.compile(
    r"0/\d+ nodes are available: (.*?)\.?(?=$|; (?:the scheduler|the pods of|group|its) )",
    re.DOTALL,
)
_SEVERAL, _ALL_ALIKE = re.compile(r", \d+ "), re.compile(r"\d+ (?!.*, \d+ ).*")


def brief(reason: str) -> str:
    """Word a reason for /filter, after which the scheduler puts its own count of nodes."""

    def without_count(found: re.Match[str]) -> str:
        several = _SEVERAL.search(found[1])
        return f"no node fits ({found[1]})" if several else re.sub(r"^\d+ ", "", found[1])

    return _NO_FIT.sub(without_count, reason[:_LONGEST], count=1)


@dataclass
class _Said:
    at: float = 0.0
    event: str = ""
    event_at: float = 0.0
    given: tuple[str, ...] = ()
    """The reasons that the pod's condition may hold, oldest first. A write of ours may be lost."""
    ours: bool = False
    """Whether the pod's condition may hold our words, which nobody else would correct."""
    outlook: Outlook | None = None
    firsts: int = 0
    """A first write may meet a newer version of the pod, or come before the pod has a place."""


class _News(NamedTuple):
    reason: str
    outlook: Outlook | None
    changes: list[dict[str, str]]
    """To the pod's conditions."""
    event: bool
    is_first: bool


class Explainer:
    def __init__(
        self, scheduler: Scheduler, executor: Executor, send_event: Callable[[Event], None]
    ) -> None:
        self._scheduler, self._executor, self._send_event = scheduler, executor, send_event
        self._said: defaultdict[str, _Said] = defaultdict(_Said)
        self._round: list[str] = []
        self._again = False
        self._due: set[str] = set()
        """The pods whose news waits for the allowance."""
        self._writes = 20.0 * _MOST_WRITES
        self._outlooks: dict[str, Outlook] = {}
        self._next_outlooks = 0.0

    def refuse(self, record: Record, *, ours: bool) -> str:
        """Return the reason that the scheduler is to write for a pod, in an Event too."""
        said, reason = self._said[record.pod.uid], self._reason(record)
        if said.given and said.given[-1] != reason:
            if self._writes <= _DEAREST:
                return said.given[-1]
            self._writes -= 1
        said.event, said.given, said.ours = reason, (reason,), ours
        return reason

    def has_news(self, record: Record) -> bool:
        """Return whether the real scheduler cannot know why the pod waits."""
        found = self._scheduler.queue.class_of(record.job)
        return _is_ours_to_tell(record) or bool(found and not found.failure.by_stock)

    def explain(self, *, again: bool) -> None:
        """Tell some of the waiting pods their news. `again` includes those that have been told."""
        scheduler, waiting, now = self._scheduler, self._scheduler.pods.waiting, self._executor.now
        self._look_ahead()
        self._again |= again
        if not self._round:
            said, again, self._again = self._said, self._again, False
            uids = [x for x in waiting if again or not (x in said and said[x].at)]
            self._round = sorted(uids, key=self._place)[::-1]
            for uid in self._said.keys() - waiting.keys():
                del self._said[uid]
        firsts = tries = 0
        for _ in range(min(_LOOKS, len(self._round))):
            record = waiting.get(uid := self._round.pop())
            if record is None or record.state not in (State.HELD, State.QUEUED):
                continue
            due = tries < _TRIES and now >= record.tried + QUIET_SECONDS
            if due and self._is_concern(record) and scheduler.is_stale(uid):
                tries += 1
                self._executor.send(events.Retry(uid))
            if not (news := self._news(record)):
                continue
            if not news.is_first:
                self._due.add(uid)
            else:
                self._said[uid].firsts += 1
                self._tell(record, news)
                if (firsts := firsts + 1) == _FIRSTS:
                    break
        self._spend()

    def _look_ahead(self) -> None:
        """Spend at most a twentieth of the time on places. The front is looked at each time."""
        waiting, now = self._scheduler.pods.waiting, self._executor.now
        ordered = any(record.ours.having("queuekey") for record in islice(waiting.values(), 1))
        if ordered and now >= self._next_outlooks:
            began, self._outlooks = time.monotonic(), self._scheduler.outlooks()
            self._next_outlooks = now + 20 * (time.monotonic() - began)
            front = (uid for uid, each in self._outlooks.items() if each.place <= _FRONT)
            self._due.update(uid for uid in front if self._said[uid].outlook)

    def _spend(self) -> None:
        waiting, now = self._scheduler.pods.waiting, self._executor.now
        rate = min(max(_WRITES_FOR_ALL / (len(waiting) + 1), _LEAST_WRITES), _MOST_WRITES)
        self._writes = min(self._writes + rate, max(rate**2 * 20 / _MOST_WRITES, _DEAREST))
        if self._writes < _DEAREST:
            return
        self._due &= waiting.keys()
        for uid in sorted(
            self._due, key=lambda x: (self._said[x].at - now) / self._place(x) ** 1.5
        ):
            self._due.remove(uid)
            if news := self._news(record := waiting[uid]):
                self._tell(record, news)
                echo = 0 if has_our_gate(record.pod.view) else _ECHO
                self._writes -= news.event + (1 + echo) * bool(news.changes)
            if self._writes < _DEAREST:
                break

    def _place(self, uid: str) -> int:
        return self._outlooks[uid].place if uid in self._outlooks else _FRONT + 1

    def _is_concern(self, record: Record) -> bool:
        """Return whether it falls to us to keep a pod's reason true."""
        ours = self._said[record.pod.uid].ours
        return ours or self.has_news(record) or has_our_gate(record.pod.view)

    def _reason(self, record: Record) -> str:
        """Far back in a long queue, the name of the head would soon be out of date."""
        scheduler, uid, job = self._scheduler, record.pod.uid, record.job
        far = len(scheduler.pods.waiting) > _SHORT_QUEUE and self._place(uid) > _FRONT
        if far and job and scheduler.queue.blocker(job):
            return f"{_FAR_BACK} {job.strict}"[:_LONGEST]
        return scheduler.reason(uid)[:_LONGEST]

    def _news(self, record: Record) -> _News | None:
        """A write makes the scheduler try a pod that we refused, so never write what is there."""
        view, said, now = record.pod.view, self._said[record.pod.uid], self._executor.now
        if now < said.at + QUIET_SECONDS or record.state not in (State.HELD, State.QUEUED):
            return None
        found = (
            x for x in view.status.conditions if (x.type, x.status) == ("PodScheduled", "False")
        )
        message, gated = next((each.message for each in found), None), has_our_gate(view)
        reason = self._reason(record) if self._is_concern(record) else ""
        outlook = self._outlooks.get(record.pod.uid) if record.job else None
        changes, shown = [], conditions.queued(view)
        if shown and not said.at:  # An earlier server has told it.
            said.at, said.event, said.event_at = now - QUIET_SECONDS, reason, now
        if reason and message is not None:
            if message in said.given[-1:]:
                said.given = (message,)
            outdated = message != reason and _says_more(message, reason, said.given)
            if _says(message, reason) and not outdated:
                said.ours = self.has_news(record) or gated
            # The scheduler's own words are true too, and it would soon write them again.
            elif gated or outdated or not reason.startswith(_FAR_BACK):
                changes.append({"type": "PodScheduled", "message": reason})
        if outlook and shown and _is_close(outlook, said.outlook, now):
            outlook = said.outlook
        if message is not None and shown != str(outlook or "")[:_LONGEST]:
            changes.append(conditions.queued_condition(str(outlook or "")[:_LONGEST], now))
        moved = (outlook and outlook.start) != (said.outlook and said.outlook.start)
        fading = gated and now >= said.event_at + REPEAT_SECONDS
        told = reason and (gated or _is_ours_to_tell(record))
        event = bool(told and (reason != said.event or moved or fading))
        first = not said.at or bool(outlook and not shown and said.firsts < 3)
        return _News(reason, outlook, changes, event, first) if changes or event else None

    def _tell(self, record: Record, news: _News) -> None:
        said, now, view = self._said[record.pod.uid], self._executor.now, record.pod.view
        said.at, said.outlook = now, news.outlook
        if news.changes:
            pod = header(record.pod)._replace(version=view.metadata.resource_version)
            self._executor.orders.explanations.append((pod, news.changes))
        if any(each["type"] == "PodScheduled" for each in news.changes):
            said.given = *said.given[:1], news.reason
            said.ours = self.has_news(record) or has_our_gate(view)
        if news.event:
            said.event, said.event_at = news.reason, now
            note = f"{news.reason} ({news.outlook})" if news.outlook else news.reason
            self._send_event(event_about(record.pod, "Normal", "Waiting", note))


def _is_close(new: Outlook, old: Outlook | None, now: float) -> bool:
    """Return whether the place, and the time that is left, have moved by less than a tenth."""
    if old is None or old.queue != new.queue or 10 * abs(new.place - old.place) >= new.place:
        return False
    if not (new.start and old.start):
        return new.start == old.start
    return (
        abs((new.start - old.start).total_seconds()) <= max(new.start.timestamp() - now, 300) / 10
    )


def _says(message: str, reason: str) -> bool:
    return reason in message or brief(reason) in message


def _says_more(message: str, reason: str, given: tuple[str, ...]) -> bool:
    """Return whether a message may hold an earlier reason of ours, beside or around this one."""
    if given:
        return any(each not in reason and _says(message, each) for each in given)
    # An earlier process may have given any reason for some of the nodes.
    theirs, ours = _NO_FIT.search(message), _NO_FIT.search(reason)
    return bool(theirs and ours and _SEVERAL.search(theirs[1]) and _ALL_ALIKE.fullmatch(ours[1]))


def _is_ours_to_tell(record: Record) -> bool:
    answers = record.answers
    return bool(answers.gate or answers.group or answers.strict or record.room)
