"""A gang whose members wait at Permit, as released plugins do. Groups are the better way."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from kubesched import (
    CycleState,
    Handle,
    NodeInfo,
    PermitPlugin,
    Pod,
    PreFilterPlugin,
    ReservePlugin,
    Status,
)

NAME = "example.com/gang"
SIZE = "example.com/gang-size"

Gang = tuple[str, str]


@dataclass
class Config:
    timeout_seconds: float = 20
    """How long a member waits for the others."""


def gang_of(pod: Pod) -> Gang | None:
    name = pod.metadata.labels.get(NAME)
    return (pod.metadata.namespace, name) if name else None


def members(node_info: NodeInfo) -> Counter[Gang | None]:
    """Those that wait count like those that run, so a replacement for a lost member need not."""
    return Counter(gang_of(pod) for pod in node_info.pods if not pod.metadata.deletion_timestamp)


class Plugin(PreFilterPlugin, ReservePlugin, PermitPlugin):
    watches = (Pod,)

    def __init__(self, config: Config, handle: Handle) -> None:
        self.timeout = timedelta(seconds=config.timeout_seconds)
        self.handle = handle

    def waiting(self, gang: Gang) -> list[str]:
        return [uid for uid, pod in self.handle.waiting_pods.items() if gang_of(pod) == gang]

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        if gang_of(pod) and not pod.metadata.labels.get(SIZE, "").isdecimal():
            return Status.unschedulable_and_unresolvable(f"the label {SIZE} must be a number")
        return None

    def reserve(self, state: CycleState, pod: Pod, node_name: str) -> None:
        """Nothing to note: from here on, the pod is among `node_info.pods`."""

    def permit(self, state: CycleState, pod: Pod, node_name: str) -> Status | None:
        gang = gang_of(pod)
        if gang is None:
            return None
        placed = 1 + sum(node.cached(members)[gang] for node in self.handle.nodes.values())
        size = int(pod.metadata.labels[SIZE])
        if placed < size:
            return Status.wait(self.timeout, f"{placed} of {size} members have a node")
        for uid in self.waiting(gang):
            self.handle.allow_waiting_pod(uid)
        return None

    def unreserve(self, state: CycleState, pod: Pod, node_name: str) -> None:
        if gang := gang_of(pod):
            for uid in self.waiting(gang):
                self.handle.reject_waiting_pod(uid)
