"""What a scheduler may do, and which pods it leaves alone."""

import math
from dataclasses import dataclass

from kubesched import Pod
from kubesched_scheduler.cluster import FINISHED_PHASES
from kubesched_scheduler.cycle import Profile

Profiles = Profile | dict[str, Profile]
"""One profile for all pods, or one for each scheduler name."""
OUR_GATE = "kubesched.io/queue"
"""A scheduling gate that hides a pod from the real scheduler, and not from our own queue."""


@dataclass(frozen=True)
class Options:
    fit: bool = True
    """Whether the stock filters apply."""
    preempt: bool = True
    retries: bool = True
    """Whether a pod that has failed stays in the queue."""
    timed: bool = True
    """Whether time passes for the plugin, so that `handle.retry_at` counts."""
    served: bool = False
    """Whether a real scheduler binds the pods, and places those that need no plan."""
    dry_run: bool = False
    evictions_per_second: float = math.inf
    evicts_any: bool = False
    """Whether a `PreemptionPlugin` may evict the pods of other schedulers."""


def reason_to_skip(pod: Pod, profile: Profile | None) -> str | None:
    """Return why the scheduler leaves a pod alone, if it does."""
    if pod.spec.node_name:
        return f"already on node {pod.spec.node_name}"
    if profile is None:
        return f'no profile has the schedulerName "{pod.spec.scheduler_name}"'
    if pod.metadata.deletion_timestamp:
        return "being deleted"
    if pod.status.phase in FINISHED_PHASES:
        return f"finished ({pod.status.phase})"
    if gates := [gate.name for gate in pod.spec.scheduling_gates if gate.name != OUR_GATE]:
        return f"waiting for its scheduling gates: {', '.join(gates)}"
    return None


def has_our_gate(pod: Pod) -> bool:
    return any(gate.name == OUR_GATE for gate in pod.spec.scheduling_gates)


def is_unschedulable(pod: Pod) -> bool:
    """Return whether the real scheduler has tried the pod, and has not placed it."""
    return any(
        (each.type, each.status) == ("PodScheduled", "False") and each.reason != "SchedulingGated"
        for each in pod.status.conditions
    )
