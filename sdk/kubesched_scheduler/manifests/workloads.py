"""The pods that the controllers make for workloads, by pkg/controller in k8s.io/kubernetes."""

import marshal
import sys
import zlib
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from kubesched._internal import Node, Pod
from kubesched.helpers import matches_required_node_affinity, untolerated_taints
from kubesched_scheduler.manifests import limits, training
from kubesched_scheduler.manifests.checking import Checker
from kubesched_scheduler.manifests.defaults import Manifest, containers
from kubesched_scheduler.manifests.encoding import encode
from kubesched_scheduler.manifests.entries import Entry
from kubesched_scheduler.manifests.objects import check_object, controller_reference
from kubesched_scheduler.manifests.problems import FieldError, FieldPath
from kubesched_scheduler.manifests.scalars import as_mapping
from kubesched_scheduler.manifests.schema import declare

# Only what decides the pods. Other fields are passed over.
_SCHEMA = declare(
    Workload={"metadata": "ObjectMeta", "spec": "WorkloadSpec", "status": "WorkloadStatus"},
    WorkloadSpec={
        **dict.fromkeys(("replicas", "parallelism", "completions"), "count"),
        **dict.fromkeys(("backoffLimit", "backoffLimitPerIndex", "maxFailedIndexes"), "count"),
        "activeDeadlineSeconds": "int64",
        "completionMode": "string",
        "jobTemplate": "Workload",
        "manualSelector": "bool",
        "ordinals": "Ordinals",
        "paused": "bool",
        "podFailurePolicy": "FailurePolicy",
        "podReplacementPolicy": "string",
        "selector": "LabelSelector",
        "serviceName": "string",
        "suspend": "bool",
        "volumeClaimTemplates": "list PersistentVolumeClaimTemplate",
        # JobSet's and Kubeflow's.
        "failurePolicy": "FailurePolicy",
        "replicatedJobs": "list ReplicatedJob",
        "runPolicy": "WorkloadSpec",
        "startupPolicy": "StartupPolicy",
    },
    FailurePolicy={"maxRestarts": "count", "rules": "list FailureRule"},
    FailureRule={
        **dict.fromkeys(("onJobFailureReasons", "targetReplicatedJobs"), "list string"),
        "action": "string",
        "onExitCodes": "ExitCodes",
        "onPodConditions": "list PodCondition",
    },
    ExitCodes={"operator": "string", "values": "list int32"},
    ReplicatedJob={
        "name": "string",
        "replicas": "count",
        "template": "Workload",
        "dependsOn": "list Dependency",
    },
    Dependency={"name": "string", "status": "string"},
    StartupPolicy={"startupPolicyOrder": "string"},
    Autoscaler={"spec": "AutoscalerSpec"},
    AutoscalerSpec={"minReplicas": "count", "maxReplicas": "count"},
    Ordinals={"start": "count"},
    WorkloadStatus={"succeeded": "count", "conditions": "list PodCondition"},
)
_TEMPLATE_PATHS = {
    "CronJob": ("spec", "jobTemplate", "spec", "template"),
    "PodTemplate": ("template",),
}
_DAEMON_TOLERATIONS = {
    "not-ready": "NoExecute",
    "unreachable": "NoExecute",
    "disk-pressure": "NoSchedule",
    "memory-pressure": "NoSchedule",
    "pid-pressure": "NoSchedule",
    "unschedulable": "NoSchedule",
}
# The label by which each ReplicaSet of a workload selects its own pods.
REVISION_LABELS = {"Deployment": "pod-template-hash", "Rollout": "rollouts-pod-template-hash"}
_INDEX = "batch.kubernetes.io/job-completion-index"
# A CronJob names each Job after the minute it was due, counted from 1970.
_MINUTE = 29_000_000

Bounds = tuple[int, int]
UNBOUNDED = 0, sys.maxsize
Replicas = bool | Literal["all"]
"""Whether a workload gives each pod that it starts at once. "all" adds a Job's later pods."""
Replica = int | str | tuple[int, int, int | None]
"""A pod's number, a DaemonSet's node, or else the numbers of a part, of its copy and of its pod."""


