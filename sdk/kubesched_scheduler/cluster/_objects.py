"""An object of the API, kept as the bytes that a guest receives."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

from kubesched import Node, Pod
from kubesched._internal import _next
from kubesched.v1 import ObjectMeta, PodSpec, PodStatus
from kubesched_scheduler.cluster.wire import DELIMITED, spliced, varint

_METADATA, _UID, _CREATION_TIMESTAMP, _DELETION_TIMESTAMP, _ANNOTATIONS = 1, 5, 8, 9, 12
_STATUS, _START_TIME = 3, 7
_DEFAULT_GRACE = 30
_SPEC, _NODE_NAME = 2, 10
_KEY, _VALUE = 1, 2


@dataclass(frozen=True, slots=True)
class ApiObject:
    kind: str
    name: str
    namespace: str
    uid: str
    data: bytes = field(repr=False)
    """Protobuf for a pod or a node, and JSON for any other kind."""
    api_version: str = "v1"

    @classmethod
    def of(cls, kind: str, data: bytes) -> Self:
        """Take the protobuf of a Pod or a Node."""
        metadata = Node(data).metadata  # It is the same field of both.
        return cls(kind, metadata.name, metadata.namespace, metadata.uid, data)

    @classmethod
    def plain(cls, manifest: Mapping[str, Any]) -> Self:
        """Take an object of any other kind."""
        name, namespace, uid = (
            manifest["metadata"].get(key) or "" for key in ("name", "namespace", "uid")
        )
        data = json.dumps(manifest, separators=(",", ":")).encode()
        return cls(manifest["kind"], name, namespace, uid, data, manifest["apiVersion"])

    @property
    def address(self) -> str:
        """As kubectl and klog write it: `namespace/name`, or the name alone."""
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def view(self) -> Any:
        """A `Pod` or `Node` over `data`. It is not kept here, as it holds all that it decodes."""
        return pod_view(self.data) if self.kind == "Pod" else Node(self.data)

    def on_node(self, name: str) -> Self:
        """Return the pod with this `spec.nodeName`."""
        return self._with(_SPEC, _spec_on(pod_view(self.data).spec._data, name))

    @property
    def grace_period(self) -> int:
        """The seconds that a pod takes to leave, at most."""
        view = pod_view(self.data)
        given = (
            view.metadata.deletion_grace_period_seconds,
            view.spec.termination_grace_period_seconds,
        )
        return next((seconds for seconds in given if seconds is not None), _DEFAULT_GRACE)

    def created(self, now: float) -> Self:
        """Return the pod with this `metadata.creationTimestamp`, in seconds of Unix time."""
        metadata = _next(self.data, 0, _METADATA, DELIMITED)[0]
        return self._with(_METADATA, spliced(metadata, _CREATION_TIMESTAMP, _timestamp(now)))

    def started(self, now: float) -> Self:
        """Return the pod with this `status.startTime`, in seconds of Unix time."""
        status = spliced(pod_view(self.data).status._data, _START_TIME, _timestamp(now))
        return self._with(_STATUS, status)

    def terminating(self, now: float) -> Self:
        """Return the pod as the API server shows it once it has been deleted at this time."""
        end = _timestamp(now + self.grace_period)
        metadata = spliced(pod_view(self.data).metadata._data, _DELETION_TIMESTAMP, end)
        return self._with(_METADATA, metadata)

    def successor(self) -> Self:
        """Return a pod like this one, as its controller would make it: another UID, no status."""
        uid = f"after-{self.uid}"
        metadata = spliced(pod_view(self.data).metadata._data, _UID, uid.encode())
        return replace(self._with(_METADATA, metadata)._with(_STATUS, b""), uid=uid)

    def annotated(self, annotations: Mapping[str, str]) -> Self:
        """Return the pod with these annotations beside its own."""
        metadata = pod_view(self.data).metadata
        entries = (
            spliced(spliced(b"", _KEY, key.encode()), _VALUE, value.encode())
            for key, value in sorted({**metadata.annotations, **annotations}.items())
        )
        changed = spliced(metadata._data, _ANNOTATIONS, *entries)
        return self._with(_METADATA, changed)

    def _with(self, number: int, value: bytes) -> Self:
        data = spliced(self.data, number, value)
        return type(self)(self.kind, self.name, self.namespace, self.uid, data, self.api_version)


@lru_cache(maxsize=32)
def pod_view(data: bytes) -> Pod:
    """Return a view of a pod that shares what has been decoded of it lately.

    The steps of one cycle read the same pod, binding leaves a pod's metadata as it is, and replicas
    have the same spec.
    """
    view = Pod(data)
    parts, at = vars(view), 0
    for name, number, shared in _PARTS:  # Go writes them in this order.
        part, end = _next(data, at, number, DELIMITED)
        parts[name], at = (shared(b""), at) if part is None else (shared(part), end)
    return view


_PARTS = (
    ("metadata", _METADATA, lru_cache(maxsize=32)(ObjectMeta)),
    ("spec", _SPEC, lru_cache(maxsize=256)(PodSpec)),
    ("status", _STATUS, lru_cache(maxsize=32)(PodStatus)),
)


@lru_cache(maxsize=256)
def _spec_on(spec: bytes, node: str) -> bytes:
    return spliced(spec, _NODE_NAME, node.encode())


def _timestamp(seconds: float) -> bytes:
    return b"\x08" + varint(int(seconds)) + b"\x10\x00"
