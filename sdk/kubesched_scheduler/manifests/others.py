"""Objects that are neither pods nor nodes. A plugin gets them as they were written."""

from collections.abc import Sequence

from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests.decoding import to_manifest
from kubesched_scheduler.manifests.entries import READ_KINDS, Entry

_NAMESPACED = {
    *READ_KINDS.keys() - {"Node", "PriorityClass", "RuntimeClass"},
    *("ConfigMap", "ControllerRevision", "CSIStorageCapacity", "Endpoints", "EndpointSlice"),
    *("Event", "HorizontalPodAutoscaler", "Ingress", "Lease", "NetworkPolicy"),
    *("PersistentVolumeClaim", "PodDisruptionBudget", "ResourceClaim", "ResourceClaimTemplate"),
    *("ResourceQuota", "Role", "RoleBinding", "Secret", "Service"),
}
_KNOWN_GROUPS = {"", "apps", "argoproj.io", "autoscaling", "batch", "policy"}


class Others:
    def __init__(self) -> None:
        self._found: list[ApiObject] = []

    def add(self, entry: Entry) -> None:
        # What has no name, such as a Kustomization, never reaches a cluster.
        if entry.address.name:
            version, kind = entry.stated
            typed = {"apiVersion": version or READ_KINDS.get(kind, "v1"), "kind": kind}
            identity = {key: entry.text("metadata", key) for key in ("namespace", "uid")}
            metadata = {k: v for k, v in entry.value["metadata"].items() if identity.get(k, True)}
            self._found.append(ApiObject.plain({**entry.value, **typed, "metadata": metadata}))

    def finish(self) -> list[ApiObject]:
        return as_applied(self._found)


def as_applied(objects: Sequence[ApiObject]) -> list[ApiObject]:
    """As after `kubectl apply`: a namespaced object has a namespace, and the later of two stays."""
    defined = {_namespaced_kind(o) for o in objects if o.kind == "CustomResourceDefinition"}
    kept = {}
    for found in objects:
        group = found.api_version.rpartition("/")[0]
        known = group in _KNOWN_GROUPS or group.endswith(".k8s.io")
        namespaced = (known and found.kind in _NAMESPACED) or (group, found.kind) in defined
        if namespaced and not found.namespace:
            manifest = to_manifest(found)
            manifest["metadata"]["namespace"] = "default"
            found = ApiObject.plain(manifest)
        kept[group, found.kind, found.address] = found
    return list(kept.values())


def _namespaced_kind(definition: ApiObject) -> tuple[str, str] | None:
    match to_manifest(definition).get("spec"):
        case {"scope": "Namespaced", "group": str(group), "names": {"kind": str(kind)}}:
            return group, kind
    return None
