"""Prefers nodes that already have the pod's images, as Kubernetes' ImageLocality does.

An image counts for less the fewer nodes have it, so that pods do not pile up on the first node
that pulled it.
"""

from collections.abc import Sequence

from kubesched import MAX_NODE_SCORE, CycleState, Handle, NodeInfo, Pod, PreScorePlugin, ScorePlugin

TOO_SMALL_TO_MATTER = 23 * 2**20
LARGEST_PER_CONTAINER = 1000 * 2**20


def with_tag(image: str) -> str:
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"


class Plugin(PreScorePlugin, ScorePlugin):
    def __init__(self, config: str, handle: Handle) -> None:
        self.handle = handle

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> None:
        containers = pod.spec.init_containers + pod.spec.containers
        state["images"] = [with_tag(container.image) for container in containers]
        state["cluster size"] = len(self.handle.nodes)

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        images, on_node = state["images"], node_info.image_states
        present = 0
        for name in images:
            if image := on_node.get(name):
                present += int(image.size * (image.num_nodes / state["cluster size"]))
        if present <= TOO_SMALL_TO_MATTER:
            return 0
        most = LARGEST_PER_CONTAINER * len(images)
        above = min(present, most) - TOO_SMALL_TO_MATTER
        return MAX_NODE_SCORE * above // (most - TOO_SMALL_TO_MATTER)
