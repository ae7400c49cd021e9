"""A cluster for tests that span time: pods come and go, wait in the queue, and are evicted."""

import json
import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any, Self

from kubesched import Node, Pod
from kubesched_scheduler import cluster as store
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cycle import Cycle, Eviction, Profile
from kubesched_scheduler.manifests import from_manifest, to_manifest
from kubesched_scheduler.scheduling import Departure, OfflineScheduler
from kubesched_scheduler.stock import Settings
from kubesched_testing._edits import edited
from kubesched_testing._failures import PluginFailure, check_call, check_cycle
from kubesched_testing._harness import Harness
from kubesched_testing._objects import made, surroundings

__tracebackhide__ = True

START = 1_767_225_600
"""The clock begins at 2026-01-01T00:00:00Z."""
_PODS_PER_NODE = "110"


class Cluster:
    """A cluster for tests that span time. pytest's `cluster` fixture is an empty one.

        cluster.add(make_node("a", allocatable={"cpu": 2}), make_pod("web", requests={"cpu": 1}))
        assert cluster.settle() == {"web": "a"}

    To make another, use `Cluster(harness)` in a `with` block. The cluster's scheduler runs
    kube-scheduler's default plugins and yours, in the harness's version of Kubernetes, or else in
    that of the nodes that the cluster has when it first settles. Nothing sleeps: the date is
    2026-01-01T00:00:00Z until `advance`. There are no controllers, so nothing replaces a pod that
    is evicted. A bug in the plugin raises `PluginFailure`.
    """

    evicted: list[str]
    """The names of the pods that preemption has evicted so far, in order."""

    def __init__(self, plugin: Harness) -> None:
        self.evicted = []
        self._plugin = plugin._start(now=START)
        self._harness = plugin
        self._objects: dict[tuple[str, str], ApiObject] = {}
        self._cycles: list[Cycle] = []
        self._settled = False
        self._start(plugin._stock(()))
        try:
            for call in self._plugin.starts:
                check_call(call, self._plugin.guest)
        except PluginFailure:
            self._plugin.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._plugin.close()

    def add(self, *objects: Pod | Node | Mapping[str, Any]) -> None:
        """Create or update pods, nodes, and the manifests of other objects.

        Pods join the queue in this order. A node has room for 110 pods unless it says otherwise.
        A pod that is added again keeps its node, so that a test can give it a new status.
        """
        for each in objects:
            if isinstance(each, Pod):
                new = self._admitted(each)
            elif isinstance(each, Node):
                new = with_room_for_pods(made(each, "Node")._object)
            elif isinstance(each, Mapping):
                (new,) = surroundings(objects=[each])
            else:
                fix = "; write add(*objects)" if isinstance(each, list | tuple) else ""
                raise TypeError(f"expected a pod, a node or a manifest, got {each!r:.100}{fix}")
            self._objects[new.kind, new.address] = new
            self._put(new)

    def delete(self, name: str) -> None:
        """Delete an object at once. A node takes its pods with it.

        If the name alone is ambiguous, write `namespace/name` or `Kind/name`.
        """
        for each in self._deleted_with(name):
            del self._objects[each.kind, each.address]
            self._scheduler.delete(each)
        self._check()

    def advance(self, time: timedelta) -> None:
        """Let time pass: the plugin's date moves, timers run out, and pods are scheduled."""
        if not isinstance(time, timedelta) or time < timedelta():
            raise ValueError(f"write advance(timedelta(seconds=30)), not advance({time!r:.100})")
        self.settle()
        scheduler, end = self._scheduler, self._scheduler.now + time.total_seconds()
        while (due := min(scheduler.next_time or math.inf, scheduler.next_refresh)) <= end:
            for call in scheduler.advance(due):
                check_call(call, self._plugin.guest)
            self.settle()
        scheduler.advance(end)

    def settle(self) -> dict[str, str | None]:
        """Schedule until nothing more can happen now. Return each pod's node, or `None`, by name.

        A victim is still on its node until its grace period has passed, 30 seconds by default.
        Pods of different namespaces that share a name appear as `namespace/name`.
        """
        if not self._settled:
            self._settled = True
            self._follow_the_nodes()
        self._scheduler.settle()
        self._check()
        pods = self._store.objects("v1", "Pod").values()
        return {name: pod.view.spec.node_name or None for name, pod in by_name(pods).items()}

    def reason(self, name: str) -> str:
        """Return why a pod has no node, in the words that `kubectl describe pod` would show."""
        self.settle()
        return self._scheduler.reason(self._find(name).uid, dated=False)

    def outlook(self, name: str) -> str:
        """Return a waiting pod's place in its queue, and its expected start if limits tell it.

        These are the words of its condition `kubesched.io/Queued`.
        """
        self.settle()
        return str(self._scheduler.outlooks().get(self._find(name).uid, ""))

    def _deleted_with(self, name: str) -> list[store.ApiObject]:
        found, known = self._find(name), self._store
        every = known.objects("v1", "Pod").values() if found.kind == "Node" else ()
        pods = (x for x in every if found.name in (x.view.spec.node_name, known.node_of(x.uid)))
        return [*pods, found]

    def _start(self, stock: Settings) -> None:
        self._stock, self._store = stock, store.Store()
        self._scheduler = OfflineScheduler(
            replace(Profile.of(self._plugin), stock=stock),
            self._store,
            stock=True,
            trace=True,
            now=START,
            listener=self._hear,
        )

    def _follow_the_nodes(self) -> None:
        """Before anything is scheduled, start again if the nodes call for another version."""
        stock = self._harness._stock(self._store.nodes.values())
        if stock != self._stock:
            self._start(stock)
            for each in self._objects.values():
                self._put(each)

    def _put(self, new: ApiObject) -> None:
        self._scheduler.put(new)

    def _admitted(self, pod: Pod) -> ApiObject:
        """Do as the API server does: date a pod, keep its node, and look up a priority class."""
        new, name = made(pod, "Pod")._object, pod.spec.priority_class_name
        if name and (found := self._objects.get(("PriorityClass", name))):
            manifest = json.loads(found.data)
            spec = {
                "priority": manifest["value"],
                "preemptionPolicy": manifest.get("preemptionPolicy"),
            }
            new = made(edited(pod, spec=spec), "Pod")._object
        elif name and pod.spec.priority is None:
            raise ValueError(f'add the PriorityClass "{name}" before the pod {new.address}')
        old = self._store.objects("v1", "Pod").get(new.address)
        node = old.view.spec.node_name if old and old.uid == new.uid else ""
        if not pod.metadata.creation_timestamp:
            created = old.view.metadata.creation_timestamp if old and old.uid == new.uid else None
            new = new.created(created.timestamp() if created else self._scheduler.now)
        return new.on_node(node) if node else new

    def _find(self, name: str) -> ApiObject:
        present = self._objects.values()
        found = [x for x in present if name in (x.name, x.address, f"{x.kind}/{x.name}")]
        if not found:
            raise LookupError(f"the cluster has nothing named {name!r}")
        if found[1:]:
            names = ", ".join(f"the {each.kind} {each.address}" for each in found)
            raise LookupError(f"{name!r} could be {names}; write namespace/name or Kind/name")
        return found[0]

    def _hear(self, news: object) -> None:
        if isinstance(news, Cycle):
            self._cycles.append(news)
        elif isinstance(news, Eviction):
            self.evicted.append(news.victim.name)
        elif isinstance(news, Departure):
            del self._objects["Pod", news.pod.address]

    def _check(self) -> None:
        cycles, self._cycles = self._cycles, []
        for cycle in cycles:
            check_cycle(cycle, self._plugin.guest)


def with_room_for_pods(node: ApiObject) -> ApiObject:
    """Return the node with the kubelet's default limit on pods, unless it has a limit."""
    if "pods" in node.view.status.allocatable:
        return node
    manifest = to_manifest(node)
    for key in ("capacity", "allocatable"):
        manifest.setdefault("status", {}).setdefault(key, {})["pods"] = _PODS_PER_NODE
    return from_manifest(manifest, "Node")


def by_name(pods: Collection[ApiObject]) -> dict[str, ApiObject]:
    counts = Counter(pod.name for pod in pods)
    return {pod.name if counts[pod.name] == 1 else pod.address: pod for pod in pods}
