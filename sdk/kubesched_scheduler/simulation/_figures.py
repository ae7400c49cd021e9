"""The figures of a run's report. Times here are in seconds."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import NamedTuple

from kubesched_scheduler.simulation._history import History, Run
from kubesched_scheduler.simulation._times import SECOND
from kubesched_scheduler.simulation._usage import Series, allocation, nodes_in_use, queue_length

_SHORTEST = 10 * SECOND


class Spread(NamedTuple):
    mean: float
    median: float
    p95: float
    """The smallest value that at least 95% of the values do not exceed."""
    longest: float


class Level(NamedTuple):
    mean: float
    """Averaged over time, from the first arrival to the end of the run."""
    peak: float


@dataclass(frozen=True)
class Outcomes:
    """What became of some pods, or of some jobs."""

    total: int
    started: int
    finished: int
    waited: int
    """How many of those that started did not start at once."""
    wait: Spread | None
    """Over those that started."""
    completion: Spread | None
    """From arrival to end, over those that finished."""
    slowdown: Spread | None
    """Bounded slowdown: completion over the greater of the duration and 10 s, and at least 1."""


@dataclass(frozen=True)
class Figures:
    pods: Outcomes
    jobs: Outcomes
    """A job waits as long as its longest-waiting pod, and finishes with its last pod."""
    evictions: int
    allocation: dict[str, Level]
    """By resource, as a share of the whole cluster from 0 to 1."""
    nodes_in_use: Level
    queue_length: Level


class _Times(NamedTuple):
    arrival: int
    wait: int | None
    end: int | None
    duration: int


def summarize(run: Run) -> Figures:
    return _figures(run, run.pods, run.existing)


def summarize_by(run: Run, label: str | None) -> dict[str, Figures]:
    """Return the figures for each value of a label, or with None, for each namespace.

    Pods without the label are under the empty string.
    """
    groups: defaultdict[str, tuple[list[History], list[History]]] = defaultdict(lambda: ([], []))
    for side, histories in enumerate((run.pods, run.existing)):
        for history in histories:
            pod = history.submission.pod
            key = pod.namespace if label is None else pod.view.metadata.labels.get(label, "")
            groups[key][side].append(history)
    return {key: _figures(run, *groups[key]) for key in sorted(groups)}


def _figures(run: Run, pods: Sequence[History], existing: Sequence[History]) -> Figures:
    """The pods that ran from the start hold room and can be evicted, but have no waits to count."""

    def level(series: Series) -> Level:
        return Level(series.mean(run.start, run.end), series.peak)

    times = [
        _Times(pod.submission.arrival, pod.wait, pod.end, pod.submission.duration or 0)
        for pod in pods
    ]
    jobs: dict[object, _Times] = {}
    for pod, own in zip(pods, times, strict=True):
        given = pod.submission
        key = (given.pod.namespace, given.job) if given.job else given.pod.uid
        jobs[key] = _joined(jobs[key], own) if key in jobs else own
    everyone = [*pods, *existing]
    return Figures(
        _outcomes(times),
        _outcomes(list(jobs.values())),
        sum(stay.evicted is not None for pod in everyone for stay in pod.stays),
        {name: level(each) for name, each in allocation(run.trace.nodes, everyone).items()},
        level(nodes_in_use(everyone)),
        level(queue_length(everyone)),
    )


def _joined(first: _Times, second: _Times) -> _Times:
    def later(a: int | None, b: int | None) -> int | None:
        return None if a is None or b is None else max(a, b)

    arrival = min(first.arrival, second.arrival)
    wait, end = later(first.wait, second.wait), later(first.end, second.end)
    return _Times(arrival, wait, end, max(first.duration, second.duration))


def _outcomes(times: Sequence[_Times]) -> Outcomes:
    waits = [each.wait for each in times if each.wait is not None]
    completions = [each.end - each.arrival for each in times if each.end is not None]
    slowdowns = [
        max((each.end - each.arrival) / max(each.duration, _SHORTEST), 1)
        for each in times
        if each.end is not None
    ]
    waited = sum(wait > 0 for wait in waits)
    return Outcomes(
        len(times),
        len(waits),
        len(completions),
        waited,
        _spread(waits),
        _spread(completions),
        _spread(slowdowns, 1),
    )


def _spread(given: Iterable[float], unit: int = SECOND) -> Spread | None:
    if not (values := sorted(given)):
        return None
    p95 = values[math.ceil(len(values) * 95 / 100) - 1]
    return Spread(*(each / unit for each in (fmean(values), median(values), p95, values[-1])))
