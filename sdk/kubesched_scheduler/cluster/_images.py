"""Which nodes hold which container images."""

from collections import Counter

from kubesched_host import golang
from kubesched_scheduler.cluster._objects import ApiObject


class Images:
    """Reads a node's images only when a plugin asks for some, and again only if it changed."""

    def __init__(self) -> None:
        self._unread: dict[str, ApiObject] = {}
        self._held: dict[str, dict[str, int]] = {}
        self._sizes: dict[str, int] = {}
        self._counts: Counter[str] = Counter()

    def set(self, name: str, node: ApiObject | None) -> None:
        self._unread.pop(name, None)
        for image in self._held.pop(name, ()):
            self._counts[image] -= 1
            if not self._counts[image]:
                del self._counts[image], self._sizes[image]
        if node:
            self._unread[name] = node

    def states(self, name: str) -> bytes:
        """Return the node's `map[string]*ImageStateSummary` as JSON."""
        for node in self._unread.values():
            held = self._held[node.name] = {}
            for image in node.view.status.images:
                for alias in image.names:
                    # The scheduler's cache keeps the size from the first node that it sees.
                    held[alias] = self._sizes.setdefault(alias, image.size_bytes)
            self._counts.update(held.keys())
        self._unread.clear()
        if name not in self._held:
            return b"null"
        return golang.marshal(
            {
                image: {"Size": size, "NumNodes": self._counts[image], "Nodes": None}
                for image, size in sorted(self._held[name].items())
            }
        )
