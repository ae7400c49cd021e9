"""Times our guests, upstream's TinyGo guests and the floor side by side in the Go wazero host.

Prints Markdown. docs/performance.md gives the method.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import chart
import floor
import objects
import rows
from report import Report, table
from rows import Peer, Row

from kubesched_build.pipeline import build
from kubesched_build.source import PluginSource
from support import upstream
from support.wazero import GoHost

Result = dict[str, Any]
"""What the Go host reports for one guest."""

SAMPLES, ROUNDS_PER_SAMPLE = 7, 20
"""Guests take turns each round, of 500 nodes, so that a busy moment slows them all. A sample is
long enough to pay its share of garbage collection, which is over half of TinyGo's time."""
SECTIONS = ("rows", "scale", "empty", "startup")


@dataclass
class Timing:
    """Microseconds of CPU time per node, in each sample."""

    samples: list[float]

    @classmethod
    def of(cls, result: Result, nodes: int) -> "Timing":
        rounds = [nanoseconds / 1000 / nodes for nanoseconds in result["rounds_ns"]]
        starts = range(0, len(rounds), ROUNDS_PER_SAMPLE)
        return cls([statistics.mean(rounds[at : at + ROUNDS_PER_SAMPLE]) for at in starts])

    def __add__(self, other: "Timing") -> "Timing":
        return Timing([a + b for a, b in zip(self.samples, other.samples, strict=True)])

    def over(self, other: "Timing") -> float:
        """Return the median ratio of samples that were taken together."""
        return statistics.median(a / b for a, b in zip(self.samples, other.samples, strict=True))

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def __str__(self) -> str:
        low, _, high = statistics.quantiles(self.samples)
        return f"{self.median:.1f} ({low:.1f} to {high:.1f})"


class Bench:
    def __init__(self, host: Any, checkout: Path | None, scratch: Path) -> None:
        self.host, self.checkout, self.scratch = host, checkout, scratch
        self.report = Report()
        self.bars: dict[str, dict[str, float]] = {}
        self.pod = objects.real_pod()
        self._nodes = [objects.real_node(index) for index in range(rows.MANY_NODES)]

    def nodes(self, count: int) -> list[objects.Manifest]:
        """The largest is first, since a hook of one node gets that one."""
        return self._nodes[:count][::-1]

    def ours(self, plugin: Path, config: str = "") -> dict[str, Any]:
        return {"path": build(PluginSource.find(plugin)).core, "config": config}

    def floor(self, calls: Mapping[str, Sequence[str]]) -> dict[str, Any]:
        module = floor.module(calls)
        path = self.scratch / f"floor-{hash(module)}.wasm"
        path.write_bytes(module)
        return {"path": path}

    def theirs(self, peer: Peer | None) -> list[dict[str, Any]]:
        if peer is None or self.checkout is None:
            return []
        path = self.checkout / peer.folder / "main.wasm"
        if peer.folder == "examples/advanced":
            patched = upstream.without_exit(path.read_bytes())
            (path := self.scratch / "advanced.wasm").write_bytes(patched)
        return [{"path": path, "args": ["guest", peer.variant] if peer.variant else []}]

    def rows(self) -> None:
        header = "Work", "Python", "TinyGo", "Floor", "Speed-up", "Over floor", "Limit"
        table("µs per node: median (quartiles)", header, map(self.row, rows.ROWS))

    def row(self, row: Row) -> list[str]:
        guests = [self.ours(row.plugin, row.config), self.floor(row.floor), *self.theirs(row.peer)]
        rounds, cycles = SAMPLES * ROUNDS_PER_SAMPLE, rows.NODES // row.nodes
        nodes, hooks = self.nodes(row.nodes), list(row.floor)
        python, bare, *peers = self.host.bench(
            guests, row.pod(), nodes, hooks, rounds=rounds, cycles=cycles
        )
        if not row.keeps:
            check_floor(row, python, bare)
        ours, least = Timing.of(python, row.nodes), Timing.of(bare, row.nodes)
        name, over_floor = f"{row.name}, over the floor", ours.over(least)
        cells = [row.name, str(ours), "", str(least), ""]
        self.bars[row.name] = {"Floor": least.median, "Python": ours.median}
        if row.peer and peers:
            if row.peer.same_job:
                check_answers(row.name, python, peers[0])
            theirs = Timing.of(peers[0], row.nodes)
            cells[2] = str(theirs)
            cells[4] = self.report.at_least(row.name, theirs.over(ours), row.peer.target)
            self.bars[row.name]["TinyGo"] = theirs.median
        return [
            *cells,
            self.report.at_most(name, over_floor, row.target),
            self.report.limit(name, over_floor, row.limit),
        ]

    def scale(self) -> None:
        header = "Work", "500 nodes", "5,000 nodes", "Growth", "Limit", "Memory, MB", "Limit"
        with GoHost() as large:
            self.host.set_cluster(self.nodes(rows.NODES))
            large.set_cluster(self.nodes(rows.MANY_NODES))
            lines = (self.scale_row(row, large) for row in rows.AT_SCALE)
            table("Time over the floor's, as the cluster grows", header, lines)

    def scale_row(self, row: Row, large: Any) -> list[str]:
        guests, hooks = [self.ours(row.plugin, row.config), self.floor(row.floor)], list(row.floor)
        ratios = []
        for host, nodes in ((self.host, rows.NODES), (large, rows.MANY_NODES)):
            python, bare = host.bench(
                guests,
                row.pod(),
                None,
                hooks,
                rounds=rows.MEMORY_CYCLES,
                cycles=rows.MANY_NODES // nodes,
            )
            ratios.append(Timing(python["rounds_ns"]).over(Timing(bare["rounds_ns"])))
        growth, megabytes = ratios[1] / ratios[0], python["memory"] / 1e6
        return [
            row.name,
            *(f"{ratio:.2f}" for ratio in (*ratios, growth)),
            self.report.limit(f"{row.name}, growth", growth, rows.GROWTH_LIMIT),
            f"{megabytes:.0f}",
            self.report.limit(f"{row.name}, memory", megabytes, rows.MEGABYTES_LIMIT),
        ]

    def empty(self) -> None:
        header = "Hook", "Python", "TinyGo", "Floor", "With prefilter, over TinyGo", "Limit"
        start = self.empty_timings("prefilter")
        lines = (self.empty_row(hook, start) for hook in rows.EMPTY_LIMITS)
        table("µs for one call of an empty hook", header, lines)

    def empty_timings(self, hook: str) -> list[Timing]:
        """The hook is called by itself, many times between two readings of the clock."""
        guests = [
            self.ours(rows.GUEST, "Empty"),
            self.floor(dict.fromkeys([*rows.EMPTY_LIMITS, "score"], ())),
            *self.theirs(rows.EMPTY_PEER),
        ]
        settings = {"rounds": SAMPLES * ROUNDS_PER_SAMPLE, "cycles": rows.NODES}
        before = ["prefilter", "permit"] if hook == "bind" else ["prefilter"]
        results = self.host.bench(
            guests, self.pod, self.nodes(1), [hook], before=before, **settings
        )
        return [Timing.of(result, 1) for result in results]

    def empty_row(self, hook: str, start: list[Timing]) -> list[str]:
        ours, least, *peers = start if hook == "prefilter" else self.empty_timings(hook)
        name, over_floor, ratio = f"Empty {hook}", ours.over(least), ""
        if peers:
            both = ours, peers[0]
            if hook != "prefilter":
                both = ours + start[0], peers[0] + start[2]
            ratio = self.report.at_most(name, both[0].over(both[1]), rows.EMPTY_TARGET)
        limit = self.report.limit(name, over_floor, rows.EMPTY_LIMITS[hook])
        theirs = str(peers[0]) if peers else ""
        return [hook, str(ours), theirs, str(least), ratio, f"{over_floor:.0f} over floor; {limit}"]

    def startup(self) -> None:
        with mock.patch.dict(os.environ, KUBESCHED_CACHE_DIR=str(self.scratch / "cache")):
            builds = []
            for _ in ("cold", "unchanged"):
                began = time.perf_counter()
                guests = [self.ours(rows.NODENUMBER), *self.theirs(Peer("examples/nodenumber"))]
                builds.append(f"{time.perf_counter() - began:.2f} s")
        results = self.host.bench(guests, self.pod, self.nodes(1), ["score"], rounds=1, cold=True)
        again = [
            self.host.bench(guests, self.pod, None, ["score"], rounds=1) for _ in range(SAMPLES)
        ]
        starts = [
            statistics.median(each["instantiate_ns"] for each in runs)
            for runs in zip(*again, strict=True)
        ]
        lines = [
            ["File", *(f"{guest['path'].stat().st_size / 1e6:.1f} MB" for guest in guests)],
            ["wazero compile", *(f"{each['compile_ns'] / 1e9:.1f} s" for each in results)],
            ["Instantiation", *(f"{nanoseconds / 1e6:.1f} ms" for nanoseconds in starts)],
            ["Memory per instance", *(f"{each['memory'] / 1e6:.1f} MB" for each in results)],
            ["Build, cold", builds[0]],
            ["Build, unchanged", builds[1]],
        ]
        table("NodeNumber's size and start-up", ("", "Python", "TinyGo"), lines)


