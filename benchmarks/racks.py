"""What a topology adds to planning a group, as ratios of processor time within one run.

examples/gang places 64 equal members on racks of 20 nodes, in the testing kit's cluster. Every node
already runs a pod of low priority. `--check` exits with 1 past a limit.

    python benchmarks/racks.py --check
"""

import argparse
import gc
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from report import Report, table

from kubesched.testing import Cluster, Harness, make_node, make_pod

EXAMPLE = Path(__file__).parents[1] / "examples" / "gang"
GANG, RACK = "example.com/gang", "topology.example.com/rack"
RACKS, NODES_IN_A_RACK, MEMBERS, ROUNDS = 50, 20, 64, 3
WITHIN_LIMIT, RACKS_LIMIT = 2, 12
HIGH = {"priority": 10}


def loaded(racks: int, *, full: bool) -> Cluster:
    """A node has room for 8 members. Unless the cluster is full, its racks are unequally free."""
    cluster = Cluster(Harness(EXAMPLE))
    for number in range(racks * NODES_IN_A_RACK):
        name, rack = f"n{number}", number // NODES_IN_A_RACK
        taken = 8 if full else 1 + (number + rack) % (2 + rack % 6)
        cluster.add(make_node(name, labels={RACK: f"r{rack}"}, allocatable={"cpu": 8}))
        cluster.add(make_pod(f"low-{number}", node=name, requests={"cpu": taken}))
    cluster.settle()
    return cluster


def plan(cluster: Cluster, name: str, *, within: bool) -> float:
    """Return the seconds that a new gang takes to start, and leave the cluster as it was."""
    labels = {GANG: name, f"{GANG}-size": str(MEMBERS)}
    wishes, names = {f"{GANG}-within": RACK} if within else {}, range(MEMBERS)
    pods = [
        make_pod(f"{name}-{n}", labels=labels, annotations=wishes, requests={"cpu": 1}, spec=HIGH)
        for n in names
    ]
    gc.collect()
    began = time.process_time()
    cluster.add(*pods)
    cluster.advance(timedelta(seconds=30))
    seconds, placed = time.process_time() - began, cluster.settle()
    racks = {int(str(placed[x.metadata.name])[1:]) // NODES_IN_A_RACK for x in pods}
    assert len(racks) == 1 or not within
    for each in pods:
        cluster.delete(each.metadata.name)
    while cluster.evicted:
        victim = cluster.evicted.pop()
        cluster.add(make_pod(victim, node=victim.replace("low-", "n"), requests={"cpu": 8}))
    cluster.settle()
    return seconds


def lines(report: Report, name: str, *, full: bool) -> Iterator[list[str]]:
    """Take turns, and keep each run's least time: other work on the machine only adds to it."""
    with loaded(RACKS, full=full) as small, loaded(10 * RACKS, full=full) as large:
        runs = (small, False), (small, True), (large, True)
        rounds = [[plan(x, f"g{n}", within=y) for x, y in runs] for n in range(ROUNDS)]
    anywhere, within, more = map(min, zip(*rounds, strict=True))
    for title, base, other, limit in (
        (f"{name}: anywhere, and within a rack", anywhere, within, WITHIN_LIMIT),
        (f"{name}: {RACKS} racks, and {10 * RACKS}", within, more, RACKS_LIMIT),
    ):
        times, ratio = (f"{base:.3f} s", f"{other:.3f} s"), other / base
        yield [title, *times, f"{ratio:.2f}", report.limit(title, ratio, limit)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check, report = parser.parse_args().check, Report()
    table(
        f"Planning {MEMBERS} equal members, on racks of {NODES_IN_A_RACK} nodes",
        ("", "First", "Second", "Ratio", "Limit"),
        (*lines(report, "With room", full=False), *lines(report, "By preemption", full=True)),
    )
    report.finish(check=check)


if __name__ == "__main__":
    main()
