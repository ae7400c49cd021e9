"""The plugins built into kube-scheduler 1.33. They are not simulated, but profiles name them."""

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
    "DynamicResources": ("preEnqueue", *_FILTER, "postFilter", "reserve", "preBind"),
    "DefaultPreemption": ("preEnqueue", "postFilter"),
    "NodeResourcesBalancedAllocation": _SCORE,
    "ImageLocality": ("score",),
    DEFAULT_BINDER: ("bind",),
}
"""The extension points that each implements."""

_WEIGHTS = {"TaintToleration": 3, "NodeAffinity": 2, "PodTopologySpread": 2, "InterPodAffinity": 2}

DEFAULTS = {name: _WEIGHTS.get(name, 1) for name in POINTS if name != "DynamicResources"}
"""The default `multiPoint` list, in order, with weights."""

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
