"""Guests: a component or a core module. Both call the same host; only the transport differs."""

from kubesched_host.guests._base import Fault, Guest, Instance

__all__ = ["Fault", "Guest", "Instance"]
