"""Objects that are neither pods nor nodes. A plugin gets them as they were written."""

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
_DEFINITION = "CustomResourceDefinition.apiextensions.k8s.io"


class Others:
    def __init__(self) -> None:
        # Each with its kind as `Entry` has it.
        self._found: list[tuple[str, ApiObject]] = []
        self._namespaced: set[str] = set()

    def add(self, entry: Entry) -> None:
        # What has no name, such as a Kustomization, never reaches a cluster.
        if entry.address.name:
            version, kind = entry.stated
            typed = {"apiVersion": version or READ_KINDS.get(kind, "v1"), "kind": kind}
            identity = {key: entry.text("metadata", key) for key in ("namespace", "uid")}
            metadata = {k: v for k, v in entry.value["metadata"].items() if identity.get(k, True)}
            self._found.append(
                (entry.kind, ApiObject.plain({**entry.value, **typed, "metadata": metadata}))
            )
        if entry.kind == _DEFINITION and entry.text("spec", "scope") == "Namespaced":
            kind, group = entry.text("spec", "names", "kind"), entry.text("spec", "group")
            self._namespaced.add(f"{kind}.{group}")

    def finish(self) -> list[ApiObject]:
        """Of two objects with one address, the later is kept, as `kubectl apply` would."""
        objects = {}
        for kind, found in self._found:
            name, _, group = kind.partition(".")
            built_in = name in _NAMESPACED and (not group or group.endswith(".k8s.io"))
            if not found.namespace and (built_in or kind in self._namespaced):
                manifest = to_manifest(found)
                manifest["metadata"]["namespace"] = "default"
                found = ApiObject.plain(manifest)
            objects[kind, found.address] = found
        return list(objects.values())
