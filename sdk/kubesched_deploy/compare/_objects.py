"""Chooses which of a dump's objects a comparison loads, and prepares its pods.

Only what a scheduler or the plugin reads is loaded. So nothing that would have the API server
call out, such as a webhook or an APIService, ever takes effect.
"""

from collections.abc import Collection, Sequence

from kubesched_deploy.compare._dump import Dump, Manifest, Pod, Role
from kubesched_deploy.rehearsal import NEVER_LOADED, address_of, as_new
from kubesched_extender.needs import Source
from kubesched_scheduler.manifests import device_objects, to_manifest
from kubesched_scheduler.manifests.objects import Warn

CLAIM = "PersistentVolumeClaim"
_SCHEDULER_READS = {
    "": {"Namespace", "PersistentVolume", CLAIM, "ReplicationController", "Service"},
    "apps": {"ReplicaSet", "StatefulSet"},
    "policy": {"PodDisruptionBudget"},
    "resource.k8s.io": set(device_objects.KINDS),
    "scheduling.k8s.io": {"PriorityClass"},
    "storage.k8s.io": {
        "CSIDriver",
        "CSINode",
        "CSIStorageCapacity",
        "StorageClass",
        "VolumeAttachment",
    },
}
_KEPT_IN_STAND_IN = ("nodeName", "priority", "terminationGracePeriodSeconds")


def other_objects(dump: Dump, watches: Collection[Source]) -> list[Manifest]:
    watched = {(watch.group, watch.kind) for watch in watches if watch.kind not in NEVER_LOADED}
    found = []
    for each in dump.objects:
        group = each.api_version.rpartition("/")[0]
        if each.kind in _SCHEDULER_READS.get(group, ()) or (group, each.kind) in watched:
            typed = {"apiVersion": each.api_version, "kind": each.kind}
            found.append(as_new(to_manifest(each) | typed))
    return found


def pods(dump: Dump, objects: Sequence[Manifest], warn: Warn) -> dict[str, Manifest]:
    """Return the pods to create, by address."""
    claims = _usable_claims(objects)
    lacking = []
    found = {}
    for address, pod in dump.pods.items():
        if pod.role is Role.FINISHED:
            continue
        manifest = found[address] = as_new(pod.manifest)
        if pod.role is Role.SCHEDULED:
            manifest["spec"].pop("nodeName", None)
            manifest.pop("status", None)
            if _without_missing_claims(manifest, claims):
                lacking.append(address)
    if lacking:
        warn(
            f"the claims of {len(lacking):,} of the pods, such as {lacking[0]}, or their volumes or"
            " storage classes, are not in the files, so those volumes do not limit where the pods"
            " go; add pvc,pv,storageclass to the dump"
        )
    return found


def stand_in(pod: Pod) -> Manifest:
    """Return a plain pod that takes the same room, for a running pod that cannot be created."""
    amounts = {name: f"{amount}m" for name, amount in pod.requests.items() if name != "pods"}
    resources = {"requests": amounts, "limits": amounts}
    spec = {key: value for key, value in pod.manifest["spec"].items() if key in _KEPT_IN_STAND_IN}
    spec["containers"] = [{"name": "stand-in", "image": "unknown", "resources": resources}]
    return as_new({**pod.manifest, "spec": spec, "status": {}})


def _usable_claims(objects: Sequence[Manifest]) -> set[str]:
    """Return the addresses of the claims whose volume, or else whose class, is in the files."""
    names = {(each["kind"], each["metadata"]["name"]) for each in objects}
    volumes = [each.get("spec") or {} for each in objects if each["kind"] == "PersistentVolume"]
    # A claim can also take a volume of its class that is there already.
    classes = {each.get("storageClassName") or "" for each in volumes}
    classes |= {name for kind, name in names if kind == "StorageClass"}

    def usable(spec: Manifest) -> bool:
        if volume := spec.get("volumeName"):
            return ("PersistentVolume", volume) in names
        return (spec.get("storageClassName") or "") in classes

    return {address_of(o) for o in objects if o["kind"] == CLAIM and usable(o.get("spec") or {})}


def _without_missing_claims(pod: Manifest, claims: Collection[str]) -> bool:
    """Remove those volumes. The pod would stay pending in every run, which tells nothing."""
    namespace, name = address_of(pod).split("/", 1)

    def missing(volume: Manifest) -> bool:
        if "ephemeral" in volume:
            return f"{namespace}/{name}-{volume.get('name')}" not in claims
        source = volume.get("persistentVolumeClaim")
        return source is not None and f"{namespace}/{source.get('claimName')}" not in claims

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
