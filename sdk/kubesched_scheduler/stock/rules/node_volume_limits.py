"""NodeVolumeLimits keeps a node within the number of volumes that each CSI driver can attach.

The limits are in the node's CSINode. A volume counts once, however many pods use it, and still
counts while only a VolumeAttachment holds it. From 1.37, a CSIDriver can also ask that its pods
keep off the nodes whose CSINode does not list it.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

from kubesched_host.records import Verdict
from kubesched_scheduler.stock._census import Host, Site
from kubesched_scheduler.stock._claims import claims_of, class_name, not_found, volume_name
from kubesched_scheduler.stock._migration import (
    IN_TREE,
    PORTWORX,
    InTree,
    has_migrated,
    in_tree_kind,
)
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
        disks_of = cache(lambda ignored: set(self._disks(pod.template, pod.name, ignored)))
        if not (disks := disks_of(frozenset())):
            return
        versions = tuple(map(self.objects.version, (*_KINDS_READ, "VolumeAttachment")))
        ignored = self.memos.per_site(
            (self.name, "ignored", self.objects.version("CSINode")), self._ignored
        )
        for driver in sorted({driver for driver, _ in disks if self._must_be_installed(driver)}):
            yield partial(self._unless_installed, driver, lambda name: disks_of(ignored[name]))
        attached = self.memos.per_host((self.name, *versions), self._attached)
        full = self.unschedulable("node(s) exceed max volume count")
        yield lambda name: full if _exceeds(disks_of(ignored[name]), attached[name]) else None

    def _must_be_installed(self, driver: str) -> bool:
        found = self.objects.get("CSIDriver", driver) if self.version >= (1, 37) else None
        return bool(found and found["spec"].get("preventPodSchedulingIfMissing"))

    def _unless_installed(
        self, driver: str, disks_on: Callable[[str], set[_Disk]], name: str
    ) -> Verdict | None:
        node = self.objects.get("CSINode", name)
        installed = (each.get("name") for each in node["spec"].get("drivers", ())) if node else ()
        if driver in installed or all(disk.driver != driver for disk in disks_on(name)):
            return None
        return self.unschedulable(f"{driver} CSI driver is not installed on the node")

    def _ignored(self, site: Site) -> frozenset[InTree]:
        """Return the in-tree kinds of volume that do not count as a CSI driver's on this node."""
        name = site.object.name
        if self.objects.get("CSINode", name) is None:
            return frozenset(IN_TREE)
        counts = self.version >= (1, 36) or has_migrated(self.objects, name, PORTWORX.plugin)
        return frozenset(() if counts else (PORTWORX,))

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
        pods, ignored = host.pods.values(), self._ignored(host.site)
        in_use = {x for pod in pods for x in self._disks(host.template(pod), pod.name, ignored)}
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

    def _disks(self, pod: Template, pod_name: str, ignored: frozenset[InTree]) -> Iterator[_Disk]:
        for volume in pod.spec.volumes:
            for each in IN_TREE:
                if (source := getattr(volume, _attribute(each.source))) and each not in ignored:
                    yield _Disk(each.driver, getattr(source, _attribute(each.handle)))
        for name, _, claim in claims_of(self.objects, pod, pod_name):
            if claim is None:
                continue
            if bound := self.objects.get("PersistentVolume", volume_name(claim)):
                spec = bound["spec"]
                if "csi" in spec:
                    yield _Disk(spec["csi"].get("driver", ""), spec["csi"].get("volumeHandle", ""))
                elif (kind := in_tree_kind(bound)) and kind not in ignored:
                    yield _Disk(kind.driver, spec[kind.source].get(kind.handle, ""))
            elif storage_class := self.objects.get("StorageClass", class_name(claim)):
                # The volume does not exist yet, so the claim stands for it.
                provisioner = storage_class.get("provisioner", "")
                kind = next((each for each in IN_TREE if each.plugin == provisioner), None)
                if kind not in ignored:
                    yield _Disk(kind.driver if kind else provisioner, f"{pod.namespace}/{name}")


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
