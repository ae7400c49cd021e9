"""A chart with a case for each thing that defaulting, admission or a controller does to a pod."""

VERSIONS = {
    **dict.fromkeys(("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"), "apps/v1"),
    **dict.fromkeys(("CronJob", "Job"), "batch/v1"),
    "HorizontalPodAutoscaler": "autoscaling/v2",
    "PriorityClass": "scheduling.k8s.io/v1",
    "RuntimeClass": "node.k8s.io/v1",
}


def named(kind, name, namespace=None, **fields):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": VERSIONS.get(kind, "v1"), "kind": kind, "metadata": metadata, **fields}


def container(name="app", **fields):
    return {"name": name, "image": "app:1", **fields}


def _sized(name="app", **resources):
    return container(name, resources=resources)


def template(case, annotations=None, **spec):
    metadata = {"labels": {"case": case}, "annotations": annotations or {}}
    return {"metadata": metadata, "spec": {"containers": [container()], **spec}}


def pod(case, namespace=None, **spec):
    made, body = named("Pod", case, namespace), template(case, **spec)
    return made | body | {"metadata": made["metadata"] | body["metadata"]}


def workload(kind, case, pod_spec=None, **spec):
    spec["template"] = template(case, **pod_spec or {})
    if kind in ("Job", "CronJob"):
        spec["template"]["spec"]["restartPolicy"] = "Never"
    elif kind != "ReplicationController":
        spec["selector"] = {"matchLabels": {"case": case}}
    if kind == "CronJob":
        spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": spec}}
    return named(kind, case, spec=spec)


def autoscaler(case, least, most):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": case}
    spec = {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most}
    return named("HorizontalPodAutoscaler", case, spec=spec)


def node(name, *taints, **labels):
    spec = {"taints": [{"key": key, "effect": "NoSchedule"} for key in taints]}
    return named("Node", name, spec=spec) | {"metadata": {"name": name, "labels": labels}}


NODES = [
    node("plain"),
    node("ssd", disk="ssd"),
    node("cordoned", "node.kubernetes.io/unschedulable"),
    node("offline", "node.kubernetes.io/network-unavailable"),
    node("dedicated", "dedicated"),
]

_NOT_READY = {"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute"}
_SANDBOX = {"key": "sandbox", "operator": "Equal", "value": "kata", "effect": "NoSchedule"}
_TOKEN_MOUNT = {"name": "own", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}
_TERM = {"topologyKey": "zone", "labelSelector": {}, "matchLabelKeys": ["pod-template-hash", "no"]}
_OTHERS = {"topologyKey": "zone", "labelSelector": {}, "mismatchLabelKeys": ["case"]}
_SPREAD = {
    "topologySpreadConstraints": [{**_TERM, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
    "affinity": {
        "podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [_TERM]},
        "podAntiAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [
                {"weight": 1, "podAffinityTerm": _OTHERS}
            ]
        },
    },
}
_ON_SSD = {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["ssd"]}]}
_REQUIRED = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [_ON_SSD]}}
_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1.5Gi"}}}
_APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"
_LIMITS = [
    {"type": "Container", "max": {"cpu": 2}, "min": {"ephemeral-storage": "1Mi"}},
    {"type": "PersistentVolumeClaim", "max": {"storage": "1Ti"}},
]
_DEFAULTS = {"type": "Container", "default": {"memory": "1Gi"}, "defaultRequest": {"cpu": 0.1}}

