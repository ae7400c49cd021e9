"""Reads the other kinds that the rules need, such as claims, volumes and services.

The store has them as JSON, exactly as a file gave them. Each is checked when a rule first reads
it, and only in the fields that the rules use.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from kubesched._internal import InputError
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.manifests import device_objects
from kubesched_scheduler.manifests.checking import Checker
from kubesched_scheduler.manifests.problems import FieldError, format_path, quote
from kubesched_scheduler.manifests.schema import declare

T = TypeVar("T")
Manifest = dict[str, Any]

_VERSIONS = {
    **dict.fromkeys(("Namespace", "PersistentVolume", "PersistentVolumeClaim"), "v1"),
    **dict.fromkeys(("ReplicationController", "Service"), "v1"),
    **dict.fromkeys(("ReplicaSet", "StatefulSet"), "apps/v1"),
    **dict.fromkeys(("CSIDriver", "CSINode"), "storage.k8s.io/v1"),
    **dict.fromkeys(("StorageClass", "VolumeAttachment"), "storage.k8s.io/v1"),
}
KINDS = (
    *((version, kind) for kind, version in _VERSIONS.items()),
    *((device_objects.API, kind) for kind in device_objects.KINDS),
)
"""The API version and kind of everything that the rules read, besides pods and nodes."""

_SCHEMA = declare(
    Metadata={
        **dict.fromkeys(("name", "namespace", "uid"), "string"),
        **dict.fromkeys(("labels", "annotations"), "map string"),
        "deletionTimestamp": "time",
        "ownerReferences": "list OwnerReference",
    },
    Phase={"phase": "string"},
    Namespace={"metadata": "Metadata"},
    Service={"metadata": "Metadata", "spec": "SelectingByLabels"},
    ReplicationController={"spec": "SelectingByLabels"},
    SelectingByLabels={"selector": "map string"},
    ReplicaSet={"spec": "Selecting"},
    StatefulSet={"spec": "Selecting"},
    Selecting={"selector": "LabelSelector"},
    PersistentVolumeClaim={
        "metadata": "Metadata",
        "spec": "PersistentVolumeClaimSpec",
        "status": "Phase",
    },
    PersistentVolume={"metadata": "Metadata", "spec": "VolumeSpec"},
    VolumeSpec={
        "capacity": "map quantity",
        "claimRef": "Metadata",
        "nodeAffinity": "VolumeAffinity",
        "storageClassName": "string",
        "csi": "Handle",
        **dict.fromkeys(("awsElasticBlockStore", "azureDisk", "cinder"), "Handle"),
        **dict.fromkeys(("gcePersistentDisk", "portworxVolume"), "Handle"),
    },
    VolumeAffinity={"required": "NodeSelector"},
    Handle=dict.fromkeys(("driver", "volumeHandle", "volumeID", "pdName", "diskURI"), "string"),
    StorageClass={
        **dict.fromkeys(("provisioner", "volumeBindingMode"), "string"),
        "allowedTopologies": "list Topology",
    },
    Topology={"matchLabelExpressions": "list TopologyLabel"},
    TopologyLabel={"key": "string", "values": "list string"},
    CSIDriver={"spec": "DriverSpec"},
    DriverSpec={"preventPodSchedulingIfMissing": "bool"},
    CSINode={"metadata": "Metadata", "spec": "Drivers"},
    Drivers={"drivers": "list Driver"},
    Driver={"name": "string", "allocatable": "DriverLimit"},
    DriverLimit={"count": "int32"},
    VolumeAttachment={"spec": "Attachment"},
    Attachment={"attacher": "string", "nodeName": "string", "source": "AttachedSource"},
    AttachedSource={"persistentVolumeName": "string"},
)


class Objects:
    """Every manifest that this returns has the keys "metadata", "spec" and "status"."""

    def __init__(self, cluster: Store) -> None:
        self._cluster = cluster
        self._read: dict[str, dict[str, tuple[ApiObject, Manifest]]] = {k: {} for k in _VERSIONS}
        self._derived: dict[object, tuple[bytes, Any]] = {}

    def version(self, kind: str) -> bytes:
        """Return a mark that changes whenever an object of this kind does."""
        return self._cluster.kind_version(_VERSIONS[kind], kind)

    def get(self, kind: str, name: str, namespace: str = "") -> Manifest | None:
        address = f"{namespace}/{name}" if namespace else name
        stored = self._stored(kind).get(address)
        return self._checked(kind, stored) if stored else None

    def derived(self, kind: str, derive: Callable[[list[Manifest]], T]) -> T:
        """Return `derive` of all objects of a kind. It is called again only after one changes."""
        version, kept = self.version(kind), self._derived.get(derive)
        if kept is None or kept[0] != version:
            objects = [self._checked(kind, each) for each in self._stored(kind).values()]
            kept = self._derived[derive] = version, derive(objects)
        result: T = kept[1]
        return result

    def _stored(self, kind: str) -> Mapping[str, ApiObject]:
        return self._cluster.objects(_VERSIONS[kind], kind)

    def _checked(self, kind: str, stored: ApiObject) -> Manifest:
        read = self._read[kind]
        kept = read.get(stored.address)
        if kept is None or kept[0] is not stored:
            if len(read) > 2 * len(self._stored(kind)):  # Most have been deleted.
                read.clear()
            try:
                manifest = Checker(_SCHEMA).message(kind, json.loads(stored.data), ())
            except FieldError as error:
                place = f"the {kind} {quote(stored.address)}: {format_path(error.path)}"
                raise InputError(f"{place}: {error}") from error
            empty: Manifest = {"metadata": {}, "spec": {}, "status": {}}
            kept = read[stored.address] = stored, empty | manifest
        return kept[1]
