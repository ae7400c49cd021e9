"""What a scheduler profile says about the plugins that are built into kube-scheduler."""

from dataclasses import dataclass

from kubesched import Pod
from kubesched.v1 import TopologySpreadConstraint

Weights = tuple[tuple[str, int], ...]
"""Pairs of a name and its weight."""

_FILTERS = (
    "NodeUnschedulable",
    "NodeName",
    "TaintToleration",
    "NodeAffinity",
    "NodePorts",
    "NodeResourcesFit",
    "VolumeRestrictions",
    "NodeVolumeLimits",
    "VolumeBinding",
    "VolumeZone",
    "PodTopologySpread",
    "InterPodAffinity",
    "DynamicResources",
)
_SCORES = (
    ("TaintToleration", 3),
    ("NodeAffinity", 2),
    ("NodeResourcesFit", 1),
    ("PodTopologySpread", 2),
    ("InterPodAffinity", 2),
    ("NodeResourcesBalancedAllocation", 1),
    ("ImageLocality", 1),
)


@dataclass(frozen=True)
class Settings:
    """The defaults are those of a scheduler that has no configuration file."""

    pre_filters: tuple[str, ...] = _FILTERS
    """The plugins whose PreFilter runs, in order."""
    filters: tuple[str, ...] = _FILTERS
    scores: Weights = _SCORES
    preempts: bool = True
    """Whether DefaultPreemption is enabled."""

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


DEFAULT = Settings()
