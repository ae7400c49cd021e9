"""How full the cluster and the queue are over time, computed from the pods' histories."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import NamedTuple

from kubesched_scheduler.simulation._history import History, Run
from kubesched_scheduler.simulation._pods import comes_with_node
from kubesched_scheduler.simulation._resources import UNIT
from kubesched_scheduler.simulation._times import SECOND


class Work(NamedTuple):
    """What became of the time for which pods held a resource, in units times seconds."""

    useful: float
    lost: float
    """Work that had to be done again, or was for a job that failed."""
    idle: float
    """Held by a pod that waited for the other pods of its job."""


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

    def series(self) -> Series:
        times = sorted(self)
        return Series(times, list(accumulate(map(self.__getitem__, times))))


def allocation(run: Run, pods: Iterable[History]) -> dict[str, Series]:
    """Return the share of the cluster that these pods hold, for each resource that they request."""
    changes: defaultdict[str, _Changes] = defaultdict(_Changes)
    for pod in pods:
        for resource in pod.submission.requests.keys() - changes.keys():
            changes[resource] = _Changes()
        for stay in pod.stays:
            for resource, amount in stay.held.items():
                changes[resource].add(stay.start, stay.end, amount)
    known = filter(run.trace.capacity.__contains__, sorted(changes))
    return {name: _shares(run, name, changes[name]) for name in known}


def _shares(run: Run, resource: str, held: _Changes) -> Series:
    away = _Changes()
    for absence in run.absences:
        away.add(absence.start, absence.end, absence.capacity.get(resource, 0))
    times, whole = sorted({*held, *away}), run.trace.capacity[resource]
    levels = [accumulate([each.get(time, 0) for time in times]) for each in (held, away)]
    return Series(
        times, [x / (whole - y) if whole > y else 0 for x, y in zip(*levels, strict=True)]
    )


def work(pods: Iterable[History], start: int, end: int) -> dict[str, Work]:
    """Return the work of these pods within a period, by resource."""
    held, lost, idle = Counter[str](), Counter[str](), Counter[str]()

    def add(totals: Counter[str], first: int, last: int) -> None:
        if (length := min(last, end) - max(first, start)) > 0:
            for resource, amount in stay.held.items():
                totals[resource] += amount * length

    for pod in pods:
        for stay in pod.stays:
            add(held, stay.start, end if stay.end is None else stay.end)
            for span in stay.wasted:
                add(lost if span.lost else idle, span.start, span.end)
    scale = UNIT * SECOND
    return {
        name: Work((all_ - lost[name] - idle[name]) / scale, lost[name] / scale, idle[name] / scale)
        for name, all_ in sorted(held.items())
    }


def nodes_in_use(pods: Iterable[History]) -> Series:
    """Return how many nodes run one of these pods. DaemonSets and static pods do not count."""
    by_node: defaultdict[str, _Changes] = defaultdict(_Changes)
    for pod in pods:
        if not comes_with_node(pod.submission):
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
