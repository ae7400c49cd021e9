"""The fields of a KubeSchedulerConfiguration."""

from kubesched_scheduler.manifests.schema import declare

API_VERSION = "kubescheduler.config.k8s.io/v1"
KIND = "KubeSchedulerConfiguration"

POINTS = (
    "preEnqueue",
    "queueSort",
    "preFilter",
    "filter",
    "postFilter",
    "preScore",
    "score",
    "reserve",
    "permit",
    "preBind",
    "bind",
    "postBind",
)

POD_GROUP_POINTS = ("placementGenerate", "placementScore", "podGroupPostFilter")
"""Points of Kubernetes' own gang scheduling, from 1.36 on. They are accepted, and never run."""

_ARGS = {"apiVersion": "string", "kind": "string"}

SCHEMA = declare(
    KubeSchedulerConfiguration={
        "apiVersion": "string",
        "kind": "string",
        "parallelism": "positive",
        "leaderElection": "mapping",
        "clientConnection": "mapping",
        "enableProfiling": "bool",
        "enableContentionProfiling": "bool",
        "percentageOfNodesToScore": "percentage",
        "podInitialBackoffSeconds": "positive",
        "podMaxBackoffSeconds": "positive",
        "delayCacheUntilActive": "bool",
        "extenders": "list mapping",
        "profiles": "list Profile",
    },
    Profile={
        "schedulerName": "string",
        "percentageOfNodesToScore": "percentage",
        "plugins": "Plugins",
        "pluginConfig": "list PluginConfig",
    },
    Plugins=dict.fromkeys((*POINTS, *POD_GROUP_POINTS, "multiPoint"), "PluginSet"),
    PluginSet={"enabled": "list Plugin", "disabled": "list Plugin"},
    Plugin={"name": "string", "weight": "int32"},
    PluginConfig={"name": "string", "args": "mapping"},
    WasmArgs={
        "guestURL": "string",
        "guestConfig": "string",
        "logSeverity": "int32",
        "Args": "list string",
    },
    Extender={"managedResources": "list ManagedResource"},
    ManagedResource={"name": "string", "ignoredByScheduler": "bool"},
    NodeResourcesFitArgs={
        **_ARGS,
        "ignoredResources": "list string",
        "ignoredResourceGroups": "list string",
        "scoringStrategy": "ScoringStrategy",
    },
    ScoringStrategy={
        "type": "string",
        "resources": "list ResourceWeight",
        "requestedToCapacityRatio": "Ratio",
    },
    ResourceWeight={"name": "string", "weight": "int64"},
    Ratio={"shape": "list RatioPoint"},
    RatioPoint={"utilization": "int32", "score": "int32"},
    NodeResourcesBalancedAllocationArgs={**_ARGS, "resources": "list ResourceWeight"},
    NodeAffinityArgs={**_ARGS, "addedAffinity": "NodeAffinity"},
    PodTopologySpreadArgs={
        **_ARGS,
        "defaultConstraints": "list TopologySpreadConstraint",
        "defaultingType": "string",
    },
    InterPodAffinityArgs={
        **_ARGS,
        "hardPodAffinityWeight": "int32",
        "ignorePreferredTermsOfExistingPods": "bool",
    },
)
