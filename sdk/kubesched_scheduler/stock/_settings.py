"""What a scheduler profile says about the plugins that are built into kube-scheduler."""

from dataclasses import dataclass

from kubesched import Pod
from kubesched.v1 import TopologySpreadConstraint
from kubesched_scheduler.stock._version import Version

Weights = tuple[tuple[str, int], ...]
"""Pairs of a name and its weight."""


@dataclass(frozen=True)
class Settings:
    """`defaults` gives those of a scheduler that has no configuration file."""

    version: Version
    pre_filters: tuple[str, ...]
    """The plugins whose PreFilter runs, in order."""
    filters: tuple[str, ...]
    scores: Weights
    preempts: bool = True
    """Whether DefaultPreemption is enabled."""
    lenient: bool = False
    """Whether to overlook what a hand-written input leaves out: a node's room, or a pod's claim."""

    # NodeResourcesFit
    ignored_resources: frozenset[str] = frozenset()
    ignored_resource_groups: frozenset[str] = frozenset()
    strategy: str = "LeastAllocated"
    scored_resources: Weights = (("cpu", 1), ("memory", 1))
    ratio_shape: tuple[tuple[int, int], ...] = ()
    """For RequestedToCapacityRatio: each point's utilization, and its score from 0 to 10."""

    # NodeResourcesBalancedAllocation
    balanced_resources: tuple[str, ...] = ("cpu", "memory")

    # NodeAffinity
    added_affinity: Pod | None = None
    """A pod that has nothing but the profile's `addedAffinity`, for the helpers to match."""

    # PodTopologySpread
    default_constraints: tuple[TopologySpreadConstraint, ...] | None = None
    """None stands for the system's defaults."""

    # InterPodAffinity
    hard_pod_affinity_weight: int = 1
    ignore_preferred_terms_of_existing_pods: bool = False
