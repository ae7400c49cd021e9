"""What the phases share: a profile of started plugins, and one pod's way through it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, Self, TypeVar

from kubesched._internal import diverted
from kubesched_host import golang, stack
from kubesched_host.records import ERROR, SUCCESS, UNSCHEDULABLE, Verdict
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.plugins import Call, Plugin
from kubesched_scheduler.stock import DEFAULT, Settings, Stock

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Profile:
    points: Mapping[str, Sequence[Plugin]]
    """The plugins at each extension point, in order. At `bind`, those before the default binder."""
    weights: Mapping[str, int] = field(default_factory=dict)
    """By plugin name. The default is 1."""
    default_binder: bool = True
    stock: Settings = DEFAULT
    """What the profile says about the plugins that are built into kube-scheduler."""

    @classmethod
    def of(cls, *plugins: Plugin) -> Self:
        """Register each plugin at every point that it implements."""
        points = {point for plugin in plugins for point in plugin.points}
        return cls({point: [p for p in plugins if point in p.points] for point in points})

    def at(self, point: str) -> Sequence[Plugin]:
        return self.points.get(point, ())

    def having(self, export: str) -> Sequence[Plugin]:
        """Return the plugins that export a hook which has no extension point of its own."""
        return self._by_export.get(export, ())

    @property
    def filters(self) -> bool:
        """Whether a plugin can refuse a node."""
        hooks = (each.guest.implemented or each.guest.exports for each in self.at("preFilter"))
        return any("prefilter" in own or "filter" in own for own in hooks)

    @cached_property
    def _by_export(self) -> dict[str, list[Plugin]]:
        found: dict[str, list[Plugin]] = {}
        for plugin in self.at("preFilter"):
            for export in plugin.guest.exports:
                found.setdefault(export, []).append(plugin)
        return found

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


class Wait(NamedTuple):
    milliseconds: int
    plugin: str
    reason: str = ""

    @property
    def expired(self) -> Verdict:
        waited = golang.duration(self.milliseconds)
        reason = f"rejected due to timeout after waiting {waited} at plugin {self.plugin}"
        return Verdict(UNSCHEDULABLE, reason, self.plugin)


class Eviction(NamedTuple):
    victim: ApiObject
    node: str
    preemptor: ApiObject
    why: str
    """Why this pod may go."""


@dataclass(slots=True)
class Cycle:
    profile: Profile
    cluster: Store
    pod: ApiObject
    trace: bool = False
    """Whether `calls` keeps every call."""
    rivals: Mapping[str, Sequence[ApiObject]] = field(default_factory=dict)
    """The pods that have a prior claim on each node."""
    fit: Stock | None = None
    """The scheduler's default filters, to apply before the plugins'."""
    listener: Callable[[Call], object] | None = None
    """Hears at least each call that logged, sent an event or failed."""
    stock_scores: bool = False
    """Whether the default scores of `fit` count beside the plugins'."""

    unapplied: Stock | None = None
    """Without `fit`: the default filters, to check the chosen node against."""

    exact_reasons: bool = True
    """Whether to try a refused node with its nominated pods too, only to word the refusal."""

    step: str = ""
    """The last one that `reach` came to."""
    passed: dict[str, dict[str, bool]] = field(default_factory=dict)
    """For each step that has run, whether each of its nodes passed."""
    wait: Wait | None = None
    annotations: dict[str, str] = field(default_factory=dict)
    """What plugins want written with the binding."""
    former_node: str = ""
    """Where a pod was that is scheduled anew."""
    unfit: str = ""
    """Without `fit`: why the basic filters would refuse the chosen node."""

    status: Verdict = field(default_factory=Verdict)
    node: str | None = None
    """Where the pod ended up."""
    nominated_node: str | None = None
    """What PostFilter asked for, if anything. Empty clears an earlier nomination."""
    may_preempt: bool = True
    """False once a PostFilter has ended that point, or has failed."""
    evictions: Sequence[Eviction] = ()
    """The victims that made room for the pod."""
    why_there: str = ""
    """Why preemption chose that node."""
    failures: list[str] = field(default_factory=list)
    """Every way in which a plugin failed, including those that the scheduler only logs."""
    warnings: dict[str, None] = field(default_factory=dict)
    """An ordered set of what worked here but would go wrong in a cluster."""

    feasible: list[str] = field(default_factory=list)
    rejections: dict[str, Verdict] = field(default_factory=dict)
    """The nodes that Filter turned down."""
    excluded: dict[str, Verdict] = field(default_factory=dict)
    """The nodes that PreFilter kept from Filter."""
    allowed: set[str] | None = None
    """The only nodes that PreFilter lets through. Empty if it rejected the pod."""
    exclusion: Verdict | None = None
    """Its verdict on the others."""
    skipped: set[str] = field(default_factory=set)
    """The plugins whose PreFilter answered Skip."""

    counted: set[str] = field(default_factory=set)
    """The plugins whose PreFilter looked at the cluster's nodes or pods."""

    unscored: set[str] = field(default_factory=set)
    """The plugins whose PreScore answered Skip."""
    score_keys: dict[str, bytes | None] = field(default_factory=dict)
    """By plugin: a digest of what its PreScore gave to `handle.reuse_scores`."""
    totals: dict[str, int] = field(default_factory=dict)
    scores: dict[str, dict[str, int]] = field(default_factory=dict)
    """By plugin, then node: normalized, and not yet weighted."""

    calls: list[Call] = field(default_factory=list)
    lines_logged: int = 0

    @property
    def refused(self) -> dict[str, Verdict]:
        """Every node known not to fit. After an error, some are neither this nor feasible."""
        return self.excluded | self.rejections

    @property
    def undecided(self) -> list[str]:
        """What a real scheduler would have checked for the pod, and `fit` could not."""
        return self.fit.undecided(self.pod) if self.fit and (self.feasible or self.refused) else []

    def weight(self, plugin: str) -> int:
        stock = self.fit.weights if self.fit and self.stock_scores else {}
        return self.profile.weights.get(plugin) or stock.get(plugin, 1)

    def weighted(self, node: str) -> dict[str, int]:
        return {name: scores[node] * self.weight(name) for name, scores in self.scores.items()}

    @property
    def raw_scores(self) -> dict[str, dict[str, int]]:
        """By plugin, then node. Only a traced cycle has them."""
        scores: dict[str, dict[str, int]] = {}
        for call in self.calls:
            if call.export == "score" and call.code == SUCCESS:
                scores.setdefault(call.plugin, {})[call.node] = call.raw_score
        return scores

    def call(self, plugin: Plugin, export: str, node: str = "", **given: Any) -> Call:
        return self.record(plugin.call(export, self.cluster, self.pod, node, **given))

    def call_each(
        self, plugin: Plugin, export: str, names: Sequence[str]
    ) -> tuple[dict[str, int], dict[str, Verdict], Call | None]:
        """As `Plugin.call_each`, but with a record of each call if the cycle is traced."""
        if not self.trace:
            return plugin.call_each(export, self.cluster, self.pod, names, self.record)
        values: dict[str, int] = {}
        rejections: dict[str, Verdict] = {}
        for name in names:
            call = self.call(plugin, export, name)
            if call.code == SUCCESS:
                values[name] = call.value
            elif export == "filter" and call.verdict.rejected:
                rejections[name] = call.verdict
            else:
                return values, rejections, call
        return values, rejections, None

    def record(self, call: Call) -> Call:
        if self.trace:
            self.calls.append(call)
        if self.listener:
            self.listener(call)
        if call.annotations:
            self.annotations |= call.annotations
            self.pod = self.pod.annotated(call.annotations)
            self.cluster.assume(self.pod)
        self.lines_logged += len(call.logs)
        if call.advice:
            self.warn(call, call.advice)
        for event in call.dropped_events:
            self.warn(call, f'sends events of type "{event.type}", which the scheduler drops')
        return call

    def pulse(self) -> None:
        """Show that long work which calls no hook, such as a search for victims, goes on."""

    def check_fit(self, node: str) -> None:
        """Set `unfit` to the reasons for which the stock filters would refuse this node."""
        if self.unapplied:
            self.unfit = ", ".join(self.unapplied.objections(self.pod, node))

    def fail(self, verdict: Verdict) -> None:
        self.status = verdict
        self.failures.append(verdict.reason)

    def warn(self, call: Call, problem: str) -> None:
        self.warnings[f'plugin "{call.plugin}" {problem}'] = None


def inside(work: Callable[[], T], *, deep: bool) -> T:
    """Return `work()`, with output diverted, and on the deep stack if that is asked for."""
    if diverted.anywhere and (not deep or stack.is_deep()):
        return work()
    with diverted():
        return stack.run(work, deep=deep)


def phase(run: Callable[Concatenate[Cycle, P], T]) -> Callable[Concatenate[Cycle, P], T]:
    """Move to the deep stack and divert output once for the phase, not once for each call."""

    @wraps(run)
    def wrapper(cycle: Cycle, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return inside(lambda: run(cycle, *args, **kwargs), deep=cycle.profile.has_wasm)

    return wrapper
