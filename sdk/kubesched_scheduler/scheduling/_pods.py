"""One record for each pod, its states, and the indexes that follow from them.

`Pods.move` and `Pods.answer` are the only ways to change a state or an answer, so no index is ever
out of date.
"""

import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import TYPE_CHECKING

from kubesched_scheduler.cluster import ApiObject, Nomination, Store
from kubesched_scheduler.cycle import Profile
from kubesched_scheduler.plugins import Call
from kubesched_scheduler.scheduling._asking import Answers, GroupKey, Rank

if TYPE_CHECKING:
    from kubesched_scheduler.scheduling._queue import Job


class State(Enum):
    FOREIGN = auto()
    """It is pending, and names a scheduler that has not been adopted."""
    NEW = auto()
    """It is pending, and has yet to be filed in the queue."""
    HELD = auto()
    """`pre_enqueue` keeps it out of the queue, a hook has failed, or its group is incomplete."""
    DELEGATED = auto()
    """The real scheduler places it, unless that scheduler finds it unschedulable."""
    QUEUED = auto()
    STARTING = auto()
    """It holds room, and is not yet bound."""
    RUNNING = auto()
    LEAVING = auto()
    """It is terminating, or has been chosen as a victim. A plan counts it as gone."""
    STUCK = auto()
    """It should have left long ago. It takes room, and cannot be evicted."""
    SUCCEEDED = auto()
    GONE = auto()
    """It has no record: it is deleted, has failed, or is pending and not to be placed now."""

    __hash__ = object.__hash__  # Enum's own runs Python code, for each lookup in a set.


WAITING = {State.NEW, State.HELD, State.DELEGATED, State.QUEUED}
STAYING = {State.STARTING, State.RUNNING}
DEPARTING = {State.LEAVING, State.STUCK}
_PLACED = STAYING | DEPARTING
_OBSERVED = {State.RUNNING, State.LEAVING, State.SUCCEEDED, State.GONE}
"""Others bind and delete pods too, so a pod in any state may turn up in one of these."""
_NEXT = {
    **dict.fromkeys(WAITING, WAITING | _OBSERVED | {State.STARTING}),
    State.STARTING: _OBSERVED | {State.NEW},
    State.RUNNING: _OBSERVED,
    State.LEAVING: _OBSERVED | {State.NEW, State.STARTING, State.STUCK},
    State.STUCK: _OBSERVED - {State.LEAVING},
    State.SUCCEEDED: _OBSERVED,
    State.FOREIGN: _OBSERVED | {State.NEW},
    State.GONE: _OBSERVED | {State.FOREIGN, State.NEW},
}
_LONGEST_BACK_OFF, _AVOID_SECONDS = 30.0, 300.0
MOST_WASTED_STARTS = 8
"""After so many, which take two minutes, room is neither kept nor made for a pod."""


@dataclass
class BackOff:
    """What has gone wrong with a pod's starts, so that its next try waits, and avoids that."""

    count: int = 0
    until: float = 0.0
    reason: str = ""
    avoided: dict[str, float] = field(default_factory=dict)
    """Until when to leave out each node that the real scheduler would not offer."""

    def add(self, now: float, reason: str, refused_node: str = "") -> None:
        self.until = now + min(2.0**self.count, _LONGEST_BACK_OFF)
        self.count, self.reason = min(self.count + 1, 10), reason
        if refused_node:
            self.avoided[refused_node] = now + _AVOID_SECONDS


@dataclass(eq=False, slots=True)
class Record:
    pod: ApiObject
    profile: Profile | None
    priority: int
    arrival: Rank
    created: float
    tried: float
    scheduler: str
    state: State = State.GONE
    answers: Answers = Answers()  # noqa: RUF009 - It is immutable.
    calls: Sequence[Call] = ()
    """In a traced run, the calls of the queue's hooks that no cycle has shown yet."""
    job: "Job | None" = None
    room: Nomination | None = None
    """The room that preemption keeps for it."""
    top_victim: int | None = None
    """The highest priority among the pods that have been evicted for it."""
    outbid_by: int | None = None
    """The highest priority among the pods that have taken room which was kept for it."""
    back_off: BackOff | None = None
    wasted_starts: int = 0
    """How many of its starts have failed in room that was made for it."""
    offered: Collection[str] = ()
    """The nodes that the real filters last passed, if the stock rules cannot judge the pod."""
    essential: bool = False
    """Whether it is starting as one of the members that its group needs."""
    victim: bool = False

    @property
    def rank(self) -> Rank:
        return -self.priority, self.answers.key, self.arrival

    @property
    def group(self) -> GroupKey | None:
        return self.answers.group and self.answers.group.key

    @property
    def account(self) -> str:
        return self.pod.namespace if self.answers.account is None else self.answers.account

    @property
    def ours(self) -> Profile:
        """The profile, which every waiting pod has."""
        assert self.profile
        return self.profile

    @property
    def needs_plan(self) -> bool:
        """Whether the real scheduler may place it only where the planner has promised."""
        return bool(self.answers.gate or self.answers.group or self.ours.having("queuekey"))

    @property
    def may_preempt(self) -> bool:
        return bool(self.pod.view.spec.preemption_policy != "Never")


