"""Repeats the GPU-sharing experiment of Weng et al. (USENIX ATC 2023) with examples/gpu_sharing.

The example's README has the method, and says where the trace is from. Exits with 1 if a mean is
not the published one.
"""

import argparse
import csv
import json
import random
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple

from kubesched_scheduler import manifests
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.cycle import Profile
from kubesched_scheduler.plugins import Plugin, open_guest
from kubesched_scheduler.scheduling import schedule

EXAMPLE = Path(__file__).parents[1] / "examples" / "gpu_sharing"
NODES, PODS = "openb_node_list_gpu_node.csv", "openb_pod_list_default.csv"
SIZE = 1213, 8152
GPU = "example.com/gpu-milli"
LOAD = 130
"""How much GPU demand arrives, in percent of the cluster."""
PUBLISHED = {
    "FGD": {80: 80.02, 90: 89.98, 100: 95.23, LOAD: 95.39},
    "BestFit": {80: 80.02, 90: 89.99, 100: 92.86, LOAD: 93.08},
    "Random": {80: 78.66, 90: 85.02, 100: 86.30, LOAD: 87.47},
}
"""Percent allocated by percent arrived: the means of the ten seeds in the paper's artifact."""
TOLERANCE = 0.4
RANDOM_AT_MOST = 88.5

Curve = dict[int, float]


class Row(NamedTuple):
    """A node or a pod. CPU and GPU are in thousandths, and memory in MiB."""

    name: str
    cpu: int
    memory: int
    gpu: int

    @property
    def resources(self) -> dict[str, str]:
        return {"cpu": f"{self.cpu}m", "memory": f"{self.memory}Mi", GPU: str(self.gpu)}


def read(folder: Path) -> tuple[list[Row], list[Row]]:
    def rows(name: str) -> Iterable[dict[str, str]]:
        return csv.DictReader((folder / name).read_text(encoding="utf-8-sig").splitlines())

    def row(name: str, cells: dict[str, str], gpu: int) -> Row:
        return Row(name, int(cells["cpu_milli"]), int(cells["memory_mib"]), gpu)

    return (
        [row(each["sn"], each, 1000 * int(each["gpu"])) for each in rows(NODES)],
        [row(x["name"], x, int(x["num_gpu"]) * int(x["gpu_milli"])) for x in rows(PODS)],
    )


def typical(pods: Sequence[Row]) -> list[dict[str, object]]:
    """Return the commonest kinds of pod, as many as it takes to cover 95%."""
    counts = Counter((pod.cpu, pod.gpu) for pod in pods)
    kinds: list[dict[str, object]] = []
    covered = 0
    for count, (cpu, gpu) in sorted(((n, kind) for kind, n in counts.items()), reverse=True):
        if covered < 0.95 * len(pods):
            kinds.append({"cpu": f"{cpu}m", "gpuMilli": gpu, "weight": count})
            covered += count
    return kinds


def arrivals(pods: Sequence[Row], capacity: int, rng: random.Random) -> list[Row]:
    """Return the pods in random order, and then random copies of them up to the full load."""
    queue = sorted(pods)
    rng.shuffle(queue)
    room = capacity * LOAD / 100 - sum(pod.gpu for pod in pods)
    # The artifact tests one GPU's share here, and not the pod's whole demand.
    while min((pod := rng.choice(pods)).gpu, 1000) <= room:
        queue.append(pod._replace(name=f"{pod.name}-{len(queue)}"))
        room -= pod.gpu
    return queue


def node_of(row: Row) -> ApiObject:
    status = {"allocatable": row.resources | {"pods": "1001"}}
    return _object("Node", row.name, status=status)


def pod_of(row: Row) -> ApiObject:
    container = {"name": "app", "image": "app", "resources": {"limits": row.resources}}
    return _object("Pod", row.name, spec={"containers": [container]})


def _object(kind: Literal["Pod", "Node"], name: str, **parts: object) -> ApiObject:
    manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **parts}
    return manifests.from_manifest(manifest, kind)


def run(nodes: Sequence[Row], pods: Sequence[Row], policy: str, seed: int) -> Curve:
    rng, capacity = random.Random(seed), sum(node.gpu for node in nodes)
    queue = arrivals(pods, capacity, rng)
    # Ties are common, and go to the first node. The paper fixes a random order too.
    cluster = Store(map(node_of, rng.sample(nodes, len(nodes))))
    config = json.dumps({"policy": policy, "seed": seed, "typicalPods": typical(pods)})
    arrived = allocated = 0
    records = defaultdict(list)
    with Plugin(open_guest(EXAMPLE), config=config) as plugin:
        cycles = schedule(Profile.of(plugin), cluster, map(pod_of, queue), fit=True)
        for pod, cycle in zip(queue, cycles, strict=True):
            if cycle.failures:
                sys.exit(f"{pod.name}: {cycle.failures[0]}")
            arrived += pod.gpu
            allocated += pod.gpu if cycle.node else 0
            records[round(100 * arrived / capacity)].append(100 * allocated / capacity)
    return {percent: fmean(values) for percent, values in records.items()}


def plot(means: dict[str, Curve], file: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "kubesched"})
    figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
    for policy, curve in means.items():
        (line,) = axes.plot(list(curve), list(curve.values()), label=policy)
        paper = PUBLISHED[policy]
        axes.plot(list(paper), list(paper.values()), "o", mfc="none", color=line.get_color())
    axes.plot([], [], "o", mfc="none", color="black", label="Published")
    axes.set(xlim=(75, LOAD + 2), xlabel="GPU demand that has arrived, % of capacity")
    axes.set(ylim=(74, 100), ylabel="GPUs allocated, %")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(file, metadata={"Date": None, "Creator": None})


def holds(policy: str, allocated: float) -> bool:
    if policy == "Random":
        return allocated < RANDOM_AT_MOST
    return abs(allocated - PUBLISHED[policy][LOAD]) <= TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"holds {NODES} and {PODS}")
    parser.add_argument("--policies", nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    parser.add_argument("--seeds", nargs="+", type=int, default=[42, 43, 44])
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the means, as SVG or PNG")
    args = parser.parse_args()
    try:
        nodes, pods = read(args.folder)
    except (OSError, KeyError, TypeError, ValueError) as error:
        parser.error(f"{args.folder} must hold the trace's {NODES} and {PODS}: {error!r}")
    if (len(nodes), len(pods)) != SIZE:
        parser.error(f"the trace has {SIZE} nodes and pods, not {len(nodes), len(pods)}")
    means = {}
    for policy in args.policies:
        curves = []
        for seed in args.seeds:
            start = time.process_time()
            curves.append(run(nodes, pods, policy, seed))
            took = time.process_time() - start
            allocated = curves[-1][LOAD]
            print(f"{policy}, seed {seed}: {allocated:.2f}% in {took:.0f} s of CPU", flush=True)
        shared = [percent for percent in curves[0] if all(percent in each for each in curves)]
        means[policy] = {percent: fmean(each[percent] for each in curves) for percent in shared}
    print("\nPercent allocated, ours (published), by percent arrived:")
    for policy, curve in means.items():
        cells = [f"{k}: {curve[k]:.2f} ({paper:.2f})" for k, paper in PUBLISHED[policy].items()]
        print(f"{policy:8}", *cells, "holds" if holds(policy, curve[LOAD]) else "MISSED", sep="  ")
    if args.plot:
        plot(means, args.plot)
    return 0 if all(holds(policy, curve[LOAD]) for policy, curve in means.items()) else 1


if __name__ == "__main__":
    sys.exit(main())
