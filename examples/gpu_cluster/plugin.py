"""A whole GPU cluster's policy: quotas that lend, gangs in one rack, fair share and backfill.

Each namespace is a team, with an ElasticQuota whose `min` is its guaranteed GPUs; see quota.py.
The pods of a Job with the label `example.com/gang-size: "4"` start together in one rack. A pod's
`activeDeadlineSeconds` is its time limit.

This plugin evicts pods. Try it first with `kubesched serve --dry-run-evictions`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from quota import Quotas

from kubesched import (
    CycleState,
    Group,
    GroupPlugin,
    Handle,
    NodeInfo,
    Pod,
    PreemptionPlugin,
    PreEnqueuePlugin,
    PreFilterPlugin,
    QueueSortPlugin,
    ScorePlugin,
    Status,
)

JOB, SIZE = "batch.kubernetes.io/job-name", "example.com/gang-size"
RACK, GPUS_PER_NODE = "topology.example.com/rack", 8


@dataclass
class Config:
    minimum_run: timedelta = timedelta(minutes=30)


class Plugin(
    QueueSortPlugin, GroupPlugin, PreEnqueuePlugin, PreFilterPlugin, ScorePlugin, PreemptionPlugin
):
    watches = (Pod, Quotas.watch)
    usage_half_life = timedelta(days=1)

    def __init__(self, config: Config, handle: Handle) -> None:
        self.config, self.handle, self.quotas = config, handle, Quotas(handle)

    def group(self, pod: Pod) -> Group | None:
        job, size = pod.metadata.labels.get(JOB), pod.metadata.labels.get(SIZE, "1")
        if job and size.isdecimal() and int(size) > 1:
            return Group(job, int(size), within=RACK, restart_after=timedelta(minutes=10))
        return None

    def pre_enqueue(self, pod: Pod) -> Status | None:
        if pod.metadata.labels.get(SIZE, "1") != "1" and not self.group(pod):
            return Status.unschedulable(f"the label {SIZE} must be the number of a Job's pods")
        return None

    def queue_key(self, pod: Pod) -> tuple[float]:
        """Fair share: the team that has lately used least, for its quota, goes first."""
        return (self.quotas.recent_use(pod.metadata.namespace),)

    def strict_queue(self, pod: Pod) -> str:
        """Within a team, a job overtakes only if its time limit shows that it delays nobody."""
        return pod.metadata.namespace

    def time_limit(self, pod: Pod) -> timedelta | None:
        seconds = pod.spec.active_deadline_seconds
        return timedelta(seconds=seconds) if seconds else None

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        if self.quotas.exceeds_maximum(state, pod):
            return Status.unschedulable_and_unresolvable("its team would exceed its maximum")
        return None

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        """Fill one node after another, to keep whole nodes free."""
        return min(100, 100 * node_info.cached(self.quotas.by_team).total() // GPUS_PER_NODE)

    def evictable(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Iterator[Pod]:
        """A team takes back its guarantee, but only from pods that have had their minimum run."""
        now = datetime.now(UTC)
        for other in self.quotas.must_yield(state, pod, node_info):
            if (safe_until := (other.status.start_time or now) + self.config.minimum_run) <= now:
                yield other
            else:
                self.handle.retry_at(safe_until)
