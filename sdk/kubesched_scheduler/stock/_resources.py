"""What the rules about resources have in common."""

from collections.abc import Mapping

from kubesched_scheduler.stock._objects import Manifest, Objects
from kubesched_scheduler.stock._template import Template

BASIC = ("cpu", "memory", "ephemeral-storage")


def requested(pod: Template) -> Mapping[str, int]:
    """Return a pod's requests, for `Host.total`."""
    return pod.needs.requests


def is_counted(name: str) -> bool:
    """Return whether the scheduler keeps account of a resource."""
    return name in BASIC or "/" in name or name.startswith(("hugepages-", "attachable-volumes-"))


def is_extended(name: str) -> bool:
    return "/" in name and "kubernetes.io/" not in name


def is_scored(name: str, amount: int) -> bool:
    """Return whether a score looks at a resource. A pod that needs no GPU ignores the GPUs."""
    return name in BASIC or (amount > 0 and is_counted(name))


def device_resources(objects: Objects) -> frozenset[str]:
    """Return the extended resources that a DeviceClass provides on nodes that do not list them."""
    return objects.derived("DeviceClass", _resource_names)


def _resource_names(classes: list[Manifest]) -> frozenset[str]:
    implicit = {f"deviceclass.resource.kubernetes.io/{c['metadata'].get('name')}" for c in classes}
    return frozenset(
        implicit | {name for c in classes if (name := c["spec"].get("extendedResourceName"))}
    )
