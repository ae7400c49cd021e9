"""What waiting jobs cost the planner, as ratios of processor time within one run.

"Offline" is the scheduler of `simulate`. "Served" is the planner of `kubesched serve`, beside the
tests' model of kube-scheduler, whose own time is left out. `--check` exits with 1 past a limit.

kube-scheduler asks /filter again about every pod that it refused, after any change to the cluster.
Only a scheduling gate stops that. So the limits apply to the time without those refusals, and a
second line gives the time with them.

    PYTHONPATH=tests python benchmarks/waiting.py --check
"""

import argparse
import gc
import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from report import Report, table

from support.planner.offline import Offline
from support.planner.policies import GangExample, QuotaExample
from support.planner.served import Served
from support.planner.world import START, Node, Pod, Quota, World, gang

QUEUES = {"offline": (60, 600), "served": (30, 300)}
QUOTA_NODES, QUEUE_LIMIT = 4, 15
GANG_NODES, SMALL_JOBS, GANG_LIMIT = 200, 30, 1.5
EXECUTORS, ROUNDS = {"offline": Offline, "served": Served}, 3


class Cost(NamedTuple):
    """Seconds of processor time."""

    planning: float
    with_refusals: float

    @classmethod
    def of(cls, planner: Any) -> "Cost":
        return cls(planner.spent - getattr(planner, "spent_refusing", 0), planner.spent)


def drain(executor: Any, jobs: int) -> Cost:
    """Two teams queue jobs of three sizes at once. Each second, the oldest that runs ends."""
    world = World()
    world.add(*(Node(f"n{number}", 4) for number in range(QUOTA_NODES)))
    world.add(*(Quota(team, 2 * QUOTA_NODES, 3 * QUOTA_NODES) for team in ("lab", "shop")))
    for number in range(jobs):
        team, name = ("lab", "shop")[number % 2], f"job-{number}"
        # As the pods of Jobs do, each has a label of its own.
        world.add(Pod(name, 1 + number % 3, team=team, grace=1, labels={"job-name": name}))
    gc.collect()
    with executor(world, QuotaExample) as planner:
        while world.pods:
            assert world.now < START + 3 * jobs, "some jobs never start"
            planner.wait(1)
            if running := [pod for pod in world.pods.values() if pod.running]:
                world.remove(min(running, key=lambda pod: pod.started))
        return Cost.of(planner)


def small_jobs(executor: Any, *, beside_a_gang: bool) -> Cost:
    """One job arrives each second, and runs for ten. The gang has arrived before them."""
    world = World()
    world.add(*(Node(f"n{number}", 8) for number in range(GANG_NODES)), Pod("first"))
    world.add(*gang("huge", GANG_NODES + 1, cpu=8, priority=9) * beside_a_gang)
    with executor(world, GangExample) as planner:
        planner.wait(3)
        gc.collect()
        before = Cost.of(planner)
        for number in range(SMALL_JOBS):
            world.add(Pod(f"small-{number}"))
            if ended := world.pods.get(f"small-{number - 10}"):
                assert ended.running, "a small job never started"
                world.remove(ended)
            planner.wait(1)
        return Cost(*map(operator.sub, Cost.of(planner), before))


def compare(
    report: Report, name: str, limit: float, *runs: Callable[[], Cost]
) -> Iterator[list[str]]:
    """Take turns, and keep each run's least time: other work on the machine only adds to it."""
    rounds = [[run() for run in runs] for _ in range(ROUNDS)]
    base, other = (min(costs) for costs in zip(*rounds, strict=True))
    ratio = other.planning / base.planning
    times = f"{base.planning:.3f} s", f"{other.planning:.3f} s"
    yield [name, *times, f"{ratio:.2f}", report.limit(name, ratio, limit)]
    if other.with_refusals != other.planning:
        name, ratio = f"{name}, with refusals", other.with_refusals / base.with_refusals
        times = f"{base.with_refusals:.3f} s", f"{other.with_refusals:.3f} s"
        yield [name, *times, report.at_most(name, ratio, limit)]


def queue_lines(report: Report) -> Iterator[list[str]]:
    for name, sizes in QUEUES.items():
        runs = (partial(drain, EXECUTORS[name], jobs) for jobs in sizes)
        yield from compare(report, f"{sizes[0]} and {sizes[1]} jobs, {name}", QUEUE_LIMIT, *runs)


def gang_lines(report: Report) -> Iterator[list[str]]:
    for name, executor in EXECUTORS.items():
        runs = (partial(small_jobs, executor, beside_a_gang=beside) for beside in (False, True))
        yield from compare(report, f"{SMALL_JOBS} small jobs, {name}", GANG_LIMIT, *runs)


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
