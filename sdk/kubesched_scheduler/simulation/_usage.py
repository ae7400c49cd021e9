"""How full the cluster and the queue are over time, computed from the pods' histories."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from kubesched import Pod, Quantity
from kubesched.helpers import pod_requests
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cluster.wire import spliced
from kubesched_scheduler.manifests import reason_to_stay
from kubesched_scheduler.simulation._history import History

_SPEC = 2


class Series(NamedTuple):
    """A step function, which is zero before its first time."""

    times: list[int]
    levels: list[float]
    """The level from each time until the next."""

    def mean(self, start: int, end: int) -> float:
        """Return the average over a period, or the last level if the period is one instant."""
        if start == end:
            return self.levels[-1] if self.levels else 0.0
        spans = pairwise(min(max(time, start), end) for time in (*self.times, end))
        area = sum(level * (b - a) for level, (a, b) in zip(self.levels, spans, strict=True))
        return area / (end - start)

    @property
    def peak(self) -> float:
        return max(self.levels, default=0.0)


class _Changes(defaultdict[int, int]):
    """By how much a level changes at each time."""

    def __init__(self) -> None:
        super().__init__(int)

    def add(self, start: int, end: int | None, amount: int = 1) -> None:
        self[start] += amount
        if end is not None:
            self[end] -= amount

    def series(self, whole: int = 1) -> Series:
        times = sorted(self)
        return Series(times, [level / whole for level in accumulate(map(self.__getitem__, times))])


def allocation(nodes: Iterable[ApiObject], pods: Iterable[History]) -> dict[str, Series]:
    """Return the share of the cluster that these pods hold, for each resource that they request."""
    capacity: Counter[str] = Counter()
    for node in nodes:
        capacity.update(_thousandths(node.view.status.allocatable))
    changes: defaultdict[str, _Changes] = defaultdict(_Changes)
    for pod in pods:
        for resource, amount in _requests(bytes(pod.submission.pod.view.spec._data)).items():
            held = changes[resource]
            for stay in pod.stays:
                held.add(stay.start, stay.end, amount)
    return {
        name: changes[name].series(capacity[name]) for name in sorted(changes) if capacity[name]
    }


def nodes_in_use(pods: Iterable[History]) -> Series:
    """Return how many nodes run one of these pods. DaemonSets and static pods do not count."""
    by_node: defaultdict[str, _Changes] = defaultdict(_Changes)
    for pod in pods:
        if not _comes_with_node(pod):
            for stay in pod.stays:
                by_node[stay.node].add(stay.start, stay.end)
    total = _Changes()
    for changes in by_node.values():
        before = False
        for time, level in zip(*changes.series(), strict=True):
            total[time] += bool(level) - before
            before = bool(level)
    return total.series()


def queue_length(pods: Iterable[History]) -> Series:
    """Return how many of these pods are waiting."""
    changes = _Changes()
    for pod in pods:
        for start, end in pod.waits():
            changes.add(start, end)
    return changes.series()


def _comes_with_node(history: History) -> bool:
    pod = history.submission.pod
    if history.submission.pinned:
        return reason_to_stay(pod.view) is not None
    owners = pod.view.metadata.owner_references if b"DaemonSet" in pod.data else ()
    return any(owner.kind == "DaemonSet" for owner in owners)


@lru_cache(maxsize=1024)
def _requests(spec: bytes) -> dict[str, int]:
    return _thousandths(pod_requests(Pod(spliced(b"", _SPEC, spec))))


def _thousandths(amounts: Mapping[str, Quantity]) -> dict[str, int]:
    return {name: amount.milli_value for name, amount in amounts.items() if amount}
