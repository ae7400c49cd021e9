"""Turns a dump's objects into what an empty API server takes, and adds those that they imply.

Only what a scheduler or the plugin reads is loaded. So nothing that would have the API server
call out, such as a webhook or an APIService, ever takes effect.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from kubesched_deploy.compare._dump import Dump, Manifest, Pod, Role
from kubesched_extender.needs import Source
from kubesched_scheduler.manifests import to_manifest
from kubesched_scheduler.manifests.objects import Warn

CLAIM = "PersistentVolumeClaim"
_SCHEDULER_READS = {
    "": {"Namespace", "PersistentVolume", CLAIM, "ReplicationController", "Service"},
    "apps": {"ReplicaSet", "StatefulSet"},
    "policy": {"PodDisruptionBudget"},
    "resource.k8s.io": {"DeviceClass", "ResourceClaim", "ResourceSlice"},
    "scheduling.k8s.io": {"PriorityClass"},
    "storage.k8s.io": {
        "CSIDriver",
        "CSINode",
        "CSIStorageCapacity",
        "StorageClass",
        "VolumeAttachment",
    },
}
_NEVER = {"APIService", "CustomResourceDefinition"}
_METADATA = ("name", "generateName", "namespace", "uid", "labels", "annotations", "ownerReferences")
_SPREAD_BY = {"ReplicaSet", "StatefulSet"}


def as_new(manifest: Manifest) -> Manifest:
    """Without what belonged to the other cluster. The uid is replaced when it is created."""
    metadata = manifest.get("metadata", {})
    return manifest | {"metadata": {key: metadata[key] for key in _METADATA if key in metadata}}


def other_objects(dump: Dump, watches: Collection[Source]) -> list[Manifest]:
    watched = {(watch.group, watch.kind) for watch in watches if watch.kind not in _NEVER}
    found = []
    for each in dump.objects:
        group = each.api_version.rpartition("/")[0]
        if each.kind in _SCHEDULER_READS.get(group, ()) or (group, each.kind) in watched:
            typed = {"apiVersion": each.api_version, "kind": each.kind}
            found.append(as_new(to_manifest(each) | typed))
    for manifest in found:
        if (manifest["apiVersion"], manifest["kind"]) == ("v1", "Service"):
            _drop_addresses(manifest)
    return [*found, *_missing_controllers(dump, found)]


def pods(dump: Dump, objects: Sequence[Manifest], warn: Warn) -> dict[str, Manifest]:
    claims = {_address(each) for each in objects if each["kind"] == CLAIM}
    lacking = []
    found = {}
    for address, pod in dump.pods.items():
        if pod.role is Role.FINISHED:
            continue
        manifest = found[address] = as_new(pod.manifest)
        spec = manifest["spec"] = dict(manifest["spec"])
        spec.pop("ephemeralContainers", None)  # They can only be added to a pod that runs.
        if pod.role is Role.SCHEDULED:
            spec.pop("nodeName", None)
            manifest.pop("status", None)
            if _without_missing_claims(manifest, claims):
                lacking.append(address)
    if lacking:
        warn(
            f"the claims of {len(lacking):,} of the pods, such as {lacking[0]}, are not in the"
            " files, so their volumes do not limit where they go; add pvc,pv,storageclass to the"
            " dump"
        )
    return found


def definition(watch: Source, dump: Dump) -> Manifest:
    """Return a CustomResourceDefinition that takes any object of that kind."""
    own = [each for each in dump.objects if (each.api_version, each.kind) == watch[:2]]
    namespaced = watch.namespace or not own or any(each.namespace for each in own)
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": watch.api_version.rpartition("/")[2], "served": True, "storage": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{watch.resource}.{watch.group}",
            "annotations": {"api-approved.kubernetes.io": "unapproved"},
        },
        "spec": {
            "group": watch.group,
            "scope": "Namespaced" if namespaced else "Cluster",
            "names": {"kind": watch.kind, "plural": watch.resource},
            "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
        },
    }


def _address(manifest: Manifest) -> tuple[str, str]:
    return manifest["metadata"].get("namespace") or "default", manifest["metadata"].get("name", "")


def _drop_addresses(service: Manifest) -> None:
    """They are from the other cluster's ranges."""
    spec = service.setdefault("spec", {})
    for key in ("clusterIPs", "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort"):
        spec.pop(key, None)
    if spec.get("clusterIP") != "None":
        spec.pop("clusterIP", None)
    for port in spec.get("ports") or ():
        port.pop("nodePort", None)


def _without_missing_claims(pod: Manifest, claims: Collection[tuple[str, str]]) -> bool:
    """The scheduler would leave the pod pending on both sides, which tells nothing."""
    namespace, name = _address(pod)

    def missing(volume: Manifest) -> bool:
        if "ephemeral" in volume:
            return (namespace, f"{name}-{volume.get('name')}") not in claims
        source = volume.get("persistentVolumeClaim")
        return source is not None and (namespace, source.get("claimName")) not in claims

    spec = pod["spec"]
    if not (gone := [each.get("name") for each in spec.get("volumes", ()) if missing(each)]):
        return False
    spec["volumes"] = [each for each in spec["volumes"] if each.get("name") not in gone]
    for key in spec.keys() & {"containers", "initContainers"}:
        spec[key] = [
            container
            | {
                uses: [use for use in container[uses] if use.get("name") not in gone]
                for uses in container.keys() & {"volumeMounts", "volumeDevices"}
            }
            for container in spec[key]
        ]
    return True


def _missing_controllers(dump: Dump, objects: Sequence[Manifest]) -> Iterator[Manifest]:
    """By default the scheduler spreads the pods that a pod's controller selects."""
    present = {(each["kind"], *_address(each)) for each in objects}
    families: dict[tuple[str, str, str], list[Pod]] = defaultdict(list)
    for pod in dump.pods.values():
        if pod.controller.get("kind") in _SPREAD_BY and pod.controller["apiVersion"] == "apps/v1":
            namespace = pod.manifest["metadata"]["namespace"]
            families[pod.controller["kind"], namespace, pod.controller["name"]].append(pod)
    for (kind, namespace, name), family in families.items():
        labels = (set(pod.manifest["metadata"].get("labels", {}).items()) for pod in family)
        if (kind, namespace, name) not in present and (shared := dict(set.intersection(*labels))):
            spec = {"containers": [{"name": "any", "image": "any"}]}
            template = {"metadata": {"labels": shared}, "spec": spec}
            yield {
                "apiVersion": "apps/v1",
                "kind": kind,
                "metadata": {"name": name, "namespace": namespace},
                "spec": {"selector": {"matchLabels": shared}, "template": template},
            }
