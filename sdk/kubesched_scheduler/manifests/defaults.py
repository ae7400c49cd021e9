"""What the API server fills in before a scheduler sees a pod or a node.

Each rule gets a checked message whose own fields are already defaulted, and changes it in place.
Nothing that is set is changed, so a dump from a cluster passes through as it is.
"""

from collections.abc import Callable
from copy import copy
from typing import Any

from kubesched._internal import PodSpec, Quantity, container_totals, is_pod_level_resource
from kubesched_scheduler.manifests.encoding import encode
from kubesched_scheduler.manifests.schema import FIELDS_BY_KEY

Manifest = dict[str, Any]

_CONTAINER = {
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
}
_FILE_MODE = {"defaultMode": 0o644}
_CONSTANTS: dict[str, Manifest] = {
    "AzureDiskVolumeSource": {
        "cachingMode": "ReadWrite",
        "fsType": "ext4",
        "kind": "Shared",
        "readOnly": False,
    },
    "ConfigMapVolumeSource": _FILE_MODE,
    "Container": _CONTAINER,
    "ContainerPort": {"protocol": "TCP"},
    "DownwardAPIVolumeSource": _FILE_MODE,
    "EphemeralContainer": _CONTAINER,
    "FileKeySelector": {"optional": False},
    "GRPCAction": {"service": ""},
    "HTTPGetAction": {"path": "/", "scheme": "HTTP"},
    "HostPathVolumeSource": {"type": ""},
    "ISCSIVolumeSource": {"iscsiInterface": "default"},
    "ObjectFieldSelector": {"apiVersion": "v1"},
    "PersistentVolumeClaimSpec": {"volumeMode": "Filesystem"},
    "PodSpec": {
        "dnsPolicy": "ClusterFirst",
        "enableServiceLinks": True,
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
    },
    "Probe": {
        "failureThreshold": 3,
        "periodSeconds": 10,
        "successThreshold": 1,
        "timeoutSeconds": 1,
    },
    "ProjectedVolumeSource": _FILE_MODE,
    "RBDVolumeSource": {"keyring": "/etc/ceph/keyring", "pool": "rbd", "user": "admin"},
    "ScaleIOVolumeSource": {"fsType": "xfs", "storageMode": "ThinProvisioned"},
    "SecretVolumeSource": _FILE_MODE,
    "ServiceAccountTokenProjection": {"expirationSeconds": 3600},
}
# The priorities that need no PriorityClass object to look up.
_PRIORITIES = {
    "": 0,
    "system-cluster-critical": 2_000_000_000,
    "system-node-critical": 2_000_001_000,
}


def apply_defaults(message: str, value: Manifest) -> None:
    if constants := _CONSTANTS.get(message):
        fields = FIELDS_BY_KEY[message]
        for key, default in constants.items():
            # Only a pointer tells an explicit zero from an unset field.
            if key not in value or (not value[key] and fields[key].shape != "pointer"):
                value[key] = copy(default)
    if rule := _RULES.get(message):
        rule(value)


def _pull_policy(image: str) -> str:
    name, _, digest = image.partition("@")
    _, _, tag = name.rpartition("/")[2].partition(":")
    return "Always" if tag == "latest" or (name and not tag and not digest) else "IfNotPresent"


def _container(container: Manifest) -> None:
    if not container.get("imagePullPolicy"):
        container["imagePullPolicy"] = _pull_policy(container.get("image", ""))


def _image_volume(source: Manifest) -> None:
    if not source.get("pullPolicy"):
        source["pullPolicy"] = _pull_policy(source.get("reference", ""))


def _volume(volume: Manifest) -> None:
    if volume.keys() <= {"name"}:
        volume["emptyDir"] = {}


def containers(spec: Manifest) -> list[Manifest]:
    return [*spec.get("containers", ()), *spec.get("initContainers", ())]


