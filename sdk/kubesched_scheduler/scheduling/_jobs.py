"""What waits in the queue: entries, which are pending pods, and jobs, which are tried as one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kubesched_host.records import SUCCESS, Verdict
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cycle import Cycle, CycleFailed, Profile
from kubesched_scheduler.plugins import Call, Plugin

QUEUE_HOOKS = ("preenqueue", "queuekey", "strictqueue", "group")
AFTER_A_FAILURE = "(a failure)"
"""Stands among the kinds that a hook read if the hook failed, so that it can be called again."""

GroupKey = tuple[str, str]
"""A group's namespace and name."""
Rank = tuple[Any, ...]


class Membership(NamedTuple):
    key: GroupKey
    minimum: int


class Answers(NamedTuple):
    """What the queue's hooks said about one pod."""

    gate: Verdict | None = None
    """Why the pod stays out of the queue."""
    key: Rank = ()
    strict: str | None = None
    group: Membership | None = None
    kinds_read: frozenset[str] = frozenset()
    """The answers hold until the pod changes, or an object of one of these kinds."""


@dataclass(eq=False, slots=True)
class Entry:
    pod: ApiObject
    profile: Profile
    priority: int
    arrival: Rank
    answers: Answers = field(default_factory=Answers)
    job: "Job | None" = None
    rested: str = ""
    """Why it gave up the room that it last held."""
    essential: bool = False
    """Whether it left the queue as one of the members that its group needs."""
    calls: Sequence[Call] = ()
    """In a traced run, the calls of the queue's hooks that no cycle has shown yet."""

    @property
    def rank(self) -> Rank:
        return -self.priority, self.answers.key, self.arrival


@dataclass(eq=False, slots=True)
class Job:
    """One pod, or the pending members of a group that is below its minimum."""

    members: list[Entry]
    need: int
    """How many members must get a node together."""
    rank: Rank
    """The least goes first. No two jobs have the same rank."""
    strict: str | None = None
    group: GroupKey | None = None
    reason: str = ""
    """Why its last attempt failed."""
    promised: bool = False
    """Whether room is kept for it while other pods leave."""
    ruled_out: tuple[bytes, frozenset[str]] = b"", frozenset()
    """A version of the cluster's nodes, and those of them that steady plugins have refused."""

    @property
    def name(self) -> str:
        return self.group[1] if self.group else self.members[0].pod.name


def ask_queue_hooks(cycle: Cycle) -> Answers:
    """Return what the profile's plugins say about the cycle's pod. A failure keeps the pod out."""
    asking = _Asking(cycle)
    try:
        group = asking.group()
        for plugin in cycle.profile.having("preenqueue"):
            if (verdict := asking.call(plugin, "preenqueue").verdict).rejected:
                return Answers(verdict, group=group, kinds_read=asking.kinds_read)
        # Numbers sort before strings, so that any two keys compare.
        key = tuple((isinstance(part, str), part) for part in asking.value("queuekey") or ())
        return Answers(None, key, asking.value("strictqueue"), group, asking.kinds_read)
    except CycleFailed as failure:
        cycle.fail(failure.verdict)
        return Answers(failure.verdict, kinds_read=asking.kinds_read | {AFTER_A_FAILURE})


def ask_group(cycle: Cycle) -> Answers:
    """Return only the group of the cycle's pod, or raise CycleFailed."""
    asking = _Asking(cycle)
    return Answers(group=asking.group(), kinds_read=asking.kinds_read)


class _Asking:
    def __init__(self, cycle: Cycle) -> None:
        self._cycle = cycle
        self.kinds_read: frozenset[str] = frozenset()

    def call(self, plugin: Plugin, export: str) -> Call:
        call = self._cycle.call(plugin, export)
        self.kinds_read |= call.kinds_read
        if call.code != SUCCESS and not (export == "preenqueue" and call.verdict.rejected):
            raise CycleFailed.during(call, f'queueing the pod with plugin "{plugin.name}"')
        return call

    def value(self, export: str) -> Any:
        """Ask the first plugin that has the hook."""
        plugins = self._cycle.profile.having(export)
        return self.call(plugins[0], export).answer if plugins else None

    def group(self) -> Membership | None:
        answer = self.value("group")
        return Membership((self._cycle.pod.namespace, answer[0]), answer[1]) if answer else None
