"""Pods a second on the real scheduler with `kubesched serve`, against an extender that is empty.

That extender, in Go, gets the same three requests for each pod, and only binds. It is the floor of
the protocol's cost. The scheduler has its default plugins and its default sampling of nodes. Its
limit of 50 requests a second is raised, since that would hide any difference. The benchmark needs
Go, etcd, kube-apiserver and kube-scheduler on PATH.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import gangs
from placing import (
    BOUND,
    PODS_PATH,
    PROCESSES,
    add_nodes,
    cpu_seconds,
    create,
    load,
    pod,
    scheduling,
    scheduling_with_empty_extender,
    wait_for_lines,
)
from report import Report, table

from support.cluster import control_plane

PLUGIN = Path(__file__).with_name("served")
SIZES = (1000, 5000)
PODS, WARM_UP = 1200, 200
"""The scheduler writes its Events late, so a short burst would leave out their cost."""
APPS = 20
"""The pods are replicas of this many apps, in turn."""
FLOOR = "empty extender"
CASES: dict[str, Callable[[Any], AbstractContextManager[Any]]] = {
    "no extender": partial(scheduling, plugin=None),
    FLOOR: partial(scheduling_with_empty_extender, like=PLUGIN),
    "no hints": partial(scheduling, plugin=PLUGIN),
    "with a key": partial(scheduling, plugin=PLUGIN, guest_config="keyed"),
}
SERVED = ("no hints", "with a key")
TARGET = 0.6
"""Of the floor's pace, on up to 1,000 nodes. It is also the limit for --check."""
LIMIT_BEYOND = 0.4
"""On more nodes."""


class Rate(NamedTuple):
    pods: float
    """A second."""
    cpu: dict[str, float]
    """Milliseconds of processor time for each pod, by process."""


def measure(cluster: Any, case: str) -> Rate:
    cluster.delete_all(PODS_PATH)
    create(cluster, PODS_PATH, [pod(f"web-{n}", {"app": f"app-{n % APPS}"}) for n in range(PODS)])
    with CASES[case](cluster) as (scheduler, server):

        def reach(count: int) -> tuple[int, float, dict[str, float]]:
            wait_for_lines(scheduler, BOUND, count)
            return scheduler.output().count(BOUND), time.perf_counter(), cpu_seconds()

        (first, began, before), (last, ended, after) = reach(WARM_UP), reach(PODS)
        # The scheduler ignores a failure to score, which would make for a fine rate.
        if server and server.metric("kubesched_requests_total", verb="score", outcome="ok") < PODS:
            sys.exit(f"the plugin did not score every pod:\n{server.log()[-2000:]}")
    pods = last - first
    cpu = {name: 1000 * (after[name] - before[name]) / pods for name in PROCESSES}
    return Rate(pods / (ended - began), cpu)


def rows(nodes: int, rounds: list[dict[str, Rate]], report: Report) -> Iterator[list[str]]:
    for name in CASES:
        rates = [each[name] for each in rounds]
        cells = [name, f"{median(rate.pods for rate in rates):.0f}"]
        cells += [f"{median(rate.cpu[column] for rate in rates):.1f}" for column in PROCESSES]
        if name in SERVED:
            ratios = [each[name].pods / each[FLOOR].pods for each in rounds]
            title, ratio = f"{name}, {nodes} nodes", median(ratios)
            target = TARGET if nodes <= SIZES[0] else None
            cells.append(report.at_least(title, ratio, target))
            cells.append(f"{min(ratios):.2f} to {max(ratios):.2f}")
            cells.append(report.limit(title, ratio, target or LIMIT_BEYOND, least=True))
        yield cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="exit 1 if a ratio is past its limit")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--nodes", type=int, nargs="*", default=SIZES)
    parser.add_argument("--no-gangs", action="store_true", help="leave out benchmarks/gangs.py")
    parser.add_argument(
        "--waiting", action="store_true", help="also time a long queue with no gate"
    )
    args, report, made = parser.parse_args(), Report(), 0
    with tempfile.TemporaryDirectory() as folder, control_plane(Path(folder)) as cluster:
        if not args.no_gangs:
            add_nodes(cluster, range(made := gangs.NODES))
            gangs.run(cluster, report, ungated=args.waiting)
        for nodes in sorted(args.nodes):
            add_nodes(cluster, range(made, nodes))
            made = nodes
            rounds = [{name: measure(cluster, name) for name in CASES} for _ in range(args.rounds)]
            title = f"{nodes:,} nodes, {PODS:,} pods of {APPS} apps"
            cpu = (f"{column}, ms a pod" for column in PROCESSES)
            header = "", "Pods a second", *cpu, f"Over the {FLOOR}", "Range", "Limit"
            table(f"{title}; {load()}", header, rows(nodes, rounds, report))
    report.finish(check=args.check)


if __name__ == "__main__":
    main()
