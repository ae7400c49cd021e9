"""Has every planning hook, and takes each answer from the pod's labels and annotations."""

from kubesched import (
    Group,
    GroupPlugin,
    Pod,
    PreemptionPlugin,
    PreEnqueuePlugin,
    QueueSortPlugin,
    Status,
    Watch,
    klog,
)


class Plugin(PreEnqueuePlugin, QueueSortPlugin, GroupPlugin, PreemptionPlugin):
    """An annotation that is named for a hook is the Python expression that the hook returns."""

    watches = (Pod, Watch("v1", "ConfigMap"))

    def __init__(self, config: str, handle):
        self.handle = handle

    def _answer(self, hook, pod, default, **more):
        source = pod.metadata.annotations.get(hook)
        names = {"handle": self.handle, "pod": pod, "Status": Status, "Group": Group, "klog": klog}
        return default if source is None else eval(source, names | more)

    def pre_enqueue(self, pod):
        return self._answer("pre_enqueue", pod, None)

    def queue_key(self, pod):
        return self._answer("queue_key", pod, ())

    def strict_queue(self, pod):
        return self._answer("strict_queue", pod, None)

    def group(self, pod):
        return self._answer("group", pod, None)

    def evictable(self, state, pod, node_info):
        default = super().evictable(state, pod, node_info)
        return self._answer("evictable", pod, default, node_info=node_info)
