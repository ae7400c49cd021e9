"""What planning costs on the real scheduler, with examples/gang. throughput.py runs this.

Each time runs from creating the first pod of a burst until the last one is bound.
"""

import time
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from objects import Manifest
from placing import (
    BOUND,
    PODS_PATH,
    PROCESSES,
    cpu_seconds,
    create,
    delete_pods,
    load,
    pod,
    scheduling,
    wait_for_lines,
)
from report import Report, table

EXAMPLE = Path(__file__).parents[1] / "examples" / "gang"
NODES, MEMBERS, ROUNDS = 500, 256, 3
WAITING, WAITING_GANG = 5000, 8
"""The waiting pods are in gangs of that size, and each asks for more CPU than a node has."""
GROUP_TARGET, GROUP_LIMIT = 2, 3
WAITING_TARGET, WAITING_LIMIT = 1.25, 2

_TRIED = "Unable to schedule pod"
_bursts = count()


class Burst(NamedTuple):
    seconds: float
    cpu: dict[str, float]
    """Milliseconds of processor time for each pod, by process."""


def gang(name: str, size: int) -> list[Manifest]:
    labels = {"example.com/gang": name, "example.com/gang-size": str(size)}
    return [pod(f"{name}-{number}", labels) for number in range(size)]


def burst(cluster: Any, scheduler: Any, *, grouped: bool) -> Burst:
    name = f"burst-{next(_bursts)}"
    pods = gang(name, MEMBERS) if grouped else [pod(f"{name}-{n}", {}) for n in range(MEMBERS)]
    wanted = scheduler.output().count(BOUND) + MEMBERS
    began, before = time.perf_counter(), cpu_seconds()
    create(cluster, PODS_PATH, pods)
    wait_for_lines(scheduler, BOUND, wanted)
    seconds, after = time.perf_counter() - began, cpu_seconds()
    return Burst(seconds, {key: 1000 * (after[key] - before[key]) / MEMBERS for key in PROCESSES})


def add_waiting(cluster: Any) -> None:
    pods = [each for n in range(WAITING // WAITING_GANG) for each in gang(f"big-{n}", WAITING_GANG)]
    for each in pods:
        each["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "64"}}
    create(cluster, PODS_PATH, pods)


def beside_waiting(cluster: Any, scheduler: Any) -> list[Burst]:
    """Time single pods, once the scheduler has tried each of the pods that cannot fit."""
    wait_for_lines(scheduler, _TRIED, WAITING)
    last = f"big-{WAITING // WAITING_GANG - 1}-{WAITING_GANG - 1}"
    wait_for_lines(scheduler, f'"{last}"', 1)  # Some were tried twice.
    return [burst(cluster, scheduler, grouped=False) for _ in range(ROUNDS)]


def row(name: str, bursts: Sequence[Burst]) -> list[str]:
    cpu = (f"{median(each.cpu[key] for each in bursts):.1f}" for key in PROCESSES)
    return [name, f"{seconds_of(bursts):.2f}", *cpu]


def seconds_of(bursts: Sequence[Burst]) -> float:
    return median(each.seconds for each in bursts)


def run(cluster: Any, report: Report, *, waiting: bool) -> None:
    """With `waiting`, also time the scheduler alone, since a long queue slows the scheduler too."""
    rows, beside_title = [], f"single pods, beside {WAITING:,} that wait"

    def compare(name: str, bursts: Sequence[Burst], target: float, limit: float) -> None:
        ratio = seconds_of(bursts) / seconds_of(singles)
        verdicts = report.at_most(name, ratio, target), report.limit(name, ratio, limit)
        rows.append([*row(name, bursts), *verdicts])

    if waiting:
        with scheduling(cluster, None) as (scheduler, _):
            alone = [burst(cluster, scheduler, grouped=False) for _ in range(ROUNDS + 1)][1:]
        delete_pods(cluster)
    with scheduling(cluster, EXAMPLE) as (scheduler, _):
        burst(cluster, scheduler, grouped=False)  # It warms the caches.
        pairs = [
            [burst(cluster, scheduler, grouped=g) for g in (False, True)] for _ in range(ROUNDS)
        ]
        singles, groups = zip(*pairs, strict=True)
        rows.append(row("single pods", singles))
        compare("one group", groups, GROUP_TARGET, GROUP_LIMIT)
        if waiting:
            add_waiting(cluster)
            compare(beside_title, beside_waiting(cluster, scheduler), WAITING_TARGET, WAITING_LIMIT)
    if waiting:
        with scheduling(cluster, None) as (scheduler, _):
            beside = beside_waiting(cluster, scheduler)
        rows.append(row("no extender: single pods", alone))
        slowed = f"{seconds_of(beside) / seconds_of(alone):.2f}"
        rows.append([*row(f"no extender: {beside_title}", beside), slowed])
    delete_pods(cluster)
    header = "", "Seconds", *(f"{key}, ms a pod" for key in PROCESSES), "Over single pods", "Limit"
    table(f"{NODES} nodes, bursts of {MEMBERS} pods; {load()}", header, rows)
