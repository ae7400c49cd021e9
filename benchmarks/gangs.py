"""What planning costs on the real scheduler, with examples/gang. throughput.py runs this.

Each time runs from creating the first pod of a burst until the last one is bound.
"""

import time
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


def add_waiting(cluster: Any, scheduler: Any) -> None:
    """Create the pods that cannot fit, and return once the scheduler has tried each of them."""
    pods = [each for n in range(WAITING // WAITING_GANG) for each in gang(f"big-{n}", WAITING_GANG)]
    for each in pods:
        each["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "64"}}
    create(cluster, PODS_PATH, pods)
    wait_for_lines(scheduler, _TRIED, WAITING)
    wait_for_lines(scheduler, f'"{pods[-1]["metadata"]["name"]}"', 1)  # Some were tried twice.


def run(cluster: Any, report: Report, *, waiting: bool) -> None:
    with scheduling(cluster, EXAMPLE) as (scheduler, _):
        burst(cluster, scheduler, grouped=False)  # It warms the caches.
        pairs = [
            [burst(cluster, scheduler, grouped=g) for g in (False, True)] for _ in range(ROUNDS)
        ]
        singles, groups = zip(*pairs, strict=True)
        cases = [("single pods", singles, 0.0, 0), ("one group", groups, GROUP_TARGET, GROUP_LIMIT)]
        if waiting:
            add_waiting(cluster, scheduler)
            beside = tuple(burst(cluster, scheduler, grouped=False) for _ in range(ROUNDS))
            title = f"single pods, beside {WAITING:,} that wait"
            cases.append((title, beside, WAITING_TARGET, WAITING_LIMIT))
    delete_pods(cluster)
    rows = []
    for name, bursts, target, limit in cases:
        seconds = median(each.seconds for each in bursts)
        cpu = (f"{median(each.cpu[key] for each in bursts):.1f}" for key in PROCESSES)
        rows.append([name, f"{seconds:.2f}", *cpu])
        if limit:
            ratio = seconds / median(each.seconds for each in singles)
            rows[-1] += report.at_most(name, ratio, target), report.limit(name, ratio, limit)
    header = "", "Seconds", *(f"{key}, ms a pod" for key in PROCESSES), "Over single pods", "Limit"
    table(f"{NODES} nodes, bursts of {MEMBERS} pods; {load()}", header, rows)
