"""What hooks return."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from datetime import timedelta
from enum import IntEnum

from kubesched._objects.accelerate import accelerated

INT32 = range(-(2**31), 2**31)

MIN_NODE_SCORE = 0
"""The lowest final score that a plugin may give a node."""
MAX_NODE_SCORE = 100
"""The highest final score that a plugin may give a node."""


class Code(IntEnum):
    """The scheduling framework's status codes."""

    SUCCESS = 0
    """The plugin has no objection."""
    ERROR = 1
    """The plugin failed. The pod is tried again after a back-off."""
    UNSCHEDULABLE = 2
    """The pod does not fit, but might after preemption."""
    UNSCHEDULABLE_AND_UNRESOLVABLE = 3
    """The pod does not fit, and preemption would not help."""
    WAIT = 4
    """From `permit`: make the pod wait."""
    SKIP = 5
    """From `pre_filter`, `pre_score` or `bind`: this plugin has nothing to do for the pod."""


_CODES: dict[int, int] = {code: code for code in Code}


def known_code(code: int) -> int:
    """Return the `Code` for this number, or the number if there is none."""
    return _CODES.get(code, code)


@accelerated
class Status:
    """A hook's verdict: a `Code` and a reason. Returning `None` means `Status.success()`.

    Make a status with one of the methods below, or as `Status(code, reason)`.
    """

    __slots__ = ("_code", "_reason", "_timeout")

    def __init__(self, code: int, reason: str = "") -> None:
        if not isinstance(code, int) or not -0x8000_0000 <= code <= 0x7FFF_FFFF:
            raise TypeError(f"a status code is a Code, not {code!r}")
        if not isinstance(reason, str):
            raise TypeError(f"a status reason is a str, not {type(reason).__name__}")
        self._code = int(code)
        self._reason = reason
        self._timeout: timedelta | None = None

    @property
    def code(self) -> int:
        """The status's `Code`, or a plain `int` if it was made from a number that is no `Code`."""
        return known_code(self._code)

    @property
    def reason(self) -> str:
        """The explanation. For a rejected pod, `kubectl describe pod` shows it."""
        return self._reason

    @property
    def timeout(self) -> timedelta | None:
        """How long the pod may wait, for a status from `Status.wait`. Otherwise `None`."""
        return self._timeout

    # These pass plain numbers: looking up an enum member is slow in the guest.

    @staticmethod
    def success() -> "Status":
        """Return the status that lets the pod go on."""
        return Status(0)

    @staticmethod
    def error(reason: str) -> "Status":
        """Return a status that says the plugin failed. The pod is retried after a back-off."""
        return Status(1, reason)

    @staticmethod
    def unschedulable(reason: str = "") -> "Status":
        """Return a status that says the pod does not fit, but might after preemption."""
        return Status(2, reason)

    @staticmethod
    def unschedulable_and_unresolvable(reason: str = "") -> "Status":
        """Return a status that says the pod does not fit, and preemption would not help."""
        return Status(3, reason)

    @staticmethod
    def wait(timeout: timedelta, reason: str = "") -> "Status":
        """Return a status for `permit` that makes the pod wait, and rejects it after `timeout`.

        The scheduler waits 15 minutes at most.
        """
        if not isinstance(timeout, timedelta):
            raise TypeError(f"a timeout is a timedelta, not {type(timeout).__name__}")
        if timeout < timedelta():
            raise ValueError("a timeout cannot be negative")
        status = Status(4, reason)
        status._timeout = timeout
        return status

    @staticmethod
    def skip() -> "Status":
        """Return a status that says this plugin has nothing to do for the pod.

        From `pre_filter` it skips `filter`, and from `pre_score` it skips `score`. From `bind` it
        leaves the binding to the scheduler.
        """
        return Status(5)

    def _key(self) -> tuple[object, ...]:
        return self._code, self._reason, self._timeout

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, Status) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        code = self.code
        parts = [f"Code.{code.name}" if isinstance(code, Code) else str(code)]
        parts += [repr(part) for part in (self._reason, self._timeout) if part]
        return f"Status({', '.join(parts)})"


@dataclass(frozen=True, init=False)
class PreFilterResult:
    """A result of `pre_filter` that limits the pod to the named nodes.

    If there are no names, the pod is unschedulable.
    """

    node_names: tuple[str, ...]

    def __init__(self, node_names: Iterable[str]) -> None:
        names = tuple(node_names)
        if isinstance(node_names, str) or not all(isinstance(name, str) for name in names):
            raise TypeError("node_names is a collection of str, such as ['node-1']")
        # The order of a set differs from one build to the next.
        names = tuple(sorted(names)) if isinstance(node_names, Set) else names
        object.__setattr__(self, "node_names", names)


class NominatingMode(IntEnum):
    """Whether a `PostFilterResult` changes the pod's nominated node."""

    NOOP = 0
    """Leave the pod's nominated node as it is."""
    OVERRIDE = 1
    """Replace the pod's nominated node. An empty name clears it."""


@dataclass(frozen=True)
class PostFilterResult:
    """A result of `post_filter` that nominates a node for the pod.

    Without a `status`, the result is a success, so no later plugin tries preemption.
    """

    nominated_node_name: str
    mode: NominatingMode = NominatingMode.OVERRIDE
    status: Status | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.nominated_node_name, str):
            raise TypeError(f"nominated_node_name is a str, not {self.nominated_node_name!r}")
        if not isinstance(self.mode, int) or int(self.mode) not in INT32:
            raise TypeError(f"mode is a NominatingMode, not {self.mode!r}")
        if not isinstance(self.status, Status | None):
            raise TypeError(f"status is a Status or None, not {self.status!r}")
