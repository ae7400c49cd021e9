"""Uses the cluster view as a plugin written for its first release does."""

from datetime import timedelta

import kubesched as k


def count(node_info):
    return len(node_info.pods)


class Plugin(k.FilterPlugin, k.PreScorePlugin, k.ScorePlugin, k.RefreshPlugin):
    watches = (k.Pod, k.Watch("v1", "ConfigMap", "default"))
    refresh_interval = timedelta(hours=1)

    def __init__(self, config: str, handle):
        self.handle = handle

    def refresh(self):
        self.base = 50

    def filter(self, state, pod, node_info):
        return k.Status.unschedulable("no") if node_info.name == "c" else None

    def pre_score(self, state, pod, nodes):
        self.handle.reuse_scores("all alike")

    def score(self, state, pod, node_info):
        return self.base + node_info.cached(count) + len(self.handle.objects("ConfigMap"))
