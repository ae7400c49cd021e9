"""Guests: a plugin's class, component or core module, each behind the same two methods.

All three kinds call the same host object. Only the transport differs.
"""

from kubesched_host.guests._base import PARTNERS, Fault, Guest, Instance
from kubesched_host.guests._files import is_source, native_guest, open_guest, wasm_guest
from kubesched_host.guests._report import Report, inspect_file

__all__ = [
    "PARTNERS",
    "Fault",
    "Guest",
    "Instance",
    "Report",
    "inspect_file",
    "is_source",
    "native_guest",
    "open_guest",
    "wasm_guest",
]
