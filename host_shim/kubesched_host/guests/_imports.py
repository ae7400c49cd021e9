"""The host ABI's imports for a core module: turns pointers and lengths into calls on the host."""

import struct
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from kubesched_host.guests._memory import Memory
from kubesched_host.host import Host, HostPanic


class Import(NamedTuple):
    shape: str
    """The method of `Imports` that handles it."""
    method: str
    """The method of `Host` that it stands for."""

    @property
    def signature(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        parameters, results = _ARITY[self.shape]
        return ("i32",) * parameters, ("i32",) * results


_ARITY = {
    "get": (2, 1),
    "get_by_name": (4, 1),
    "put": (2, 0),
    "put_events": (2, 0),
    "put_reason": (2, 0),
    "reject": (4, 0),
    "get_waiting": (4, 0),
    "severity": (0, 1),
    "log": (3, 0),
    "logs": (5, 0),
}
_API, _SCHEDULER, _KLOG = "k8s.io/api", "k8s.io/scheduler", "k8s.io/klog"

IMPORTS = {
    (_API, "node"): Import("get_by_name", "node"),
    (_API, "nodeList"): Import("get", "node_list"),
    (_SCHEDULER, "get_config"): Import("get", "config"),
    (_SCHEDULER, "currentPod"): Import("get", "current_pod"),
    (_SCHEDULER, "targetPod"): Import("get", "target_pod"),
    (_SCHEDULER, "currentNodeName"): Import("get", "current_node_name"),
    (_SCHEDULER, "filteredNodeList"): Import("get", "filtered_node_list"),
    (_SCHEDULER, "nodeToStatusMap"): Import("get", "node_to_status_map"),
    (_SCHEDULER, "nodeScoreList"): Import("get", "node_score_list"),
    (_SCHEDULER, "nodeImageStates"): Import("get_by_name", "node_image_states"),
    (_SCHEDULER, "result.status_reason"): Import("put_reason", "set_status_reason"),
    (_SCHEDULER, "result.nominated_node_name"): Import("put", "set_nominated_node_name"),
    (_SCHEDULER, "result.node_names"): Import("put", "set_node_names"),
    (_SCHEDULER, "result.cluster_events"): Import("put_events", "set_cluster_events"),
    (_SCHEDULER, "result.normalized_score_list"): Import("put", "set_normalized_score_list"),
    (_SCHEDULER, "handle.eventrecorder.eventf"): Import("put", "eventf"),
    (_SCHEDULER, "handle.reject_waiting_pod"): Import("reject", "reject_waiting_pod"),
    (_SCHEDULER, "handle.get_waiting_pod"): Import("get_waiting", "get_waiting_pod"),
    (_KLOG, "severity"): Import("severity", "severity"),
    (_KLOG, "log"): Import("log", "log"),
    (_KLOG, "logs"): Import("logs", "logs"),
}

VIEW = "kubesched:plugin/view"
VIEW_IMPORTS = {
    (VIEW, name): Import("get_by_name", name.replace("-", "_"))
    for name in (
        *("node-version", "node-pods", "node-requested", "kind-version", "object-keys"),
        *("get-object", "waiting-pods", "allow-waiting-pod", "annotate", "reuse-scores"),
        *("node-nominated", "pending-pods", "group-members", "answer"),
        *("devices", "usage", "retry-at"),
    )
}
"""Not the real host's. A guest that imports these needs a subclass of `Host` that has them."""


class Imports:
    def __init__(self, host: Host, memory: Memory) -> None:
        self._host = host
        self._memory = memory
        self.too_big: tuple[object, bytes] | None = None
        """The last request, if its answer did not fit. Reset it for each call of an export.

        The guest asks again with a larger buffer, and the host counts that as one fetch.
        """

    def bind(self, entry: Import) -> Callable[..., int | None]:
        return partial(getattr(self, entry.shape), getattr(self._host, entry.method))

    def get(self, fetch: Callable[..., bytes], buffer: int, limit: int, *key: str) -> int:
        kept, self.too_big = self.too_big, None
        data = kept[1] if kept and kept[0] == (fetch, key) else fetch(*key)
        if len(data) > limit:
            self.too_big = (fetch, key), data
        elif data:
            self._memory.write(buffer, data)
        return len(data)

    def get_by_name(
        self, fetch: Callable[[str], bytes], name: int, size: int, buffer: int, limit: int
    ) -> int:
        return self.get(fetch, buffer, limit, self._memory.text(name, size))

    def get_waiting(
        self, fetch: Callable[[str], bytes], uid: int, size: int, buffer: int, limit: int
    ) -> None:
        if not self.get_by_name(fetch, uid, size, buffer, limit):
            self._flag(buffer, False)

    def reject(
        self, reject: Callable[[str], bool], uid: int, size: int, buffer: int, _limit: int
    ) -> None:
        self.too_big = None
        self._flag(buffer, reject(self._memory.text(uid, size)))

    def put(self, take: Callable[[str], None], start: int, size: int) -> None:
        take(self._memory.text(start, size))

    def put_reason(self, take: Callable[[str], None], start: int, size: int) -> None:
        try:
            reason = self._memory.text(start, size)
        except HostPanic:
            reason = "the guest's reason lies outside its memory"
        take(reason)

    def put_events(
        self, take: Callable[[list[tuple[int, int]]], None], start: int, size: int
    ) -> None:
        take(list(struct.iter_unpack("<II", self._memory.span(start, size)[: size - size % 8])))

    def severity(self, read: Callable[[], int]) -> int:
        return read()

    def log(self, write: Callable[[int, str], None], severity: int, start: int, size: int) -> None:
        with suppress(HostPanic):
            write(severity, self._memory.text(start, size))

    def logs(
        self,
        write: Callable[[int, str, str], None],
        severity: int,
        start: int,
        size: int,
        pairs: int,
        pairs_size: int,
    ) -> None:
        with suppress(HostPanic):
            write(severity, self._memory.text(start, size), self._memory.text(pairs, pairs_size))

    def _flag(self, buffer: int, value: bool) -> None:
        # The real host ignores the limit here, and a buffer outside the memory.
        with suppress(HostPanic):
            self._memory.pack("<Q", buffer, value)
