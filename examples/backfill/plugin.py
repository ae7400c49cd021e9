"""Starts jobs in order of arrival, and lets a later job go first if that delays nobody's turn.

- `activeDeadlineSeconds` in a pod's spec is its time limit. The kubelet enforces it.
- A pod chooses its pool of nodes, and so its queue, with the node selector `example.com/pool`.
- The pods of a Job that have the label `example.com/gang-size: "4"` start together or not at all.
- With the annotation `example.com/gang-within`, they share that node label, such as a rack.

Before you use this in a cluster: a pod without a limit counts as running for ever. While the first
job waits for such a pod, no later job takes a node that the first job could use.
"""

from datetime import timedelta

from kubesched import Group, GroupPlugin, Pod, PreEnqueuePlugin, QueueSortPlugin, Status

POOL = "example.com/pool"
JOB = "batch.kubernetes.io/job-name"
GANG_SIZE = "example.com/gang-size"
WITHIN = "example.com/gang-within"


class Plugin(PreEnqueuePlugin, QueueSortPlugin, GroupPlugin):
    watches = (Pod,)

    def queue_key(self, pod: Pod) -> tuple[()]:
        return ()  # Arrival breaks ties.

    def strict_queue(self, pod: Pod) -> str:
        return pod.spec.node_selector.get(POOL) or "default"

    def time_limit(self, pod: Pod) -> timedelta | None:
        seconds = pod.spec.active_deadline_seconds
        return timedelta(seconds=seconds) if seconds else None

    def group(self, pod: Pod) -> Group | None:
        labels = pod.metadata.labels
        size = labels.get(GANG_SIZE, "")
        if not (size.isdecimal() and len(size) < 7 and int(size) and labels.get(JOB)):
            return None
        return Group(labels[JOB], int(size), within=pod.metadata.annotations.get(WITHIN) or None)

    def pre_enqueue(self, pod: Pod) -> Status | None:
        if GANG_SIZE in pod.metadata.labels and not self.group(pod):
            return Status.unschedulable(f"{GANG_SIZE} must be a positive number, on a Job's pod")
        return None
