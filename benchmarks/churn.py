"""Churn with faults on a real control plane, checking the planner's rules at each quiet point.

A full cluster of 110 nodes gets bursts of gangs and single pods. Victims are replaced, hooks raise,
nodes come and go, the server and the plugin's process are killed, and the scheduler is restarted.
The time is split among the plugins of tests/support/planner. It needs etcd, kube-apiserver and
kube-scheduler on PATH, and exits with 1 if a rule was broken.

    PYTHONPATH=tests python benchmarks/churn.py --minutes 60
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from report import table

from support.cluster import control_plane
from support.planner.arithmetic import POLICIES
from support.planner.executor import Restless
from support.planner.histories import Author
from support.planner.real import Real
from support.planner.rules import RULES, Judge, Violation
from support.planner.steps import Steps
from support.planner.world import World

NODES, PODS = 110, 290
"""The pods ask for about a third more than the nodes have."""
WEIGHTS = {"job": 60, "drop": 1, "node": 2, "quota": 1, "budget": 1, "wait": 1}
WEIGHTS |= dict.fromkeys(("select", "rest", "and"), 0)
FAULTS = {"kill": 3, "crash": 1, "restart_scheduler": 1, "": 7}
"""How often a burst has each."""


class Pace:
    """Holds this process and all that it has started to a share of one core."""

    def __init__(self, share: float) -> None:
        self._share, self._began, self._before = share, time.monotonic(), self._cpu()

    @property
    def used(self) -> float:
        return (self._cpu() - self._before) / (time.monotonic() - self._began)

    def _cpu(self) -> float:
        seconds = 0.0
        for process in (me := psutil.Process(), *me.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                seconds += sum(process.cpu_times()[:4])
        return seconds

    def hold(self, planner: Any, end: float) -> None:
        """Idle for a minute at most, since an idle control plane has a cost too."""
        end = min(end, time.monotonic() + 60)
        while self.used > self._share and time.monotonic() < end:
            planner.wait(1)


class Churn:
    """One plugin's share of the time."""

    def __init__(self, name: str, draw: random.Random) -> None:
        self.name, self.world = name, World()
        self.judge = Judge(self.world, POLICIES[name])
        self.violations: list[Violation] = []
        self._draw, self._missed = draw, 0
        self._author = author = Author(draw, self.judge.policy, WEIGHTS, unreadable=True)
        author.most_pods, author.most_nodes, author.quota_unit = PODS, NODES + 5, 25
        author.restarts_come_back = True  # The checks do not wait the 11 minutes.

    def run(self, planner: Any, pace: Pace, end: float) -> None:
        steps, author = Steps(self.world, planner), self._author
        burst = author.cluster(NODES)
        while len(author.pods()) < PODS:
            burst.append(author.job(filler=True))
        while True:
            for name, *arguments in burst:
                getattr(planner if name == "wait" else steps, name)(*arguments)
                self.judge.seen[name if name in FAULTS else "changes"] += 1
                planner.settle()
            self._check(planner)
            self._tell(pace)
            pace.hold(planner, end)
            if time.monotonic() > end:
                return
            burst = self._burst()

    def _burst(self) -> list[tuple[Any, ...]]:
        author, draw = self._author, self._draw
        alive = {name.partition(".")[0] for name in self.world.pods}
        author.jobs = {job: pods for job, pods in author.jobs.items() if alive.intersection(pods)}
        burst: list[tuple[Any, ...]] = author.changes(draw.choice([10, 30, 80]))
        while len(author.nodes) < NODES - 5:
            burst.append(author.node(new=True))
        if fault := draw.choices(list(FAULTS), list(FAULTS.values()))[0]:
            burst.insert(draw.randint(len(burst) // 2, len(burst)), author.step(fault))
        return burst

    def _check(self, planner: Any) -> None:
        def new_violations() -> list[Violation]:
            return [each for each in self.judge.at_rest(planner) if each not in self.violations]

        self.judge.seen["bursts"] += 1
        try:
            planner.rest()
            found = planner.confirmed(new_violations)
        except Restless as error:
            found = [Violation(3, str(error))]
        found, self.judge.violations = [*self.judge.violations, *found], []
        before, self._missed = self._missed, planner.missed_wakeups
        if self._missed > before:
            found.append(Violation(1, "only the periodic retry helped a pod"))
        for each in found:
            print(f"VIOLATION under {self.name}: {each}", flush=True)
        self.violations += found

    def _tell(self, pace: Pace) -> None:
        pods, seen = self.world.pods.values(), self.judge.seen
        room = sum(node.cpu for node in self.world.nodes.values() if not node.cordoned)
        print(
            f"{time.strftime('%H:%M:%S')} {self.name}: burst {seen['bursts']},"
            f" {len(self.world.nodes)} nodes {sum(x.takes for x in pods if x.running) / room:.0%}"
            f" full, {sum(x.pending for x in pods)} pods wait, {seen['starts']} starts,"
            f" {seen['evictions']} evictions, {len(self.violations)} violations,"
            f" {pace.used:.2f} cores",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--cores", type=float, default=1 / 3, help="the share of a core to use")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plugins", nargs="+", choices=POLICIES, default=list(POLICIES))
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the logs")
    given = parser.parse_args()
    draw, lines, broken = random.Random(given.seed), [], Counter[int]()
    columns = "bursts", "changes", "starts", "evictions", "kill", "crash", "restart_scheduler"
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        with control_plane(folder) as cluster:
            began, pace = time.monotonic(), Pace(given.cores)
            for number, name in enumerate(given.plugins, 1):
                churn = Churn(name, draw)
                with Real(churn.world, churn.judge.policy.plugin, cluster, folder) as planner:
                    end = began + 60 * given.minutes * number / len(given.plugins)
                    churn.run(planner, pace, end)
                counts = (f"{churn.judge.seen[column]:,}" for column in columns)
                slowest = f"{planner.longest_recovery:.0f} s"
                lines.append([name, *counts, slowest, str(len(churn.violations))])
                broken.update(each.rule for each in churn.violations)
            minutes = (time.monotonic() - began) / 60
    header = "Plugin", "Bursts", "Changes", "Starts", "Evictions", "Servers killed"
    more = "Plugin's processes killed", "Schedulers killed", "Longest recovery", "Violations"
    table(f"{minutes:.0f} minutes of churn", (*header, *more), lines)
    for rule, times in sorted(broken.items()):
        print(f"Rule {rule} ({RULES[rule]}) was broken {times} times.")
    sys.exit(bool(broken))


if __name__ == "__main__":
    main()
