"""Gives a pod the smallest GPU that has enough memory for it.

A pod states its need in an annotation, such as `example.com/min-gpu-memory: 24Gi`. The plugin
ignores pods without that annotation. It reads each node's GPU memory, in MiB for one GPU, from the
label that NVIDIA's GPU Feature Discovery sets.
"""

from collections.abc import Sequence

from kubesched import (
    MAX_NODE_SCORE,
    ActionType,
    ClusterEvent,
    CycleState,
    EnqueueExtensions,
    FilterPlugin,
    NodeInfo,
    Pod,
    PreFilterPlugin,
    PreScorePlugin,
    Quantity,
    Resource,
    ScoreExtensions,
    ScorePlugin,
    StateKey,
    Status,
)

MINIMUM = "example.com/min-gpu-memory"
GPU_MEMORY = "nvidia.com/gpu.memory"
MIB = 2**20
WANTED = StateKey[int]("wanted")
"""The bytes that the pod asks for, which `pre_filter` hands to the later hooks."""


def gpu_memory(node_info: NodeInfo) -> int:
    """Return the memory of one GPU in bytes, or 0 if the label is missing or is not a number."""
    label = node_info.node.metadata.labels.get(GPU_MEMORY, "")
    return int(label) * MIB if label.isdecimal() else 0


class Plugin(
    EnqueueExtensions, PreFilterPlugin, FilterPlugin, PreScorePlugin, ScorePlugin, ScoreExtensions
):
    def events_to_register(self) -> list[ClusterEvent]:
        return [
            ClusterEvent(Resource.NODE, ActionType.ADD | ActionType.UPDATE_NODE_LABEL),
            ClusterEvent(Resource.POD, ActionType.UPDATE),
        ]

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        asked = pod.metadata.annotations.get(MINIMUM)
        if asked is None:
            return Status.skip()
        try:
            minimum = Quantity(asked).value
        except ValueError:
            minimum = 0
        # A bare number was probably meant as MiB or GiB, and would match any GPU.
        if minimum < MIB:
            return Status.unschedulable_and_unresolvable(f"{MINIMUM} must be a size such as 24Gi")
        state[WANTED] = minimum
        return None

    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Status | None:
        if gpu_memory(node_info) < state[WANTED]:
            # Preempting other pods makes no GPU larger.
            return Status.unschedulable_and_unresolvable("node(s) had no GPU with enough memory")
        return None

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> Status | None:
        return None if WANTED in state else Status.skip()

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        return gpu_memory(node_info)

    def normalize_score(self, state: CycleState, pod: Pod, scores: dict[str, int]) -> None:
        smallest = min(filter(None, scores.values()), default=0)
        for name, memory in scores.items():
            scores[name] = MAX_NODE_SCORE * smallest // memory if memory else 0