def check_floor(row: Row, python: Result, bare: Result) -> None:
    """Allow for one call more or less: a buffer grows once, and one node may pass a filter.

    Asking for the log level is the SDK's choice, so the floor does not.
    """
    ours, theirs = python["imports"], bare["imports"]
    names = {*ours, *theirs} - {"severity"}
    if any(abs(ours.get(name, 0) - theirs.get(name, 0)) > 1 for name in names):
        sys.exit(f"{row.name}: the floor makes the calls {theirs}, but the plugin makes {ours}")


def check_answers(name: str, python: Result, peer: Result) -> None:
    for hook in python["answers"]:
        for ours, theirs in zip(python["answers"][hook], peer["answers"][hook], strict=True):
            if ours != theirs:
                sys.exit(f"{name}: {hook} answers {ours} in Python, but {theirs} in TinyGo")
    if python["logs"] != peer["logs"]:
        sys.exit(f"{name}: Python logs {python['logs']} lines, but TinyGo {peer['logs']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream", type=Path, help="a kube-scheduler-wasm-extension checkout")
    parser.add_argument("--only", choices=SECTIONS, action="append", help="run only this table")
    parser.add_argument("--chart", type=Path, help="draw the first table in this SVG file")
    parser.add_argument("--check", action="store_true", help="fail if a limit is passed")
    args = parser.parse_args()
    if args.upstream and not (args.upstream / "examples/nodenumber/main.wasm").is_file():
        parser.error(f"{args.upstream} is not a checkout of kube-scheduler-wasm-extension")
    with GoHost() as host, tempfile.TemporaryDirectory() as scratch:
        bench = Bench(host, args.upstream and args.upstream.resolve(), Path(scratch))
        for section in args.only or SECTIONS:
            getattr(bench, section)()
    if args.chart:
        args.chart.write_text(chart.draw(bench.bars, "{:.1f} µs"), encoding="utf-8")
    bench.report.finish(check=args.check)


if __name__ == "__main__":
    main()
