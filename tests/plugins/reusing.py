"""Scores by everything that `handle.reuse_scores` follows, and logs each node that it scores."""

from kubesched import Pod, PreScorePlugin, ScorePlugin, Watch, klog


class Plugin(PreScorePlugin, ScorePlugin):
    watches = (Pod, Watch("v1", "ConfigMap"))

    def __init__(self, config, handle):
        self.handle = handle

    def pre_score(self, state, pod, nodes):
        if key := pod.metadata.annotations["key"]:
            self.handle.reuse_scores(key)

    def score(self, state, pod, node_info):
        klog.info(node_info.name)
        bonus = sum(
            int(each["data"]["amount"]) for each in self.handle.objects("ConfigMap").values()
        )
        own = 10 * len(node_info.pods) + 5 * len(node_info.node.metadata.labels)
        return int(pod.metadata.annotations["size"]) + own + bonus
