"""The pods on one node, and what they request together."""

from collections.abc import Mapping

from kubesched import Quantity
from kubesched.helpers import pod_requests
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
        for name, exact in pod_requests(pod.view).items():
            before, amount = totals.pop(name, _NONE), _rounded(name, exact)
            if after := before + amount if sign > 0 else before - amount:
                totals[name] = after


def _rounded(name: str, amount: Quantity) -> Quantity:
    """Round up as the scheduler does for each pod: CPU to millicores, the rest to whole units."""
    rounded = Quantity(f"{amount.milli_value}m" if name == "cpu" else amount.value)
    return amount if amount == rounded else rounded
