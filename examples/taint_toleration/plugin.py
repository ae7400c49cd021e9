"""Kubernetes 1.34's TaintToleration plugin.

It keeps a pod off nodes with a NoSchedule or NoExecute taint that the pod does not tolerate, and
prefers the nodes with the fewest such PreferNoSchedule taints.
"""

from collections.abc import Sequence

from kubesched import (
    ActionType,
    ClusterEvent,
    CycleState,
    EnqueueExtensions,
    FilterPlugin,
    NodeInfo,
    Pod,
    PreScorePlugin,
    Resource,
    ScoreExtensions,
    ScorePlugin,
    Status,
)
from kubesched.helpers import normalize_default, untolerated_taints


class Plugin(EnqueueExtensions, FilterPlugin, PreScorePlugin, ScorePlugin, ScoreExtensions):
    def events_to_register(self) -> list[ClusterEvent]:
        return [
            ClusterEvent(Resource.NODE, ActionType.ADD | ActionType.UPDATE_NODE_TAINT),
            ClusterEvent(Resource.POD, ActionType.UPDATE_POD_TOLERATION),
        ]

    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Status | None:
        if untolerated_taints(pod, node_info.node):
            # Preempting other pods removes no taint.
            return Status.unschedulable_and_unresolvable("node(s) had untolerated taint(s)")
        return None

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> None:
        """Nothing to prepare, but profiles written for the built-in plugin list it at preScore."""

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        return len(untolerated_taints(pod, node_info.node, effects=["PreferNoSchedule"]))

    def normalize_score(self, state: CycleState, pod: Pod, scores: dict[str, int]) -> None:
        normalize_default(scores, reverse=True)
