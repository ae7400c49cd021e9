"""One policy, written plainly and with `cached`: keep a spare GPU, and spread."""

from kubesched import CycleState, FilterPlugin, NodeInfo, Pod, ScorePlugin, Status
from kubesched.helpers import pod_requests

GPU, LIMIT = "nvidia.com/gpu", 7


def gpus(pod: Pod) -> int:
    asked = pod_requests(pod).get(GPU)
    return asked.value if asked else 0


def gpus_in_use(node_info: NodeInfo) -> int:
    return sum(gpus(pod) for pod in node_info.pods)


class Plain(FilterPlugin, ScorePlugin):
    watches = (Pod,)

    def used(self, node_info: NodeInfo) -> int:
        return gpus_in_use(node_info)

    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Status | None:
        if self.used(node_info) + gpus(pod) > LIMIT:
            return Status.unschedulable("the last GPU is a spare")
        return None

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        return 100 - 100 * self.used(node_info) // LIMIT


class Cached(Plain):
    def used(self, node_info: NodeInfo) -> int:
        return node_info.cached(gpus_in_use)