_FIELD = {"fieldRef": {"fieldPath": "metadata.name"}}
_VOLUMES = [
    {},
    {"hostPath": {"path": "/data"}},
    {"secret": {"secretName": "s"}},
    {"configMap": {"name": "c"}},
    {"downwardAPI": {"items": [{"path": "name", **_FIELD}]}},
    {"projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}},
    {"ephemeral": {"volumeClaimTemplate": {"spec": _CLAIM}}},
    {"azureDisk": {"diskName": "d", "diskURI": "https://example.com/d"}},
    {"rbd": {"monitors": ["m"], "image": "i"}},
    {"iscsi": {"targetPortal": "p", "iqn": "iqn.2001-04.com.example:disk", "lun": 0}},
    {"scaleIO": {"gateway": "g", "system": "s", "volumeName": "v"}},
]
_SPECS = {
    "images": {
        "containers": [
            container(f"c{index}", image=image)
            for index, image in enumerate(
                ["app:latest", "app:1", "localhost:5000/app", "app@sha256:" + "0" * 64]
            )
        ]
    },
    "limits": {
        "containers": [_sized(limits={"cpu": 1.5, "example.com/gpu": 2}, requests={"cpu": "0.1m"})],
        "initContainers": [_sized("init", limits={"memory": 129e6})],
    },
    "guaranteed": {"containers": [_sized(limits={"cpu": "1000m", "memory": "0.5Gi"})]},
    "pod limits": {
        "resources": {"limits": {"cpu": 4, "memory": "1Gi"}},
        "containers": [_sized(requests={"cpu": 1}), _sized("b", limits={"cpu": "500m"})],
    },
    "pod guaranteed": {"resources": {"limits": {"cpu": 4, "memory": "1Gi"}}},
    "pod requests": {
        "resources": {"requests": {"cpu": 3}},
        "containers": [_sized(limits={"cpu": 1, "memory": "1Gi"})],
    },
    "huge pages": {
        "resources": {"requests": {"cpu": 1}},
        "containers": [_sized(limits={"cpu": 1, "hugepages-2Mi": "4Mi"})],
    },
    "host network": {
        "hostNetwork": True,
        "containers": [container(ports=[{"containerPort": 80}])],
    },
    "probes": {
        "containers": [
            container(
                livenessProbe={"httpGet": {"port": "http"}},
                readinessProbe={"grpc": {"port": 80}, "periodSeconds": 0},
                env=[{"name": "NAME", "valueFrom": _FIELD}],
            )
        ]
    },
    "volumes": {
        "serviceAccountName": "default",
        "volumes": [{"name": f"v{i}", **source} for i, source in enumerate(_VOLUMES)],
    },
    "old account": {"priorityClassName": "system-node-critical", "serviceAccount": "old"},
}

_POLICIES = [
    named("PriorityClass", "usual", value=10, globalDefault=True),
    named("PriorityClass", "polite", value=1000, preemptionPolicy="Never"),
    named(
        "RuntimeClass",
        "kata",
        handler="kata",
        overhead={"podFixed": {"cpu": 0.25, "memory": "120Mi"}},
        scheduling={"nodeSelector": {"runtime": "kata"}, "tolerations": [_SANDBOX]},
    ),
    named("ServiceAccount", "puller", imagePullSecrets=[{"name": "registry"}]),
    named("ServiceAccount", "old"),
    named("ServiceAccount", "quiet", automountServiceAccountToken=False),
    named("Namespace", "bounded"),
    named("LimitRange", "bounds", "bounded", spec={"limits": _LIMITS}),
    named("Namespace", "sized"),
    named("LimitRange", "sizes", "sized", spec={"limits": [_DEFAULTS]}),
]
_PODS = [
    pod("bare"),
    *(pod(case.replace(" ", "-"), **spec) for case, spec in _SPECS.items()),
    pod("classed", priorityClassName="polite"),
    pod("critical", priorityClassName="system-cluster-critical"),
    pod("gated", schedulingGates=[{"name": "example.com/quota"}]),
    pod("tolerant", tolerations=[{"operator": "Exists"}]),
    pod("impatient", tolerations=[{**_NOT_READY, "tolerationSeconds": 5}]),
    pod("sandboxed", runtimeClassName="kata", nodeSelector={"disk": "ssd"}, tolerations=[_SANDBOX]),
    pod("covered", runtimeClassName="kata", tolerations=[{"key": "sandbox", "operator": "Exists"}]),
    pod("pulling", serviceAccountName="puller", initContainers=[container("init")]),
    pod("tokenless", serviceAccountName="quiet"),
    pod("insistent", serviceAccountName="quiet", automountServiceAccountToken=True),
    pod("mounted", containers=[container(volumeMounts=[_TOKEN_MOUNT])], volumes=[{"name": "own"}]),
    pod("bounded", "bounded", initContainers=[container("init", resources={"limits": {"cpu": 1}})]),
    pod("sized", "sized", containers=[container(resources={"requests": {"memory": "1Mi"}})]),
    pod("confined", annotations={f"{_APP_ARMOR}app": "localhost/strict"}),
]
_WORKLOADS = [
    (workload("Deployment", "paused", replicas=2, paused=True), 0),
    (workload("Deployment", "stopped", replicas=0), 0),
    (workload("Job", "suspended", suspend=True), 0),
    (workload("Deployment", "web", _SPREAD, replicas=3), 3),
    (workload("Deployment", "scaled"), 2),
    (workload("ReplicaSet", "set", {"priorityClassName": "polite"}), 1),
    (workload("ReplicationController", "old", replicas=2), 2),
    (
        workload(
            "StatefulSet",
            "store",
            {"volumes": [{"name": "data"}, {"name": "scratch"}]},
            replicas=2,
            ordinals={"start": 5},
            serviceName="stores",
            podManagementPolicy="Parallel",
            volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": _CLAIM}],
        ),
        2,
    ),
    (workload("DaemonSet", "agent", {"tolerations": [{**_NOT_READY, "tolerationSeconds": 5}]}), 3),
    (workload("DaemonSet", "network", {"hostNetwork": True}), 4),
    (workload("DaemonSet", "trimmer", {"affinity": {"nodeAffinity": _REQUIRED}}), 1),
    (workload("Job", "once"), 1),
    (workload("Job", "queue", parallelism=2), 2),
    (workload("Job", "short", parallelism=5, completions=2), 2),
    (
        workload(
            "Job",
            "indexed",
            {"initContainers": [container("init")]},
            parallelism=2,
            completions=4,
            completionMode="Indexed",
            backoffLimitPerIndex=1,
        ),
        2,
    ),
    (workload("CronJob", "yearly", parallelism=2), 2),
]

CHART = [
    *_POLICIES,
    *_PODS,
    *(manifest for manifest, _ in _WORKLOADS),
    autoscaler("stopped", 2, 5),
    autoscaler("scaled", 2, 5),
]
REPLICAS = {
    manifest["metadata"]["name"]: count
    for manifest, count in (*((each, 1) for each in _PODS), *_WORKLOADS)
}
"""How many pods have each value of the label `case`."""


FLAWED_POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: flawed
  labels:
    app: first
    app: second
spec:
  containers:
  - name: app
    image: app:1
    env:
    - name: PORT
      value: !!string 80
    - name: GREETING
      value: !!binary aGk=
"""
"""A pod with a repeated key and an unknown tag, which `kubectl apply` accepts."""
