"""A baseline for the guide: one queue in order of arrival, with the same gangs and racks."""

from kubesched import Group, GroupPlugin, Pod, QueueSortPlugin

JOB, SIZE = "batch.kubernetes.io/job-name", "example.com/gang-size"
RACK = "topology.example.com/rack"


class Plugin(QueueSortPlugin, GroupPlugin):
    watches = (Pod,)

    def group(self, pod: Pod) -> Group | None:
        labels = pod.metadata.labels
        size = int(labels.get(SIZE, "1"))
        return Group(labels[JOB], size, within=RACK) if size != 1 else None

    def queue_key(self, pod: Pod) -> tuple[()]:
        return ()

    def strict_queue(self, pod: Pod) -> str:
        return "all"
