"""Prefers nodes that already have the pod's images, as Kubernetes' ImageLocality does.

An image counts for less the fewer nodes have it, so that pods do not pile up on the first node
that pulled it.
"""

from collections.abc import Sequence

from kubesched import CycleState, Handle, NodeInfo, Pod, PreScorePlugin, ScorePlugin
from kubesched.helpers import image_size_score, pod_images


class Plugin(PreScorePlugin, ScorePlugin):
    def __init__(self, config: str, handle: Handle) -> None:
        self.handle = handle

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> None:
        state["images"] = pod_images(pod)
        state["cluster size"] = len(self.handle.nodes)

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        images, on_node = state["images"], node_info.image_states
        present = 0
        for name in images:
            if image := on_node.get(name):
                present += int(image.size * (image.num_nodes / state["cluster size"]))
        return image_size_score(present, len(images))
