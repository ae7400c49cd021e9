"""What a pod asks of a node."""

from collections.abc import Callable, Mapping

from kubesched._objects.quantity import Quantity
from kubesched._objects.types import Container, Pod, PodSpec

Resources = Mapping[str, Quantity]

SCORING_DEFAULTS: Resources = {"cpu": Quantity("100m"), "memory": Quantity("200Mi")}
"""What the scheduler's scores assume for a container that does not request CPU or memory."""


def pod_requests(
    pod: Pod, *, default: Resources | None = None, pod_level: bool = True
) -> dict[str, Quantity]:
    """Return the pod's effective requests by resource name, as the scheduler counts them.

    That is the most that its containers, sidecars and init containers need at any one time, or its
    pod-level requests where it has them, plus its overhead. A pod that is being resized counts for
    the larger of its old and new sizes, unless the kubelet has found the new size infeasible.

    A container that does not name a resource of `default` counts for that amount. With
    `pod_level=False`, pod-level requests are left out.
    """
    spec = pod.spec
    totals = _containers(pod, default or {})
    if pod_level and (asked := spec.resources.requests):
        status = pod.status
        held = _larger(status.resources.requests, status.allocated_resources)
        effective = _resized(pod, asked, held) if status.resources else asked
        for name, amount in asked.items():
            if is_pod_level_resource(name):
                totals[name] = effective.get(name, amount)
    return _sum(totals, spec.overhead)


def scoring_requests(pod: Pod) -> dict[str, Quantity]:
    """Return what a pod that is on a node counts for in NodeResourcesFit's score.

    A container that requests no CPU or no memory counts for `SCORING_DEFAULTS`, since such pods
    would otherwise never fill a node. A pod with pod-level requests gets a default only for a
    resource that it does not request at all.
    """
    stated = pod_requests(pod) if pod.spec.resources.requests else {}
    assumed = {name: amount for name, amount in SCORING_DEFAULTS.items() if name not in stated}
    return pod_requests(pod, default=assumed)


def amounts_of(resources: Resources) -> dict[str, int]:
    """Return resources as the scheduler holds them: CPU in millicores, the rest in whole units."""
    return {
        name: amount.milli_value if name == "cpu" else amount.value
        for name, amount in resources.items()
    }


def _containers(pod: Pod, default: Resources) -> dict[str, Quantity]:
    """Return the total for the pod's containers, allowing for a resize."""
    spec, status = pod.spec, pod.status

    def total(amounts: Callable[[Container], Resources]) -> dict[str, Quantity]:
        return container_totals(spec, (lambda c: {**default, **amounts(c)}) if default else amounts)

    running = {each.name: each for each in status.container_statuses if each.resources}
    if not running:
        return total(_asked)
    sidecars = {each.name for each in spec.init_containers if each.restart_policy == "Always"}
    for each in status.init_container_statuses:
        if each.resources and each.name in sidecars:
            running[each.name] = each

    def actual(container: Container) -> Resources:
        found = running.get(container.name)
        return found.resources.requests if found else _asked(container)

    def allocated(container: Container) -> Resources:
        found = running.get(container.name)
        return (found and found.allocated_resources) or actual(container)

    # Kubernetes 1.37 takes the greatest of the pod's totals, where earlier versions add up each
    # container's greatest size. Only a recent kubelet reports a pod-level status.
    if status.resources:
        return dict(_resized(pod, total(_asked), _larger(total(actual), total(allocated))))
    return total(lambda each: _resized(pod, _asked(each), _larger(actual(each), allocated(each))))


def _asked(container: Container) -> Resources:
    return container.resources.requests


def _resized(pod: Pod, asked: Resources, held: Resources) -> Resources:
    """Return what counts when the spec asks for one size, and the kubelet holds another."""
    if held == asked:
        return held
    reasons = (each.reason for each in pod.status.conditions if each.type == "PodResizePending")
    return held if "Infeasible" in reasons else _larger(asked, held)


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
