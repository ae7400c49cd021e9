"""A plugin class run in this process, where debuggers and coverage can see it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from kubesched._internal import Log, RefreshPlugin, Runtime, captured, watches_of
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

    def __post_init__(self) -> None:
        vars(self)["watches"] = watches_of(self.plugin)
        if issubclass(self.plugin, RefreshPlugin):
            vars(self)["refresh_interval"] = self.plugin.refresh_interval.total_seconds()

    def instantiate(self, host: Host, args: Sequence[str] = ()) -> Instance:
        activate = activator(self.plugin)
        activate()
        return NativeInstance(self._runtime(host), self.limits, activate)

    def _runtime(self, host: Host) -> Runtime:
        return Runtime(self.plugin, host)


class NativeInstance:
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

    def call_each(
        self,
        export: str,
        each: Callable[[Callable[[str], int]], int],
        progress: Callable[[], object],
    ) -> int:
        """Enter the plugin once for many nodes. The limits start afresh as `progress()` changes."""
        return self._enter(lambda: each(self._runtime.by_name(export)), progress)

    def aside(self, method: str, host: Host) -> None:
        """Call a method that is no hook, with no limits, and log to this host."""
        log = Log(host)
        self._activate()
        with captured(log):
            self._runtime.aside(method, log)

    def close(self) -> None:
        """Do nothing: the garbage collector frees a native instance."""

    def _enter(self, hook: Callable[[], T], progress: Callable[[], object] = bool) -> T:
        self._activate()
        with captured(self._runtime.log):
            return watched(hook, self._limits, progress=progress)
