"""The pods on one node, and what they request together."""

from collections.abc import Mapping

from kubesched import Pod, Quantity
from kubesched._rules.requests import Resources, _larger, container_totals, for_pod
from kubesched.v1 import Container
from kubesched_scheduler.cluster._objects import ApiObject

_NONE = Quantity(0)


class Load:
    """Sums the requests when they are first read, and from then on adds and subtracts."""

    __slots__ = ("_requested", "pods")

    def __init__(self) -> None:
        self.pods: dict[str, ApiObject] = {}
        """By UID."""
        self._requested: dict[str, Quantity] | None = None

    @property
    def requested(self) -> Mapping[str, Quantity]:
        if self._requested is None:
            self._requested = {}
            for pod in self.pods.values():
                self._count(pod, 1)
        return self._requested

    def put(self, pod: ApiObject) -> None:
        if old := self.pods.get(pod.uid):
            self._count(old, -1)
        self.pods[pod.uid] = pod
        self._count(pod, 1)

    def remove(self, uid: str) -> None:
        self._count(self.pods.pop(uid), -1)

    def copy(self) -> "Load":
        other = Load()
        other.pods = dict(self.pods)
        other._requested = None if self._requested is None else dict(self._requested)
        return other

    def _count(self, pod: ApiObject, sign: int) -> None:
        totals = self._requested
        if totals is None:
            return
        for name, amount in _requests(pod.view).items():
            before = totals.pop(name, _NONE)
            if after := before + amount if sign > 0 else before - amount:
                totals[name] = after


def _requests(pod: Pod) -> Resources:
    """While a container is being resized, the scheduler counts the larger of its two sizes."""
    spec, status = pod.spec, pod.status
    sidecars = {each.name for each in spec.init_containers if each.restart_policy == "Always"}
    running = {each.name: each for each in status.container_statuses}
    running |= {each.name: each for each in status.init_container_statuses if each.name in sidecars}

    def amounts(container: Container) -> Resources:
        asked, found = container.resources.requests, running.get(container.name)
        if found is None or not found.resources:
            return asked
        held = _larger(found.resources.requests, found.allocated_resources)
        if held == asked:
            return held
        reasons = (each.reason for each in status.conditions if each.type == "PodResizePending")
        return held if "Infeasible" in reasons else _larger(asked, held)

    totals = for_pod(spec, container_totals(spec, amounts))
    return {name: _rounded(name, amount) for name, amount in totals.items()}


def _rounded(name: str, amount: Quantity) -> Quantity:
    """It counts each pod in millicores, and in whole units of anything else."""
    rounded = Quantity(f"{amount.milli_value}m" if name == "cpu" else amount.value)
    return amount if amount == rounded else rounded
