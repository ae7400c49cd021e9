"""An object of the API, kept as the bytes that a guest receives."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from kubesched import Node, Pod
from kubesched_scheduler.cluster.wire import spliced, varint

_METADATA, _DELETION_TIMESTAMP, _ANNOTATIONS = 1, 9, 12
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
        """A new `Pod` or `Node` over `data`. A kept one would keep all that it had decoded."""
        return Pod(self.data) if self.kind == "Pod" else Node(self.data)

    def on_node(self, name: str) -> Self:
        """Return the pod with this `spec.nodeName`."""
        spec = spliced(Pod(self.data).spec._data, _NODE_NAME, name.encode())
        return replace(self, data=spliced(self.data, _SPEC, spec))

    @property
    def grace_period(self) -> int:
        """The seconds that a pod takes to leave, at most."""
        view = Pod(self.data)
        given = (
            view.metadata.deletion_grace_period_seconds,
            view.spec.termination_grace_period_seconds,
        )
        return next((seconds for seconds in given if seconds is not None), _DEFAULT_GRACE)

    def started(self, now: float) -> Self:
        """Return the pod with this `status.startTime`, in seconds of Unix time."""
        status = spliced(Pod(self.data).status._data, _START_TIME, _timestamp(now))
        return replace(self, data=spliced(self.data, _STATUS, status))

    def terminating(self, now: float) -> Self:
        """Return the pod as the API server shows it once it has been deleted at this time."""
        end = _timestamp(now + self.grace_period)
        metadata = spliced(Pod(self.data).metadata._data, _DELETION_TIMESTAMP, end)
        return replace(self, data=spliced(self.data, _METADATA, metadata))

    def annotated(self, annotations: Mapping[str, str]) -> Self:
        """Return the pod with these annotations beside its own."""
        metadata = Pod(self.data).metadata
        entries = (
            spliced(spliced(b"", _KEY, key.encode()), _VALUE, value.encode())
            for key, value in sorted({**metadata.annotations, **annotations}.items())
        )
        changed = spliced(metadata._data, _ANNOTATIONS, *entries)
        return replace(self, data=spliced(self.data, _METADATA, changed))


def _timestamp(seconds: float) -> bytes:
    return b"\x08" + varint(int(seconds)) + b"\x10\x00"
