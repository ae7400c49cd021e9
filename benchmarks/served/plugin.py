"""An ordinary served plugin: at most two pods of an app on a node, and a small score.

With the configuration "keyed", it also tells kubesched that the pods of one app are alike.
"""

from collections import Counter

from kubesched import (
    CycleState,
    FilterPlugin,
    Handle,
    NodeInfo,
    Pod,
    PreFilterPlugin,
    ScorePlugin,
    Status,
)

MOST = 2


def apps(node_info: NodeInfo) -> Counter[str]:
    return Counter(pod.metadata.labels.get("app", "") for pod in node_info.pods)


class Plugin(PreFilterPlugin, FilterPlugin, ScorePlugin):
    watches = (Pod,)

    def __init__(self, config: str, handle: Handle) -> None:
        self.handle, self.keyed = handle, config == "keyed"

    def pre_filter(self, state: CycleState, pod: Pod) -> None:
        if self.keyed:
            self.handle.reuse_results(pod.metadata.labels["app"])

    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Status | None:
        if node_info.cached(apps)[pod.metadata.labels["app"]] >= MOST:
            return Status.unschedulable("node(s) had two pods of this app")
        return None

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        return 100 - 50 * node_info.cached(apps)[pod.metadata.labels["app"]]
