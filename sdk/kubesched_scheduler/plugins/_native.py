"""A plugin class run in this process, where debuggers and coverage can see it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from kubesched._runtime.output import captured
from kubesched._runtime.runtime import Runtime
from kubesched_build.source import activator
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
        activate = activator(self.plugin)
        activate()
        return _NativeInstance(self._runtime(host), self.limits, activate)

    def _runtime(self, host: Host) -> Runtime:
        return Runtime(self.plugin, host)


class _NativeInstance:
    def __init__(self, runtime: Runtime, limits: Limits, activate: Callable[[], None]) -> None:
        self._activate = activate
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
        self._activate()
        with captured(self._runtime):
            return watched(hook, self._limits)
