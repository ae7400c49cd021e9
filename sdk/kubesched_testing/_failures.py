"""Turns what the SDK and the scheduler make of a plugin's bug back into an exception."""

import re
import warnings
from dataclasses import dataclass, field

from kubesched._internal import Runtime
from kubesched_host import records
from kubesched_host.host import Host
from kubesched_scheduler.cycle import NEVER_BINDS, Cycle
from kubesched_scheduler.plugins import Call
from kubesched_scheduler.plugins._native import NativeGuest

_RETURNED_ERROR = re.compile(r"\w+ returned Status\(Code\.ERROR\b")
"""How the SDK reports `Status.error` from a hook that it runs inside `prescore`."""


class PluginFailure(AssertionError):
    """Raised in a test when the plugin has a bug. It carries the plugin's traceback.

    The plugin failed to load or start, raised an exception, or passed a limit on time or memory.
    `schedule` also raises this for a score that is out of range, and for a status code that is
    illegal at its extension point. `Status.error` is an ordinary result, and raises nothing.
    """

    __module__ = "kubesched.testing"


@dataclass(frozen=True)
class KeepingGuest(NativeGuest):
    """A native guest that keeps the exceptions which the SDK turns into statuses."""

    raised: dict[str, BaseException] = field(default_factory=dict)
    """By the reason that the SDK gave."""
    reuse_keys: list[str] = field(default_factory=list)
    """What a plugin with `keep_nodes` gave to `handle.reuse_results`. No host is told of that."""

    def _runtime(self, host: Host) -> Runtime:
        runtime = _KeepingRuntime(self.plugin, host)
        runtime.raised, runtime.reuse_keys = self.raised, self.reuse_keys
        return runtime


class _KeepingRuntime(Runtime):
    raised: dict[str, BaseException]
    reuse_keys: list[str]

    def _adopt(self, plugin: object) -> None:
        super()._adopt(plugin)
        if self._keeper:  # Offline it keeps no node, and so has no use for the key.
            vars(self._keeper)["_reuse"] = self.reuse_keys.append

    def _reason(self, error: BaseException) -> str:
        reason = super()._reason(error)
        self.raised[reason] = error
        return reason


def failure(message: str, guest: object, traceback: str = "") -> PluginFailure:
    """Return the failure. Natively it ends in the plugin's own frames, for pytest and pdb."""
    raised = guest.raised if isinstance(guest, KeepingGuest) else {}
    error = next((error for reason, error in raised.items() if message.endswith(reason)), None)
    if error is None:
        return PluginFailure(f"{message}\n{traceback}".rstrip())
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") == "kubesched._runtime":
        frames = frames.tb_next
    found = PluginFailure(message).with_traceback(frames)
    found.__cause__ = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return found


def check_call(call: Call, guest: object) -> None:
    """Raise if the hook did not return. `Status.error` is an answer like any other."""
    __tracebackhide__ = True
    if message := call.unheard_failure:
        pairs = dict(call.logs[-1].pairs) if call.logs else {}
        if not _RETURNED_ERROR.match(pairs.get("error", "")):
            raise failure(message, guest, pairs.get("traceback", ""))


def check_cycle(cycle: Cycle, guest: object) -> None:
    """Also raise for what the scheduler refuses: a code or a score that is illegal there."""
    __tracebackhide__ = True
    for call in cycle.calls:
        check_call(call, guest)
    for warning in cycle.warnings:
        if warning.endswith(NEVER_BINDS):
            warnings.warn(warning, stacklevel=2)
    if cycle.failures and all(call.code != records.ERROR for call in cycle.calls):
        raise PluginFailure(cycle.failures[0])
