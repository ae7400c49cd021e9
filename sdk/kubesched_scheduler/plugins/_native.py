"""A plugin class run in this process, where debuggers and coverage can see it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from kubesched._runtime.output import captured
from kubesched._runtime.runtime import Runtime
from kubesched_host.guests._base import Fault, Guest, Instance
from kubesched_host.host import Host
from kubesched_host.limits import Limits
from kubesched_scheduler.plugins._watchdog import watched

T = TypeVar("T")


@dataclass(frozen=True)
class NativeGuest(Guest):
    kind = "native"

    plugin: type

    def instantiate(self, host: Host, args: Sequence[str] = ()) -> Instance:
        return _NativeInstance(Runtime(self.plugin, host), self.limits)


class _NativeInstance:
    def __init__(self, runtime: Runtime, limits: Limits) -> None:
        self._runtime = runtime
        self._limits = limits
        failure = self._enter(runtime.start)
        if failure is not None:
            raise Fault(failure)

    def call(self, export: str, /) -> int | None:
        hook: Callable[[], int | None] = getattr(self._runtime, export)
        return self._enter(hook)

    def close(self) -> None:
        """Do nothing: the garbage collector frees a native instance."""

    def _enter(self, hook: Callable[[], T]) -> T:
        with captured(self._runtime):
            return watched(hook, self._limits)
