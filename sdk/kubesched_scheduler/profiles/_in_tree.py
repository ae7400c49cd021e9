"""The plugins built into kube-scheduler, from 1.32 to 1.37, by the names that profiles use."""

from kubesched_scheduler.stock import DEFAULT

DEFAULT_BINDER = "DefaultBinder"

_FILTER = ("preFilter", "filter")
_SCORE = ("preScore", "score")

POINTS = {
    "SchedulingGates": ("preEnqueue",),
    "PrioritySort": ("queueSort",),
    "NodeUnschedulable": ("filter",),
    "NodeName": ("filter",),
    "TaintToleration": ("filter", *_SCORE),
    "NodeAffinity": (*_FILTER, *_SCORE),
    "NodePorts": _FILTER,
    "NodeResourcesFit": (*_FILTER, *_SCORE),
    "VolumeRestrictions": _FILTER,
    "NodeVolumeLimits": _FILTER,
    "VolumeBinding": (*_FILTER, *_SCORE, "reserve", "preBind"),
    "VolumeZone": _FILTER,
    "PodTopologySpread": (*_FILTER, *_SCORE),
    "InterPodAffinity": (*_FILTER, *_SCORE),
    "DynamicResources": ("preEnqueue", *_FILTER, "postFilter", "score", "reserve", "preBind"),
    "DefaultPreemption": ("preEnqueue", "postFilter"),
    "NodeResourcesBalancedAllocation": _SCORE,
    "ImageLocality": ("score",),
    DEFAULT_BINDER: ("bind",),
    "NodeDeclaredFeatures": _FILTER,
}
"""The extension points that each implements."""

NEED_PREPARING = {
    ("preFilter", "filter"): (
        *("NodePorts", "NodeResourcesFit", "VolumeRestrictions", "VolumeBinding"),
        *("PodTopologySpread", "InterPodAffinity"),
    ),
    ("preScore", "score"): ("TaintToleration", "PodTopologySpread", "InterPodAffinity"),
}
"""The plugins that fail at the second of these points unless they have run at the first."""

# DynamicResources scores from 1.35 on. Earlier schedulers accept its weight, and do not use it.
_WEIGHTS = dict(DEFAULT.scores) | {"DynamicResources": 2}

DEFAULTS = {name: _WEIGHTS.get(name, 1) for name in POINTS if name != "NodeDeclaredFeatures"}
"""The default `multiPoint` list of 1.34, in order, with weights."""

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
