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
    Plugins=dict.fromkeys((*POINTS, "multiPoint"), "PluginSet"),
    PluginSet={"enabled": "list Plugin", "disabled": "list Plugin"},
    Plugin={"name": "string", "weight": "int32"},
    PluginConfig={"name": "string", "args": "mapping"},
    WasmArgs={
        "guestURL": "string",
        "guestConfig": "string",
        "logSeverity": "int32",
        "Args": "list string",
    },
)
