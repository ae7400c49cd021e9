"""The server's side of the API server: its client, its watches, and what they have shown."""

from kubesched_extender.watch._api import Api, ApiError
from kubesched_extender.watch._mirror import Change, Mirror
from kubesched_extender.watch._watcher import Listener, Watcher

__all__ = ["Api", "ApiError", "Change", "Listener", "Mirror", "Watcher"]
