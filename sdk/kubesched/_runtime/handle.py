"""What a plugin can ask of the scheduler."""

import json
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from enum import StrEnum
from typing import Any

from kubesched._objects.types import Node, Pod
from kubesched._runtime.cycle import Cycle
from kubesched._runtime.host import Host, encodable
from kubesched._runtime.nodes import NodeInfo


class EventType(StrEnum):
    """The type of an event for `Handle.record_event`. The scheduler drops any other type."""

    NORMAL = "Normal"
    WARNING = "Warning"


class NodeLister(Mapping[str, NodeInfo]):
    """Every node of the cluster. A lookup fetches one node; counting or iterating, all of them."""

    def __init__(self, cycle: Callable[[], Cycle]) -> None:
        self._cycle = cycle

    def __getitem__(self, name: str) -> NodeInfo:
        cycle = self._cycle()
        data = cycle.node(encodable(name)) if isinstance(name, str) else b""
        if not data:
            raise KeyError(name)
        return NodeInfo(cycle, name, Node(data))

    def __len__(self) -> int:
        return self._cycle().node_count()

    def __iter__(self) -> Iterator[str]:
        return iter(self._cycle().node_names())


class WatchedNodes(NodeLister):
    """The same for a plugin with `watches`, whose host tells the names without the nodes."""

    def __getitem__(self, name: str) -> NodeInfo:
        cycle = self._cycle()
        if name not in cycle.view.node_names():
            raise KeyError(name)
        return NodeInfo(cycle, name)

    def __len__(self) -> int:
        return len(self._cycle().view.node_names())

    def __iter__(self) -> Iterator[str]:
        return iter(self._cycle().view.node_names())

    def values(self) -> Any:
        cycle = self._cycle()
        return [NodeInfo(cycle, name) for name in cycle.view.node_names()]


