"""The plugins built into kube-scheduler, by the names that profiles use.

Each that filters or scores has its facts in its own file in `stock.rules`. The others are here.
"""

from functools import cache

from kubesched_scheduler.stock import NEWEST, VERSIONS, Facts, Version, facts_of

DEFAULT_BINDER = "DefaultBinder"

_BEHIND_FEATURE_GATES = {
    "GangScheduling": (35, ("preEnqueue", "reserve", "permit")),
    "TopologyPlacementGenerator": (36, ("placementGenerate",)),
    "PodGroupPodsCount": (36, ("placementScore",)),
    "DeferredPodScheduling": (37, ("preFilter", "filter", "permit")),
}
"""The first Kubernetes 1.x that has each, and its extension points."""


@cache
def plugins(version: Version) -> dict[str, Facts]:
    """Return that version's plugins, in the order of its default `multiPoint` list."""
    return {
        "SchedulingGates": Facts(("preEnqueue",)),
        "PrioritySort": Facts(("queueSort",)),
        **facts_of(version),
        "DefaultPreemption": Facts(("preEnqueue", "postFilter")),
        DEFAULT_BINDER: Facts(("bind",)),
        **{
            name: Facts(points, enabled=False)
            for name, (first, points) in _BEHIND_FEATURE_GATES.items()
            if version.minor >= first
        },
    }


def default_weights(version: Version) -> dict[str, int]:
    """Return the default `multiPoint` list, in order, with weights."""
    return {name: facts.weight for name, facts in plugins(version).items() if facts.enabled}


DEFAULT_WEIGHTS = default_weights(NEWEST)
"""No known version gives another weight to a plugin that scores in it."""

POINTS = {name: facts.points for version in VERSIONS for name, facts in plugins(version).items()}
"""Every plugin that any known version has, with its extension points in the newest."""

SCHEDULER_PLUGINS = {
    "CapacityScheduling",
    "Coscheduling",
    "LoadVariationRiskBalancing",
    "LowRiskOverCommitment",
    "NetworkOverhead",
    "NodeResourceTopologyMatch",
    "NodeResourcesAllocatable",
    "Peaks",
    "PreemptionToleration",
    "QOSSort",
    "SySched",
    "TargetLoadPacking",
    "TopologicalSort",
}
"""The Go plugins of kubernetes-sigs/scheduler-plugins, which a profile may name without args."""
