"""What every kind of guest has in common."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol

from kubesched._runtime.hooks import POINTS, main_exports
from kubesched._runtime.host import Host
from kubesched_host.limits import Limits

PARTNERS = {
    "reserve": "unreserve",
    "unreserve": "reserve",
    "addpod": "removepod",
    "removepod": "addpod",
}
"""The real host calls both hooks of a pair if either is exported."""


def points_of(exports: Sequence[str]) -> tuple[str, ...]:
    """Return the extension points at which the real host registers a guest, in cycle order."""
    main = main_exports(exports)
    return ("preFilter", *(point for name in POINTS if name in main for point in POINTS[name]))


class Fault(Exception):
    """A call did not finish, and its instance is no longer fit for use."""


class Instance(Protocol):
    def call(self, export: str, /) -> int | None:
        """Return the export's result, or raise Fault. wasm needs `kubesched_host.stack`."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Guest(ABC):
    kind: ClassVar[Literal["native", "component", "core"]]

    name: str
    exports: tuple[str, ...]
    """The hooks that a host may call."""
    implemented: Collection[str] | None
    """The plugin's own hooks, without do-nothing ones. None if another SDK made it."""
    limits: Limits

    @property
    def ours(self) -> bool:
        return self.implemented is not None

    @property
    def points(self) -> tuple[str, ...]:
        return points_of(self.exports)

    @abstractmethod
    def instantiate(self, host: Host, args: Sequence[str] = ()) -> Instance:
        """Return a started instance, or raise Fault. `args` are the guest's WASI arguments."""
