"""Scores nodes with a linear model whose weights come from the configuration.

Train the model elsewhere, on the features below, to predict a score from 0 to 100. You can change
the weights without building again. The weights in config.json are made up, to show the format.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from kubesched import (
    MAX_NODE_SCORE,
    MIN_NODE_SCORE,
    CycleState,
    Handle,
    Node,
    NodeInfo,
    Pod,
    PreScorePlugin,
    Quantity,
    ScorePlugin,
)
from kubesched.helpers import pod_requests

GPU = "nvidia.com/gpu"

Feature = Literal["cpu_share", "memory_share", "unused_gpu", "images_present"]


@dataclass
class Model:
    weights: dict[Feature, float]
    bias: float = 0
    label_weights: dict[str, dict[str, float]] = field(default_factory=dict)
    """The weights of one-hot features, by a node label's key and then by its value."""


def features(pod: Pod, requests: dict[str, Quantity], node: Node) -> dict[Feature, float]:
    """Return the model's inputs for this pod on this node. Each is from 0 to 1."""
    allocatable = node.status.allocatable

    def share(resource: str) -> float:
        wanted, offered = requests.get(resource, Quantity()), allocatable.get(resource)
        return min(wanted, offered) / offered if offered else float(bool(wanted))

    images = {container.image for container in pod.spec.containers}
    present = images.intersection(name for image in node.status.images for name in image.names)
    return {
        "cpu_share": share("cpu"),
        "memory_share": share("memory"),
        "unused_gpu": float(bool(allocatable.get(GPU)) and not requests.get(GPU)),
        "images_present": len(present) / max(len(images), 1),
    }


class Plugin(PreScorePlugin, ScorePlugin):
    def __init__(self, config: Model, handle: Handle) -> None:
        self.model = config

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> None:
        state["requests"] = pod_requests(pod)

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        model, node = self.model, node_info.node
        values = features(pod, state["requests"], node)
        terms = [model.bias, *(weight * values[name] for name, weight in model.weights.items())]
        for key, weights in model.label_weights.items():
            if (value := node.metadata.labels.get(key)) is not None:
                terms.append(weights.get(value, 0))
        # fsum gives the same result in every version of Python, which sum does not.
        return round(min(max(math.fsum(terms), MIN_NODE_SCORE), MAX_NODE_SCORE))
