"""Reads from the store's journal what has changed that could matter to a waiting pod."""

from collections.abc import Collection
from dataclasses import dataclass, field

from kubesched_scheduler.cluster import ApiObject, Store, requests_of
from kubesched_scheduler.stock import KINDS
from kubesched_scheduler.stock.devices import freed_nodes, ties_nodes_together

_ONLY_SCORED = ("ReplicaSet", "ReplicationController", "Service", "StatefulSet")
_FILTERED_BY = {kind for _, kind in KINDS if kind not in _ONLY_SCORED}
_HIGHEST_PRIORITY = 2**31


@dataclass(slots=True)
class Changes:
    freed: dict[str, int] = field(default_factory=dict)
    """The nodes that have gained room, each with the highest priority that held that room."""
    anywhere: bool = False
    """Whether a node, or another object that the stock filters read, has changed."""
    kinds: set[str] = field(default_factory=set)
    """The kinds that a hook may now read differently. Reading a node shows its pods too."""
    objects: set[tuple[str, str]] = field(default_factory=set)
    """The kind and the namespace of each object that has changed, other than a pod."""
    pods: Collection[str] = ()
    """The UIDs of the pods whose room may have changed."""


def read_changes(cluster: Store, *, whole_nodes: bool) -> Changes:
    """With `whole_nodes`, even a heartbeat may help any pod, for a filter that reads it unseen."""
    journal = cluster.journal()
    changes = Changes(pods=journal.pods)

    def free(node: str, priority: int) -> None:
        if node in cluster.nodes:
            changes.freed[node] = max(priority, changes.freed.get(node, priority))

    for uid, old in journal.pods.items():
        new = cluster.standing(uid)
        kept, keeps = old.nomination and old.nomination[1:], new.nomination and new.nomination[1:]
        if (old.placed, kept) != (new.placed, keeps):
            changes.kinds.update(("Pod", "Node"))
        if old.nomination and kept != keeps:
            free(*old.nomination[1:])
            changes.anywhere |= ties_nodes_together(cluster, old.nomination.pod)
        if old.placed and not (new.placed and _takes_the_same(old.placed, new.placed)):
            free(old.node, old.placed.view.spec.priority or 0)
            changes.anywhere |= ties_nodes_together(cluster, old.placed)
    for (api_version, kind, address), before in journal.objects.items():
        is_pod = (api_version, kind) == ("v1", "Pod")
        if is_pod and "Pod" in changes.kinds:
            continue
        after = cluster.objects(api_version, kind).get(address)
        if (changed := after or before) is None or before == after:
            continue
        if is_pod:
            # The scheduler writes to a pending pod's status, which must not cause another try.
            if not (before and after and is_same(before, after)):
                changes.kinds.add("Pod")
            continue
        changes.kinds.add(kind)
        changes.objects.add((kind, changed.namespace))
        if (api_version, kind) == ("v1", "Node"):
            same = before and after and _node_essence(before) == _node_essence(after)
            changes.anywhere |= whole_nodes or not same
        elif kind == "ResourceClaim":
            nodes = freed_nodes(cluster, before, after)
            changes.anywhere |= nodes is None
            for node in nodes or ():
                free(node, _HIGHEST_PRIORITY)
        else:
            changes.anywhere |= kind in _FILTERED_BY
    return changes


def is_same(old: ApiObject, new: ApiObject) -> bool:
    """Return whether two versions of a pod differ at most in their status."""
    return old is new or _essence(old) == _essence(new)


def has_same_labels(old: ApiObject, new: ApiObject) -> bool:
    """Return whether two versions of a pod have the same labels and annotations."""
    before, after = old.view.metadata, new.view.metadata
    return before is after or (
        before.labels == after.labels and before.annotations == after.annotations
    )


def _takes_the_same(old: ApiObject, new: ApiObject) -> bool:
    """A pod that shrinks in place gives up its room only when its status says so."""
    return old is new or (is_same(old, new) and requests_of(old.view) == requests_of(new.view))


def _essence(pod: ApiObject) -> object:
    view = pod.view
    metadata = view.metadata
    return view.spec._data, metadata.labels, metadata.annotations, metadata.deletion_timestamp


def _node_essence(node: ApiObject) -> object:
    view = node.view
    status = view.status
    return view.spec._data, view.metadata.labels, status.allocatable, status.declared_features
