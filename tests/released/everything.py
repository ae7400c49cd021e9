"""With cluster.yaml, makes `kubesched run --explain` write every key of its JSON."""

from datetime import timedelta

import kubesched as k


class Plugin(
    k.PreFilterPlugin,
    k.PreFilterExtensions,
    k.FilterPlugin,
    k.PostFilterPlugin,
    k.ScorePlugin,
    k.PermitPlugin,
):
    def __init__(self, config: str, handle):
        self.handle = handle
        k.klog.info("started", config=config)

    def pre_filter(self, state, pod):
        k.klog.info("seen", pod=pod)
        self.handle.record_event(pod, k.EventType.NORMAL, "Seen", "Look")
        self.handle._host.eventf('{"Eventtype": "Odd"}')  # As another SDK can.
        return k.PreFilterResult(["a", "b"])

    def add_pod(self, state, pod, pod_to_add, node_info):
        return None

    def remove_pod(self, state, pod, pod_to_remove, node_info):
        return None

    def filter(self, state, pod, node_info):
        return k.Status.unschedulable("no") if pod.metadata.name == "misfit" else None

    def post_filter(self, state, pod, codes):
        return k.PostFilterResult("a")

    def score(self, state, pod, node_info):
        return 1

    def permit(self, state, pod, node_name):
        return k.Status.wait(timedelta(seconds=1))
