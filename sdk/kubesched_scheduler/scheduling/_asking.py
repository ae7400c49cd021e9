"""Asks the queue's hooks about one pod."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from kubesched_host.records import ERROR, SUCCESS, Verdict
from kubesched_scheduler.cluster.wire import has_field
from kubesched_scheduler.cycle import Cycle, CycleFailed
from kubesched_scheduler.plugins import Call, Plugin

QUEUE_HOOKS = ("preenqueue", "queuekey", "strictqueue", "group")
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
    kinds_read: frozenset[str] = frozenset()
    """The answers hold until the pod changes, or an object of one of these kinds."""


QUARANTINED = Answers(
    Verdict(ERROR, "a hook ran past its limit for this pod, which is tried again after a minute"),
    kinds_read=frozenset([FAILURE]),
)


def ask(
    cycle: Cycle, join: Callable[[Membership | None], None], *, only_group: bool, served: bool
) -> Answers:
    """Return what the profile's plugins say about the cycle's pod. A failure is its `gate`.

    `join` hears the pod's group first, since the other hooks may ask for its members.
    """
    kinds: set[str] = set()

    def call(plugin: Plugin, export: str) -> Call:
        made = cycle.call(plugin, export)
        kinds.update(made.kinds_read)
        if made.code != SUCCESS and not (export == "preenqueue" and made.verdict.rejected):
            raise CycleFailed.during(made, f'queueing the pod with plugin "{plugin.name}"')
        return made

    def value(export: str) -> Any:
        plugins = cycle.profile.having(export)
        return call(plugins[0], export).answer if plugins else None

    try:
        found = value("group")
        group = Membership((cycle.pod.namespace, found[0]), *found[1:]) if found else None
        join(group)
        if only_group:
            return Answers(group=group, kinds_read=frozenset(kinds))
        if group and served:
            _refuse_own_gang(cycle, group)
        for plugin in cycle.profile.having("preenqueue"):
            if (verdict := call(plugin, "preenqueue").verdict).rejected:
                return Answers(verdict, group=group, kinds_read=frozenset(kinds))
        # Numbers sort before strings, so that any two keys compare.
        key = tuple((isinstance(part, str), part) for part in value("queuekey") or ())
        return Answers(None, key, value("strictqueue"), group, frozenset(kinds))
    except CycleFailed as failure:
        cycle.fail(failure.verdict)
        return Answers(failure.verdict, kinds_read=frozenset({*kinds, FAILURE}))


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