class Pods:
    def __init__(self, cluster: Store) -> None:
        self._cluster = cluster
        self.records: dict[str, Record] = {}
        self.waiting: OrderedDict[str, Record] = OrderedDict()
        """The one that has gone untried for longest is first."""
        self.starting: dict[str, Record] = {}
        self.leaving: dict[str, Record] = {}
        self.members: dict[GroupKey, dict[str, Record]] = {}
        self.changed_groups: dict[GroupKey, None] = {}
        """Those of which a member has changed its state or its answers. The caller clears it."""
        self._readers: defaultdict[tuple[str, bool], dict[str, Record]] = defaultdict(dict)
        self._priorities: Counter[int] = Counter()
        self._by_state = {
            **dict.fromkeys(WAITING, self.waiting),
            State.STARTING: self.starting,
            State.LEAVING: self.leaving,
        }

    def each(self, uids: Iterable[str]) -> list[Record]:
        return [self.records[uid] for uid in uids if uid in self.records]

    def move(self, record: Record, state: State) -> None:
        if state is record.state:
            return
        assert state in _NEXT[record.state], f"{record.pod.address}: {record.state} to {state}"
        uid, before = record.pod.uid, record.state
        if before not in WAITING or state not in WAITING:
            self._by_state.get(before, {}).pop(uid, None)
            self._by_state.get(state, {})[uid] = record
            for kind in record.answers.kinds_read:
                del self._readers[kind, before in WAITING][uid]
                self._readers[kind, state in WAITING][uid] = record
            self._priorities[record.priority] += (state in _PLACED) - (before in _PLACED)
            if not self._priorities[record.priority]:
                del self._priorities[record.priority]
            if record.group:
                self.changed_groups[record.group] = None
        record.state, self.records[uid] = state, record
        if state is State.GONE:
            self.answer(record, Answers())
            del self.records[uid]

    def answer(self, record: Record, new: Answers) -> None:
        uid, old, waits = record.pod.uid, record.answers, record.state in WAITING
        if old == new:
            return
        for kind in old.kinds_read:
            del self._readers[kind, waits][uid]
        for kind in new.kinds_read:
            self._readers[kind, waits][uid] = record
        if old.group and old.group.key != (new.group and new.group.key):
            del self.members[old.group.key][uid]
            if not self.members[old.group.key]:
                del self.members[old.group.key]
        if new.group:
            self.members.setdefault(new.group.key, {})[uid] = record
        self._cluster.join(uid, self.members[new.group.key] if new.group else None)
        self.changed_groups.update({each.key: None for each in (old.group, new.group) if each})
        record.answers = new

    def readers(self, kind: str, *, waiting: bool) -> dict[str, Record]:
        """Return the pods whose answers depend on a kind: those that wait, or all others."""
        return self._readers[kind, waiting]

    def any_below(self, priority: int) -> bool:
        """Return whether a pod of lower priority takes room."""
        return any(each < priority for each in self._priorities)

    def priority(self, pod: ApiObject) -> int:
        record = self.records.get(pod.uid)
        return record.priority if record else pod.view.spec.priority or 0

    def importance(self, pod: ApiObject) -> tuple[int, float]:
        """Return a key that sorts the most expendable pod first: the lowest, then the youngest."""
        return self.priority(pod), -started(pod)


@lru_cache(maxsize=2**14)
def started(pod: ApiObject) -> float:
    """Return when a pod started. A pod that no kubelet has started yet is the youngest."""
    start = pod.view.status.start_time
    return start.timestamp() if start else math.inf
