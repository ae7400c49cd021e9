"""Gives one key for its verdicts and scores, and logs each node that it filters or scores."""

from kubesched import (
    FilterPlugin,
    Pod,
    PreFilterExtensions,
    PreFilterPlugin,
    ReservePlugin,
    ScorePlugin,
    Status,
    klog,
)


class Plugin(PreFilterPlugin, PreFilterExtensions, FilterPlugin, ScorePlugin, ReservePlugin):
    watches = (Pod,)

    def __init__(self, config, handle):
        self.handle = handle

    def pre_filter(self, state, pod):
        self.most = int(pod.metadata.annotations["size"])
        if key := pod.metadata.annotations["key"]:
            self.handle.reuse_results(key)

    def add_pod(self, state, pod, pod_to_add, node_info):
        self.most -= 1

    def remove_pod(self, state, pod, pod_to_remove, node_info):
        self.most += 1

    def filter(self, state, pod, node_info):
        klog.info(node_info.name.upper())
        state[node_info.name] = count = len(node_info.pods)
        return Status.unschedulable(f"has {count}") if count >= self.most else None

    def score(self, state, pod, node_info):
        klog.info(node_info.name)
        return 10 * state[node_info.name] + self.most

    def reserve(self, state, pod, node_name):
        klog.info(f"{state[node_name]} on {node_name}")

    def unreserve(self, state, pod, node_name):
        pass
