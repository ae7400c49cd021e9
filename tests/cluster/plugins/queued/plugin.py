"""Takes a pod's place in the queue, and its faults, from its annotations."""

from kubesched import Pod, PreemptionPlugin, PreEnqueuePlugin, QueueSortPlugin, Status


class Plugin(PreEnqueuePlugin, QueueSortPlugin, PreemptionPlugin):
    watches = (Pod,)

    def pre_enqueue(self, pod):
        return Status.unschedulable("suspended") if "suspend" in pod.metadata.annotations else None

    def queue_key(self, pod):
        return (int(pod.metadata.annotations.get("key", 0)),)

    def strict_queue(self, pod):
        return pod.metadata.annotations.get("queue")

    def evictable(self, state, pod, node_info):
        fault = pod.metadata.annotations.get("fault")
        # Only after other nodes have given victims.
        if fault and node_info.name == max(self.names):
            while fault == "hang":
                pass
            raise KeyError(fault)
        return super().evictable(state, pod, node_info)

    def __init__(self, config: str, handle):
        self.names = handle.nodes
