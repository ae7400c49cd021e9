"""The server's side of the API server: its client and its watches."""

from kubesched_extender.watch._api import Api, ApiError
from kubesched_extender.watch._watcher import Listener, Watcher
from kubesched_extender.watch._wire import Seen

__all__ = ["Api", "ApiError", "Listener", "Seen", "Watcher"]
