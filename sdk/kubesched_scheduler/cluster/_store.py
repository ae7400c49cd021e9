"""What the scheduler knows beyond one call. One thread uses it at a time."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from typing import TypeVar
from weakref import ref

from kubesched import Quantity
from kubesched_scheduler.cluster._images import Images
from kubesched_scheduler.cluster._journal import Journal, Nomination, Standing
from kubesched_scheduler.cluster._load import Load
from kubesched_scheduler.cluster._objects import ApiObject
from kubesched_scheduler.cluster.wire import listed

K = TypeVar("K")
V = TypeVar("V")

FINISHED_PHASES = ("Succeeded", "Failed")

_Kind = tuple[str, str]
"""The API group, and the kind. An object is the same one in every version of its group."""
_NODE, _POD = ("", "Node"), ("", "Pod")
_EMPTY = Load()
_versions = map(b"%d".__mod__, count(1))


@dataclass
class _Before:
    """What has changed since a checkpoint, as it was then."""

    pod_version: bytes
    pods: dict[str, Standing] = field(default_factory=dict)
    nodes: dict[str, tuple[Load | None, bytes | None]] = field(default_factory=dict)


class _Versions(dict[str | _Kind, bytes]):
    """A plugin reads a version for each node of each cycle, so no Python code runs for that."""

    def __missing__(self, key: object) -> bytes:
        return b""


class Store:
    def __init__(self, objects: Iterable[ApiObject] = ()) -> None:
        self._tables: defaultdict[_Kind, dict[str, ApiObject]] = defaultdict(dict)
        self.nodes = self._tables[_NODE]
        self.pods: dict[str, ApiObject] = {}
        """The pods that take room on a node, by UID."""
        self.nominations: dict[str, Nomination] = {}
        """By UID. A nomination ends when its pod is placed or deleted."""
        self.waiting: dict[str, ApiObject] = {}
        """The pods held at Permit, by UID."""
        self.allowed: list[str] = []
        """The UIDs that every plugin has let go on, and the scheduler has yet to bind."""
        self.rejected: list[str] = []
        """The UIDs that a plugin has rejected and the scheduler has yet to unreserve."""
        self._holders: dict[str, set[str]] = {}
        self._assumed: set[str] = set()
        self._group_of: dict[str, Collection[str]] = {}
        self._unbound: dict[str, ApiObject] = {}
        self._supposed: list[_Before] = []
        self._journal: Journal | None = None
        self._followers: list[ref[set[str]]] = []
        self._object_followers: defaultdict[_Kind, list[ref[set[str]]]] = defaultdict(list)
        self._node_of: dict[str, str] = {}
        self._loads: dict[str, Load] = {}
        self._versions = _Versions()
        self.version: Callable[[str], bytes] = self._versions.__getitem__
        """Returns a mark that stands for a node and its pods as they are, in any cluster."""
        self.images = Images()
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
        if self._journal:
            self._journal.objects.setdefault((new.api_version, new.kind, address), old)
        table[address] = new
        self._changed(kind, new.name)
        _tell(self._object_followers[kind], address)
        if kind == _POD:
            if old and old.uid != new.uid:
                self._drop(old.uid)
            if node:
                self._unbound.pop(new.uid, None)
                self._settle(new.uid, new, node)
            elif (view := new.view).status.phase in FINISHED_PHASES:
                self._drop(new.uid)
            elif view.spec.node_name:
                self._unbound.pop(new.uid, None)
                self._settle(new.uid, new, view.spec.node_name)
            else:
                self._put_unbound(new, view.status.nominated_node_name)

    def delete(self, old: ApiObject) -> None:
        kind = _kind(old.api_version, old.kind)
        if kind == _POD:
            self._drop(old.uid)
        found = self._tables[kind].get(old.address)
        if found and (kind != _POD or found.uid == old.uid):
            if self._journal:
                self._journal.note_deletion(found)
            del self._tables[kind][old.address]
            self._changed(kind, old.name)
            _tell(self._object_followers[kind], old.address)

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

    def nominate(self, pod: ApiObject, node: str, priority: int | None = None) -> None:
        """Give a pending pod a claim to room on a node, or with no node, end its claim.

        `priority` defaults to the pod's own.
        """
        if node and priority is None:
            priority = pod.view.spec.priority
        self._nominate(pod.uid, Nomination(pod, node, priority or 0) if node else None)

    def checkpoint(self) -> None:
        """Begin changes that `rollback` undoes, or `commit` keeps. Checkpoints nest.

        Only `assume`, `forget`, `nominate` and `remove` may change the store meanwhile.
        """
        self._supposed.append(_Before(self._versions.get(_POD, b"")))

    def rollback(self) -> None:
        """Each node also gets its former version back, so cached results stay good."""
        before = self._supposed.pop()
        for uid, state in before.pods.items():
            _assign(self.pods, uid, state.placed)
            _assign(self._node_of, uid, state.node or None)
            _assign(self.nominations, uid, state.nomination)
            (self._assumed.add if state.assumed else self._assumed.discard)(uid)
        for node, (load, version) in before.nodes.items():
            _assign(self._loads, node, load)
            self._touch(node)
            _assign(self._versions, node, version)
        self._versions[_POD] = before.pod_version

    def commit(self) -> None:
        before = self._supposed.pop()
        if self._supposed:
            outer = self._supposed[-1]
            outer.pods, outer.nodes = before.pods | outer.pods, before.nodes | outer.nodes
        elif self._journal:
            self._journal.pods = before.pods | self._journal.pods

    def remove(self, pods: Iterable[ApiObject]) -> None:
        """Take pods off their nodes, until the checkpoint is rolled back."""
        for pod in pods:
            self._settle(pod.uid)

    @contextmanager
    def suppose(
        self, added: Iterable[ApiObject] = (), removed: Iterable[ApiObject] = ()
    ) -> Iterator[None]:
        """Count pods as on their nodes, or as gone, in a block that is then rolled back."""
        self.checkpoint()
        try:
            self.remove(removed)
            for pod in added:
                self.assume(pod)
            yield
        finally:
            self.rollback()

    def join(self, uid: str, members: Collection[str] | None) -> None:
        """Give the UIDs of a pod's group, as a collection that the caller keeps up to date."""
        _assign(self._group_of, uid, members)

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

    def follow(self) -> set[str]:
        """Return a set that gains the name of each node that changes, or whose pods change.

        The caller clears the set as it catches up. The store holds the set weakly.
        """
        changed = {*self.nodes, *self._loads}
        self._followers = [*(each for each in self._followers if each() is not None), ref(changed)]
        return changed

    def follow_objects(self, api_version: str, kind: str) -> set[str]:
        """Return a set, as `follow` does, that gains the address of each object that changes."""
        changed = set(self.objects(api_version, kind))
        self._object_followers[_kind(api_version, kind)].append(ref(changed))
        return changed

    def journal(self) -> Journal:
        """Return what has changed since the last call. The first call starts the record."""
        past, self._journal = self._journal or Journal(), Journal()
        return past

    def standing(self, uid: str) -> Standing:
        assumed = uid in self._assumed
        return Standing(self.pods.get(uid), self.node_of(uid), assumed, self.nominations.get(uid))

    def node_of(self, uid: str) -> str:
        """Return the node on which a pod takes room, or an empty string."""
        return self._node_of.get(uid, "")

    def is_assumed(self, uid: str) -> bool:
        return uid in self._assumed

    def pending(self) -> list[ApiObject]:
        """Return the unfinished pods that are neither bound nor assumed."""
        return [pod for uid, pod in self._unbound.items() if uid not in self._assumed]

    def is_pending(self, uid: str) -> bool:
        """Return whether the API server shows a pod as unfinished, and with no node."""
        return uid in self._unbound

    def fellow_members(self, uid: str) -> list[ApiObject]:
        """Return the other pods of a pod's group that are pending, or run and are not leaving."""
        others = (self.pods.get(x) or self._unbound.get(x) for x in self._group_of.get(uid, ()))
        return [x for x in others if x and x.uid != uid and not x.view.metadata.deletion_timestamp]

    def nominated(self, node: str) -> list[ApiObject]:
        return [each.pod for each in self.nominations.values() if each.node == node]

    def rivals(
        self, pod: ApiObject, priority: int, scheduler: str | None = None
    ) -> dict[str, list[ApiObject]]:
        """Return, by node, the nominated pods whose room this pod must leave free.

        With `scheduler`, leave out the pods that name another.
        """
        rivals: dict[str, list[ApiObject]] = {}
        for other, node, claim in self.nominations.values():
            counts = claim >= priority and other.uid != pod.uid
            if counts and (scheduler is None or other.view.spec.scheduler_name == scheduler):
                rivals.setdefault(node, []).append(other)
        return rivals

    def pods_on(self, node: str) -> Collection[ApiObject]:
        return self._loads.get(node, _EMPTY).pods.values()

    def requested(self, node: str) -> Mapping[str, Quantity]:
        return self._loads.get(node, _EMPTY).requested

    def node_list(self) -> bytes:
        if not self._node_list:
            self._node_list = listed(node.data for node in self.nodes.values())
        return self._node_list

    def image_states(self, name: str) -> bytes:
        return self.images.states(name)

    def _changed(self, kind: _Kind, name: str = "") -> None:
        self._versions[kind] = next(_versions)
        if kind == _NODE:
            self.images.set(name, self.nodes.get(name))
            self._node_list = b""
            self._touch(name)

    def _put_unbound(self, pod: ApiObject, nominated: str) -> None:
        """Only a change of `status.nominatedNodeName` overrides a nomination made here."""
        old, self._unbound[pod.uid] = self._unbound.get(pod.uid), pod
        if pod.uid in self._assumed:
            return
        self._settle(pod.uid)
        own = self.nominations.get(pod.uid)
        if own and own.node == nominated:
            self.nominate(pod, nominated, own.priority)
        elif nominated != (old.view.status.nominated_node_name if old else ""):
            self.nominate(pod, nominated)

    def _drop(self, uid: str) -> None:
        self._unbound.pop(uid, None)
        self._nominate(uid, None)
        self._settle(uid)

    def _nominate(self, uid: str, new: Nomination | None) -> None:
        old = self.nominations.get(uid)
        if old != new:
            self._remember(uid, *(each.node for each in (old, new) if each))
            _assign(self.nominations, uid, new)
            for each in filter(None, (old, new)):
                self._touch(each.node)

    def _settle(self, uid: str, pod: ApiObject | None = None, node: str = "") -> None:
        """Put a pod on a node, or on none."""
        former = self._node_of.get(uid, "")
        self._remember(uid, former, node)
        self._assumed.discard(uid)
        if former and former != node:
            del self.pods[uid], self._node_of[uid]
            self._loads[former].remove(uid)
            if not self._loads[former].pods:
                del self._loads[former]
            self._touch(former)
        if pod and node:
            if uid in self.nominations:
                self._nominate(uid, None)
            self.pods[uid], self._node_of[uid] = pod, node
            if node not in self._loads:
                self._loads[node] = Load()
            self._loads[node].put(pod)
            self._touch(node)

    def _remember(self, uid: str, *nodes: str) -> None:
        """Save a pod's standing, and under a checkpoint these nodes', before their first change."""
        before = self._supposed[-1] if self._supposed else self._journal
        if before and uid not in before.pods:
            before.pods[uid] = self.standing(uid)
        if not isinstance(before, _Before):
            return
        for node in nodes:
            if node and node not in before.nodes:
                load = self._loads.get(node)
                before.nodes[node] = load, self._versions.get(node)
                if load:
                    self._loads[node] = load.copy()

    def _touch(self, node: str) -> None:
        known = node in self.nodes or node in self._loads
        _assign(self._versions, node, next(_versions) if known else None)
        _tell(self._followers, node)


def _tell(followers: list[ref[set[str]]], name: str) -> None:
    for follower in followers:
        if (changed := follower()) is not None:
            changed.add(name)


def _assign(table: dict[K, V], key: K, value: V | None) -> None:
    if value is None:
        table.pop(key, None)
    else:
        table[key] = value


@cache
def _kind(api_version: str, kind: str) -> _Kind:
    return api_version.rpartition("/")[0], kind
