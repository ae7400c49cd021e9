"""What the rules about resources have in common."""

from collections.abc import Callable, Mapping
from functools import cache

from kubesched_scheduler.stock._objects import Manifest, Objects
from kubesched_scheduler.stock._template import Template
from kubesched_scheduler.stock._version import Version

BASIC = ("cpu", "memory", "ephemeral-storage")


@cache
def requested(version: Version) -> Callable[[Template], Mapping[str, int]]:
    """Return the function that gives a placed pod's requests, for `Host.total`."""
    return lambda pod: pod.needs.when_placed(version)


def is_counted(name: str) -> bool:
    """Return whether the scheduler keeps account of a resource."""
    return name in BASIC or "/" in name or name.startswith(("hugepages-", "attachable-volumes-"))


def is_extended(name: str) -> bool:
    return "/" in name and "kubernetes.io/" not in name


def is_scored(name: str, amount: int) -> bool:
    """Return whether a score looks at a resource. A pod that needs no GPU ignores the GPUs."""
    return name in BASIC or (amount > 0 and is_counted(name))


def device_resources(objects: Objects, version: Version) -> frozenset[str]:
    """Return the extended resources that a DeviceClass provides on nodes that do not list them."""
    return objects.derived("DeviceClass", _resource_names) if version >= (1, 36) else frozenset()


def _resource_names(classes: list[Manifest]) -> frozenset[str]:
    implicit = {f"deviceclass.resource.kubernetes.io/{c['metadata'].get('name')}" for c in classes}
    return frozenset(
        implicit | {name for c in classes if (name := c["spec"].get("extendedResourceName"))}
    )
