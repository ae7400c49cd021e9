"""What `kubesched run` itself costs for each node and hook, and what bound pods add to a cycle.

Both are ratios of CPU time in one process, and the median of many short rounds.
"""

import argparse
import sys
import time
from collections import deque
from collections.abc import Callable
from statistics import median

from objects import node_name, real_node, real_pod

from kubesched import CycleState, FilterPlugin, NodeInfo, Pod, ScorePlugin
from kubesched_cli.render import run_table
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.cycle import Profile
from kubesched_scheduler.manifests import from_manifest
from kubesched_scheduler.plugins import Plugin, native_guest
from kubesched_scheduler.scheduling import schedule

NODES, PODS, BOUND, ROUNDS = 1000, 30, 30_000, 15
MAX_CALLS = 60
"""Bare Python calls: 5 µs, where one takes 82 ns."""
MAX_GROWTH = 1.5


class Trivial(FilterPlugin, ScorePlugin):
    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> None:
        return None

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        return 1


class Watching(Trivial):
    watches = (Pod,)


def seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def bare_call() -> float:
    hook, count = Trivial().score, 200_000

    def calls() -> None:
        for _ in range(count):
            hook(None, None, None)  # type: ignore[arg-type]

    return seconds(calls) / count


def pods(count: int, prefix: str) -> list[ApiObject]:
    data = from_manifest(real_pod(), "Pod").on_node("").data
    return [ApiObject("Pod", f"{prefix}{n}", "default", f"{prefix}{n}", data) for n in range(count)]


def each_call(plugin: Plugin, cluster: Store) -> float:
    """Schedule pods and render their table, as the command does."""
    queue = pods(PODS, "new")
    cycles = schedule(Profile.of(plugin), cluster, queue)
    table = run_table.lines(cycles, (), (), explain=False, all_nodes=False)
    spent = seconds(lambda: deque(table, 0))
    for pod in queue:
        cluster.delete(pod)
    return spent / (PODS * NODES * 2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="exit with 1 if a target is missed")
    args = parser.parse_args()
    nodes = [from_manifest(real_node(index), "Node") for index in range(NODES)]
    bound = (pod.on_node(node_name(n % NODES)) for n, pod in enumerate(pods(BOUND, "old")))
    empty, loaded = Store(nodes), Store([*nodes, *bound])
    trivial, watching = (Plugin(native_guest(each, "trivial")) for each in (Trivial, Watching))
    runs = (trivial, empty), (watching, empty), (watching, loaded)
    rounds = [(bare_call(), *(each_call(*run) for run in runs)) for _ in range(ROUNDS)]
    bare, plain, _, _ = map(median, zip(*rounds, strict=True))
    calls = median(each[1] / each[0] for each in rounds)
    growth = median(each[3] / each[2] for each in rounds)
    print(f"{NODES:,} nodes, {PODS} pods, a trivial source plugin with filter and score")
    times = f"{plain * 1e6:.2f} µs, or {calls:.0f} bare calls of {bare * 1e9:.0f} ns"
    print(f"  each node and hook: {times} (at most {MAX_CALLS})")
    print(f"  with {BOUND:,} bound pods: {growth:.2f} times as long (at most {MAX_GROWTH})")
    return int(args.check and (calls > MAX_CALLS or growth > MAX_GROWTH))


if __name__ == "__main__":
    sys.exit(main())
