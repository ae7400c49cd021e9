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
    load,
    pod,
    scheduling,
    wait_for_lines,
)
from report import Report, table

from support.extender import until
from support.gating import gating

EXAMPLE = Path(__file__).parents[1] / "examples" / "gang"
LABEL = "example.com/gang"
NODES, MEMBERS, ROUNDS = 500, 256, 3
WAITING, WAITING_GANG = 5000, 8
"""The waiting pods are in gangs of that size, and each asks for more CPU than a node has."""
GROUP_TARGET, GROUP_LIMIT = 2, 3
WAITING_TARGET, WAITING_LIMIT = 1.25, 2

_TRIED = "Unable to schedule pod"
_BESIDE = f"single pods, beside {WAITING:,} that wait"
_bursts = count()


class Burst(NamedTuple):
    seconds: float
    cpu: dict[str, float]
    """Milliseconds of processor time for each pod, by process."""


def gang(name: str, size: int) -> list[Manifest]:
    labels = {LABEL: name, f"{LABEL}-size": str(size)}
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


def singles(cluster: Any, scheduler: Any) -> list[Burst]:
    return [burst(cluster, scheduler, grouped=False) for _ in range(ROUNDS)]


def wait_for_planner(server: Any) -> None:
    """Return once the planner has tried each of the pods that cannot fit."""

    def done() -> bool:
        time.sleep(1)
        queued = server.metric("kubesched_queue_pods", queue="")
        return queued == WAITING and not server.metric("kubesched_outstanding_work")

    until(done)


def wait_for_scheduler(scheduler: Any) -> None:
    """Return once the scheduler has tried each of the pods that cannot fit."""
    wait_for_lines(scheduler, _TRIED, WAITING)
    last = f"big-{WAITING // WAITING_GANG - 1}-{WAITING_GANG - 1}"
    wait_for_lines(scheduler, f'"{last}"', 1)  # Some were tried twice.


def row(name: str, bursts: Sequence[Burst]) -> list[str]:
    cpu = (f"{median(each.cpu[key] for each in bursts):.1f}" for key in PROCESSES)
    return [name, f"{seconds_of(bursts):.2f}", *cpu]


def seconds_of(bursts: Sequence[Burst]) -> float:
    return median(each.seconds for each in bursts)


def run(cluster: Any, report: Report, *, ungated: bool) -> None:
    """The single pods that all else is compared with are timed before there is a gate."""
    with scheduling(cluster, EXAMPLE) as (scheduler, server):
        burst(cluster, scheduler, grouped=False)  # It warms the caches.
        pairs = [
            [burst(cluster, scheduler, grouped=g) for g in (False, True)] for _ in range(ROUNDS)
        ]
        alone, groups = zip(*pairs, strict=True)
        with gating(cluster, EXAMPLE, LABEL):
            gated = [burst(cluster, scheduler, grouped=True) for _ in range(ROUNDS)]
            add_waiting(cluster)
            wait_for_planner(server)
            beside = singles(cluster, scheduler)
    cluster.delete_all(PODS_PATH)
    rows = [row("single pods", alone)]
    for name, bursts, target, limit in (
        ("one group", groups, GROUP_TARGET, GROUP_LIMIT),
        ("one group, gated", gated, GROUP_TARGET, GROUP_LIMIT),
        (f"{_BESIDE}, gated", beside, WAITING_TARGET, WAITING_LIMIT),
    ):
        ratio = seconds_of(bursts) / seconds_of(alone)
        verdicts = report.at_most(name, ratio, target), report.limit(name, ratio, limit)
        rows.append([*row(name, bursts), *verdicts])
    for plugin, prefix in ((EXAMPLE, "no gate: "), (None, "no extender: ")) if ungated else ():
        before, after = without_gates(cluster, plugin)
        ratio = seconds_of(after) / seconds_of(before)
        verdict = report.at_most(prefix + _BESIDE, ratio, WAITING_TARGET) if plugin else None
        rows.append(row(f"{prefix}single pods", before))
        rows.append([*row(prefix + _BESIDE, after), verdict or f"{ratio:.2f}"])
    header = "", "Seconds", *(f"{key}, ms a pod" for key in PROCESSES), "Over single pods", "Limit"
    table(f"{NODES} nodes, bursts of {MEMBERS} pods; {load()}", header, rows)


def without_gates(cluster: Any, plugin: Path | None) -> tuple[list[Burst], list[Burst]]:
    """Time single pods before and beside waiting pods that the scheduler sees."""
    with scheduling(cluster, plugin) as (scheduler, _):
        burst(cluster, scheduler, grouped=False)
        before = singles(cluster, scheduler)
        add_waiting(cluster)
        wait_for_scheduler(scheduler)
        after = singles(cluster, scheduler)
    cluster.delete_all(PODS_PATH)
    return before, after
