"""What the scheduler knows beyond one call: its snapshot of the nodes, and the waiting pods."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from kubesched_build import wasm
from kubesched_host import golang
from kubesched_scheduler.manifests import ApiObject

_EMPTY_LIST_META = bytes.fromhex("0a06 0a00 1200 1a00")
_ITEMS_TAG = b"\x12"


class Cluster:
    """The nodes never change, so what is derived from them lives as long as this object."""

    def __init__(self, nodes: Iterable[ApiObject] = ()) -> None:
        self.nodes = {node.name: node for node in nodes}
        self.waiting: dict[str, ApiObject] = {}
        """The pods held at Permit, by UID."""
        self.rejected: list[str] = []
        """The UIDs that a plugin has rejected and the scheduler has yet to unreserve."""

    def reject_waiting(self, uid: str) -> bool:
        if self.waiting.pop(uid, None) is None:
            return False
        self.rejected.append(uid)
        return True

    @cached_property
    def node_list(self) -> bytes:
        """Every node, as a protobuf NodeList. Protobuf writes lengths as wasm does."""
        items = (_ITEMS_TAG + wasm.sized(node.data) for node in self.nodes.values())
        return _EMPTY_LIST_META + b"".join(items)

    def image_states(self, name: str) -> bytes:
        """Return the node's `map[string]*ImageStateSummary` as JSON."""
        if name not in self.nodes:
            return b"null"
        by_node, sizes, counts = self._images
        return golang.marshal(
            {
                image: {"Size": sizes[image], "NumNodes": counts[image], "Nodes": None}
                for image in sorted(by_node[name])
            }
        )

    @cached_property
    def _images(self) -> tuple[dict[str, set[str]], dict[str, int], Counter[str]]:
        by_node: dict[str, set[str]] = {}
        sizes: dict[str, int] = {}
        counts: Counter[str] = Counter()
        for name, node in self.nodes.items():
            held = by_node[name] = set()
            for image in node.view.status.images:
                held.update(image.names)
                for alias in image.names:
                    # The scheduler's cache keeps the size from the first node that it sees.
                    sizes.setdefault(alias, image.size_bytes)
            counts.update(held)
        return by_node, sizes, counts
