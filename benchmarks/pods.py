"""Counts the pods that upstream's wasm scheduler binds in a second, with and without a plugin.

Needs its binary in $KUBESCHED_WASM_SCHEDULER, and etcd and kube-apiserver on PATH. Prints
Markdown. docs/performance.md gives the method.
"""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import chart
import floor
import objects
import rows
from report import Report, table

from kubesched_build.pipeline import build
from kubesched_build.source import PluginSource
from kubesched_deploy.control_plane import require
from support import stage
from support.cluster import control_plane

NO_PLUGIN, EMPTY, TINYGO, PYTHON = "No plugin", "Empty filter", "TinyGo", "Python"
KEEPING, REUSING = "Python, keep_nodes", "Python, reuse_results"
BOUND = "Successfully bound pod to node"
PODS = "/api/v1/namespaces/shop/pods"
WARM_UP = 0.1
"""The share of the pods that is left out, while the scheduler starts."""
SMALL_NODES = {objects.node_name(index) for index in range(rows.NODES // 10)}
RATIOS = (
    (KEEPING, EMPTY, 0.8, 0.5),
    (REUSING, EMPTY, 0.9, 0.6),
    (EMPTY, NO_PLUGIN, None, 0.3),
    (KEEPING, TINYGO, 12, 7),
    (KEEPING, NO_PLUGIN, 0.5, 0.2),
    (KEEPING, PYTHON, None, 1.2),
    (PYTHON, TINYGO, None, 3),
)
"""One rate over another, with a target for every run and a limit for their median."""
BAD_PODS, MOST_LOST = 3, 0.1


class Contender(NamedTuple):
    guest: Path | None
    pods: int


def node(index: int) -> objects.Manifest:
    manifest = objects.real_node(index)
    del manifest["metadata"]["resourceVersion"]
    return manifest


def pod(index: int) -> objects.Manifest:
    manifest = objects.real_pod()
    # A starting scheduler queues pods by name. A running one gets them as they are created.
    manifest["metadata"]["name"] = f"web-{index:04}"
    del manifest["spec"]["nodeName"]
    manifest["spec"]["tolerations"].append(objects.SPOT_TOLERATION)
    return manifest


def bad_pod(index: int) -> objects.Manifest:
    """Its hook never returns, and each retry goes to the head of the queue."""
    manifest = pod(index)
    manifest["metadata"]["name"] = f"bad-{index}"
    manifest["spec"].pop("priority", None)
    manifest["spec"]["priorityClassName"] = "system-cluster-critical"
    return manifest


def create(cluster: Any, make: Callable[[int], objects.Manifest], count: int) -> None:
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(cluster.create, map(make, range(count))))


def drain(cluster: Any, binary: Path, contender: Contender, verbosity: int = 2) -> Any:
    """Start a scheduler on a queue of pods, and return it, for its log, once they are bound."""
    create(cluster, pod, contender.pods)
    guests = {"Plugin": (contender.guest, "")} if contender.guest else {}
    config = stage.configuration(stage.profile(guests))
    with cluster.scheduler(config, binary, verbosity) as scheduler:
        scheduler.wait_for(lambda: scheduler.output().count(BOUND) >= contender.pods, "the pods")
    cluster.delete_all(PODS)
    return scheduler


def rate(cluster: Any, binary: Path, name: str, contender: Contender) -> float:
    scheduler = drain(cluster, binary, contender)
    bound = scheduler.entries(BOUND)
    if failed := scheduler.entries("Unable to schedule") + scheduler.entries("Error scheduling"):
        sys.exit(f"{name}: a pod failed: {failed[0]}")
    if name in (PYTHON, KEEPING, REUSING) and SMALL_NODES & {entry["node"] for entry in bound}:
        sys.exit(f"{name}: a pod is on a node that the filter refuses")
    milliseconds: list[float] = sorted(entry["ts"] for entry in bound)
    del milliseconds[: int(WARM_UP * len(bound))]
    return 1000 * (len(milliseconds) - 1) / (milliseconds[-1] - milliseconds[0])


def lost_to_bad_pods(cluster: Any, binary: Path, contender: Contender) -> float:
    """Return the share of the scheduler's time that their retries take. Cycles never overlap."""
    create(cluster, bad_pod, BAD_PODS)
    attempts = drain(cluster, binary, contender, 3).entries("Attempting to schedule pod")
    cycles = [
        (this["pod"]["name"].startswith("bad-"), following["ts"] - this["ts"])
        for this, following in pairwise(attempts)
    ]
    # The bad pods head the queue, so their first failures are its first cycles.
    later = cycles[BAD_PODS:]
    del later[max(index for index, (bad, _) in enumerate(later) if not bad) :]  # Then it is idle.
    if not (retries := [taken for bad, taken in later if bad]):
        sys.exit("no bad pod was tried again; raise --pods")
    return float(sum(retries) / sum(taken for _, taken in later))


def measure(
    cluster: Any, binary: Path, contenders: dict[str, Contender], runs: int
) -> dict[str, list[float]]:
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for run in range(runs):
        for name in reversed(contenders) if run % 2 else contenders:
            rates[name].append(rate(cluster, binary, name, contenders[name]))
            print(f"run {run + 1}, {name}: {rates[name][-1]:.0f}", file=sys.stderr)
    return rates


def python(variant: str, pods: int) -> Contender:
    return Contender(build(PluginSource.find(rows.GUEST / f"suitable.py:{variant}")).core, pods)


def empty_filter(folder: Path, pods: int) -> Contender:
    """Return the floor: a guest whose filter passes every node at once, and calls nothing."""
    path = folder / "empty.wasm"
    path.write_bytes(floor.module({"prefilter": (), "filter": ()}, pages=1))
    return Contender(path, pods)


def spread(values: list[float], digits: int) -> str:
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def comparisons(rates: dict[str, list[float]], report: Report) -> Iterator[list[str]]:
    for name, other, target, limit in RATIOS:
        if other in rates:
            ratios = [ours / theirs for ours, theirs in zip(rates[name], rates[other], strict=True)]
            title = f"{name} / {other}"
            yield [
                title,
                spread(ratios, 2),
                report.at_least(title, min(ratios), target),
                report.limit(title, statistics.median(ratios), limit, least=True),
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream", type=Path, help="a kube-scheduler-wasm-extension checkout")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--pods", type=int, default=1500, help="in a run; TinyGo gets a tenth")
    parser.add_argument("--chart", type=Path, help="draw the rates in this SVG file")
    parser.add_argument("--check", action="store_true", help="fail if a limit is passed")
    args = parser.parse_args()
    if not (binary := os.environ.get("KUBESCHED_WASM_SCHEDULER")):
        parser.error("set KUBESCHED_WASM_SCHEDULER to kube-scheduler-wasm-extension's scheduler")
    if args.runs < 1 or not 100 <= args.pods <= 6000:
        parser.error("--runs is at least 1, and --pods from 100 to 6000, which fill the nodes")
    require("etcd", "kube-apiserver")
    contenders = {NO_PLUGIN: Contender(None, args.pods)}
    if args.upstream:
        tinygo = args.upstream.resolve() / "guest/testdata/filter/main.wasm"
        if not tinygo.is_file():
            parser.error(f"{args.upstream} is not a checkout of kube-scheduler-wasm-extension")
        contenders[TINYGO] = Contender(tinygo, args.pods // 10)
    contenders |= {KEEPING: python("Keeping", args.pods), REUSING: python("Reusing", args.pods)}
    contenders[PYTHON] = python("Plugin", args.pods)

    program, report = Path(binary).resolve(), Report()
    with tempfile.TemporaryDirectory() as folder, control_plane(Path(folder)) as cluster:
        contenders = {EMPTY: empty_filter(Path(folder), args.pods), **contenders}
        cluster.request("POST", "/api/v1/namespaces", {"metadata": {"name": "shop"}})
        create(cluster, node, rows.NODES)
        rates = measure(cluster, program, contenders, args.runs)
        lost = lost_to_bad_pods(cluster, program, python("Straying", args.pods))
    lines = ([name, spread(each, 0)] for name, each in rates.items())
    table("Pods a second: median (range)", ("Plugin", "Pods a second"), lines)
    header = "Rates", "Ratio", "Worst run", "Limit"
    table("Ratios within each run", header, comparisons(rates, report))
    limit = report.limit("bad pods", lost, MOST_LOST)
    print(
        f"\nRetries of {BAD_PODS} bad pods take {lost:.3f} of the scheduler's time; limit {limit}"
    )
    if args.chart:
        medians = {name: statistics.median(each) for name, each in rates.items()}
        title = f"Pods a second in the wasm scheduler, on {rows.NODES} nodes"
        args.chart.write_text(chart.draw({title: medians}, "{:.0f}"), encoding="utf-8")
    report.finish(check=args.check)


if __name__ == "__main__":
    main()
