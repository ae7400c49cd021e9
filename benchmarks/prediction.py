"""Checks `simulate` against a real control plane, with examples/gpu_cluster and 40 real Jobs.

The Jobs are the first of the example's week that fit two racks of four nodes, with the hours shrunk
to seconds. The real Job controller, scheduler and `kubesched serve` run them by the wall clock, and
this script stands in for the kubelets. It needs etcd and Kubernetes' servers on PATH.

A cluster takes a second or so for a step that `simulate` does at once. That is nothing beside a job
of hours, but in a shrunken trace it would swap events, and add up along a chain of jobs. So no two
Jobs arrive or end within one tick of 2 s, and a Job's duration counts from the tick in which it
started. Exits with 1 unless every Job starts in the predicted tick, after each eviction too.

A cluster also sees a gang's pods end one by one, and may give the first free node to a small job.
So each pod ends a moment after the one before, in both runs.
"""

import argparse
import json
import random
import runpy
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import yaml
from report import table

from support.cluster import ApiError, control_plane, controller_manager, node_of
from support.command import kubesched
from support.extender import until
from support.served import Rig, create_nodes
from support.witness import Witness

EXAMPLES = Path(__file__).parents[1] / "examples"
POLICY, GPU, JOB = EXAMPLES / "gpu_cluster", "nvidia.com/gpu", "batch.kubernetes.io/job-name"
GENERATOR = runpy.run_path(str(POLICY / "generate.py"))
JOBS, ARRIVING_SECONDS, TICK, MOMENT = 40, 130, 2, 0.25
GRACE, CONFIG = TICK, '{"minimum_run": "6s"}'
PATIENCE = 60
"""Seconds to go on after the simulation's end."""


class Job(NamedTuple):
    name: str
    team: str
    pods: int
    gpus: int
    arrival: int
    duration: int
    limit: int


@dataclass
class Times:
    """One Job's, in seconds from the start. It starts once more after each eviction."""

    starts: list[float] = field(default_factory=list)
    nodes: set[str] = field(default_factory=set)
    """Those of its last start."""
    end: float | None = None

    @property
    def ticks(self) -> list[int]:
        return list(map(tick_of, self.starts))


def tick_of(seconds: float) -> int:
    return int(seconds // TICK) * TICK


def shortened(folder: Path, seed: int) -> list[Job]:
    rows = GENERATOR["jobs"](random.Random(seed), 1, 0.75, False)
    chosen = list(islice((x for x in rows if x["gpu"] >= 4 and x["replicas"] <= 4), JOBS))
    jobs, arrival = list[Job](), 0
    for row in chosen:
        shrunk = tick_of(ARRIVING_SECONDS * row["arrival"] / chosen[-1]["arrival"])
        arrival, duration = max(arrival + TICK, shrunk), tick_of(min(8 + row["duration"] / 700, 40))
        # With equal limits, whether a job may overtake would depend on milliseconds.
        limit = 3600 * int(row["time_limit"].removesuffix("h")) + 300 * len(jobs)
        size = row["replicas"], row["gpu"]
        jobs.append(Job(row["name"], row["namespace"], *size, arrival, duration, limit))
    while True:
        ends = {name: tick_of(each.end or 0) for name, each in simulated(folder, jobs).items()}
        events = Counter([*ends.values(), *(job.arrival for job in jobs)])
        if not (clashing := [job for job in jobs if events[ends[job.name]] > 1]):
            return jobs
        job = min(clashing, key=lambda each: ends[each.name])
        extra = next(x for x in count(TICK, TICK) if not events[ends[job.name] + x])
        jobs[jobs.index(job)] = job._replace(duration=job.duration + extra)


def cluster_objects() -> list[dict[str, Any]]:
    """Return the generator's first nodes, and a quarter of their GPUs for each team."""
    objects = list(GENERATOR["cluster"](random.Random(0), 0, False))
    names = {f"r{rack}-n{number}" for rack in (1, 2) for number in (1, 2, 3, 4)}
    quotas = [x | {"spec": {"min": {GPU: 16}}} for x in objects if x["kind"] == "ElasticQuota"]
    nodes = [x for x in objects if x["metadata"]["name"] in names]
    for node in nodes:
        node["status"]["capacity"] = node["status"]["allocatable"]
    return nodes + quotas


def manifest(job: Job) -> dict[str, Any]:
    annotations = {"kubesched.io/arrival": f"{job.arrival}s", "kubesched.io/needs-all-pods": "true"}
    pod = {
        "restartPolicy": "Never",
        "activeDeadlineSeconds": job.limit,
        "terminationGracePeriodSeconds": GRACE,
        "containers": [{"name": "app", "image": "app", "resources": {"limits": {GPU: job.gpus}}}],
    }
    ignore = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": job.name, "namespace": job.team, "annotations": annotations},
        "spec": {
            "parallelism": job.pods,
            "completions": job.pods,
            "podFailurePolicy": {"rules": [ignore]},
            "template": {
                "metadata": {"labels": {"example.com/gang-size": str(job.pods)}},
                "spec": pod,
            },
        },
    }


