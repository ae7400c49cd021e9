"""NodeVolumeLimits keeps a node within the number of volumes that each CSI driver can attach.

The limits are in the node's CSINode. A volume counts once, however many pods use it, and still
counts while only a VolumeAttachment holds it.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from kubesched_scheduler.stock._census import Host
from kubesched_scheduler.stock._claims import claims_of, class_name, not_found, volume_name
from kubesched_scheduler.stock._migration import IN_TREE, in_tree_kind
from kubesched_scheduler.stock._objects import Manifest
from kubesched_scheduler.stock._rule import FILTERING, Check, Facts, Rule, refusing_all
from kubesched_scheduler.stock._template import Candidate, Template
from kubesched_scheduler.stock._version import Version

_KINDS_READ = ("CSINode", "PersistentVolume", "PersistentVolumeClaim", "StorageClass")


class _Disk(NamedTuple):
    driver: str
    handle: str


class _Attached(NamedTuple):
    in_use: set[_Disk]
    """The volumes that the node's pods use."""
    spare: dict[str, int]
    """How many more volumes the node can take, for each driver that has a limit."""


class NodeVolumeLimits(Rule):
    about_volumes = True
    node_local = True

    @staticmethod
    def facts(version: Version) -> Facts:
        return Facts(FILTERING)

    def checks(self, pod: Candidate) -> Iterator[Check]:
        for claim in claims_of(self.objects, pod.template, pod.name):
            if claim.manifest is None and not claim.ephemeral:
                address = f"{pod.template.namespace}/{claim.name}"
                problem = not_found("persistentvolumeclaim", claim.name)
                yield refusing_all(self.unresolvable(f"looking up PVC {address}: {problem}"))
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
        pods = host.pods.values()
        in_use = {disk for pod in pods for disk in self._disks(host.template(pod), pod.name)}
        for driver, _ in in_use.union(self._attachments(host.name)):
            if driver in spare:
                spare[driver] -= 1
        return _Attached(in_use, spare)

    def _attachments(self, node: str) -> Iterator[_Disk]:
        for spec in self.objects.derived("VolumeAttachment", _by_node).get(node, ()):
            name = spec.get("source", {}).get("persistentVolumeName", "")
            volume = self.objects.get("PersistentVolume", name)
            if volume and "csi" in volume["spec"]:
                yield _Disk(spec.get("attacher", ""), volume["spec"]["csi"].get("volumeHandle", ""))

    def _disks(self, pod: Template, pod_name: str) -> Iterator[_Disk]:
        for volume in pod.spec.volumes:
            for each in IN_TREE:
                if source := getattr(volume, _attribute(each.source)):
                    yield _Disk(each.driver, getattr(source, _attribute(each.handle)))
        for name, _, claim in claims_of(self.objects, pod, pod_name):
            if claim is None:
                continue
            if bound := self.objects.get("PersistentVolume", volume_name(claim)):
                spec = bound["spec"]
                if "csi" in spec:
                    yield _Disk(spec["csi"].get("driver", ""), spec["csi"].get("volumeHandle", ""))
                elif kind := in_tree_kind(bound):
                    yield _Disk(kind.driver, spec[kind.source].get(kind.handle, ""))
            elif storage_class := self.objects.get("StorageClass", class_name(claim)):
                # The volume does not exist yet, so the claim stands for it.
                provisioner = storage_class.get("provisioner", "")
                drivers = (each.driver for each in IN_TREE if each.plugin == provisioner)
                yield _Disk(next(drivers, provisioner), f"{pod.namespace}/{name}")


@cache
def _attribute(key: str) -> str:
    """Return the SDK's name for a JSON key, such as `volume_id` for `volumeID`."""
    return re.sub("[A-Z]+", r"_\g<0>", key).lower()


def _exceeds(disks: set[_Disk], node: _Attached | None) -> bool:
    if node is None:
        return False
    drivers = [driver for driver, _ in disks - node.in_use]
    return any(drivers.count(each) > node.spare[each] for each in drivers if each in node.spare)


def _by_node(attachments: list[Manifest]) -> dict[str, list[Manifest]]:
    specs: dict[str, list[Manifest]] = {}
    for each in attachments:
        specs.setdefault(each["spec"].get("nodeName", ""), []).append(each["spec"])
    return specs
