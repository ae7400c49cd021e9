"""Prefers the fullest nodes, so that others empty and can be removed.

The scores are those of Kubernetes 1.34's NodeResourcesFit with the strategy MostAllocated, except
while a pod is being resized. Whether a pod fits at all is left to the scheduler, or `run --fit`.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kubesched import (
    MAX_NODE_SCORE,
    CycleState,
    Handle,
    NodeInfo,
    Pod,
    PreScorePlugin,
    Quantity,
    ScorePlugin,
)
from kubesched.helpers import pod_requests

# What a container counts for if it asks for none. Otherwise such pods would never fill a node.
ASSUMED = {"cpu": Quantity("100m"), "memory": Quantity("200Mi")}


@dataclass
class Config:
    weights: dict[str, int] = field(default_factory=lambda: {"cpu": 1, "memory": 1})
    """By resource, such as `nvidia.com/gpu`."""


def amounts(resources: Mapping[str, Quantity]) -> Counter[str]:
    return Counter({k: v.milli_value if k == "cpu" else v.value for k, v in resources.items()})


def usage(node_info: NodeInfo) -> dict[str, tuple[int, int]]:
    """What is used and what is allocatable, of each resource that the node has."""
    used: Counter[str] = Counter()
    for pod in node_info.pods:
        # With pod-level requests, only what the whole pod leaves out is assumed.
        stated = pod_requests(pod) if pod.spec.resources.requests else {}
        assumed = {name: amount for name, amount in ASSUMED.items() if name not in stated}
        used.update(amounts(pod_requests(pod, default=assumed)))
    allocatable = amounts(node_info.node.status.allocatable)
    return {name: (used[name], amount) for name, amount in allocatable.items() if amount}


class Plugin(PreScorePlugin, ScorePlugin):
    watches = (Pod,)

    def __init__(self, config: Config, handle: Handle) -> None:
        if min(config.weights.values(), default=0) < 1:
            raise ValueError('weights needs resources that weigh 1 or more, as in {"cpu": 1}')
        self.weights, self.handle = config.weights, handle

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> None:
        # NodeResourcesFit overlooks pod-level requests here, though not on the nodes.
        asked = amounts(pod_requests(pod, default=ASSUMED, pod_level=False))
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
