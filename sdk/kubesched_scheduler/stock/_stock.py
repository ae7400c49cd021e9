"""The basic filters of kube-scheduler 1.34, with their codes and reasons, in their default order.

They are NodeUnschedulable, NodeName, TaintToleration, NodeAffinity, NodePorts and NodeResourcesFit.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property, lru_cache

from kubesched import Pod, Quantity
from kubesched.helpers import (
    matches_required_node_affinity,
    pod_requests,
    tolerates,
    untolerated_taints,
)
from kubesched.v1 import NodeSelector, Taint
from kubesched_host.records import UNRESOLVABLE, UNSCHEDULABLE, Verdict
from kubesched_scheduler.cluster import ApiObject, Cluster
from kubesched_scheduler.stock._settings import DEFAULT, Settings

KINDS = (
    ("v1", "Namespace"),
    ("v1", "PersistentVolume"),
    ("v1", "PersistentVolumeClaim"),
    ("v1", "ReplicationController"),
    ("v1", "Service"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
    ("storage.k8s.io/v1", "CSIDriver"),
    ("storage.k8s.io/v1", "CSINode"),
    ("storage.k8s.io/v1", "StorageClass"),
    ("storage.k8s.io/v1", "VolumeAttachment"),
    ("resource.k8s.io/v1", "DeviceClass"),
)
"""The API version and kind of everything that the rules read, besides pods and nodes."""

_CORDONED = Verdict(UNRESOLVABLE, "node(s) were unschedulable", "NodeUnschedulable")
_OTHER_NAME = Verdict(UNRESOLVABLE, "node(s) didn't match the requested node name", "NodeName")
_TAINTED = Verdict(UNRESOLVABLE, "node(s) had untolerated taint(s)", "TaintToleration")
_NOT_LISTED = Verdict(
    UNRESOLVABLE, "node(s) didn't satisfy plugin(s) [NodeAffinity]", "NodeAffinity"
)
_NO_AFFINITY = Verdict(
    UNRESOLVABLE, "node(s) didn't match Pod's node affinity/selector", "NodeAffinity"
)
_PORT_TAKEN = Verdict(
    UNSCHEDULABLE, "node(s) didn't have free ports for the requested pod ports", "NodePorts"
)
CONFLICT = Verdict(UNRESOLVABLE, "pod affinity terms conflict", "NodeAffinity")
"""From NodeAffinity's PreFilter, so it is about the pod and not about any node."""
_RESOURCES = "NodeResourcesFit"

# The key and the effect, in protobuf.
_CORDON = Taint(b"\x0a\x20node.kubernetes.io/unschedulable\x1a\x0aNoSchedule")
_ANY_ADDRESS = "0.0.0.0"
_FIRST_RESOURCES = ("pods", "cpu", "memory", "ephemeral-storage")


