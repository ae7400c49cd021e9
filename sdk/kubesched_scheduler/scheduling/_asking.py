"""Asks the queue's hooks about one pod."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from kubesched_host.records import ERROR, SUCCESS, Verdict
from kubesched_scheduler.cluster.wire import has_field
from kubesched_scheduler.cycle import Cycle, CycleFailed
from kubesched_scheduler.plugins import USAGE, Call, Plugin
from kubesched_scheduler.scheduling._usage import Ledger

QUEUE_HOOKS = ("preenqueue", "queuekey", "strictqueue", "group")
RUNNING_HOOKS = ("group", "account", "timelimit")
FAILURE = "(a failure)"
"""Stands among the kinds that a hook read if the hook failed, so that it can be called again."""
_OWN_GANG_FIELDS = {42: "workloadRef", 43: "schedulingGroup"}
"""The numbers in PodSpec: 1.35 has the first, and later versions the second."""

GroupKey = tuple[str, str]
"""A group's namespace and name."""
Rank = tuple[Any, ...]


class Membership(NamedTuple):
    key: GroupKey
    minimum: int
    within: str | None = None
    near: Sequence[str] = ()
    restart_after: float | None = None


class Answers(NamedTuple):
    gate: Verdict | None = None
    """Why a pending pod stays out of the queue, or why a running pod's group is not known."""
    key: Rank = ()
    strict: str | None = None
    group: Membership | None = None
    account: str | None = None
    limit: float = math.inf
    """The most seconds that the pod will run."""
    kinds_read: frozenset[str] = frozenset()
    until: float = math.inf
    """The answers hold until this time, or until the pod or an object of those kinds changes."""
    by_usage: bool = False
    """Whether the key has read usage."""


QUARANTINED = Answers(
    Verdict(ERROR, "a hook ran past its limit for this pod, which is tried again after a minute"),
    kinds_read=frozenset([FAILURE]),
)


class Asker:
    """Asks the profile's plugins about one cycle's pod, and notes what the answers depend on."""

    def __init__(self, cycle: Cycle, ledger: Ledger | None, now: float) -> None:
        self._cycle, self._ledger, self._now = cycle, ledger, now
        self._kinds: set[str] = set()
        self._until, self._by_usage = math.inf, False

    def ask(
        self, old: Answers, join: Callable[[Answers], None], *, waits: bool, served: bool
    ) -> Answers:
        """Return the answers. A failure is their `gate`, unless a running pod's group is known.

        `join` hears the pod's group first, since the other hooks may ask for its members.
        """
        cycle, grouped, account, gate = self._cycle, False, old.account, None
        group, key, strict, limit = old.group, (), None, None
        try:
            found = self._value("group")
            group = Membership((cycle.pod.namespace, found[0]), *found[1:]) if found else None
            join(old._replace(group=group))
            grouped = True
            account = self._value("account")
            if waits and group and served:
                _refuse_own_gang(cycle, group)
            if waits and not (gate := self._gate()):
                with self._ledger.sampled() if self._ledger else nullcontext():
                    key = self.key()
                strict = self._value("strictqueue")
            limit = None if gate else self._value("timelimit")
        except CycleFailed as failure:
            cycle.fail(failure.verdict)
            self._kinds.add(FAILURE)
            gate = failure.verdict if waits or not grouped else None
            group, key, strict = None if waits else group, (), None
        limit = math.inf if limit is None else limit
        depends_on = frozenset(self._kinds), self._until, self._by_usage
        return Answers(gate, key, strict, group, account, limit, *depends_on)

    def rekey(self, old: Answers) -> Answers | None:
        """Return the answers with a new key, unless that key depends on more than the old did."""
        if not (old.by_usage and self._ledger):
            return None
        try:
            with self._ledger.sampled():
                key = self.key()
        except CycleFailed:
            return None
        is_alike = self._kinds <= old.kinds_read and self._until >= old.until
        return old._replace(key=key) if is_alike else None

    def key(self) -> Any:
        """Numbers sort before strings, so that any two keys compare."""
        return tuple([(isinstance(part, str), part) for part in self._value("queuekey") or ()])

    def _gate(self) -> Verdict | None:
        for plugin in self._cycle.profile.having("preenqueue"):
            if (call := self._call(plugin, "preenqueue")).code != SUCCESS:
                return call.verdict
        return None

    def _value(self, export: str) -> Any:
        plugins = self._cycle.profile.having(export)
        return self._call(plugins[0], export).answer if plugins else None

    def _call(self, plugin: Plugin, export: str) -> Call:
        made = self._cycle.call(plugin, export)
        self._kinds.update(made.kinds_read)
        if made.retry_at is not None:
            self._until = min(self._until, not_past(made.retry_at, self._now))
        if USAGE in made.kinds_read and self._ledger:
            if export == "queuekey":
                self._by_usage = True
            else:
                self._until = min(self._until, self._now + self._ledger.period)
        if made.code != SUCCESS and not (export == "preenqueue" and made.verdict.rejected):
            raise CycleFailed.during(made, f'queueing the pod with plugin "{plugin.name}"')
        return made


def not_past(moment: float, now: float) -> float:
    """A hook that names a moment which has passed is asked again after a second."""
    return moment if moment > now else now + 1


def _refuse_own_gang(cycle: Cycle, group: Membership) -> None:
    """Kubernetes tries such a gang in one cycle, which would stall behind a held /bind."""
    for number, name in _OWN_GANG_FIELDS.items():
        if has_field(cycle.pod.view.spec._data, number):
            raise CycleFailed(
                "",
                f'the plugin puts the pod in group "{group.key[1]}", and spec.{name} hands it to'
                " Kubernetes' own gang scheduling. The two conflict: remove that field, or have"
                " the plugin's `group` return None for this pod",
            )
