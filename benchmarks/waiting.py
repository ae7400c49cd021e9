"""What waiting jobs cost the planner, as ratios of processor time within one run.

"Offline" is the scheduler of `simulate`. "Served" is the planner of `kubesched serve`, beside the
tests' model of kube-scheduler, whose own time is left out. `--check` exits with 1 past a limit.

After any change to the cluster, kube-scheduler tries again every pod that an extender has refused,
and writes to its status. So the served figures depend on the model's pace: one change a second.

    PYTHONPATH=tests python benchmarks/waiting.py --check
"""

import argparse
import gc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from report import Report, table

from support.planner.offline import Offline
from support.planner.policies import GangExample, QuotaExample
from support.planner.served import Served
from support.planner.world import START, Node, Pod, Quota, World, gang

QUEUES = {Offline: (60, 600), Served: (20, 200)}
QUOTA_NODES, QUEUE_LIMIT = 4, 15
FILLING = 10
"""So many jobs start at once, and so are never in the queue."""
GANG_NODES, SMALL_JOBS, GANG_LIMIT = 200, 30, 1.5
ROUNDS = 3


def drain(executor: Any, jobs: int) -> float:
    """Two teams queue jobs of three sizes on a full cluster. Each second, the oldest job ends."""
    world = World()
    world.add(*(Node(f"n{number}", 4) for number in range(QUOTA_NODES)))
    world.add(*(Quota(team, 2 * QUOTA_NODES, 3 * QUOTA_NODES) for team in ("lab", "shop")))
    for number in range(FILLING + jobs):
        team, name = ("lab", "shop")[number % 2], f"job-{number}"
        # As the pods of Jobs do, each has a label of its own.
        world.add(Pod(name, 1 + number % 3, team=team, grace=1, labels={"job-name": name}))
    gc.collect()
    with executor(world, QuotaExample) as planner:
        while world.pods:
            assert world.now < START + 3 * (FILLING + jobs), "some jobs never start"
            planner.wait(1)
            if running := [pod for pod in world.pods.values() if pod.running]:
                world.remove(min(running, key=lambda pod: pod.started))
        return float(planner.spent)


def small_jobs(executor: Any, members: int, gated: bool) -> float:
    """One job arrives each second, and runs for ten. The gang has arrived before them."""
    world = World()
    world.add(*(Node(f"n{number}", 8) for number in range(GANG_NODES)), Pod("first"))
    world.add(*gang("huge", members, cpu=8, priority=9, gated=gated))
    with executor(world, GangExample) as planner:
        planner.wait(3)
        gc.collect()
        before = planner.spent
        for number in range(SMALL_JOBS):
            world.add(Pod(f"small-{number}"))
            if ended := world.pods.get(f"small-{number - 10}"):
                assert ended.running, "a small job never started"
                world.remove(ended)
            planner.wait(1)
        return float(planner.spent - before)


def compare(
    report: Report, name: str, executor: Any, limit: float, *runs: Callable[[Any], float]
) -> list[str]:
    """Take turns, and keep each run's least time: other work on the machine only adds to it."""
    rounds = [[run(executor) for run in runs] for _ in range(ROUNDS)]
    base, other = (min(times) for times in zip(*rounds, strict=True))
    name, ratio = f"{name}, {executor.__name__.lower()}", other / base
    return [
        name,
        f"{base:.3f} s",
        f"{other:.3f} s",
        f"{ratio:.2f}",
        report.limit(name, ratio, limit),
    ]


def queue_lines(report: Report) -> Iterator[list[str]]:
    for executor, (short, long) in QUEUES.items():
        runs = (partial(drain, jobs=jobs) for jobs in (short, long))
        yield compare(report, f"{short} and {long} waiting jobs", executor, QUEUE_LIMIT, *runs)


def gang_lines(report: Report) -> Iterator[list[str]]:
    for executor, gated in (Offline, False), (Served, False), (Served, True):
        runs = (partial(small_jobs, members=size, gated=gated) for size in (0, GANG_NODES + 1))
        name = f"{SMALL_JOBS} jobs and a {'gated ' * gated}gang"
        yield compare(report, name, executor, GANG_LIMIT, *runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check, report = parser.parse_args().check, Report()
    table(
        f"Draining a queue under elastic_quota, on {QUOTA_NODES} nodes",
        ("", "Short queue", "Long queue", "Ratio", "Limit"),
        queue_lines(report),
    )
    table(
        f"{GANG_NODES} nodes, and a gang of high priority that needs {GANG_NODES + 1}",
        ("", "Without the gang", "Beside the gang", "Ratio", "Limit"),
        gang_lines(report),
    )
    report.finish(check=check)


if __name__ == "__main__":
    main()
