"""Objects that are neither pods nor nodes.

They stay as they were written, except for the few things that the API server fills in and that
decide where a pod can go: the namespace, a Namespace's name label, a claim's default storage
class, and a ReplicationController's selector.
"""

from collections.abc import Iterable, Sequence

from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests.decoding import to_manifest
from kubesched_scheduler.manifests.defaults import Manifest
from kubesched_scheduler.manifests.entries import READ_KINDS, Entry

_CLUSTER_SCOPED = {
    "CSIDriver": "storage.k8s.io/v1",
    "CSINode": "storage.k8s.io/v1",
    "DeviceClass": "resource.k8s.io/v1",
    "DeviceTaintRule": "resource.k8s.io/v1",
    "Namespace": "v1",
    "Node": "v1",
    "PersistentVolume": "v1",
    "PriorityClass": "scheduling.k8s.io/v1",
    "ResourceSlice": "resource.k8s.io/v1",
    "RuntimeClass": "node.k8s.io/v1",
    "StorageClass": "storage.k8s.io/v1",
    "VolumeAttachment": "storage.k8s.io/v1",
}
_USUAL_VERSIONS = {
    **READ_KINDS,
    **_CLUSTER_SCOPED,
    **dict.fromkeys(("ResourceClaim", "ResourceClaimTemplate"), "resource.k8s.io/v1"),
    "PodDisruptionBudget": "policy/v1",
}
NAMESPACED = {
    *READ_KINDS.keys() - _CLUSTER_SCOPED.keys(),
    *("ConfigMap", "ControllerRevision", "CSIStorageCapacity", "Endpoints", "EndpointSlice"),
    *("Event", "HorizontalPodAutoscaler", "Ingress", "Lease", "NetworkPolicy"),
    *("PersistentVolumeClaim", "PodDisruptionBudget", "ResourceClaim", "ResourceClaimTemplate"),
    *("ResourceQuota", "Role", "RoleBinding", "Secret", "Service"),
}
_KNOWN_GROUPS = {"", "apps", "argoproj.io", "autoscaling", "batch", "policy"}
_FILLED_KINDS = ("Namespace", "PersistentVolumeClaim", "ReplicationController")
_DEFAULT_CLASS_MARKS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)
_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"


class Others:
    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._found: list[ApiObject] = []

    def add(self, entry: Entry) -> None:
        # What has no name, such as a Kustomization, never reaches a cluster.
        if entry.address.name:
            version, kind = entry.stated
            typed = {"apiVersion": version or _USUAL_VERSIONS.get(kind, "v1"), "kind": kind}
            identity = {key: entry.text("metadata", key) for key in ("namespace", "uid")}
            metadata = {k: v for k, v in entry.value["metadata"].items() if identity.get(k, True)}
            self._found.append(ApiObject.plain({**entry.value, **typed, "metadata": metadata}))

    def finish(self, implied: Iterable[ApiObject] = ()) -> list[ApiObject]:
        """Return the objects of the files, and then those of `implied` that the files lack."""
        given = as_applied(self._found, self._namespace)
        keys = set(map(_key, given))
        lacking = [each for each in implied if _key(each) not in keys]
        return as_applied([*given, *lacking]) if lacking else given


def as_applied(objects: Sequence[ApiObject], namespace: str = "default") -> list[ApiObject]:
    """Return the objects as `kubectl apply` leaves them. Of two with one name, the later stays."""
    defined = {_namespaced_kind(o) for o in objects if o.kind == "CustomResourceDefinition"}
    storage_class = _default_storage_class(objects)
    kept = {}
    for found in objects:
        group = _group(found)
        known = group in _KNOWN_GROUPS or group.endswith(".k8s.io")
        namespaced = (known and found.kind in NAMESPACED) or (group, found.kind) in defined
        if namespaced and not found.namespace:
            found = _in_namespace(found, namespace)
        elif known and found.kind in _CLUSTER_SCOPED and found.namespace:
            found = _in_namespace(found, None)
        if not group and found.kind in _FILLED_KINDS:
            found = ApiObject.plain(_filled(to_manifest(found), storage_class))
        kept[_key(found)] = found
    return list(kept.values())


def _group(found: ApiObject) -> str:
    return found.api_version.rpartition("/")[0]


def _key(found: ApiObject) -> tuple[str, str, str]:
    return _group(found), found.kind, found.address


def _in_namespace(found: ApiObject, namespace: str | None) -> ApiObject:
    manifest = to_manifest(found)
    manifest["metadata"]["namespace"] = namespace
    if not namespace:
        del manifest["metadata"]["namespace"]
    return ApiObject.plain(manifest)


def _namespaced_kind(definition: ApiObject) -> tuple[str, str] | None:
    match to_manifest(definition).get("spec"):
        case {"scope": "Namespaced", "group": str(group), "names": {"kind": str(kind)}}:
            return group, kind
    return None


def _mapping(holder: Manifest, key: str) -> Manifest:
    """These objects are not checked against a schema, so a field may hold anything."""
    value = holder.get(key)
    return value if isinstance(value, dict) else {}


def _default_storage_class(objects: Sequence[ApiObject]) -> str | None:
    """Of several default classes, the API server takes the newest, and then the first by name."""
    created = {}
    for found in objects:
        if (_group(found), found.kind) == ("storage.k8s.io", "StorageClass"):
            metadata = to_manifest(found)["metadata"]
            if "true" in map(_mapping(metadata, "annotations").get, _DEFAULT_CLASS_MARKS):
                # A class that has yet to be created will be the newest.
                created[found.name] = str(metadata.get("creationTimestamp") or "9999")
    return max(sorted(created), key=created.__getitem__, default=None)


def _filled(manifest: Manifest, storage_class: str | None) -> Manifest:
    kind, metadata, spec = manifest["kind"], manifest["metadata"], _mapping(manifest, "spec")
    if kind == "Namespace":
        name_label = {"kubernetes.io/metadata.name": metadata.get("name", "")}
        metadata["labels"] = _mapping(metadata, "labels") | name_label
    elif kind == "ReplicationController":
        labels = _mapping(_mapping(_mapping(spec, "template"), "metadata"), "labels")
        if labels and not spec.get("selector"):
            spec["selector"] = labels
    elif (
        storage_class
        and spec.get("storageClassName") is None
        and _CLASS_ANNOTATION not in _mapping(metadata, "annotations")
        and not (metadata.get("uid") and spec.get("volumeName"))
    ):
        spec["storageClassName"] = storage_class
    return manifest
