"""Which nodes hold which container images."""

from collections.abc import Collection

from kubesched_host import golang
from kubesched_scheduler.cluster._objects import ApiObject


class Images:
    """Reads a node's images only when someone asks for some, and again only if the node changed."""

    def __init__(self) -> None:
        self._unread: dict[str, ApiObject] = {}
        self._held: dict[str, list[str]] = {}
        self._sizes: dict[str, int] = {}
        self._holders: dict[str, set[str]] = {}

    def set(self, name: str, node: ApiObject | None) -> None:
        self._unread.pop(name, None)
        for image in self._held.pop(name, ()):
            self._holders[image].remove(name)
            if not self._holders[image]:
                del self._holders[image], self._sizes[image]
        if node:
            self._unread[name] = node

    def holders(self, image: str) -> tuple[int, Collection[str]]:
        """Return an image's size in bytes, and the names of the nodes that have it."""
        self._read()
        return self._sizes.get(image, 0), self._holders.get(image, ())

    def states(self, name: str) -> bytes:
        """Return the node's `map[string]*ImageStateSummary` as JSON."""
        self._read()
        if name not in self._held:
            return b"null"
        sizes, holders = self._sizes, self._holders
        return golang.marshal(
            {
                image: {"Size": sizes[image], "NumNodes": len(holders[image]), "Nodes": None}
                for image in self._held[name]
            }
        )

    def _read(self) -> None:
        for name, node in self._unread.items():
            held = set()
            for image in node.view.status.images:
                for alias in image.names:
                    # The scheduler's cache keeps the size from the first node that it sees.
                    self._sizes.setdefault(alias, image.size_bytes)
                    self._holders.setdefault(alias, set()).add(name)
                    held.add(alias)
            self._held[name] = sorted(held)
        self._unread.clear()
