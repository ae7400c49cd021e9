"""Runs GPU jobs from one queue for each pool of nodes, in order of arrival or shortest first.

- A pod chooses its pool, and so its queue, with the node selector `example.com/pool`.
- The pods of a Job that have the label `example.com/gang-size: "4"` start together or not at all.
- The annotation `example.com/expected-seconds` says how long a job is expected to run.

Before you use this in a cluster: the job at the head of a queue blocks those behind it, so a job
that is too large for its pool stops that pool until someone deletes the job. The shortest-first
order trusts each user's estimate, and a long job can wait for as long as shorter ones keep coming.
"""

import math
from dataclasses import dataclass
from typing import Literal

from kubesched import (
    MAX_NODE_SCORE,
    CycleState,
    Group,
    GroupPlugin,
    Handle,
    NodeInfo,
    Pod,
    PreEnqueuePlugin,
    QueueSortPlugin,
    ScorePlugin,
    Status,
)

GPU = "nvidia.com/gpu"
POOL = "example.com/pool"
JOB = "batch.kubernetes.io/job-name"
GANG_SIZE = "example.com/gang-size"
EXPECTED = "example.com/expected-seconds"


@dataclass
class Config:
    order: Literal["fifo", "shortest"] = "fifo"
    strict: bool = True
    """Whether a job that does not fit blocks the jobs behind it. If not, a large job can starve."""


def gang_size(pod: Pod) -> int:
    """Return how many pods must start together, or 0 if the label is not a number."""
    text = pod.metadata.labels.get(GANG_SIZE, "1")
    return int(text) if text.isdecimal() and len(text) < 7 else 0


def expected_seconds(pod: Pod) -> float:
    """Return the user's estimate. A job without a valid estimate counts as the longest."""
    try:
        seconds = float(pod.metadata.annotations.get(EXPECTED, ""))
    except ValueError:
        return math.inf
    return seconds if seconds >= 0 else math.inf


def percent_free(node_info: NodeInfo) -> int:
    """Return how much of the node's GPUs is free, from 0 to 100."""
    allocatable = node_info.node.status.allocatable.get(GPU)
    if not allocatable:
        return 0
    return max(0, 100 * (allocatable.value - node_info.requested[GPU].value) // allocatable.value)


class Plugin(PreEnqueuePlugin, QueueSortPlugin, GroupPlugin, ScorePlugin):
    watches = (Pod,)

    def __init__(self, config: Config, handle: Handle) -> None:
        self.config = config

    def pre_enqueue(self, pod: Pod) -> Status | None:
        size = gang_size(pod)
        if size == 0:
            return Status.unschedulable(f"the label {GANG_SIZE} must be a positive number")
        if size > 1 and not pod.metadata.labels.get(JOB):
            return Status.unschedulable(f"a pod with the label {GANG_SIZE} must belong to a Job")
        return None

    def queue_key(self, pod: Pod) -> tuple[float]:
        """Return the same key for every pod under `fifo`, because arrival breaks ties."""
        return (expected_seconds(pod) if self.config.order == "shortest" else 0,)

    def strict_queue(self, pod: Pod) -> str | None:
        return (pod.spec.node_selector.get(POOL) or None) if self.config.strict else None

    def group(self, pod: Pod) -> Group | None:
        job, size = pod.metadata.labels.get(JOB), gang_size(pod)
        return Group(job, size) if job and size > 1 else None

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        """Send a lone pod to the fullest node, to keep whole nodes free for the gangs.

        A gang's pods take the emptiest nodes, where they have the network to themselves.
        """
        free = node_info.cached(percent_free)
        return free if gang_size(pod) > 1 else MAX_NODE_SCORE - free
