"""Writes a made-up GPU cluster and its jobs, as FOLDER/nodes.json and FOLDER/jobs.csv.

The cluster has 6 racks of 8 nodes with 8 GPUs each. Four teams submit about 2,500 jobs a week,
mostly by day. One seed always gives the same files.
"""

import argparse
import csv
import itertools
import json
import math
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

RACKS, NODES_PER_RACK, GPUS_PER_NODE = 6, 8, 8
HOUR, DAY, WEEK = 3600, 86_400, 604_800
JOBS_PER_WEEK, FAILURES_PER_WEEK = 2500, 3
GPU, DEVICE_CLASS = "nvidia.com/gpu", "gpu.nvidia.com"
DEVICES = f"{DEVICE_CLASS}.deviceclass.resource.k8s.io/devices"

SIZES = 1, 2, 4, 8, 16, 32, 64
TEAMS = {
    # Guaranteed GPUs, the share of all jobs, and how common each size is.
    "language": (128, 0.16, (20, 10, 15, 25, 14, 11, 5)),
    "search": (64, 0.24, (55, 20, 14, 9, 2, 0, 0)),
    "speech": (96, 0.24, (45, 18, 15, 14, 6, 2, 0)),
    "vision": (96, 0.36, (40, 14, 15, 17, 8, 4, 2)),
}
"""On average vision asks for about its guarantee, and the other teams for less."""
LIMITS = 1, 2, 4, 8, 12, 24, 48
"""The hours that users round their time limits up to."""


def cluster(rng: random.Random, weeks: float, claims: bool) -> Iterator[dict[str, Any]]:
    names = [f"r{rack}-n{n}" for rack in range(1, RACKS + 1) for n in range(1, NODES_PER_RACK + 1)]
    outages: dict[str, list[str]] = {name: [] for name in names}
    for index in range(int(weeks * FAILURES_PER_WEEK)):
        start = int((index + rng.uniform(0, 0.8)) * WEEK / FAILURES_PER_WEEK)
        outages[rng.choice(names)] += f"fail {start}s", f"join {start + 4 * HOUR}s"
    for name in names:
        labels = {"kubernetes.io/hostname": name, "topology.example.com/rack": name.split("-")[0]}
        events = {"kubesched.io/events": ", ".join(outages[name])} if outages[name] else {}
        room = {"cpu": 96, "memory": "1Ti", "pods": 110} | ({} if claims else {GPU: GPUS_PER_NODE})
        metadata = {"name": name, "labels": labels, "annotations": events}
        yield manifest("v1", "Node", metadata, status={"allocatable": room})
        if claims:
            pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
            devices = [{"name": f"gpu-{index}"} for index in range(GPUS_PER_NODE)]
            spec = {"driver": DEVICE_CLASS, "nodeName": name, "pool": pool, "devices": devices}
            yield manifest("resource.k8s.io/v1", "ResourceSlice", {"name": name}, spec=spec)
    if claims:
        selectors = [{"cel": {"expression": f'device.driver == "{DEVICE_CLASS}"'}}]
        named = "resource.k8s.io/v1", "DeviceClass", {"name": DEVICE_CLASS}
        yield manifest(*named, spec={"selectors": selectors})
    for team, (least, _, _) in TEAMS.items():
        named = "scheduling.x-k8s.io/v1alpha1", "ElasticQuota", {"name": "gpus", "namespace": team}
        yield manifest(*named, spec={"min": {DEVICES if claims else GPU: least}})


def manifest(api: str, kind: str, metadata: object, **rest: object) -> dict[str, Any]:
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **rest}


class Job(NamedTuple):
    arrival: int
    team: str
    gpus: int
    duration: float
    padding: float
    """By what factor its user overestimates the duration."""
    checkpoints: bool


def one_week(rng: random.Random) -> Iterator[Job]:
    """At 15:00 jobs come four times as fast as at 03:00."""
    time = 0.0
    while (time := time + rng.expovariate(1.6 * JOBS_PER_WEEK / WEEK)) < WEEK:
        if 1.6 * rng.random() < 1 + 0.6 * math.cos(2 * math.pi * (time - 15 * HOUR) / DAY):
            (team,) = rng.choices(list(TEAMS), [share for _, share, _ in TEAMS.values()])
            (gpus,) = rng.choices(SIZES, TEAMS[team][2])
            median = 2.5 * HOUR if gpus > GPUS_PER_NODE else 2 * HOUR
            duration = min(max(rng.lognormvariate(math.log(median), 1.1), 60), DAY)
            yield Job(int(time), team, gpus, duration, rng.uniform(1.2, 2), rng.random() < 0.7)


def jobs(
    rng: random.Random, weeks: float, load: float, claims: bool
) -> Iterator[dict[str, object]]:
    """A few large jobs decide a week's load, so each week's durations are scaled to `load`."""
    numbers, capacity = itertools.count(1), RACKS * NODES_PER_RACK * GPUS_PER_NODE * WEEK
    for week in range(math.ceil(weeks)):
        drawn = list(one_week(rng))
        scale = load * capacity / sum(job.gpus * job.duration for job in drawn)
        for job in drawn:
            if (arrival := week * WEEK + job.arrival) >= weeks * WEEK:
                return
            pods, duration = math.ceil(job.gpus / GPUS_PER_NODE), math.ceil(scale * job.duration)
            guess = math.ceil(duration * job.padding / HOUR)
            yield {
                "name": f"job-{next(numbers)}",
                "namespace": job.team,
                "arrival": arrival,
                "duration": duration,
                "time_limit": f"{next((hours for hours in LIMITS if hours >= guess), guess)}h",
                "checkpoint_every": "1h" if job.checkpoints else "",
                "replicas": pods,
                "needs_all_pods": "true",
                DEVICES if claims else "gpu": job.gpus // pods,
                "label:example.com/gang-size": pods,
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--weeks", type=float, default=1)
    parser.add_argument(
        "--load", type=float, default=0.75, help="the share of GPUs that is asked for"
    )
    parser.add_argument("--claims", action="store_true", help="give the GPUs as DRA devices")
    args = parser.parse_args()
    if not 0 < args.load <= 10:
        parser.error("give a --load above 0 and up to 10, such as 0.9")
    if not (rows := list(jobs(random.Random(args.seed), args.weeks, args.load, args.claims))):
        parser.error("no job arrives in so short a time: give more --weeks")
    objects = cluster(random.Random(args.seed), args.weeks, args.claims)
    args.folder.mkdir(parents=True, exist_ok=True)
    (args.folder / "nodes.json").write_text(json.dumps(list(objects), indent=1), encoding="utf-8")
    with (args.folder / "jobs.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
