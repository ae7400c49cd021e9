"""What the host sees of a guest: statuses, log lines, events, and whole calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kubesched._runtime.log import FAILURE
from kubesched_scheduler.manifests import ApiObject

# Plain integers, because a guest may answer with any int32.
SUCCESS, ERROR, UNSCHEDULABLE, UNRESOLVABLE, WAIT, SKIP, PENDING = range(7)
_CODE_NAMES = (
    "Success",
    "Error",
    "Unschedulable",
    "UnschedulableAndUnresolvable",
    "Wait",
    "Skip",
    "Pending",
)

INFO, WARNING, LOG_ERROR, FATAL = range(4)
"""klog's severities."""

MODE_NOOP, MODE_OVERRIDE = range(2)
"""PostFilter's nominating modes."""


class Verdict(NamedTuple):
    """The scheduling framework's Status."""

    code: int = SUCCESS
    reason: str = ""
    plugin: str = ""

    @property
    def name(self) -> str:
        known = 0 <= self.code < len(_CODE_NAMES)
        return _CODE_NAMES[self.code] if known else f"Code({self.code})"

    @property
    def rejected(self) -> bool:
        return self.code in (UNSCHEDULABLE, UNRESOLVABLE, PENDING)


class LogLine(NamedTuple):
    severity: int
    message: str
    pairs: tuple[tuple[str, str], ...] = ()


class Reference(NamedTuple):
    kind: str = ""
    api_version: str = ""
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""


class Event(NamedTuple):
    type: str
    reason: str
    action: str
    note: str
    """As a cluster stores it, after Go has used it as a format string."""
    regarding: Reference
    related: Reference


@dataclass(slots=True)
class Call:
    """One call of one export: what the guest was given, and all that it did."""

    plugin: str
    export: str
    """A key of the hook table, or "start"."""
    pod: ApiObject | None = None
    node: str = ""
    target: ApiObject | None = None
    """The pod being added or removed."""
    nodes: Sequence[str] = ()
    """The feasible nodes, for prescore."""
    values: Mapping[str, int] | None = None
    """By node name: status codes for postfilter, scores for normalizescore."""

    result: int | None = None
    """What the export returned, undecoded. None if it has no result, or was not called."""
    code: int = SUCCESS
    reason: str = ""
    value: int = 0
    """The other half of an i64 result: a score, a nominating mode or a timeout in ms."""
    fault: str | None = None
    """Why the call did not finish: a trap or a limit. The code is then Error."""
    advice: str | None = None
    """What the shim can add to the guest's own reason."""

    node_names: list[str] | None = None
    nominated_node: str = ""
    cluster_events: list[tuple[int, int]] | None = None
    normalized: dict[str, int] | None = None
    raw_scores: dict[str, int] | None = None
    """The scores before a guest of our SDK normalized them in prescore, if asked for."""

    logs: list[LogLine] = field(default_factory=list)
    """The lines that the real host would write."""
    events: list[Event] = field(default_factory=list)
    dropped_events: tuple[Event, ...] = ()
    """Events of a type that client-go refuses."""
    host_calls: list[tuple[object, ...]] = field(default_factory=list)
    """Each import called: its name in the `Host` protocol, then its arguments."""

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.code, self.reason, self.plugin)

    @property
    def unheard_failure(self) -> str | None:
        """Why a hook with no result failed. Our SDK can only log the exception."""
        if self.fault:
            return f'plugin "{self.plugin}" failed in {self.reason}'
        for line in self.logs:
            if line.severity == LOG_ERROR and line.message == FAILURE:
                error = dict(line.pairs).get("error")
                return f'plugin "{self.plugin}" failed in {self.export}: {error}'
        return None
