"""What every kind of guest has in common."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol

from kubesched_host.host import Host
from kubesched_host.limits import Limits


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
    watches: tuple[Any, ...] = field(default=(), kw_only=True)
    """What it sees through the `view` interface."""
    refresh_interval: float | None = field(default=None, kw_only=True)

    @property
    def ours(self) -> bool:
        return self.implemented is not None

    @abstractmethod
    def instantiate(self, host: Host, args: Sequence[str] = ()) -> Instance:
        """Return a started instance, or raise Fault. `args` are the guest's WASI arguments."""
