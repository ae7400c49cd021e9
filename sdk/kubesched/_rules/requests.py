"""What a pod asks of a node."""

from collections.abc import Callable, Mapping

from kubesched._objects.quantity import Quantity
from kubesched._objects.types import Container, Pod, PodSpec

Resources = Mapping[str, Quantity]


def pod_requests(
    pod: Pod, *, default: Resources | None = None, pod_level: bool = True
) -> dict[str, Quantity]:
    """The pod's effective requests, by resource name, as the scheduler counts them.

    That is the most its containers, sidecars and init containers need at any one time, or its
    pod-level requests where it has them, plus its overhead. A container that does not name a
    resource of `default` counts for that amount, as it does in the scheduler's scores. Without
    `pod_level`, pod-level requests are left out.
    """
    spec = pod.spec
    if default:
        totals = container_totals(spec, lambda each: {**default, **each.resources.requests})
    else:
        totals = container_totals(spec, lambda each: each.resources.requests)
    return for_pod(spec, totals) if pod_level else _sum(totals, spec.overhead)


def for_pod(spec: PodSpec, totals: dict[str, Quantity]) -> dict[str, Quantity]:
    """Apply the pod's own requests and overhead to its containers' totals."""
    for name, amount in spec.resources.requests.items():
        if is_pod_level_resource(name):
            totals[name] = amount
    return _sum(totals, spec.overhead)


def is_pod_level_resource(name: str) -> bool:
    return name in ("cpu", "memory") or name.startswith("hugepages-")


def container_totals(
    spec: PodSpec, amounts: Callable[[Container], Resources]
) -> dict[str, Quantity]:
    running: dict[str, Quantity] = {}
    for container in spec.containers:
        running = _sum(running, amounts(container))
    # Init containers run one at a time, each beside the sidecars that started before it.
    sidecars: dict[str, Quantity] = {}
    starting: dict[str, Quantity] = {}
    for container in spec.init_containers:
        own = amounts(container)
        if container.restart_policy == "Always":
            running = _sum(running, own)
            sidecars = _sum(sidecars, own)
            starting = _larger(starting, sidecars)
        else:
            starting = _larger(starting, _sum(own, sidecars))
    return _larger(running, starting)


def _sum(first: Resources, second: Resources) -> dict[str, Quantity]:
    totals = dict(first)
    for name, amount in second.items():
        totals[name] = totals[name] + amount if name in totals else amount
    return totals


def _larger(first: Resources, second: Resources) -> dict[str, Quantity]:
    largest = dict(first)
    for name, amount in second.items():
        if name not in largest or amount > largest[name]:
            largest[name] = amount
    return largest
