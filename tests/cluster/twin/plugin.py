"""A plugin that limits each node's pods by a custom resource, and can be made slow or faulty."""

import time
from datetime import timedelta

from kubesched import FilterPlugin, PermitPlugin, Pod, ReservePlugin, ScorePlugin, Status, Watch


class Plugin(FilterPlugin, ScorePlugin, ReservePlugin, PermitPlugin):
    watches = (Pod, Watch("example.com/v1", "Limit"))

    def __init__(self, config, handle):
        self.handle, self.favourite = handle, config

    def filter(self, state, pod, node_info):
        labels = pod.metadata.labels
        if "faulty" in labels:
            raise KeyError("a bug")
        time.sleep(float(labels.get("slow", 0)))
        for limit in self.handle.objects("Limit").values():
            if len(node_info.pods) >= limit["spec"]["pods"]:
                return Status.unschedulable_and_unresolvable("node(s) had reached their limit")
        return None

    def score(self, state, pod, node_info):
        return 100 if node_info.name == self.favourite else 0

    def reserve(self, state, pod, node_name):
        return Status.unschedulable("never") if "unwanted" in pod.metadata.labels else None

    def unreserve(self, state, pod, node_name):
        pass

    def permit(self, state, pod, node_name):
        if pod.metadata.name == "first":
            return Status.wait(timedelta(seconds=60))
        if pod.metadata.name == "second":
            for uid in list(self.handle.waiting_pods):
                self.handle.allow_waiting_pod(uid)
        return None
