"""A served plugin that never makes a pod wait."""

from kubesched import FilterPlugin, Pod, ReservePlugin, Status, klog


class Seat:
    """Lives in a pod's cycle state, and logs when the state is let go."""

    def __init__(self, pod):
        self._pod = f"{pod.metadata.namespace}/{pod.metadata.name}"

    def __del__(self):
        klog.info("ran", hook="dropped", pod=self._pod)


class Plugin(FilterPlugin, ReservePlugin):
    watches = (Pod,)

    def __init__(self, config: str, handle):
        self.handle = handle

    def filter(self, state, pod, node_info):
        return Status.unschedulable("taken") if node_info.pods else None

    def reserve(self, state, pod, node_name):
        state["seat"] = Seat(pod)
        self.handle.annotate(pod, {"example.com/seat": node_name})
        klog.info("ran", hook="reserve", pod=pod)

    def unreserve(self, state, pod, node_name):
        klog.info("ran", hook="unreserve", pod=pod)
