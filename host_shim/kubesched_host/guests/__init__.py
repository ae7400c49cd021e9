"""Guests: a component or a core module, each behind the same two methods.

Both call the same host object. Only the transport differs.
"""

from kubesched_host.guests._base import PARTNERS, Fault, Guest, Instance

__all__ = ["PARTNERS", "Fault", "Guest", "Instance"]
