"""NodeVolumeLimits keeps a node within the number of volumes that each CSI driver can attach.

The limits are in the node's CSINode. A volume counts once, however many pods use it, and still
counts while only a VolumeAttachment holds it.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from kubesched_scheduler.stock._census import Host
from kubesched_scheduler.stock._claims import (
    claims_of,
    class_name,
    not_found,
    volume_name,
)
from kubesched_scheduler.stock._objects import Manifest
from kubesched_scheduler.stock._rule import Check, Rule
from kubesched_scheduler.stock._template import Candidate, Template

_MIGRATED = "storage.alpha.kubernetes.io/migrated-plugins"
_KINDS_READ = ("CSINode", "PersistentVolume", "PersistentVolumeClaim", "StorageClass")


class _InTree(NamedTuple):
    """An old kind of volume, which counts for a CSI driver on nodes that have migrated to it."""

    plugin: str
    driver: str
    source: str
    """The field of a PersistentVolume's spec, or of a pod's volume."""
    handle: str
    """The field of that source which names the disk."""


_IN_TREE = (
    _InTree("kubernetes.io/aws-ebs", "ebs.csi.aws.com", "awsElasticBlockStore", "volumeID"),
    _InTree("kubernetes.io/azure-disk", "disk.csi.azure.com", "azureDisk", "diskURI"),
    _InTree("kubernetes.io/cinder", "cinder.csi.openstack.org", "cinder", "volumeID"),
    _InTree("kubernetes.io/gce-pd", "pd.csi.storage.gke.io", "gcePersistentDisk", "pdName"),
    _InTree("kubernetes.io/portworx-volume", "pxd.portworx.com", "portworxVolume", "volumeID"),
)


class _Disk(NamedTuple):
    driver: str
    handle: str
    plugin: str = ""
    """The in-tree plugin that the node must have migrated for this disk to count."""


class _Attached(NamedTuple):
    migrated: list[str]
    in_use: set[tuple[str, str]]
    """The driver and the handle of each volume that the node's pods use."""
    spare: dict[str, int]
    """How many more volumes the node can take, for each driver that has a limit."""


class NodeVolumeLimits(Rule):
    def checks(self, pod: Candidate) -> Iterator[Check]:
        if not pod.template.volumes:
            return
        for claim in claims_of(self.objects, pod.template, pod.name):
            if claim.manifest is None and not claim.ephemeral:
                address = f"{pod.template.namespace}/{claim.name}"
                problem = not_found("persistentvolumeclaim", claim.name)
                missing = self.unresolvable(f"looking up PVC {address}: {problem}")
                yield dict.fromkeys(self.census.hosts, missing).get
        if disks := set(self._disks(pod.template, pod.name)):
            versions = map(self.objects.version, (*_KINDS_READ, "VolumeAttachment"))
            attached = self.memos.per_host((self.name, *versions), self._attached)
            full = self.unschedulable("node(s) exceed max volume count")
            yield lambda name: full if _exceeds(disks, attached[name]) else None

    def _attached(self, host: Host) -> _Attached | None:
        """Return None for a node that has no limits."""
        node = self.objects.get("CSINode", host.name)
        if node is None:
            return None
        spare = {
            driver.get("name", ""): driver["allocatable"]["count"]
            for driver in node["spec"].get("drivers", ())
            if "count" in driver.get("allocatable", ())
        }
        if not spare:
            return None
        migrated = node["metadata"].get("annotations", {}).get(_MIGRATED, "").split(",")
        pods = host.pods.values()
        disks = (disk for pod in pods for disk in self._disks(host.template(pod), pod.name))
        in_use = _counted(disks, migrated)
        for driver, _ in in_use.union(self._attachments(host.name)):
            if driver in spare:
                spare[driver] -= 1
        return _Attached(migrated, in_use, spare)

    def _attachments(self, node: str) -> Iterator[tuple[str, str]]:
        for spec in self.objects.derived("VolumeAttachment", _by_node).get(node, ()):
            name = spec.get("source", {}).get("persistentVolumeName", "")
            volume = self.objects.get("PersistentVolume", name)
            if volume and "csi" in volume["spec"]:
                yield spec.get("attacher", ""), volume["spec"]["csi"].get("volumeHandle", "")

    def _disks(self, pod: Template, pod_name: str) -> Iterator[_Disk]:
        for volume in pod.volumes:
            for each in _IN_TREE:
                if source := getattr(volume, _attribute(each.source)):
                    yield _Disk(each.driver, getattr(source, _attribute(each.handle)), each.plugin)
        for name, _, claim in claims_of(self.objects, pod, pod_name):
            if claim is None:
                continue
            if bound := self.objects.get("PersistentVolume", volume_name(claim)):
                yield from _disk_of(bound["spec"])
            elif storage_class := self.objects.get("StorageClass", class_name(claim)):
                # The volume does not exist yet, so the claim stands for it.
                provisioner, handle = (
                    storage_class.get("provisioner", ""),
                    f"{pod.namespace}/{name}",
                )
                old = next((each for each in _IN_TREE if each.plugin == provisioner), None)
                yield _Disk(old.driver, handle, old.plugin) if old else _Disk(provisioner, handle)


def _disk_of(spec: Manifest) -> Iterator[_Disk]:
    if "volumeHandle" in spec.get("csi", ()):
        yield _Disk(spec["csi"].get("driver", ""), spec["csi"]["volumeHandle"])
    for each in _IN_TREE:
        if each.source in spec:
            yield _Disk(each.driver, spec[each.source].get(each.handle, ""), each.plugin)


@cache
def _attribute(key: str) -> str:
    """Return the SDK's name for a JSON key, such as `volume_id` for `volumeID`."""
    return re.sub("[A-Z]+", r"_\g<0>", key).lower()


def _counted(disks: Iterable[_Disk], migrated: list[str]) -> set[tuple[str, str]]:
    return {(d.driver, d.handle) for d in disks if not d.plugin or d.plugin in migrated}


def _exceeds(disks: set[_Disk], node: _Attached | None) -> bool:
    if node is None:
        return False
    drivers = [driver for driver, _ in _counted(disks, node.migrated) - node.in_use]
    return any(drivers.count(each) > node.spare[each] for each in drivers if each in node.spare)


def _by_node(attachments: list[Manifest]) -> dict[str, list[Manifest]]:
    specs: dict[str, list[Manifest]] = {}
    for each in attachments:
        specs.setdefault(each["spec"].get("nodeName", ""), []).append(each["spec"])
    return specs
