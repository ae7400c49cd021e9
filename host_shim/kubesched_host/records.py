"""What the host sees of a guest: statuses, log lines, events, and whole calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

# Plain integers, because a guest may answer with any int32.
SUCCESS, ERROR, UNSCHEDULABLE, UNRESOLVABLE, WAIT, SKIP, PENDING = range(7)
REJECTIONS = (UNSCHEDULABLE, UNRESOLVABLE, PENDING)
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


class Encoded(Protocol):
    """A pod or a node."""

    @property
    def data(self) -> bytes: ...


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
        return self.code in REJECTIONS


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
    """A hook, or "start"."""
    pod: Encoded | None = None
    node: str = ""
    target: Encoded | None = None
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

    node_names: list[str] | None = None
    nominated_node: str = ""
    cluster_events: list[tuple[int, int]] | None = None
    normalized: dict[str, int] | None = None

    logs: list[LogLine] = field(default_factory=list)
    """The lines that the real host would write."""
    events: list[Event] = field(default_factory=list)
    dropped_events: tuple[Event, ...] = ()
    """Events of a type that client-go refuses."""
    host_calls: list[tuple[object, ...]] = field(default_factory=list)
    """Each import called: the method of `Host`, then its arguments."""

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.code, self.reason, self.plugin)
