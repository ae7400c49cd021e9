"""Prefers the fullest nodes, so that others empty and can be removed.

The scores are those of Kubernetes 1.34's NodeResourcesFit with the strategy MostAllocated.
Whether a pod fits at all is left to the scheduler, or to `run --fit`.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from kubesched import (
    MAX_NODE_SCORE,
    CycleState,
    Handle,
    NodeInfo,
    Pod,
    PreScorePlugin,
    ScorePlugin,
)
from kubesched.helpers import SCORING_DEFAULTS, amounts_of, pod_requests, scoring_requests


@dataclass
class Config:
    weights: dict[str, int] = field(default_factory=lambda: {"cpu": 1, "memory": 1})
    """By resource, such as `nvidia.com/gpu`."""


def usage(node_info: NodeInfo) -> dict[str, tuple[int, int]]:
    """What is used and what is allocatable, of each resource that the node has."""
    used: Counter[str] = Counter()
    for pod in node_info.pods:
        used.update(amounts_of(scoring_requests(pod)))
    allocatable = amounts_of(node_info.node.status.allocatable)
    return {name: (used[name], amount) for name, amount in allocatable.items() if amount}


class Plugin(PreScorePlugin, ScorePlugin):
    watches = (Pod,)

    def __init__(self, config: Config, handle: Handle) -> None:
        if min(config.weights.values(), default=0) < 1:
            raise ValueError('weights needs resources that weigh 1 or more, as in {"cpu": 1}')
        self.weights, self.handle = config.weights, handle

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> None:
        # NodeResourcesFit overlooks pod-level requests here, though not on the nodes.
        asked = Counter(amounts_of(pod_requests(pod, default=SCORING_DEFAULTS, pod_level=False)))
        # A pod that needs no GPU is not drawn to the nodes whose GPUs are busy.
        state["asked"] = [
            (name, asked[name], weight)
            for name, weight in self.weights.items()
            if asked[name] or name in ("cpu", "memory", "ephemeral-storage")
        ]
        # That is all that `score` knows of the pod, so pods that ask for the same can share scores.
        self.handle.reuse_scores(repr(state["asked"]))

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        resources = node_info.cached(usage)  # Summed again only when the node or its pods change.
        total = weights = 0
        for name, asked, weight in state["asked"]:
            if name in resources:
                used, allocatable = resources[name]
                total += weight * (MAX_NODE_SCORE * min(used + asked, allocatable) // allocatable)
                weights += weight
        return total // weights if weights else 0
