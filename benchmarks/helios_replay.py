"""Replays one day of one Helios pool on a real kube-scheduler, and compares it with `simulate`.

The scheduler has its default plugins on, and `kubesched serve` runs examples/batch_queues. It needs
etcd, kube-apiserver and kube-scheduler on PATH.

Time is compressed by skipping it. At each arrival the job's pods are created, at each completion
they are deleted, and the replay moves on as soon as the jobs that are due to start have nodes.
A job that starts early, late or out of turn is a difference.

Two kinds of tie need care. `simulate` sees all the events of one instant together, and a cluster
sees them one by one, so both get a trace in which each arrival, and the end of each pod, is shifted
by some milliseconds. And jobs that one event lets start are bound at the same time, in any order.
"""

import json
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import helios_trace as trace
from helios_trace import DAY, EXAMPLE, TracedJob

from kubesched_scheduler.manifests import to_manifest
from kubesched_scheduler.simulation import load_trace
from support.cluster import control_plane, node_of
from support.served import PODS, Rig, create_nodes
from support.witness import Witness

PATIENCE = 60
"""Seconds to wait for a job that is due to start."""


class Planned(NamedTuple):
    """What `simulate` says of one job."""

    arrival: float
    start: float
    ends: dict[str, float]
    """By the name of each pod."""
    nodes: dict[str, str]


class Comparison(NamedTuple):
    jobs: int
    waited: int
    overtook: int
    """How many jobs started ahead of one that had arrived earlier."""
    ties: int
    """How often two jobs that start at one instant were bound in the other order."""
    moved: int
    """How many pods got another node than in `simulate`."""
    difference: str
    """The first job that started at another event than in `simulate`, if any."""


def one_day(jobs: Sequence[TracedJob], pool: str, day: int) -> list[TracedJob]:
    """Return the jobs that arrive on that day, counted from 1, with no two at one instant."""
    chosen = [job for job in jobs if job.pool == pool and job.arrival // DAY == day - 1]
    return [
        job._replace(
            arrival=round(job.arrival + index / 1000, 3),
            duration=round(job.duration + index % 1000 / 1000, 3),
        )
        for index, job in enumerate(chosen)
    ]


def compare(
    folder: Path, pool: dict[str, int], jobs: Sequence[TracedJob], order: str
) -> Comparison:
    files = trace.write(folder, pool, jobs, stagger=True)
    with ExitStack() as stack:
        cluster = stack.enter_context(control_plane(folder))
        plan = _simulated(files, order, cluster.request("GET", "/version")["gitVersion"])
        create_nodes(cluster, trace.nodes(pool))
        Rig(cluster, folder, stack).start(EXAMPLE, trace.guest_config(order))
        seen = stack.enter_context(Witness(cluster))
        nodes, difference = _replay(cluster, seen, plan, _manifests(files[1], files[3]))
    job_of = {pod: name for name, job in plan.items() for pod in job.nodes}
    real_order = list(dict.fromkeys(map(job_of.__getitem__, seen.bound)))
    rank = {
        name: index for index, name in enumerate(sorted(plan, key=lambda x: _turn(plan[x], order)))
    }
    latest, overtook = 0.0, 0
    for job in plan.values():
        overtook += job.start < latest
        latest = max(latest, job.start)
    return Comparison(
        len(plan),
        sum(job.start > job.arrival for job in plan.values()),
        overtook,
        sum(rank[a] > rank[b] for a, b in pairwise(real_order)),
        sum(node != plan[job_of[pod]].nodes[pod] for pod, node in nodes.items()),
        difference,
    )


def _turn(job: Planned, order: str) -> tuple[float, ...]:
    """Return a key that sorts jobs as they start, and those of one instant as they were queued."""
    seconds = int(min(job.ends.values()) - job.start + 1e-6)
    return job.start, seconds * (order == "shortest"), job.arrival


def _simulated(files: Sequence[str], order: str, version: str) -> dict[str, Planned]:
    command = [
        *trace.command(files, order),
        "--stock",
        f"--kubernetes-version={version}",
        "-o",
        "json",
    ]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    plan: dict[str, Planned] = {}
    for pod in json.loads(output)["runs"][0]["pods"]:
        if pod["end"] is None:
            sys.exit(f"in simulate, {pod['name']} never starts: {pod['reason']}")
        job = plan.setdefault(pod["job"], Planned(pod["arrival"], pod["start"], {}, {}))
        job.ends[pod["name"]], job.nodes[pod["name"]] = pod["end"], pod["node"]
    return plan


def _manifests(nodes: str, jobs: str) -> dict[str, Any]:
    """Return the very pods that `simulate` schedules, as a user would submit them."""
    manifests = {}
    for each in load_trace(nodes, jobs).pods:
        manifest = manifests[each.pod.name] = to_manifest(each.pod)
        del manifest["metadata"]["uid"], manifest["status"]
    return manifests


def _replay(
    cluster: Any, seen: Any, plan: dict[str, Planned], manifests: dict[str, Any]
) -> tuple[dict[str, str], str]:
    """Return each pod's real node, and the first difference from the plan, if there is one."""
    arriving, starting, ending = (defaultdict[float, list[str]](list) for _ in range(3))
    for job in plan.values():
        arriving[job.arrival] += job.nodes
        starting[job.start] += job.nodes
        for pod, end in job.ends.items():
            ending[end].append(pod)
    nodes: dict[str, str] = {}
    for now in sorted({*arriving, *ending}):
        for pod in ending[now]:
            cluster.request("DELETE", f"{PODS}/{pod}?gracePeriodSeconds=0")
        for pod in arriving[now]:
            cluster.request("POST", PODS, manifests[pod])
        deadline = time.monotonic() + PATIENCE
        while True:
            started = set(seen.bound.copy()) - nodes.keys()
            if early := started.difference(starting[now]):
                return nodes, f"by {now:.3f} s, pod {min(early)} has started ahead of its turn"
            if all(pod in started and node_of(seen.pods[pod]) for pod in starting[now]):
                break
            if time.monotonic() > deadline:
                late = min(set(starting[now]) - started)
                return nodes, f"at {now:.3f} s, pod {late} should start, and does not"
            time.sleep(0.005)
        nodes |= {pod: node_of(seen.pods[pod]) for pod in started}
    return nodes, ""
