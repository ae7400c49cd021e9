"""What the rules about resources have in common."""

from collections.abc import Callable, Mapping
from functools import cache

from kubesched_scheduler.cluster import Store
from kubesched_scheduler.manifests.device_claims import extended_resources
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


def device_resources(cluster: Store, version: Version) -> frozenset[str]:
    """Return the extended resources that a DeviceClass provides on nodes that do not list them."""
    return frozenset(extended_resources(cluster) if version >= (1, 36) else ())
