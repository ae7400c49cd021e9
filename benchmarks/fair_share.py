"""What an order by usage costs beside a fixed order, as a ratio of processor time.

5,000 pods of 20 accounts wait for 100 places. A pod ends each minute, and the next one starts. Only
that draining is timed. `--check` exits with 1 past the limit.
"""

import argparse
import gc
import time
from collections import deque
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from report import Report, table

from kubesched import Handle, Pod, QueueSortPlugin
from kubesched.testing import make_node, make_pod
from kubesched_scheduler.cluster import Store
from kubesched_scheduler.cycle import Cycle, Profile
from kubesched_scheduler.plugins import Plugin, native_guest
from kubesched_scheduler.scheduling import OfflineScheduler

WAITING, ACCOUNTS, NODES, PLACES_PER_NODE = 5000, 20, 10, 10
PLACEMENTS, LIMIT = 500, 2


class Fixed(QueueSortPlugin):
    watches = (Pod,)

    def __init__(self, config: str, handle: Handle) -> None:
        self.handle, self.queue = handle, config or None

    def queue_key(self, pod: Pod) -> tuple[float, ...]:
        return ()

    def strict_queue(self, pod: Pod) -> str | None:
        return self.queue


class Fair(Fixed):
    usage_half_life = timedelta(days=7)

    def account(self, pod: Pod) -> str:
        return pod.metadata.labels["team"]

    def queue_key(self, pod: Pod) -> tuple[float, ...]:
        return (self.handle.usage(self.account(pod))["cpu"],)


def drain(policy: type, queue: str, pods: list[Any]) -> Iterator[float]:
    """Yield the time of each placement, so that two policies can take turns."""
    room = {"cpu": PLACES_PER_NODE, "pods": 110}
    store = Store(make_node(f"n{number}", allocatable=room)._object for number in range(NODES))  # type: ignore[attr-defined]
    running = deque[str]()

    def hear(news: object) -> None:
        if isinstance(news, Cycle) and news.node:
            running.append(news.pod.uid)

    with Plugin(native_guest(policy, "policy"), config=queue) as plugin:
        scheduler = OfflineScheduler(Profile.of(plugin), store, stock=True, listener=hear)
        for pod in pods:
            scheduler.put(pod._object)
        scheduler.drain()
        gc.collect()
        for minute in range(1, PLACEMENTS + 1):
            began = time.process_time()
            scheduler.advance(60 * minute)
            scheduler.finish(store.pods[running.popleft()])
            scheduler.drain()
            assert len(running) == NODES * PLACES_PER_NODE
            yield time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check, report, rows = parser.parse_args().check, Report(), []
    teams = [f"team-{x % ACCOUNTS}" for x in range(WAITING + NODES * PLACES_PER_NODE)]
    for where in ("a namespace each", "one namespace"):
        pods = [
            make_pod(
                f"job-{number}",
                namespace="default" if where == "one namespace" else team,
                labels={"team": team},
                requests={"cpu": 1},
            )
            for number, team in enumerate(teams)
        ]
        for queue in ("", "strict"):
            pairs = zip(drain(Fixed, queue, pods), drain(Fair, queue, pods), strict=True)
            fixed, fair = (1000 * sum(times) / PLACEMENTS for times in zip(*pairs, strict=True))
            name = f"{where}, {queue or 'no strict'} queue"
            cells = f"{fixed:.2f} ms", f"{fair:.2f} ms", f"{fair / fixed:.2f}"
            rows.append([name, *cells, report.limit(name, fair / fixed, LIMIT)])
    title = f"One placement, with {WAITING:,} pods of {ACCOUNTS} accounts waiting"
    table(title, ("Accounts", "Fixed order", "By usage", "Ratio", "Limit"), rows)
    report.finish(check=check)


if __name__ == "__main__":
    main()
