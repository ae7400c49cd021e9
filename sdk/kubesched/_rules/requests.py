"""What a pod asks of a node."""

from collections.abc import Callable, Mapping
from typing import Any

from kubesched._objects.accelerate import extension
from kubesched._objects.quantity import Quantity
from kubesched._objects.types import Container, Pod, PodSpec

Resources = Mapping[str, Quantity]
_Amounts = Callable[[Container], Resources]
_memo_of: Callable[[Pod], dict[str, Any]] = extension.memo_of if extension else vars
"""Gives a dict that lives as long as the pod. A C message has no `__dict__`."""

SCORING_DEFAULTS: Resources = {"cpu": Quantity("100m"), "memory": Quantity("200Mi")}
"""What the scheduler's scores assume for a container that does not request CPU or memory."""


def pod_requests(
    pod: Pod,
    *,
    default: Resources | None = None,
    pod_level: bool = True,
    version: tuple[int, int] | None = None,
) -> dict[str, Quantity]:
    """Return the pod's effective requests by resource name, as the scheduler counts them.

    That is the most that its containers, sidecars and init containers need at any one time, or its
    pod-level requests where it has them, plus its overhead. A pod that is being resized counts for
    the larger of its old and new sizes, unless the kubelet has found the new size infeasible.

    A container that does not name a resource of `default` counts for that amount. With
    `pod_level=False`, pod-level requests are left out.

    `version` is that of Kubernetes, such as `(1, 36)`, and matters only during a resize. Without
    it, a pod counts as in 1.37 if its kubelet is new enough to report `status.resources`, and
    otherwise as in 1.34.
    """
    if default:
        return _requests(pod, default, pod_level, version)
    key = "_requests" if pod_level and not version else f"_requests {pod_level} {version}"
    try:
        kept: dict[str, Quantity] = _memo_of(pod)[key]
    except KeyError:
        kept = _memo_of(pod)[key] = _requests(pod, None, pod_level, version)
    return kept.copy()


def _requests(
    pod: Pod, default: Resources | None, pod_level: bool, version: tuple[int, int] | None
) -> dict[str, Quantity]:
    spec, status = pod.spec, pod.status
    version = version or ((1, 37) if status.resources else (1, 34))

    def total(amounts: _Amounts) -> dict[str, Quantity]:
        return container_totals(spec, (lambda c: {**default, **amounts(c)}) if default else amounts)

    if version >= (1, 37):
        totals = dict(_resized(pod, total(_asked), _held_in_all(pod, total)))
    elif status.container_statuses or status.init_container_statuses:
        totals = total(_greatest_sizes(pod))
    else:
        totals = total(_asked)
    asked = spec.resources.requests
    if pod_level and asked and any(map(is_pod_level_resource, asked)):
        effective = asked
        if status.resources and version >= (1, 36):
            held = _larger(status.resources.requests, status.allocated_resources)
            effective = _resized(pod, asked, held)
        for name in effective if version >= (1, 37) else asked:
            if is_pod_level_resource(name):
                totals[name] = effective.get(name, Quantity(0))
    return _sum(totals, spec.overhead)


def scoring_requests(pod: Pod, *, version: tuple[int, int] | None = None) -> dict[str, Quantity]:
    """Return what a pod that is on a node counts for in NodeResourcesFit's score.

    A container that requests no CPU or no memory counts for `SCORING_DEFAULTS`, since such pods
    would otherwise never fill a node. A pod with pod-level requests gets a default only for a
    resource that it does not request at all. `version` is as for `pod_requests`.
    """
    memo, key = _memo_of(pod), f"_scoring {version}" if version else "_scoring"
    if key not in memo:
        stated = pod_requests(pod, version=version) if pod.spec.resources.requests else {}
        assumed = {name: amount for name, amount in SCORING_DEFAULTS.items() if name not in stated}
        memo[key] = _requests(pod, assumed, True, version)
    return dict(memo[key])


def amounts_of(resources: Resources) -> dict[str, int]:
    """Return resources as the scheduler holds them: CPU in millicores, the rest in whole units."""
    return {
        name: amount.milli_value if name == "cpu" else amount.value
        for name, amount in resources.items()
    }


def _greatest_sizes(pod: Pod) -> _Amounts:
    """Before 1.37, each container and sidecar counts for its own greatest size."""
    status = pod.status
    running = {each.name: each for each in status.container_statuses if each.resources}
    sidecars = {each.name for each in pod.spec.init_containers if each.restart_policy == "Always"}
    for each in status.init_container_statuses:
        if each.resources and each.name in sidecars:
            running[each.name] = each

    def size(container: Container) -> Resources:
        if (found := running.get(container.name)) is None:
            return _asked(container)
        held = _larger(found.resources.requests, found.allocated_resources)
        return _resized(pod, _asked(container), held)

    return size


def _held_in_all(pod: Pod, total: Callable[[_Amounts], Resources]) -> Resources:
    """Return the greater of what the kubelet has allocated to the whole pod, and has applied."""
    status = pod.status
    if status.allocated_resources and status.resources.requests:
        return _larger(status.resources.requests, status.allocated_resources)
    if not (status.container_statuses or status.init_container_statuses or _is_infeasible(pod)):
        return {}
    statuses = {x.name: x for x in status.init_container_statuses + status.container_statuses}

    def allocated(container: Container) -> Resources:
        found = statuses.get(container.name)
        if found and found.allocated_resources:
            return found.allocated_resources
        return {} if _is_infeasible(pod) else _asked(container)

    def applied(container: Container) -> Resources:
        found = statuses.get(container.name)
        return (found and found.resources.requests) or allocated(container)

    return _larger(total(applied), total(allocated))


def _asked(container: Container) -> Resources:
    return container.resources.requests


def _resized(pod: Pod, asked: Resources, held: Resources) -> Resources:
    """Return what counts when the spec asks for one size, and the kubelet holds another."""
    return held if held == asked or _is_infeasible(pod) else _larger(asked, held)


def _is_infeasible(pod: Pod) -> bool:
    reasons = (each.reason for each in pod.status.conditions if each.type == "PodResizePending")
    return next(reasons, "") == "Infeasible"


def is_pod_level_resource(name: str) -> bool:
    return name in ("cpu", "memory") or name.startswith("hugepages-")


def container_totals(spec: PodSpec, amounts: _Amounts) -> dict[str, Quantity]:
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
