"""What the phases share: a profile of started plugins, and one pod's way through it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Concatenate, ParamSpec, Self, TypeVar

from kubesched._runtime.output import diverted
from kubesched_host import stack
from kubesched_host.records import ERROR, Call, Verdict
from kubesched_scheduler.cluster import Cluster
from kubesched_scheduler.manifests import ApiObject
from kubesched_scheduler.plugins import Plugin

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Profile:
    points: Mapping[str, Sequence[Plugin]]
    """The plugins at each extension point, in order. At `bind`, those before the default binder."""
    weights: Mapping[str, int] = field(default_factory=dict)
    """By plugin name. The default is 1."""
    default_binder: bool = True

    @classmethod
    def of(cls, *plugins: Plugin) -> Self:
        """Register each plugin at every point that it implements."""
        points = {point for plugin in plugins for point in plugin.points}
        return cls({point: [p for p in plugins if point in p.points] for point in points})

    def at(self, point: str) -> Sequence[Plugin]:
        return self.points.get(point, ())

    @cached_property
    def has_wasm(self) -> bool:
        return any(p.guest.kind != "native" for plugins in self.points.values() for p in plugins)


class CycleFailed(Exception):
    """A plugin answered with an error, or with something illegal at that point."""

    def __init__(self, plugin: str, reason: str) -> None:
        super().__init__(reason)
        self.verdict = Verdict(ERROR, reason, plugin)

    @classmethod
    def during(cls, call: Call, context: str) -> Self:
        reason = call.reason
        if call.code != ERROR:
            illegal = f"{call.export} cannot answer {call.verdict.name}"
            reason = f"{illegal} ({reason})" if reason else illegal
        return cls(call.plugin, f"{context}: {reason}")


@dataclass
class Cycle:
    profile: Profile
    cluster: Cluster
    pod: ApiObject
    trace: bool = False
    """Whether `calls` keeps every call."""

    status: Verdict = field(default_factory=Verdict)
    node: str | None = None
    """Where the pod ended up."""
    nominated_node: str | None = None
    """What PostFilter asked for, if anything. Empty clears an earlier nomination."""
    failures: list[str] = field(default_factory=list)
    """Every way in which a plugin failed, including those that the scheduler only logs."""
    warnings: dict[str, None] = field(default_factory=dict)
    """An ordered set of what worked here but would go wrong in a cluster."""

    feasible: list[str] = field(default_factory=list)
    rejections: dict[str, Verdict] = field(default_factory=dict)
    """The nodes that Filter turned down."""
    excluded: dict[str, Verdict] = field(default_factory=dict)
    """The nodes that PreFilter kept from Filter."""
    pre_filter_reason: str = ""
    skipped: set[str] = field(default_factory=set)
    """The plugins whose PreFilter answered Skip."""

    raw_scores: dict[str, dict[str, int]] = field(default_factory=dict)
    """By plugin, then node. Our SDK shows its own only to `Plugin(raw_scores=True)`."""
    scores: dict[str, dict[str, int]] = field(default_factory=dict)
    """By plugin, then node: normalized, and not yet weighted."""

    calls: list[Call] = field(default_factory=list)
    lines_logged: int = 0

    @property
    def refused(self) -> dict[str, Verdict]:
        """Every node known not to fit. After an error, some are neither this nor feasible."""
        return self.excluded | self.rejections

    def weighted(self, node: str) -> dict[str, int]:
        weights = self.profile.weights
        return {name: scores[node] * weights.get(name, 1) for name, scores in self.scores.items()}

    def total(self, node: str) -> int:
        return sum(self.weighted(node).values())

    def record(self, call: Call) -> Call:
        if self.trace:
            self.calls.append(call)
        self.lines_logged += len(call.logs)
        if call.advice:
            self.warn(call, call.advice)
        for event in call.dropped_events:
            self.warn(call, f'sends events of type "{event.type}", which the scheduler drops')
        return call

    def record_unheard(self, call: Call) -> None:
        """Record a call of a hook that has no result, whose failure only shows in the log."""
        if failure := self.record(call).unheard_failure:
            self.failures.append(failure)

    def warn(self, call: Call, problem: str) -> None:
        self.warnings[f'plugin "{call.plugin}" {problem}'] = None


def phase(run: Callable[Concatenate[Cycle, P], T]) -> Callable[Concatenate[Cycle, P], T]:
    """Move to the deep stack and divert output once for the phase, not once for each call."""

    @wraps(run)
    def wrapper(cycle: Cycle, /, *args: P.args, **kwargs: P.kwargs) -> T:
        with diverted():
            return stack.run(lambda: run(cycle, *args, **kwargs), deep=cycle.profile.has_wasm)

    return wrapper
