"""examples/batch_queues against a plain replay of the Helios paper's method, on random jobs."""

import json
import random

import pytest

from support import examples
from support.command import kubesched
from support.simulating import files, node

POOLS = {"east": 4, "west": 2}
HEADER = (
    "name,job,replicas,gpu,arrival,duration,node:example.com/pool,"
    "label:example.com/gang-size,annotation:example.com/expected-seconds"
)


def random_jobs(seed):
    rng = random.Random(seed)
    sizes = [[1]] * 4 + [[2], [3], [4], [8], [8, 8], [8, 6]]
    arrivals = sorted(rng.randrange(60) for _ in range(80))
    return [
        {"name": f"j{index}", "arrival": arrival, "duration": rng.randint(1, 20)}
        | {"pool": rng.choice(list(POOLS)), "pods": rng.choice(sizes)}
        for index, arrival in enumerate(arrivals)
    ]


def place(free, pods):
    """Return the index of each pod's node, or None if the job does not fit."""
    free, chosen = list(free), []
    for gpus in pods:
        if not (fitting := [index for index, room in enumerate(free) if room >= gpus]):
            return None
        chosen.append((max if pods[1:] else min)(fitting, key=free.__getitem__))
        free[chosen[-1]] -= gpus
    return chosen


def replay(jobs, pool, order, strict):
    """Return the start and the nodes of each job of one pool, trying every job every second."""
    jobs, result = [job for job in jobs if job["pool"] == pool], {}
    for now in range(2000):
        free = [8] * POOLS[pool]
        for job in jobs:
            start, nodes = result.get(job["name"], (-100, ()))
            for index, gpus in zip(nodes, job["pods"], strict=False):
                free[index] -= gpus * (now < start + job["duration"])
        queue = [job for job in jobs if job["arrival"] <= now and job["name"] not in result]
        for job in sorted(queue, key=lambda job: job["duration"] * (order == "shortest")):
            if nodes := place(free, job["pods"]):
                result[job["name"]] = now, nodes
                for index, gpus in zip(nodes, job["pods"], strict=True):
                    free[index] -= gpus
            elif strict:
                break
        if len(result) == len(jobs):
            return {name: (at, [f"{pool}-{i}" for i in on]) for name, (at, on) in result.items()}
    raise AssertionError("the replay did not end")


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("order", ["fifo", "shortest"])
def test_every_job_starts_when_and_where_the_method_says(tmp_path, order, strict, seed):
    jobs, rows = random_jobs(seed), [HEADER]
    for job in jobs:
        name, arrival, duration, pool, pods = job.values()
        rest = f"{arrival},{duration},{pool},{len(pods)},{duration}"
        rows += [f"{name}-{index},{name},1,{gpus},{rest}" for index, gpus in enumerate(pods)]
    nodes = [
        node(f"{pool}-{index}", {"example.com/pool": pool}, **{"nvidia.com/gpu": 8})
        for pool, count in POOLS.items()
        for index in range(count)
    ]
    nodes, pods = files(tmp_path, nodes, "\n".join(rows))
    config = json.dumps({"order": order, "strict": strict})
    flags = "--guest-config", config, "--nodes", nodes, "--pods", pods, "-o", "json"
    (run,) = kubesched("simulate", examples.FOLDER / "batch_queues", "--no-stock", *flags).json[
        "runs"
    ]
    ours = {}
    for pod in run["pods"]:
        start, on = ours.setdefault(pod["job"], (pod["start"], []))
        assert pod["start"] == start
        on.append(pod["node"])
    assert ours == replay(jobs, "east", order, strict) | replay(jobs, "west", order, strict)
    assert run["jobs"]["waited"] > 10
