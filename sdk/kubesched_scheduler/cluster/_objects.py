"""An object of the API, kept as the bytes that a guest receives."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from kubesched import Node, Pod
from kubesched_scheduler.cluster.wire import spliced

_SPEC, _NODE_NAME = 2, 10


@dataclass(frozen=True, slots=True)
class ApiObject:
    kind: str
    name: str
    namespace: str
    uid: str
    data: bytes = field(repr=False)
    api_version: str = "v1"

    @classmethod
    def of(cls, kind: str, data: bytes) -> Self:
        """Take the protobuf of a Pod or a Node."""
        metadata = Node(data).metadata  # It is the same field of both.
        return cls(kind, metadata.name, metadata.namespace, metadata.uid, data)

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
