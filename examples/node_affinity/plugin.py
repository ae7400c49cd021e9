"""Kubernetes 1.34's NodeAffinity plugin, without its `addedAffinity` argument.

It keeps a pod to the nodes that meet its nodeSelector and required node affinity, and prefers
those that match the most weight of its preferred terms.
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
    PreFilterPlugin,
    PreFilterResult,
    PreScorePlugin,
    Resource,
    ScoreExtensions,
    ScorePlugin,
    Status,
)
from kubesched.helpers import (
    matches_required_node_affinity,
    named_nodes,
    normalize_default,
    preferred_node_affinity_score,
)


class Plugin(
    EnqueueExtensions, PreFilterPlugin, FilterPlugin, PreScorePlugin, ScorePlugin, ScoreExtensions
):
    def events_to_register(self) -> list[ClusterEvent]:
        return [ClusterEvent(Resource.NODE, ActionType.ADD | ActionType.UPDATE_NODE_LABEL)]

    def pre_filter(self, state: CycleState, pod: Pod) -> PreFilterResult | Status | None:
        affinity = pod.spec.affinity.node_affinity
        required = affinity.required_during_scheduling_ignored_during_execution
        if not required and not pod.spec.node_selector:
            return Status.skip()
        names = named_nodes(required)
        if names is None:
            return None
        if not names:
            return Status.unschedulable_and_unresolvable("pod affinity terms conflict")
        return PreFilterResult(names)

    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Status | None:
        if matches_required_node_affinity(pod, node_info.node):
            return None
        return Status.unschedulable_and_unresolvable(
            "node(s) didn't match Pod's node affinity/selector"
        )

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> Status | None:
        affinity = pod.spec.affinity.node_affinity
        if not affinity.preferred_during_scheduling_ignored_during_execution:
            return Status.skip()
        return None

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        return preferred_node_affinity_score(pod, node_info.node)

    def normalize_score(self, state: CycleState, pod: Pod, scores: dict[str, int]) -> None:
        normalize_default(scores)
