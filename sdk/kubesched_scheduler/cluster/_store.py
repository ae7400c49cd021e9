"""What the scheduler knows beyond one call. One thread uses it at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count

from kubesched import Quantity
from kubesched_scheduler.cluster._images import Images
from kubesched_scheduler.cluster._load import Load
from kubesched_scheduler.cluster._objects import ApiObject
from kubesched_scheduler.cluster.wire import listed

FINISHED_PHASES = ("Succeeded", "Failed")

_Kind = tuple[str, str]
"""The API group, and the kind. An object is the same one in every version of its group."""
_NODE, _POD = ("", "Node"), ("", "Pod")
_EMPTY = Load()
_versions = map(b"%d".__mod__, count(1))


class Cluster:
    def __init__(self, objects: Iterable[ApiObject] = ()) -> None:
        self._tables: defaultdict[_Kind, dict[str, ApiObject]] = defaultdict(dict)
        self.nodes = self._tables[_NODE]
        self.pods: dict[str, ApiObject] = {}
        """The pods that take room on a node, by UID."""
        self.waiting: dict[str, ApiObject] = {}
        """The pods held at Permit, by UID."""
        self.allowed: list[str] = []
        """The UIDs that every plugin has let go on, and the scheduler has yet to bind."""
        self.rejected: list[str] = []
        """The UIDs that a plugin has rejected and the scheduler has yet to unreserve."""
        self._holders: dict[str, set[str]] = {}
        self._assumed: set[str] = set()
        self._node_of: dict[str, str] = {}
        self._loads: dict[str, Load] = {}
        self._versions: dict[str | _Kind, bytes] = {}
        self._images = Images()
        self._node_list = b""
        for each in objects:
            self.put(each)

    # Changes that the API server has made

    def put(self, new: ApiObject, node: str = "") -> None:
        """Add or update an object. A caller that knows an unfinished pod's `node` saves time."""
        kind, address = _kind(new.api_version, new.kind), new.address
        table = self._tables[kind]
        old = table.get(address)
        if old == new:
            return
        table[address] = new
        self._changed(kind, new.name)
        if kind == _POD:
            if old and old.uid != new.uid:
                self._settle(old.uid)
            if node:
                self._settle(new.uid, new, node)
            elif (view := new.view).status.phase in FINISHED_PHASES:
                self._settle(new.uid)
            elif view.spec.node_name or new.uid not in self._assumed:
                self._settle(new.uid, new, view.spec.node_name)

    def delete(self, old: ApiObject) -> None:
        kind = _kind(old.api_version, old.kind)
        if kind == _POD:
            self._settle(old.uid)
        found = self._tables[kind].get(old.address)
        if found and (kind != _POD or found.uid == old.uid):
            del self._tables[kind][old.address]
            self._changed(kind, old.name)

    def replace(
        self,
        api_version: str,
        kind: str,
        objects: Iterable[ApiObject],
        namespace: str | None = None,
    ) -> None:
        """Make these the only objects of their kind, in one namespace or in all."""
        table = self._tables[_kind(api_version, kind)]
        gone = {key for key, each in table.items() if namespace in (None, each.namespace)}
        for each in objects:
            gone.discard(each.address)
            self.put(each)
        for address in gone:
            self.delete(table[address])

    # Changes that the scheduler has in mind

    def assume(self, pod: ApiObject) -> None:
        """Count a pod as on its node, until it is forgotten, or seen bound, finished or deleted."""
        if pod.uid in self._assumed or pod.uid not in self.pods:
            self._settle(pod.uid, pod, pod.view.spec.node_name)
            self._assumed.add(pod.uid)
            self._changed(_POD)

    def forget(self, uid: str) -> None:
        if uid in self._assumed:
            self._settle(uid)
            self._changed(_POD)

    @contextmanager
    def without(self, pods: Iterable[ApiObject]) -> Iterator[None]:
        """Hide these pods from their nodes. Nothing may change in the block."""
        before: dict[str, tuple[Load, bytes]] = {}
        for uid in {pod.uid for pod in pods}:
            node = self._node_of.get(uid, "")
            if uid in (load := self._loads.get(node, _EMPTY)).pods:
                if node not in before:
                    before[node] = load, self._versions[node]
                    self._loads[node], self._versions[node] = load.copy(), next(_versions)
                self._loads[node].remove(uid)
        try:
            yield
        finally:
            for node, saved in before.items():
                self._loads[node], self._versions[node] = saved

    def hold(self, pod: ApiObject, plugins: Iterable[str]) -> None:
        """Have a pod wait until each of these plugins allows it."""
        self.waiting[pod.uid], self._holders[pod.uid] = pod, set(plugins)

    def release(self, uid: str) -> bool:
        """End a pod's wait. Return whether it was waiting."""
        self._holders.pop(uid, None)
        return self.waiting.pop(uid, None) is not None

    def allow_waiting(self, uid: str, plugin: str) -> bool:
        if uid not in self.waiting:
            return False
        self._holders[uid].discard(plugin)
        if not self._holders[uid]:
            self.release(uid)
            self.allowed.append(uid)
        return True

    def reject_waiting(self, uid: str) -> bool:
        if found := self.release(uid):
            self.rejected.append(uid)
        return found

    # Reading

    def objects(self, api_version: str, kind: str) -> Mapping[str, ApiObject]:
        """Return a kind's objects by address, as the API server last gave them."""
        return self._tables[_kind(api_version, kind)]

    def kind_version(self, api_version: str, kind: str) -> bytes:
        return self._versions.get(_kind(api_version, kind), b"")

    def version(self, node: str) -> bytes:
        """Return a mark that stands for the node and its pods as they are, in any cluster."""
        return self._versions.get(node, b"")

    def pods_on(self, node: str) -> Collection[ApiObject]:
        return self._loads.get(node, _EMPTY).pods.values()

    def requested(self, node: str) -> Mapping[str, Quantity]:
        return self._loads.get(node, _EMPTY).requested

    def node_list(self) -> bytes:
        if not self._node_list:
            self._node_list = listed(node.data for node in self.nodes.values())
        return self._node_list

    def image_states(self, name: str) -> bytes:
        return self._images.states(name)

    def _changed(self, kind: _Kind, name: str = "") -> None:
        self._versions[kind] = next(_versions)
        if kind == _NODE:
            self._images.set(name, self.nodes.get(name))
            self._node_list = b""
            self._touch(name)

    def _settle(self, uid: str, pod: ApiObject | None = None, node: str = "") -> None:
        """Put a pod on a node, or on none."""
        self._assumed.discard(uid)
        former = self._node_of.get(uid)
        if former and former != node:
            del self.pods[uid], self._node_of[uid]
            self._loads[former].remove(uid)
            if not self._loads[former].pods:
                del self._loads[former]
            self._touch(former)
        if pod and node:
            self.pods[uid], self._node_of[uid] = pod, node
            if node not in self._loads:
                self._loads[node] = Load()
            self._loads[node].put(pod)
            self._touch(node)

    def _touch(self, node: str) -> None:
        if node in self.nodes or node in self._loads:
            self._versions[node] = next(_versions)
        else:
            del self._versions[node]


def _kind(api_version: str, kind: str) -> _Kind:
    return api_version.rpartition("/")[0], kind