class Workload(NamedTuple):
    kind: str
    name: str
    uid: str
    spec: Manifest
    status: Manifest
    template: bytes
    """A checked pod, marshalled: small to keep, and quick to copy."""
    parts: Sequence[tuple["Workload", int]] = ()
    """For a training job, in place of a template: each kind of pod, and its number of copies."""


def has_template(entry: Entry) -> bool:
    """A Rollout may borrow another workload's template in place of its own."""
    known = entry.kind in _CONTROLLERS or entry.kind in training.KINDS
    return known and not entry.text("spec", "workloadRef", "name")


def hides_pods(entry: Entry) -> bool:
    """Whether a custom resource seems to start pods."""
    return ("." in entry.kind or entry.kind == "Rollout") and _names_image(entry.value.get("spec"))


def _names_image(value: object) -> bool:
    if isinstance(value, list):
        return any(map(_names_image, value))
    if not isinstance(value, dict):
        return False
    own = isinstance(value.get("image"), str) or "workloadRef" in value
    return own or any(map(_names_image, value.values()))


def read_fields(value: object, path: FieldPath = ()) -> Manifest:
    """Return a workload without its pod templates, or raise FieldError."""
    return Checker(_SCHEMA).message("Workload", value, path)


def read_workload(checker: Checker, entry: Entry, position: int) -> Workload:
    fields = read_fields(entry.value, entry.path)
    metadata = checker.message("ObjectMeta", entry.value.get("metadata"), (*entry.path, "metadata"))
    if not (metadata.get("name") or metadata.get("generateName")):
        raise FieldError((*entry.path, "metadata", "name"), "missing: give the object a name")
    name = metadata.get("name") or f"{metadata['generateName']}{position:05}"
    spec, status = fields.get("spec", {}), fields.get("status", {})
    workload = Workload(entry.kind, name, metadata.get("uid", ""), spec, status, b"")
    if entry.kind not in training.KINDS:
        path = _TEMPLATE_PATHS.get(entry.kind, ("spec", "template"))
        pod = _template(checker, entry, entry.value, entry.path, path)
        return workload._replace(template=marshal.dumps(pod))
    parts = []
    for part in training.parts(entry, spec):
        pod = _template(checker, entry, part.holder, part.path, part.to_template)
        pod["metadata"]["annotations"] |= part.annotations
        template = marshal.dumps(pod)
        parts.append((Workload(part.kind, part.name, "", part.spec, {}, template), part.copies))
    return workload._replace(parts=parts)


def _template(
    checker: Checker, entry: Entry, holder: object, path: FieldPath, keys: Sequence[str]
) -> Manifest:
    template = as_mapping(holder, path)
    for key in keys:
        path = (*path, key)
        template = as_mapping(template.get(key), path)
    if not template:
        raise FieldError(path, f"missing: a {entry.stated.kind} needs a pod template")
    pod = check_object(checker, template, "Pod", path)
    copied: Manifest = {"labels": {}, "annotations": {}, "finalizers": []}
    pod["metadata"] = {key: pod["metadata"].get(key, empty) for key, empty in copied.items()}
    pod["metadata"]["namespace"] = entry.address.namespace
    return pod


def read_bounds(entry: Entry) -> Bounds:
    """Those of a HorizontalPodAutoscaler. A chart that has one states no replicas."""
    spec = Checker(_SCHEMA).message("Autoscaler", entry.value, entry.path).get("spec", {})
    return spec.get("minReplicas", 1), spec.get("maxReplicas", UNBOUNDED[1])


def samples(workload: Workload) -> Sequence[Replica | None]:
    """Return one pod for each of the workload's templates, which stands for all of its replicas."""
    return [(index, 0, None) for index in range(len(workload.parts))] or [None]


def wanted_replicas(
    workload: Workload, nodes: Sequence[Node] | None, bounds: Bounds, which: Replicas = True
) -> Sequence[Replica]:
    """Return the pods that the controller would start."""
    spec = workload.spec
    if workload.kind == "DaemonSet" and nodes is not None:
        pod = Pod(encode("Pod", make_pod(workload, None)))
        return [node.metadata.name for node in nodes if _runs_daemon(pod, node)]
    if not workload.parts:
        return _numbers(workload, bounds, which)
    if _has_ended(workload) or spec.get("suspend") or spec.get("runPolicy", {}).get("suspend"):
        return ()
    every = (
        (index, copy, number)
        for index, (part, copies) in enumerate(workload.parts)
        if (numbers := _numbers(part, UNBOUNDED, which))
        for copy in range(copies)
        for number in numbers
    )
    return list(islice(every, limits.MAX_REPLICAS + 1))


