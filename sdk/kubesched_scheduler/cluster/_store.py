"""What the scheduler knows beyond one call. One thread uses it at a time."""

from collections.abc import Iterable

from kubesched_scheduler.cluster._images import Images
from kubesched_scheduler.cluster._objects import ApiObject
from kubesched_scheduler.cluster.wire import spliced

_EMPTY_LIST = bytes.fromhex("0a06 0a00 1200 1a00")
_ITEMS = 2


class Cluster:
    def __init__(self, objects: Iterable[ApiObject] = ()) -> None:
        self.nodes: dict[str, ApiObject] = {}
        self.waiting: dict[str, ApiObject] = {}
        """The pods held at Permit, by UID."""
        self.rejected: list[str] = []
        """The UIDs that a plugin has rejected and the scheduler has yet to unreserve."""
        self._images = Images()
        self._node_list = b""
        for each in objects:
            self.put(each)

    def put(self, new: ApiObject) -> None:
        """Add or update an object."""
        if self.nodes.get(new.name) != new:
            self.nodes[new.name] = new
            self._node_changed(new.name)

    def delete(self, old: ApiObject) -> None:
        if self.nodes.pop(old.name, None):
            self._node_changed(old.name)

    def replace(self, api_version: str, kind: str, objects: Iterable[ApiObject]) -> None:
        """Make these the only objects of their kind."""
        listed = {each.name: each for each in objects}
        for name in self.nodes.keys() - listed.keys():
            self.delete(self.nodes[name])
        for each in listed.values():
            self.put(each)

    def reject_waiting(self, uid: str) -> bool:
        if self.waiting.pop(uid, None) is None:
            return False
        self.rejected.append(uid)
        return True

    def node_list(self) -> bytes:
        """Return every node, as a protobuf NodeList."""
        if not self._node_list:
            self._node_list = spliced(_EMPTY_LIST, _ITEMS, *(n.data for n in self.nodes.values()))
        return self._node_list

    def image_states(self, name: str) -> bytes:
        return self._images.states(name)

    def _node_changed(self, name: str) -> None:
        self._images.set(name, self.nodes.get(name))
        self._node_list = b""