class Handle:
    """A plugin's access to the scheduler, and to the cluster beyond the current pod and node.

    The handle is the second argument of the plugin's constructor. Keep it on `self` for the hooks.
    """

    def __init__(self, host: Host, cycle: Callable[[], Cycle]) -> None:
        self._host = host
        self._cycle = cycle
        self._view = cycle().view
        self._nodes = (WatchedNodes if self._view.watches else NodeLister)(cycle)

    @property
    def nodes(self) -> Mapping[str, NodeInfo]:
        """Every node of the cluster by name, whether or not it is feasible.

        Read it from `pre_filter` to `permit`. Looking up a name fetches one node. Without
        `watches`, `len` or a loop fetches every node.
        """
        return self._nodes

    def objects(self, kind: str) -> Mapping[str, Any]:
        """Return the objects of a kind that is listed in `watches`, as read-only JSON data.

        The keys are `namespace/name`, or `name` for a cluster-scoped kind. The mapping follows the
        cluster, so the constructor may keep it, but only a hook may read it.
        """
        return self._view.objects(_text("kind", kind))

    def annotate(self, pod: Pod, annotations: Mapping[str, str]) -> None:
        """Add annotations to the pod, to be written together with its binding.

        Call this from `reserve` to `pre_bind`. Later cycles see the annotations at once, and
        `unreserve` drops them. Needs `watches`.
        """
        self._view.annotate(pod, annotations)

    def reuse_results(self, key: str) -> None:
        """Declare, in `pre_filter`, that pods with this key get the same results on the same node.

        `filter` and `score` are then skipped for a node that they have already judged for this key,
        until the node changes or, with `keep_nodes`, until the kept node is dropped. Put in the key
        everything that those hooks read from the pod. Needs `watches` or `keep_nodes`.
        """
        key = _text("key", key)
        if self._view.watches:
            self._view.reuse_scores(key, "handle.reuse_results")
        elif reuse := self._cycle().reuse:
            reuse(key)
        else:
            raise RuntimeError(
                "handle.reuse_results works only in pre_filter, and only if the plugin's class has"
                " `watches = [Pod]`, for `kubesched serve`, or `keep_nodes`, for the wasm scheduler"
            )

    def reuse_scores(self, key: str) -> None:
        """Declare, in `pre_score`, that pods with this key get the same score on the same node.

        `score` is then called only for the nodes that have changed. `reuse_results` does the same
        for `filter` as well. Needs `watches`.
        """
        self._view.reuse_scores(_text("key", key))

    def record_event(
        self,
        regarding: Pod | Node,
        type: EventType,
        reason: str,
        action: str,
        note: str = "",
        *,
        related: Pod | Node | None = None,
    ) -> None:
        """Record a Kubernetes event about a pod or a node.

        The wasm host appends `%!(EXTRA <nil>)` to every note.
        """
        event = {
            "RegardingReference": _reference(regarding),
            "RelatedReference": {} if related is None else _reference(related),
            "Eventtype": EventType(type),
            "Reason": _text("reason", reason),
            "Action": _text("action", action),
            # The host uses the note as a Go format string.
            "Note": _text("note", note).replace("%", "%%"),
        }
        self._host.eventf(json.dumps(event))

    @property
    def pending_pods(self) -> Mapping[str, Pod]:
        """The unfinished pods that have no node yet, by UID. Needs `watches = [Pod]`."""
        return self._view.pending_pods()

    def group_members(self, pod: Pod) -> tuple[Pod, ...]:
        """Return this pod, and then the other pending and running pods of its group.

        A member that holds room has a `spec.node_name`. Terminating pods are left out. Needs
        `watches = [Pod]`.
        """
        return self._view.group_members(pod)

    def devices(self, pod: Pod) -> Mapping[str, int]:
        """Return how many devices the pod claims through DRA, by DeviceClass.

        `devices(pod)[name]` is zero for any other class. Needs `watches = [Pod]`.
        """
        return self._view.devices(pod)

    def usage(self, account: str) -> Mapping[str, float]:
        """Return what the account's pods have held, by resource, in units times seconds.

        `usage(account)[name]` is zero for a resource that they never held. Old use fades by the
        class's `usage_half_life`. Needs that attribute, and `watches = [Pod]`.
        """
        return self._view.usage(_text("account", account))

    def retry_at(self, moment: datetime) -> None:
        """Declare that this hook's answer holds until `moment`, when it is to be asked again.

        Call this in the queue's hooks, `pre_filter`, `filter` or `evictable`. The moment needs a
        time zone. Of several moments, the earliest counts. Needs `watches`.
        """
        self._view.retry_at(moment)

    @property
    def waiting_pods(self) -> Mapping[str, Pod]:
        """The pods that are waiting at Permit, by UID. Needs `watches`."""
        return self._view.waiting_pods()

    def allow_waiting_pod(self, uid: str) -> bool:
        """Approve a pod that this plugin made wait at Permit. Return whether it was waiting.

        Needs `watches`.
        """
        return self._view.allow_waiting_pod(_text("uid", uid))

    def get_waiting_pod(self, uid: str) -> Pod | None:
        """Return the pod with this UID if it is waiting at Permit, or else `None`."""
        data = self._host.get_waiting_pod(_text("uid", uid))
        return Pod(data) if data else None

    def reject_waiting_pod(self, uid: str) -> bool:
        """Reject a pod that is waiting at Permit. Return whether it was waiting."""
        return self._host.reject_waiting_pod(_text("uid", uid))


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} is a str, not {type(value).__name__}")
    return encodable(value)


def _reference(target: object) -> dict[str, str]:
    if not isinstance(target, Pod | Node):
        raise TypeError(f"an event is about a Pod or a Node, not {type(target).__name__}")
    metadata = target.metadata
    return {
        "Kind": type(target).__name__,
        "APIVersion": "v1",
        "Name": metadata.name,
        "Namespace": metadata.namespace,
        "UID": metadata.uid,
        "ResourceVersion": metadata.resource_version,
    }
