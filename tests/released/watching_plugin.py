"""Uses `watches`, `cached` and `reuse_scores` as release 5dfc8f3 has them. Do not update it."""

import kubesched as k


def count_pods(node_info):
    return len(node_info.pods)


class Plugin(k.FilterPlugin, k.PreScorePlugin, k.ScorePlugin):
    """Allows two pods on a node, and prefers the emptiest node."""

    watches = (k.Pod,)

    def __init__(self, config: str, handle):
        self.handle = handle

    def filter(self, state, pod, node_info):
        return k.Status.unschedulable("full") if node_info.cached(count_pods) >= 2 else None

    def pre_score(self, state, pod, nodes):
        self.handle.reuse_scores("every pod")

    def score(self, state, pod, node_info):
        return 100 - 50 * node_info.cached(count_pods)