def with_pods(job: Job) -> Iterator[dict[str, Any]]:
    """Yield a Job for `simulate`, and its pods, so that each can have a duration of its own."""
    yield (made := manifest(job))
    template = made["spec"]["template"]
    for index in range(job.pods):
        metadata = {
            "name": f"{job.name}-{index}",
            "namespace": job.team,
            "labels": template["metadata"]["labels"] | {JOB: job.name},
            "annotations": {"kubesched.io/duration": f"{job.duration + index / 1000}s"},
            "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": job.name}],
        }
        yield {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


def simulated(folder: Path, jobs: list[Job], *flags: str) -> dict[str, Times]:
    nodes, pods = folder / "nodes.json", folder / "jobs.json"
    nodes.write_text(json.dumps(cluster_objects()), encoding="utf-8")
    pods.write_text(json.dumps([each for job in jobs for each in with_pods(job)]), encoding="utf-8")
    given = f"--nodes={nodes}", f"--pods={pods}", f"--guest-config={CONFIG}", *flags
    found = defaultdict[str, Times](Times)
    for pod in kubesched("simulate", POLICY, *given, "-o", "json").json["runs"][0]["pods"]:
        # A victim that finishes within its grace period has started only once.
        starts = {*(each["start"] for each in pod.get("evictions", ())), pod["start"]} - {None}
        nodes_so_far = {*found[pod["job"]].nodes, pod["node"]}
        found[pod["job"]] = Times(sorted(starts), nodes_so_far, pod["end"])
    return found


class Kubelets:
    """Runs a Job's pods for its duration once all have nodes, and a victim for its grace period."""

    def __init__(self, cluster: Any, seen: Any, jobs: list[Job]) -> None:
        self.times = {job.name: Times() for job in jobs}
        self._cluster, self._seen, self._jobs = cluster, seen, {job.name: job for job in jobs}
        self._started: set[str] = set()
        self._ended: set[str] = set()
        self._doomed: dict[str, int] = {}
        self.began = int(time.time()) + 1
        """A whole second, since Kubernetes' times have no fractions."""

    def tend(self, now: float) -> None:
        running = defaultdict(list)
        for name, pod in list(self._seen.pods.items()):
            job = pod["metadata"]["labels"][JOB]
            if name in self._ended or not node_of(pod):
                continue
            if name in self._started and now >= self._due(job, node_of(pod)):
                self._end(pod, "Succeeded", now)
                self.times[job].end = now
            elif "deletionTimestamp" not in pod["metadata"]:
                running[job].append(pod)
            elif now >= self._doomed.setdefault(name, tick_of(now)) + GRACE:
                self._end(pod, "Failed", now)
        for job, pods in running.items():
            new = [pod for pod in pods if pod["metadata"]["name"] not in self._started]
            if new and len(pods) == self._jobs[job].pods:
                self.times[job].starts.append(now)
                self.times[job].nodes = set(map(node_of, pods))
                for pod in new:
                    self._started.add(pod["metadata"]["name"])
                    self._set(pod, phase="Running", startTime=self._stamp(now))

    def _due(self, job: str, node: str) -> float:
        times = self.times[job]
        return times.ticks[-1] + self._jobs[job].duration + MOMENT * sorted(times.nodes).index(node)

    def _stamp(self, now: float) -> str:
        return datetime.fromtimestamp(self.began + tick_of(now), UTC).isoformat()

    def _end(self, pod: Any, phase: str, now: float) -> None:
        self._ended.add(pod["metadata"]["name"])
        ended = {"exitCode": 137 * (phase == "Failed"), "finishedAt": self._stamp(now)}
        state = {"terminated": ended}
        self._set(pod, phase=phase, containerStatuses=[{"name": "app", "state": state}])
        if "deletionTimestamp" in pod["metadata"]:
            with suppress(ApiError):  # The Job controller has let it go already.
                self._cluster.request("DELETE", f"{_path(pod)}?gracePeriodSeconds=0")

    def _set(self, pod: Any, **status: object) -> None:
        self._cluster.request("PATCH", f"{_path(pod)}/status", {"status": status})


def _path(pod: Any) -> str:
    return "/api/v1/namespaces/{namespace}/pods/{name}".format_map(pod["metadata"])


def replayed(folder: Path, jobs: list[Job], seconds: float) -> tuple[dict[str, Times], str]:
    """Return what happened on a real control plane, and its version."""
    with ExitStack() as stack:
        cluster = stack.enter_context(control_plane(folder))
        stack.enter_context(controller_manager(cluster, "job"))
        cluster.create(yaml.safe_load((EXAMPLES / "elastic_quota" / "crd.yaml").read_bytes()))
        objects = cluster_objects()
        until(lambda: cluster.resource(objects[-1]["apiVersion"], "ElasticQuota"))
        for each in objects:
            if each["kind"] == "Node":
                create_nodes(cluster, [each])
            else:
                team = {"name": each["metadata"]["namespace"]}
                cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": team})
                cluster.create(each)
        Rig(cluster, folder, stack).start(
            POLICY, f"--guest-config={CONFIG}", "--scheduler-name=default-scheduler"
        )
        kubelets = Kubelets(cluster, stack.enter_context(Witness(cluster, linger=None)), jobs)
        coming = jobs[::-1]
        while (now := time.time() - kubelets.began) < seconds + PATIENCE:
            while coming and coming[-1].arrival <= now:
                cluster.create(manifest(coming.pop()))
            kubelets.tend(now)
            if all(each.end for each in kubelets.times.values()):
                break
            time.sleep(0.02)
        return kubelets.times, cluster.request("GET", "/version")["gitVersion"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    with TemporaryDirectory() as name:
        jobs = shortened(folder := Path(name), parser.parse_args().seed)
        longest = max(each.end or 0 for each in simulated(folder, jobs).values())
        real, version = replayed(folder, jobs, longest)
        predicted = simulated(folder, jobs, f"--kubernetes-version={version}")

    def cell(times: Times) -> str:
        starts = ", ".join(f"{start:.1f}" for start in times.starts) or "never"
        return f"{starts} on {', '.join(sorted(times.nodes))}"

    late = [name for name in real if real[name].ticks != predicted[name].ticks]
    moved = [name for name in real if real[name].nodes != predicted[name].nodes]
    if rows := [[x, cell(predicted[x]), cell(real[x])] for x in real if x in late + moved]:
        table("The starts that differ, in seconds", ("Job", "Predicted", "Real"), rows)
    waited = sum(real[job.name].ticks[:1] != [job.arrival] for job in jobs)
    evicted = sum(len(each.starts) > 1 for each in real.values())
    print(f"\nOn Kubernetes {version}, {waited} of {JOBS} Jobs waited, and {evicted} restarted.")
    print(f"{JOBS - len(late)} started in the predicted tick, {JOBS - len(moved)} on those nodes.")
    return 1 if late else 0


if __name__ == "__main__":
    sys.exit(main())
