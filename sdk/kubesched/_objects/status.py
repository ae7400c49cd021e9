"""What hooks return."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from datetime import timedelta
from enum import IntEnum

from kubesched._objects.accelerate import accelerated

INT32 = range(-(2**31), 2**31)

MIN_NODE_SCORE = 0
MAX_NODE_SCORE = 100


class Code(IntEnum):
    """The scheduling framework's status codes."""

    SUCCESS = 0
    ERROR = 1
    """The plugin failed. The pod is tried again after a back-off."""
    UNSCHEDULABLE = 2
    """The pod does not fit, but might after preemption."""
    UNSCHEDULABLE_AND_UNRESOLVABLE = 3
    """The pod does not fit, and preemption would not help."""
    WAIT = 4
    """From `permit`: hold the pod."""
    SKIP = 5
    """From `pre_filter`, `pre_score` or `bind`: this plugin has nothing to do for the pod."""


_CODES: dict[int, int] = {code: code for code in Code}


def known_code(code: int) -> int:
    """Return the `Code` for this number, or the number if there is none."""
    return _CODES.get(code, code)


@accelerated
class Status:
    """A hook's verdict. `None` means the same as `Status.success()`."""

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
        """A `Code`, unless the status was made from another number."""
        return known_code(self._code)

    @property
    def reason(self) -> str:
        return self._reason

    @property
    def timeout(self) -> timedelta | None:
        """How long `Status.wait` holds the pod."""
        return self._timeout

    # These pass plain numbers: looking up an enum member is slow in the guest.

    @staticmethod
    def success() -> "Status":
        return Status(0)

    @staticmethod
    def error(reason: str) -> "Status":
        return Status(1, reason)

    @staticmethod
    def unschedulable(reason: str = "") -> "Status":
        return Status(2, reason)

    @staticmethod
    def unschedulable_and_unresolvable(reason: str = "") -> "Status":
        return Status(3, reason)

    @staticmethod
    def wait(timeout: timedelta, reason: str = "") -> "Status":
        """Hold the pod, and reject it after `timeout`. The scheduler waits 15 minutes at most."""
        if not isinstance(timeout, timedelta):
            raise TypeError(f"a timeout is a timedelta, not {type(timeout).__name__}")
        if timeout < timedelta():
            raise ValueError("a timeout cannot be negative")
        status = Status(4, reason)
        status._timeout = timeout
        return status

    @staticmethod
    def skip() -> "Status":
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
    """From `pre_filter`: consider only these nodes. With none, the pod is unschedulable."""

    node_names: tuple[str, ...]

    def __init__(self, node_names: Iterable[str]) -> None:
        names = tuple(node_names)
        if isinstance(node_names, str) or not all(isinstance(name, str) for name in names):
            raise TypeError("node_names is a collection of str, such as ['node-1']")
        # The order of a set differs from one build to the next.
        names = tuple(sorted(names)) if isinstance(node_names, Set) else names
        object.__setattr__(self, "node_names", names)


class NominatingMode(IntEnum):
    NOOP = 0
    """Leave the pod's nominated node as it is."""
    OVERRIDE = 1
    """Replace it. An empty name clears it."""


@dataclass(frozen=True)
class PostFilterResult:
    """From `post_filter`: nominate a node. With no `status`, no later plugin preempts."""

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
