"""Keeps StatefulSets and critical pods off spot nodes, and prefers spot nodes for Jobs.

A pod is critical if its priority is at least that of `system-cluster-critical`. The setting
`criticalPriority` changes that threshold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kubesched import (
    MAX_NODE_SCORE,
    ActionType,
    ClusterEvent,
    CycleState,
    EnqueueExtensions,
    FilterPlugin,
    Handle,
    NodeInfo,
    Pod,
    PreFilterPlugin,
    PreScorePlugin,
    Resource,
    ScorePlugin,
    Status,
)

SPOT_LABELS = {
    "karpenter.sh/capacity-type": "spot",
    "eks.amazonaws.com/capacityType": "SPOT",
    "cloud.google.com/gke-spot": "true",
    "cloud.google.com/gke-preemptible": "true",
    "kubernetes.azure.com/scalesetpriority": "spot",
}


@dataclass
class Config:
    critical_priority: int = 2_000_000_000
    spot_labels: dict[str, str] = field(default_factory=SPOT_LABELS.copy)
    """A node that has any one of these labels is a spot node."""


def controller(pod: Pod) -> str | None:
    return next((owner.kind for owner in pod.metadata.owner_references if owner.controller), None)


class Plugin(EnqueueExtensions, PreFilterPlugin, FilterPlugin, PreScorePlugin, ScorePlugin):
    def __init__(self, config: Config, handle: Handle) -> None:
        self.config = config

    def is_spot(self, node_info: NodeInfo) -> bool:
        labels = node_info.node.metadata.labels
        return any(labels.get(key) == value for key, value in self.config.spot_labels.items())

    def events_to_register(self) -> list[ClusterEvent]:
        return [ClusterEvent(Resource.NODE, ActionType.ADD | ActionType.UPDATE_NODE_LABEL)]

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        kind = controller(pod)
        critical = (pod.spec.priority or 0) >= self.config.critical_priority
        # A spot node needs its critical daemons, such as kube-proxy, like any other.
        if kind == "StatefulSet" or (critical and kind != "DaemonSet"):
            return None
        return Status.skip()

    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Status | None:
        if self.is_spot(node_info):
            return Status.unschedulable_and_unresolvable("node(s) were spot instances")
        return None

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> Status | None:
        return None if controller(pod) == "Job" else Status.skip()

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        return MAX_NODE_SCORE if self.is_spot(node_info) else 0
