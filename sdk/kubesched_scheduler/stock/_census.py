"""The store's nodes and the pods on them, with sums and indexes that follow each change.

Everything is lazy. A sum or an index reads the pods when a rule first asks for it, and from then
on is adjusted only for the pods that come and go.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import takewhile
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from kubesched import Node
from kubesched.helpers import amounts_of
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.stock._template import Template, template_of

K = TypeVar("K", bound=Hashable)
V = TypeVar("V", bound=Hashable)


def add_count(counts: dict[K, int], key: K, change: int) -> None:
    """Change a count, and drop its key if the count becomes zero."""
    if total := counts.get(key, 0) + change:
        counts[key] = total
    else:
        counts.pop(key, None)


class Site:
    """One version of a node's own object."""

    def __init__(self, node: ApiObject) -> None:
        self.object = node
        self.view: Node = node.view

    @cached_property
    def labels(self) -> dict[str, str]:
        return dict(self.view.metadata.labels.items())

    @cached_property
    def labelled(self) -> Node:
        """The view with its labels in a dict, so that matching them does not scan their bytes."""
        vars(self.view.metadata)["labels"] = self.labels
        return self.view

    @cached_property
    def allocatable(self) -> dict[str, int]:
        return amounts_of(self.view.status.allocatable)


class Host:
    """A node and the pods that take room on it."""

    def __init__(self, node: ApiObject) -> None:
        self.name = node.name
        self.site = Site(node)
        self.pods: dict[str, ApiObject] = {}
        self._templates: dict[str, Template] = {}
        self._sums: dict[Callable[[Template], Mapping[Any, int]], dict[Any, int]] = {}

    def template(self, pod: ApiObject) -> Template:
        """Return the template of one of this node's pods."""
        found = self._templates.get(pod.uid)
        if found is None:
            found = self._templates[pod.uid] = template_of(pod)
        return found

    def templates(self) -> Iterable[Template]:
        """Return the template of each pod."""
        if len(self._templates) < len(self.pods):
            return [self.template(pod) for pod in self.pods.values()]
        return self._templates.values()

    def total(self, amounts: Callable[[Template], Mapping[K, int]]) -> Mapping[K, int]:
        """Return the sum of `amounts` over the pods. Pass the same function each time."""
        sums = self._sums.get(amounts)
        if sums is None:
            sums = self._sums[amounts] = {}
            for template in self.templates():
                for key, amount in amounts(template).items():
                    add_count(sums, key, amount)
        return sums

    def add(self, pod: ApiObject) -> None:
        self.pods[pod.uid] = pod
        self._count(pod, 1)

    def remove(self, pod: ApiObject) -> None:
        self._count(pod, -1)
        del self.pods[pod.uid]
        self._templates.pop(pod.uid, None)

    def _count(self, pod: ApiObject, sign: int) -> None:
        for amounts, sums in self._sums.items():
            for key, amount in amounts(self.template(pod)).items():
                add_count(sums, key, sign * amount)


class Journal:
    """Remembers when each node last changed, so that any number of readers can catch up."""

    def __init__(self) -> None:
        self.now = 0
        self._times: dict[str, int] = {}
        self._start = 0

    def note(self, name: str, nodes: int) -> None:
        if len(self._times) > 2 * nodes + 100:  # Most of these nodes are gone.
            self._times, self._start = {}, self.now
        self.now += 1
        self._times.pop(name, None)
        self._times[name] = self.now

    def since(self, time: int) -> Iterator[str] | None:
        """Return the nodes that changed after `time`, or None if that is too long ago to know."""
        if time < self._start:
            return None
        times = self._times
        return takewhile(lambda name: times[name] > time, reversed(times))


Entries = Callable[[Host, ApiObject], Iterable[tuple[K, V]]]
"""Returns the pairs under which an index lists a pod."""


class Census:
    def __init__(self, changed: set[str]) -> None:
        self.hosts: dict[str, Host] = {}
        self.node_changes = Journal()
        """Changes to the nodes' own objects."""
        self.all_changes = Journal()
        """Those, and changes to the pods on each node."""
        self._changed = changed
        self._indexes: dict[Entries[Any, Any], dict[Any, dict[Any, int]]] = {}

    def index(self, entries: Entries[K, V]) -> Mapping[K, Mapping[V, int]]:
        """Return how many pods give each pair. Pass the same function each time."""
        index = self._indexes.get(entries)
        if index is None:
            index = self._indexes[entries] = {}
            for host in self.hosts.values():
                for pod in host.pods.values():
                    _enter(index, entries(host, pod), 1)
        return index

    def catch_up(self, cluster: Store) -> None:
        """Apply what has changed in the store. Pods on a node that the store lacks do not count."""
        for name in self._changed:
            node, host = cluster.nodes.get(name), self.hosts.get(name)
            if node is not (host and host.site.object):
                self.node_changes.note(name, len(cluster.nodes))
            if node is None:
                if host:
                    self._move(self.hosts.pop(name), {})
            else:
                if host is None:
                    host = self.hosts[name] = Host(node)
                elif node is not host.site.object:
                    host.site = Site(node)
                self._move(host, {pod.uid: pod for pod in cluster.pods_on(name)})
            self.all_changes.note(name, len(cluster.nodes))
        self._changed.clear()

    def _move(self, host: Host, pods: dict[str, ApiObject]) -> None:
        """Make these the host's pods."""
        for pod in [pod for uid, pod in host.pods.items() if pods.get(uid) is not pod]:
            for entries, index in self._indexes.items():
                _enter(index, entries(host, pod), -1)
            host.remove(pod)
        if len(pods) > len(host.pods):
            for pod in [pod for uid, pod in pods.items() if uid not in host.pods]:
                host.add(pod)
                for entries, index in self._indexes.items():
                    _enter(index, entries(host, pod), 1)


def _enter(index: dict[K, dict[V, int]], pairs: Iterable[tuple[K, V]], sign: int) -> None:
    for key, value in pairs:
        counts = index.setdefault(key, {})
        add_count(counts, value, sign)
        if not counts:
            del index[key]


_censuses: WeakKeyDictionary[Store, Census] = WeakKeyDictionary()


def census_of(cluster: Store) -> Census:
    """Return the store's one census, which all profiles share."""
    if cluster not in _censuses:
        _censuses[cluster] = Census(cluster.follow())
    return _censuses[cluster]
