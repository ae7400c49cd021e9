"""The messages between the server and the plugin's process.

The plugin's process first sends `Started` or a KubeschedError, and then a `Reply` to each
`StageCall`.
"""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import lz4.block

from kubesched_extender.needs import Needs, Source
from kubesched_extender.shared.pinned import Pinned
from kubesched_extender.shared.protocol import RequestFailed
from kubesched_extender.shared.stages import News
from kubesched_scheduler.cluster import ApiObject

ADDRESS_BYTES = 63 + 1 + 253

Change = tuple[Source, str, bytes, bytes | None]
"""A source, an address, the dictionary, and the packed object, or None if it has been deleted."""


def unpacked(change: Change) -> tuple[ApiObject, str | None]:
    """Return the object, and a pod's node. That is None for a deleted object, which has no data."""
    (api_version, kind, *_), address, sample, packed = change
    namespace, _, name = address.rpartition("/")
    if packed is None:
        return ApiObject(kind, name, namespace, "", b"", api_version), None
    uid, node, compressed = packed.split(b" ", 2)
    data = lz4.block.decompress(compressed, dict=sample)
    return ApiObject(kind, name, namespace, uid.decode(), data, api_version), node.decode()


class Started(NamedTuple):
    name: str
    identity: tuple[str, str]
    """Its version and digest."""
    needs: Needs
    refreshes: bool
    code: Pinned


class StageCall(NamedTuple):
    method: Callable[..., Any]
    """A method of `Stages`. The plugin's process calls its own method of that name."""
    args: tuple[object, ...] = ()
    kwargs: Mapping[str, object] = {}
    changes: Sequence[Change] = ()
    settled: Sequence[str] = ()
    """Those two are for `Stages.update`, which runs first."""
    bound: Sequence[str] = ()
    """The UIDs for `Stages.post_bind`, if the plugin lacks that hook. It saves a job."""


class Begun(ctypes.Structure):
    """When a job's hooks started. It is in shared memory, since a message would wake the server."""

    _fields_ = (
        ("pod", ctypes.c_char * ADDRESS_BYTES),
        ("timeout", ctypes.c_double),
        ("at", ctypes.c_double),
    )
    pod: bytes
    timeout: float
    at: float
    """By `time.monotonic`, or 0 if they have not."""


class Reply(NamedTuple):
    value: Any = None
    failure: RequestFailed | None = None
    news: News = News()
    replaced: int = 0
    """How many instances the job cost, if the process can go on."""
    spent: bool = False
    """Whether the process must be replaced."""

    def result(self) -> Any:
        if self.failure:
            raise self.failure
        return self.value


class Refreshes(ctypes.Structure):
    """In memory that the server shares with each process of the plugin."""

    _fields_ = (
        ("successes", ctypes.c_int64),
        ("failures", ctypes.c_int64),
        ("last_success", ctypes.c_double),
    )
    successes: int
    failures: int
    last_success: float


def over_time(timeout: float) -> str:
    return f"the request's hooks took more than {timeout:g} s; speed them up, or raise --timeout"