def _pod_spec(spec: Manifest) -> None:
    for container in containers(spec):
        resources = container.get("resources", {})
        if resources.get("limits"):
            resources["requests"] = resources["limits"] | resources.get("requests", {})
        if spec.get("hostNetwork"):
            for port in container.get("ports", ()):
                port["hostPort"] = port.get("hostPort") or port.get("containerPort", 0)
    if any(spec.get("resources", {}).values()):
        _pod_level_resources(spec)
    if account := spec.get("serviceAccountName") or spec.get("serviceAccount"):
        spec["serviceAccountName"] = spec["serviceAccount"] = account
    if (priority := _PRIORITIES.get(spec.get("priorityClassName", ""))) is not None:
        spec.setdefault("priority", priority)
        spec.setdefault("preemptionPolicy", "PreemptLowerPriority")


def _pod_level_resources(spec: Manifest) -> None:
    view = PodSpec(encode("PodSpec", spec))
    resources = spec["resources"]
    limits, requests = resources.get("limits", {}), resources.get("requests", {})
    for name, total in container_totals(view, lambda c: c.resources.limits).items():
        if name.startswith("hugepages-") and name not in requests:
            limits.setdefault(name, str(total))
    if not limits:
        return
    _request_the_containers_totals(view, requests)
    for name in filter(is_pod_level_resource, limits):
        requests.setdefault(name, limits[name])
    resources.update(limits=limits, requests=requests)


def _request_the_containers_totals(spec: PodSpec, requests: Manifest) -> None:
    for name, total in container_totals(spec, lambda c: c.resources.requests).items():
        if name in ("cpu", "memory"):
            requests.setdefault(name, str(total))


def complete_pod_level_resources(pod: Manifest) -> None:
    """Add what 1.37 gives a new pod after admission. A pod in an older dump stays without it."""
    spec = pod["spec"]
    if not (requests := spec.get("resources", {}).get("requests")):
        return
    view = PodSpec(encode("PodSpec", spec))
    _request_the_containers_totals(view, requests)
    for name, total in container_totals(view, lambda c: c.resources.limits).items():
        limited = (name in each.get("resources", {}).get("limits", ()) for each in containers(spec))
        if name in requests and all(limited):
            limit = max(total, Quantity(requests[name]))
            spec["resources"].setdefault("limits", {}).setdefault(name, str(limit))
    pod["status"]["qosClass"] = qos_class(spec)


def qos_class(spec: Manifest) -> str:
    pod_level = any(spec.get("resources", {}).values())
    amounts = [
        [Quantity(resources.get(side, {}).get(name, 0)) for side in ("requests", "limits")]
        for holder in ([spec] if pod_level else containers(spec))
        for resources in [holder.get("resources", {})]
        for name in ("cpu", "memory")
    ]
    if not any(request or limit for request, limit in amounts):
        return "BestEffort"
    fixed = all(limit and request == limit for request, limit in amounts)
    return "Guaranteed" if fixed else "Burstable"


def _pod(pod: Manifest) -> None:
    metadata = pod.setdefault("metadata", {})
    metadata["namespace"] = metadata.get("namespace") or "default"
    if "spec" not in pod:
        apply_defaults("PodSpec", pod.setdefault("spec", {}))
    status = pod.setdefault("status", {})
    status["phase"] = status.get("phase") or "Pending"
    status["qosClass"] = status.get("qosClass") or qos_class(pod["spec"])


def _node_spec(spec: Manifest) -> None:
    if spec.get("podCIDR") and not spec.get("podCIDRs"):
        spec["podCIDRs"] = [spec["podCIDR"]]
    elif spec.get("podCIDRs") and not spec.get("podCIDR"):
        spec["podCIDR"] = spec["podCIDRs"][0]


def _node_status(status: Manifest) -> None:
    if not status.get("allocatable") and status.get("capacity"):
        status["allocatable"] = dict(status["capacity"])


_RULES: dict[str, Callable[[Manifest], None]] = {
    "Container": _container,
    "EphemeralContainer": _container,
    "ImageVolumeSource": _image_volume,
    "NodeSpec": _node_spec,
    "NodeStatus": _node_status,
    "Pod": _pod,
    "PodSpec": _pod_spec,
    "Volume": _volume,
}
