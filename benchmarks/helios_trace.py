"""Reads the Helios "Venus" trace, and writes it as the input of `kubesched simulate`."""

import argparse
import csv
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

EXAMPLE = Path(__file__).parents[1] / "examples" / "batch_queues"
JOBS, POOLS = "venus_jobs.csv", "venus_pools.csv"
GPU, POOL = "nvidia.com/gpu", "example.com/pool"
GPUS_PER_NODE = 8
DAY = 86_400

_SIZE = 23_859, 135


class TracedJob(NamedTuple):
    name: str
    pool: str
    arrival: float
    duration: float
    gpus: int


def read(parser: argparse.ArgumentParser, folder: Path) -> tuple[dict[str, int], list[TracedJob]]:
    """Return each pool's number of nodes, and the jobs in the file's order."""

    def rows(name: str) -> Iterable[dict[str, str]]:
        return csv.DictReader((folder / name).read_text(encoding="utf-8-sig").splitlines())

    try:
        pools = {row["pool"]: int(row["nodes"]) for row in rows(POOLS)}
        jobs = [
            TracedJob(
                row["name"], row["pool"], int(row["arrival"]), int(row["duration"]), int(row["gpu"])
            )
            for row in rows(JOBS)
        ]
    except (OSError, KeyError, TypeError, ValueError) as error:
        parser.error(f"{folder} must hold the trace's {JOBS} and {POOLS}: {error!r}")
    if (size := (len(jobs), sum(pools.values()))) != _SIZE:
        parser.error(f"the trace has {_SIZE} jobs and nodes, not {size}")
    return pools, jobs


def nodes(pools: Mapping[str, int]) -> list[dict[str, object]]:
    resources = {GPU: str(GPUS_PER_NODE), "pods": "110"}
    return [
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": f"{pool.lower()}-{index:02}", "labels": {POOL: pool}},
            "status": {"allocatable": resources, "capacity": resources},
        }
        for pool, count in pools.items()
        for index in range(count)
    ]


def write(
    folder: Path, pools: Mapping[str, int], jobs: Iterable[TracedJob], *, stagger: bool = False
) -> list[str]:
    """Write the two input files, and return the flags that name them.

    With `stagger`, each pod of a job runs a millisecond longer than the one before it.
    """
    (folder / "nodes.json").write_text(json.dumps(nodes(pools)), encoding="utf-8")
    with (folder / "jobs.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(
            [
                *("name", "replicas", "gpu", "job", "arrival", "duration", f"node:{POOL}"),
                *("label:example.com/gang-size", "annotation:example.com/expected-seconds"),
            ]
        )
        writer.writerows(row for job in jobs for row in _rows(job, stagger))
    return ["--nodes", str(folder / "nodes.json"), "--pods", str(folder / "jobs.csv")]


def guest_config(order: str) -> str:
    return f"--guest-config={json.dumps({'order': order})}"


def command(files: Sequence[str], *orders: str) -> list[str]:
    """Return the command that simulates each of these orders."""
    simulate = sys.executable, "-m", "kubesched_cli", "simulate"
    # The paper's simulator has no scores but the placement rule that the example implements.
    return [*simulate, str(EXAMPLE), "--no-stock", *files, *map(guest_config, orders)]


def _rows(job: TracedJob, stagger: bool) -> Iterator[list[object]]:
    """A job takes one pod for each whole node, and one more for the remaining GPUs."""
    whole, rest = divmod(job.gpus, GPUS_PER_NODE)
    parts = [(1, GPUS_PER_NODE)] * whole if stagger else [(whole, GPUS_PER_NODE)] * bool(whole)
    parts += [(1, rest)] * bool(rest)
    for index, (replicas, gpus) in enumerate(parts):
        name = f"{job.name}-part{index}" if parts[1:] else job.name
        duration = round(job.duration + index / 1000, 3) if stagger else job.duration
        size, expected = whole + bool(rest), int(job.duration)
        yield [name, replicas, gpus, job.name, job.arrival, duration, job.pool, size, expected]