def _numbers(workload: Workload, bounds: Bounds, which: Replicas) -> range:
    spec = workload.spec
    if workload.kind not in ("Job", "CronJob"):
        # A new Deployment that is paused starts nothing, and an autoscaler leaves 0 alone.
        start, count = _first(workload), 0 if spec.get("paused") else spec.get("replicas", 1)
        return range(start, start + (count and min(max(count, bounds[0]), bounds[1])))
    job = spec.get("jobTemplate", {}).get("spec", spec)
    done, parallelism = workload.status.get("succeeded", 0), job.get("parallelism", 1)
    if _has_ended(workload) or spec.get("suspend") or job.get("suspend") or not parallelism:
        return range(0)
    # Without `completions`, the first success ends the work.
    end = job.get("completions", 0 if done else parallelism)
    return range(done, end if which == "all" else min(done + parallelism, end))


def _has_ended(workload: Workload) -> bool:
    return any(
        condition.get("type") in ("Complete", "Completed", "Succeeded", "Failed")
        and condition.get("status") == "True"
        for condition in workload.status.get("conditions", ())
    )


def make_pod(workload: Workload, replica: Replica | None) -> Manifest:
    """Return one of `wanted_replicas` or of `samples`."""
    if isinstance(replica, tuple):
        return _pod_of_part(workload, *replica)
    if workload.parts:
        return _pod_of_part(workload, 0, 0, None)
    pod: Manifest = marshal.loads(workload.template)
    name = workload.name if replica is None else f"{workload.name}-{replica}"
    _CONTROLLERS[workload.kind](workload, pod, _first(workload) if replica is None else replica)
    pod["metadata"]["name"] = name
    return pod


def _pod_of_part(whole: Workload, index: int, copy: int, number: int | None) -> Manifest:
    part, copies = whole.parts[index]
    name = f"{whole.name}-{part.name}"
    if whole.kind == training.JOB_SET:
        pod = make_pod(part._replace(name=f"{name}-{copy}"), number)
        before = sum(each for _, each in whole.parts[:index])
        total = sum(each for _, each in whole.parts)
        training.label_for_job_set(
            pod, whole.name, part.name, (copy, copies), (before + copy, total)
        )
    else:
        pod = make_pod(part._replace(name=name), number)
        training.label_for_kubeflow(pod, whole.kind, whole.name, whole.uid, part.name, number or 0)
    return pod


def _first(workload: Workload) -> int:
    return int(workload.spec.get("ordinals", {}).get("start", 0))


def _hash(pod: Manifest) -> str:
    """It looks like the controllers' hash, and changes with the template as theirs does."""
    digits = str(zlib.crc32(encode("Pod", pod)))
    return digits.translate(str.maketrans("0123456789", "456789bcdf"))


def _own(pod: Manifest, kind: str, name: str, uid: str = "") -> str:
    """Give the pod its controller, and return that one's uid."""
    metadata = pod["metadata"]
    owner = controller_reference(kind, name, metadata["namespace"])
    owner |= {"uid": uid or owner["uid"], "blockOwnerDeletion": True}
    metadata |= {"generateName": f"{name}-", "ownerReferences": [owner]}
    return str(owner["uid"])


def _replica_set(workload: Workload, pod: Manifest, replica: int | str) -> None:
    _own(pod, workload.kind, workload.name, workload.uid)


def _deployment(workload: Workload, pod: Manifest, replica: int | str) -> None:
    revision = pod["metadata"]["labels"][REVISION_LABELS[workload.kind]] = _hash(pod)
    _own(pod, "ReplicaSet", f"{workload.name}-{revision}")


