"""The pods on one node, and what they request together."""

from collections.abc import Mapping
from functools import lru_cache

from kubesched import Pod, Quantity
from kubesched.helpers import pod_requests
from kubesched_scheduler.cluster._objects import ApiObject
from kubesched_scheduler.cluster.wire import spliced

_NONE = Quantity(0)
_SPEC = 2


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
                _add(self._requested, requests_of(pod.view), 1)
        return self._requested

    def put(self, pod: ApiObject) -> None:
        old, self.pods[pod.uid] = self.pods.get(pod.uid), pod
        if self._requested is not None:
            before, after = requests_of(old.view) if old else {}, requests_of(pod.view)
            if before is not after:
                _add(self._requested, before, -1)
                _add(self._requested, after, 1)

    def remove(self, uid: str) -> None:
        pod = self.pods.pop(uid)
        if self._requested is not None:
            _add(self._requested, requests_of(pod.view), -1)

    def copy(self) -> "Load":
        other = Load()
        other.pods = dict(self.pods)
        other._requested = None if self._requested is None else dict(self._requested)
        return other


def _add(totals: dict[str, Quantity], amounts: Mapping[str, Quantity], sign: int) -> None:
    for name, amount in amounts.items():
        before = totals.pop(name, _NONE)
        if after := before + amount if sign > 0 else before - amount:
            totals[name] = after


def requests_of(pod: Pod) -> Mapping[str, Quantity]:
    """Only a resize makes the status count, so replicas that no kubelet has seen share a result."""
    status = pod.status
    if status.container_statuses or status.resources:
        return _rounded_requests(pod)
    return _by_spec(pod.spec._data)


@lru_cache(maxsize=2048)
def _by_spec(spec: bytes) -> Mapping[str, Quantity]:
    return _rounded_requests(Pod(spliced(b"", _SPEC, spec)))


def _rounded_requests(pod: Pod) -> Mapping[str, Quantity]:
    return {name: _rounded(name, amount) for name, amount in pod_requests(pod).items()}


def _rounded(name: str, amount: Quantity) -> Quantity:
    """Round up as the scheduler does for each pod: CPU to millicores, the rest to whole units."""
    rounded = Quantity(f"{amount.milli_value}m" if name == "cpu" else amount.value)
    return amount if amount == rounded else rounded
