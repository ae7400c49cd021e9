"""Opens a plugin's source, component or core module, and starts it as a `Plugin`."""

from kubesched_build.source import is_source
from kubesched_scheduler.plugins._calls import Call
from kubesched_scheduler.plugins._files import identify, native_guest, open_guest, wasm_guest
from kubesched_scheduler.plugins._plugin import Plugin, slow_hook, start_problem, undisturbed
from kubesched_scheduler.plugins._report import Report, inspect_file
from kubesched_scheduler.plugins._view import MEMBERS, USAGE

__all__ = [
    "MEMBERS",
    "USAGE",
    "Call",
    "Plugin",
    "Report",
    "identify",
    "inspect_file",
    "is_source",
    "native_guest",
    "open_guest",
    "slow_hook",
    "start_problem",
    "undisturbed",
    "wasm_guest",
]