class _Room:
    """What the filters need of a node and its pods, until either changes."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self.version = cluster.version(name)
        self.name = name
        self.node = cluster.nodes[name].view
        self.guarded = self.node.spec.unschedulable or bool(self.node.spec.taints)
        self._pods = list(cluster.pods_on(name))
        self.allocatable = _amounts(self.node.status.allocatable)
        used = _amounts(cluster.requested(name)) | {"pods": len(self._pods)}
        self.free = {key: amount - used.get(key, 0) for key, amount in self.allocatable.items()}

    @cached_property
    def ports(self) -> dict[tuple[str, int], set[str]]:
        return _host_ports(pod.view for pod in self._pods)


_Filter = Callable[[_Room], Verdict | None]


class Stock:
    def __init__(self, cluster: Cluster, settings: Settings = DEFAULT) -> None:
        self.settings = settings
        self._cluster = cluster
        self._rooms: dict[str, _Room] = {}

    def shape(self, pod: ApiObject) -> Hashable:
        """Return a value that is equal for pods to which the rules give the same answers."""
        return bytes(pod.view.spec._data)

    def undecided(self, pod: ApiObject) -> list[str]:
        """Return what a real scheduler would check for this pod, and these rules cannot."""
        return [f'device claim "{claim.name}"' for claim in pod.view.spec.resource_claims]

    def refusals(self, pod: ApiObject, names: Iterable[str]) -> dict[str, Verdict]:
        """Return the first refusal of each of these nodes that has one. `pod` is on no node yet."""
        view, cluster = pod.view, self._cluster
        listed = _listed_nodes(_required(view))
        if listed is not None and not listed:
            return dict.fromkeys(names, CONFLICT)
        if len(self._rooms) > len(cluster.nodes):
            self._rooms = {key: room for key, room in self._rooms.items() if key in cluster.nodes}
        rooms, version = self._rooms, cluster.version
        on_any, on_guarded = _filters(view, listed)
        wanted = _wanted(view)
        refused = {}
        for name in names:
            room = rooms.get(name)
            if room is None or room.version != version(name):
                room = rooms[name] = _Room(cluster, name)
            for check in on_guarded if room.guarded else on_any:
                if verdict := check(room):
                    refused[name] = verdict
                    break
            else:
                lacking: tuple[str, ...] = ()
                never = False
                for resource, amount in wanted:
                    if amount > room.free.get(resource, 0):
                        lacking += (resource,)
                        if resource != "pods" and amount > room.allocatable.get(resource, 0):
                            never = True
                if lacking:
                    refused[name] = _insufficient(lacking, never)
        return refused


def is_about_pod(verdict: Verdict) -> bool:
    """Return whether a PreFilter gave this verdict, so that it holds for every node."""
    return verdict == CONFLICT


def reasons(verdict: Verdict) -> list[str]:
    """Return a verdict's reasons, which the scheduler's message about a pod counts one by one."""
    return verdict.reason.split(", ") if verdict.plugin == _RESOURCES else [verdict.reason]


def _filters(pod: Pod, listed: set[str] | None) -> tuple[list[_Filter], list[_Filter]]:
    """Return what the pod could fail on a plain node, and on a cordoned or tainted one."""
    spec, ports = pod.spec, _host_ports([pod])

    def listing(room: _Room) -> Verdict | None:
        return None if listed and room.name in listed else _NOT_LISTED

    def cordon(room: _Room) -> Verdict | None:
        return _CORDONED if room.node.spec.unschedulable else None

    def node_name(room: _Room) -> Verdict | None:
        return None if room.name == spec.node_name else _OTHER_NAME

    def taints(room: _Room) -> Verdict | None:
        return _TAINTED if untolerated_taints(pod, room.node) else None

    def affinity(room: _Room) -> Verdict | None:
        return None if matches_required_node_affinity(pod, room.node) else _NO_AFFINITY

    def host_ports(room: _Room) -> Verdict | None:
        for port, ours in ports.items():
            theirs = room.ports.get(port)
            if theirs and (ours & theirs or _ANY_ADDRESS in ours | theirs):
                return _PORT_TAKEN
        return None

    can_fail: dict[_Filter, object] = {
        listing: listed,  # NodeAffinity's PreFilter, which comes before every filter.
        cordon: not any(tolerates(toleration, _CORDON) for toleration in spec.tolerations),
        node_name: spec.node_name,
        taints: True,
        affinity: spec.node_selector or _required(pod),
        host_ports: ports,
    }
    on_guarded = [check for check, needed in can_fail.items() if needed]
    return [check for check in on_guarded if check not in (cordon, taints)], on_guarded


def _required(pod: Pod) -> NodeSelector:
    return pod.spec.affinity.node_affinity.required_during_scheduling_ignored_during_execution


def _listed_nodes(selector: NodeSelector) -> set[str] | None:
    """Return the only nodes that can match, if every term lists nodes by name."""
    by_term = [
        [set(f.values) for f in term.match_fields if (f.key, f.operator) == ("metadata.name", "In")]
        for term in selector.node_selector_terms
    ]
    if not by_term or not all(by_term):
        return None
    return {name for lists in by_term for name in set.intersection(*lists)}


def _host_ports(pods: Iterable[Pod]) -> dict[tuple[str, int], set[str]]:
    """Return the addresses in use, by protocol and port."""
    ports: dict[tuple[str, int], set[str]] = {}
    for pod in pods:
        sidecars = [each for each in pod.spec.init_containers if each.restart_policy == "Always"]
        for container in (*sidecars, *pod.spec.containers):
            for port in container.ports:
                if port.host_port > 0:
                    key = port.protocol or "TCP", port.host_port
                    ports.setdefault(key, set()).add(port.host_ip or _ANY_ADDRESS)
    return ports


def _amounts(resources: Mapping[str, Quantity]) -> dict[str, int]:
    return {
        key: each.milli_value if key == "cpu" else each.value for key, each in resources.items()
    }


def _wanted(pod: Pod) -> list[tuple[str, int]]:
    amounts = _amounts(pod_requests(pod)) | {"pods": 1}
    order = dict.fromkeys((*_FIRST_RESOURCES, *sorted(amounts)))
    return [(key, amounts[key]) for key in order if amounts.get(key, 0) > 0]


@lru_cache(maxsize=256)
def _insufficient(resources: tuple[str, ...], never: bool) -> Verdict:
    """`never` means that the node would be too small even if it were empty."""
    texts = ("Too many pods" if key == "pods" else f"Insufficient {key}" for key in resources)
    return Verdict(UNRESOLVABLE if never else UNSCHEDULABLE, ", ".join(texts), _RESOURCES)
