"""What a test sees of a call or a cycle, in the SDK's own types."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from kubesched import ActionType, ClusterEvent, Code, Resource, Status
from kubesched._internal import ALL_HOOKS
from kubesched_host import golang, records
from kubesched_scheduler import plugins
from kubesched_scheduler.cycle import Cycle

_METHODS = {"start": "__init__"} | {export: hook.method for export, hook in ALL_HOOKS.items()}
_NOTE_SUFFIX = golang.sprintf_nil("")


@dataclass(frozen=True)
class LogLine:
    """A line that the plugin logged with `klog`, `logging` or `print`."""

    level: str
    """One of "info", "warning", "error" and "fatal"."""
    message: str
    pairs: Mapping[str, str] = field(default_factory=dict)
    """The line's key-value pairs, as text."""


@dataclass(frozen=True)
class Event:
    """A Kubernetes event that the plugin recorded with `handle.record_event`."""

    type: str
    reason: str
    action: str
    note: str
    """The note as the plugin wrote it, without the suffix that the host appends."""
    regarding: str
    """The name of the pod or node that the event is about."""
    related: str | None = None
    """The name of the related pod or node, if the event has one."""


@dataclass(frozen=True, kw_only=True)
class Call:
    """What one call of one hook returned and did."""

    hook: str
    """The method's name, such as "filter", "refresh" or "__init__"."""
    node: str | None
    """The name of the node that the hook was asked about, if any."""
    status: Status
    """The hook's verdict. A hook that returned `None` has a status of success."""
    score: int | None
    """What `score` returned, before any `normalize_score`."""
    node_names: list[str] | None
    """The nodes to which `pre_filter` limited the pod, if it did."""
    nominated_node: str | None
    """The node that `post_filter` nominated."""
    cluster_events: list[ClusterEvent]
    """What `events_to_register` returned."""
    events: list[Event]
    """The events that the hook recorded."""
    logs: list[LogLine] = field(repr=False)
    """The lines that the hook logged."""
    host_calls: list[str] = field(repr=False)
    """What the hook fetched from the scheduler, as names such as "node" and "current_pod"."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What happened to one pod in its scheduling and binding cycles."""

    node: str | None
    """The node that the pod got. If several nodes have the highest score, the first one wins."""
    status: Status
    """Success if the pod was bound. Otherwise, why it was not."""
    feasible: list[str]
    """The names of the nodes that passed every filter."""
    rejected: dict[str, Status]
    """The status of each node that was rejected, by node name."""
    scores: dict[str, int]
    """The plugin's final scores. Empty if it skipped scoring, or only one node was feasible."""
    raw_scores: dict[str, int]
    """The scores before `normalize_score`."""
    stock_scores: dict[str, dict[str, int]] = field(default_factory=dict)
    """With `stock=True`: the weighted score of each built-in plugin, by plugin and then node."""
    totals: dict[str, int] = field(default_factory=dict)
    """The sum of `scores` and `stock_scores` for each node. The highest total wins."""
    not_checked: list[str] = field(default_factory=list)
    """With `fit=True`: what a real scheduler would check for this pod, and the kit cannot."""
    nominated_node: str | None
    """The node that was nominated for the pod, if any."""
    annotations: dict[str, str] = field(default_factory=dict)
    """The annotations from `handle.annotate` that were written with the binding."""
    calls: list[Call] = field(repr=False)
    """Each call of a hook for this pod, in order."""

    @property
    def events(self) -> list[Event]:
        """The events that the plugin recorded in all of `calls`."""
        return [event for call in self.calls for event in call.events]

    @property
    def logs(self) -> list[LogLine]:
        """The lines that the plugin logged in all of `calls`."""
        return [line for call in self.calls for line in call.logs]

    @property
    def host_calls(self) -> list[str]:
        """What the plugin fetched from the scheduler in all of `calls`."""
        return [name for call in self.calls for name in call.host_calls]


def call_of(call: plugins.Call) -> Call:
    status = Status(call.code, call.reason)
    if call.export == "permit" and call.code == Code.WAIT:
        status = Status.wait(timedelta(milliseconds=call.value), call.reason)
    scored = call.export == "score" and call.code == Code.SUCCESS
    return Call(
        hook=_METHODS.get(call.export, call.export),
        node=call.node or None,
        status=status,
        score=call.raw_score if scored else None,
        node_names=call.node_names,
        nominated_node=call.nominated_node or None,
        cluster_events=[
            ClusterEvent(Resource(resource), ActionType(action))
            for resource, action in call.cluster_events or ()
        ],
        events=[_event(event) for event in call.events],
        logs=[_log_line(line) for line in call.logs],
        host_calls=[str(entry[0]) for entry in call.host_calls],
    )


def outcome_of(cycle: Cycle, plugin: str) -> Outcome:
    """Return the outcome of a cycle whose profile has only this plugin beside the stock ones."""
    return Outcome(
        node=cycle.node,
        status=Status(cycle.status.code, cycle.status.reason),
        feasible=cycle.feasible,
        rejected={name: Status(each.code, each.reason) for name, each in cycle.refused.items()},
        scores=cycle.scores.get(plugin, {}),
        raw_scores=cycle.raw_scores.get(plugin, {}),
        stock_scores={
            name: {node: score * cycle.weight(name) for node, score in scores.items()}
            for name, scores in cycle.scores.items()
            if name != plugin
        },
        totals=cycle.totals if cycle.scores else {},
        not_checked=cycle.undecided,
        nominated_node=cycle.nominated_node or None,
        annotations=cycle.annotations,
        calls=[call_of(call) for call in cycle.calls],
    )


def _event(event: records.Event) -> Event:
    note, related = event.note.removesuffix(_NOTE_SUFFIX), event.related.name or None
    return Event(event.type, event.reason, event.action, note, event.regarding.name, related)


def _log_line(line: records.LogLine) -> LogLine:
    pairs = dict(line.pairs)
    level = "info" if line.severity == records.INFO else "error"
    # The host prints only those two levels, so the SDK sends the others as a pair.
    if pairs.get("level") in ("warning", "fatal"):
        level = pairs.pop("level")
    return LogLine(level, line.message, pairs)
