"""Takes each answer about a group from the pod's annotations."""

from datetime import timedelta

from kubesched import (
    FilterPlugin,
    Group,
    GroupPlugin,
    Pod,
    PreemptionPlugin,
    PreEnqueuePlugin,
    PreFilterPlugin,
    Status,
)

NAMES = {"Status": Status, "Group": Group, "timedelta": timedelta}


class Plugin(PreEnqueuePlugin, GroupPlugin, PreFilterPlugin, FilterPlugin, PreemptionPlugin):
    """An annotation that is named for a hook is the Python expression that the hook returns."""

    watches = (Pod,)

    def __init__(self, config: str, handle):
        self.handle = handle

    def _answer(self, hook, pod, default=None, **more):
        source = pod.metadata.annotations.get(hook)
        names = NAMES | {"handle": self.handle, "pod": pod} | more
        return default if source is None else eval(source, names)

    def pre_enqueue(self, pod):
        return self._answer("pre_enqueue", pod)

    def group(self, pod):
        return self._answer("group", pod)

    def pre_filter(self, state, pod):
        return self._answer("pre_filter", pod)

    def filter(self, state, pod, node_info):
        return self._answer("filter", pod, node_info=node_info)

    def evictable(self, state, pod, node_info):
        default = super().evictable(state, pod, node_info)
        return self._answer("evictable", pod, default, node_info=node_info)
