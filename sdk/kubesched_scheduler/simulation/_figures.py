"""The figures of a run's report. Times here are in seconds."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import fmean, median
from typing import NamedTuple

from kubesched_scheduler.simulation._history import History, Run
from kubesched_scheduler.simulation._resources import UNIT
from kubesched_scheduler.simulation._times import SECOND
from kubesched_scheduler.simulation._usage import (
    Series,
    Work,
    allocation,
    nodes_in_use,
    queue_length,
    work,
)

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
    failed: int
    waited: int
    """How many of those that started did not start at once."""
    wait: Spread | None
    """Over those that started."""
    completion: Spread | None
    """From arrival to end, over those that finished."""
    slowdown: Spread | None
    """Bounded slowdown: completion over the greater of the duration and 10 s, and at least 1."""

    @property
    def left_waiting(self) -> int:
        return self.total - self.started - self.failed


@dataclass(frozen=True)
class Figures:
    pods: Outcomes
    jobs: Outcomes
    """A job waits as long as its longest-waiting pod, and finishes with its last pod."""
    evictions: int
    allocation: dict[str, Level]
    """By resource, as a share of the whole cluster from 0 to 1."""
    work: dict[str, Work]
    nodes_in_use: Level
    queue_length: Level


@dataclass(frozen=True)
class Account:
    jobs: Outcomes
    work: dict[str, Work]
    share: dict[str, float]
    """By resource: its part of the useful work that was done until the last arrival."""


@dataclass(frozen=True)
class Breakdown:
    resource: str
    """The one that the trace asks most of, for the cluster's size. Empty if it asks for none."""
    accounts: dict[str, Account]
    sizes: dict[int, Outcomes]
    """For jobs that ask for at most so many units of the resource, and more than half as many."""


class _Times(NamedTuple):
    arrival: int
    wait: int | None
    end: int | None
    duration: int
    failed: bool


def summarize(run: Run) -> Figures:
    return _figures(run, run.pods, run.existing)


def summarize_by(run: Run, label: str | None) -> dict[str, Figures]:
    """Return the figures for each value of a label, or with None, for each namespace.

    Pods without the label are under the empty string.
    """

    def value(history: History) -> str:
        pod = history.submission.pod
        return pod.namespace if label is None else pod.view.metadata.labels.get(label, "")

    return {key: _figures(run, *pods) for key, pods in _divided(run, value).items()}


def break_down(run: Run, accounts: Mapping[str, str]) -> Breakdown:
    """`accounts` has, by UID, each account that is not the pod's namespace."""

    def account(history: History) -> str:
        return accounts.get(history.submission.pod.uid, history.submission.pod.namespace)

    divided, resource = _divided(run, account), _scarcest(run)
    # Once every job has finished, each account has had what it asked for, under any policy.
    last = run.trace.pods[-1].arrival if run.pods else run.start
    period = run.start, last if last > run.start else run.end
    early = {key: work(chain(*pods), *period) for key, pods in divided.items()}
    totals = Counter[str]()
    for each in early.values():
        totals.update({name: done.useful for name, done in each.items()})
    by_size = defaultdict(list)
    for job in _jobs(run.pods):
        units = -(-sum(pod.submission.requests.get(resource, 0) for pod in job) // UNIT)
        by_size[units and 1 << (units - 1).bit_length()].append(_of_job(job))
    return Breakdown(
        resource,
        {
            key: Account(
                _outcomes(list(map(_of_job, _jobs(pods[0])))),
                work(chain(*pods), run.start, run.end),
                {name: x.useful / totals[name] for name, x in early[key].items() if totals[name]},
            )
            for key, pods in divided.items()
        },
        {size: _outcomes(by_size[size]) for size in sorted(by_size)},
    )


def _scarcest(run: Run) -> str:
    pods, capacity, demand = run.trace.pods, run.trace.capacity, Counter[str]()
    longest = max((each.duration or 0 for each in pods), default=0)
    for each in pods:
        length = max(longest if each.duration is None else each.duration, 1)
        for name, amount in each.requests.items():
            demand[name] += amount * length
    known = filter(capacity.__contains__, sorted(demand))
    # Of two that are equally scarce, take the extended resource.
    return max(known, key=lambda name: (demand[name] / capacity[name], "/" in name), default="")


def _divided(
    run: Run, key: Callable[[History], str]
) -> dict[str, tuple[list[History], list[History]]]:
    """Return the arriving and the existing pods for each key."""
    groups: defaultdict[str, tuple[list[History], list[History]]] = defaultdict(lambda: ([], []))
    for side, histories in enumerate((run.pods, run.existing)):
        for history in histories:
            groups[key(history)][side].append(history)
    return dict(sorted(groups.items()))


def _figures(run: Run, pods: Sequence[History], existing: Sequence[History]) -> Figures:
    """The pods that ran from the start hold room and can be evicted, but have no waits to count."""

    def level(series: Series) -> Level:
        return Level(series.mean(run.start, run.end), series.peak)

    everyone = [*pods, *existing]
    shares, done = allocation(run, everyone), work(everyone, run.start, run.end)
    return Figures(
        _outcomes(list(map(_of_pod, pods))),
        _outcomes(list(map(_of_job, _jobs(pods)))),
        sum(stay.evicted is not None for pod in everyone for stay in pod.stays),
        {name: level(each) for name, each in shares.items()},
        {name: done.get(name, Work(0, 0, 0)) for name in shares},
        level(nodes_in_use(everyone)),
        level(queue_length(everyone)),
    )


def _jobs(pods: Iterable[History]) -> Iterable[list[History]]:
    jobs = defaultdict(list)
    for pod in pods:
        jobs[pod.submission.job_key].append(pod)
    return jobs.values()


def _of_pod(pod: History) -> _Times:
    duration = pod.submission.duration or 0
    return _Times(pod.arrival, pod.wait, pod.end, duration, pod.failed is not None)


def _of_job(pods: list[History]) -> _Times:
    def latest(values: Sequence[int | None]) -> int | None:
        return None if None in values else max(filter(None, values), default=0)

    if len(pods) == 1:
        return _of_pod(pods[0])
    arrivals, waits, ends, durations, failed = zip(*map(_of_pod, pods), strict=True)
    counts = Counter(pod.submission.traits.rules for pod in pods)
    rounds = max(-(-count // rules.parallelism) if rules else 1 for rules, count in counts.items())
    return _Times(min(arrivals), latest(waits), latest(ends), rounds * max(durations), any(failed))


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
        sum(each.failed for each in times),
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