def _stateful_set(workload: Workload, pod: Manifest, replica: int | str) -> None:
    name, spec = f"{workload.name}-{replica}", pod["spec"]
    pod["metadata"]["labels"] |= {
        "controller-revision-hash": f"{workload.name}-{_hash(pod)}",
        "statefulset.kubernetes.io/pod-name": name,
        "apps.kubernetes.io/pod-index": str(replica),
    }
    templates = workload.spec.get("volumeClaimTemplates", ())
    claims = [template.get("metadata", {}).get("name", "") for template in templates]
    spec["volumes"] = [
        *({"name": c, "persistentVolumeClaim": {"claimName": f"{c}-{name}"}} for c in claims),
        *(volume for volume in spec.get("volumes", ()) if volume.get("name") not in claims),
    ]
    spec |= {"hostname": name, "subdomain": workload.spec.get("serviceName", "")}
    _replica_set(workload, pod, replica)


def _daemon_set(workload: Workload, pod: Manifest, replica: int | str) -> None:
    spec = pod["spec"]
    labels = {"controller-revision-hash": _hash(pod), "pod-template-generation": "1"}
    pod["metadata"]["labels"] |= labels
    network = {"network-unavailable": "NoSchedule"} if spec.get("hostNetwork") else {}
    tolerations = spec.setdefault("tolerations", [])
    for name, effect in (_DAEMON_TOLERATIONS | network).items():
        added = {"key": f"node.kubernetes.io/{name}", "operator": "Exists", "effect": effect}
        alike = [toleration for toleration in tolerations if added.items() <= toleration.items()]
        for toleration in alike:
            toleration.pop("tolerationSeconds", None)
        if not alike:
            tolerations.append(added)
    if isinstance(replica, str):
        field = {"key": "metadata.name", "operator": "In", "values": [replica]}
        affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
        required = {"nodeSelectorTerms": [{"matchFields": [field]}]}
        affinity["requiredDuringSchedulingIgnoredDuringExecution"] = required
    _replica_set(workload, pod, replica)


def _runs_daemon(pod: Pod, node: Node) -> bool:
    return (
        pod.spec.node_name in ("", node.metadata.name)
        and matches_required_node_affinity(pod, node)
        and not untolerated_taints(pod, node)
    )


def _job(workload: Workload, pod: Manifest, replica: int | str) -> None:
    metadata, name = pod["metadata"], workload.name
    uid = _own(pod, "Job", name, workload.uid)
    metadata["finalizers"].append("batch.kubernetes.io/job-tracking")
    if not workload.spec.get("manualSelector"):
        for prefix in ("", "batch.kubernetes.io/"):
            metadata["labels"].setdefault(f"{prefix}job-name", name)
            metadata["labels"].setdefault(f"{prefix}controller-uid", uid)
    if workload.spec.get("completionMode") != "Indexed":
        return
    metadata["labels"][_INDEX] = metadata["annotations"][_INDEX] = str(replica)
    if "backoffLimitPerIndex" in workload.spec:
        metadata["annotations"]["batch.kubernetes.io/job-index-failure-count"] = "0"
    pod["spec"]["hostname"], metadata["generateName"] = f"{name}-{replica}", f"{name}-{replica}-"
    source = {"fieldRef": {"apiVersion": "v1", "fieldPath": f"metadata.labels['{_INDEX}']"}}
    for container in containers(pod["spec"]):
        variables = container.setdefault("env", [])
        if all(variable.get("name") != "JOB_COMPLETION_INDEX" for variable in variables):
            variables.append({"name": "JOB_COMPLETION_INDEX", "valueFrom": source})


def _cron_job(workload: Workload, pod: Manifest, replica: int | str) -> None:
    spec = workload.spec["jobTemplate"]["spec"]
    _job(workload._replace(name=f"{workload.name}-{_MINUTE}", uid="", spec=spec), pod, replica)


_CONTROLLERS: dict[str, Callable[[Workload, Manifest, int | str], None]] = {
    "CronJob": _cron_job,
    "DaemonSet": _daemon_set,
    "Deployment": _deployment,
    "Job": _job,
    "PodTemplate": lambda workload, pod, replica: None,
    "ReplicaSet": _replica_set,
    "ReplicationController": _replica_set,
    "Rollout": _deployment,
    "StatefulSet": _stateful_set,
}
