"""What pods hold and nodes have, in thousandths of a unit. Devices have ResourceQuota's names."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

from kubesched import Pod
from kubesched.helpers import pod_requests
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.cluster.wire import spliced
from kubesched_scheduler.manifests import quota_name
from kubesched_scheduler.stock import device_capacity

UNIT = 1000
Amounts = Mapping[str, int]
_SPEC = 2


def amounts_of(pod: ApiObject, devices: Mapping[str, int]) -> Amounts:
    """Return a pod's requests and these devices. Equal results are mostly one object."""
    return _shared(_requests(bytes(pod.view.spec._data)), tuple(devices.items()))


def is_device(resource: str) -> bool:
    return resource.endswith(quota_name(""))


def capacity_of(cluster: Store, node: str = "") -> Counter[str]:
    """Return what the cluster has, or what it would lack without one node."""
    total, devices = Counter[str](), Counter(device_capacity(cluster))
    for each in [cluster.nodes[node]] if node else cluster.nodes.values():
        total.update({x: y.milli_value for x, y in each.view.status.allocatable.items()})
    if node and devices:  # Several nodes may reach one device.
        devices.subtract(device_capacity(cluster, cluster.nodes.keys() - {node}))
    total.update({quota_name(name): count * UNIT for name, count in devices.items()})
    return +total


@lru_cache(maxsize=1024)
def _requests(spec: bytes) -> tuple[tuple[str, int], ...]:
    requests = pod_requests(Pod(spliced(b"", _SPEC, spec)))
    return tuple((name, amount.milli_value) for name, amount in requests.items() if amount)


@lru_cache(maxsize=1024)
def _shared(requests: tuple[tuple[str, int], ...], devices: tuple[tuple[str, int], ...]) -> Amounts:
    return dict(requests) | {quota_name(name): count * UNIT for name, count in devices}
