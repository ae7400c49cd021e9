"""Has every hook that may ask about time, and takes each answer from the pod's annotations."""

from datetime import UTC, datetime, timedelta

from kubesched import (
    FilterPlugin,
    Group,
    GroupPlugin,
    Pod,
    PreEnqueuePlugin,
    PreFilterPlugin,
    QueueSortPlugin,
    Status,
)


class Plugin(PreEnqueuePlugin, QueueSortPlugin, GroupPlugin, PreFilterPlugin, FilterPlugin):
    """An annotation that is named for a hook is the Python expression that the hook returns."""

    watches = (Pod,)
    usage_half_life = timedelta(hours=10)

    def __init__(self, config: str, handle):
        self.handle = handle

    def _answer(self, hook, pod, default=None):
        def waits(seconds):
            """Return whether the pod is younger than this, and if so ask to be called again."""
            end = pod.metadata.creation_timestamp + timedelta(seconds=seconds)
            return datetime.now(UTC) < end and not self.handle.retry_at(end)

        def closed(seconds):
            return Status.unschedulable("not yet") if waits(seconds) else None

        def used(resource="cpu"):
            return self.handle.usage(self.account(pod))[resource]

        source = pod.metadata.annotations.get(hook)
        names = {"handle": self.handle, "waits": waits, "closed": closed, "used": used}
        given = {"Group": Group, "Status": Status, "datetime": datetime, "timedelta": timedelta}
        return default if source is None else eval(source, names | given | {"UTC": UTC})

    def pre_enqueue(self, pod):
        return self._answer("pre_enqueue", pod)

    def queue_key(self, pod):
        return self._answer("queue_key", pod, ())

    def strict_queue(self, pod):
        return pod.metadata.annotations.get("queue")

    def time_limit(self, pod):
        hours = self._answer("hours", pod)
        return None if hours is None else timedelta(hours=hours)

    def account(self, pod):
        return pod.metadata.annotations.get("account", "nobody")

    def group(self, pod):
        return self._answer("group", pod)

    def pre_filter(self, state, pod):
        return self._answer("pre_filter", pod)

    def filter(self, state, pod, node_info):
        return self._answer("filter", pod)
