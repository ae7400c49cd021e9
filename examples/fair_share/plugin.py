"""Gives the next free room to the namespace that has used least, with three rules about time.

- A pod that has waited for a day goes first, whatever its namespace has used.
- A pod of higher priority evicts only pods that have run for ten minutes.
- A pod with the label `example.com/queue: night` starts only from 22:00 to 06:00 UTC.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from kubesched import (
    CycleState,
    Handle,
    NodeInfo,
    Pod,
    PreemptionPlugin,
    PreEnqueuePlugin,
    QueueSortPlugin,
    Status,
)

QUEUE = "example.com/queue"
DUSK, DAWN = 22, 6


@dataclass
class Config:
    resource: str = "nvidia.com/gpu"
    """The resource whose use counts."""
    patience: timedelta = timedelta(days=1)
    min_run_time: timedelta = timedelta(minutes=10)


class Plugin(QueueSortPlugin, PreEnqueuePlugin, PreemptionPlugin):
    watches = (Pod,)
    usage_half_life = timedelta(days=7)

    def __init__(self, config: Config, handle: Handle) -> None:
        self.config, self.handle = config, handle

    def has_passed(self, span: timedelta, since: datetime | None) -> bool:
        """Return whether the span is over. If it is not, have the hook asked again when it is."""
        now = datetime.now(UTC)
        end = (since or now) + span
        if now < end:
            self.handle.retry_at(end)
        return now >= end

    def queue_key(self, pod: Pod) -> tuple[float, ...]:
        if self.has_passed(self.config.patience, pod.metadata.creation_timestamp):
            return (0,)
        return 1, self.handle.usage(pod.metadata.namespace)[self.config.resource]

    def evictable(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> list[Pod]:
        lower = super().evictable(state, pod, node_info)
        return [x for x in lower if self.has_passed(self.config.min_run_time, x.status.start_time)]

    def pre_enqueue(self, pod: Pod) -> Status | None:
        if pod.metadata.labels.get(QUEUE) != "night":
            return None
        now = datetime.now(UTC)
        is_day = DAWN <= now.hour < DUSK
        change = now.replace(hour=DUSK if is_day else DAWN, minute=0, second=0, microsecond=0)
        self.handle.retry_at(change if change > now else change + timedelta(days=1))
        return Status.unschedulable(f"the night queue opens at {DUSK}:00 UTC") if is_day else None
