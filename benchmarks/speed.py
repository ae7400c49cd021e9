"""Times our guests, upstream's TinyGo guests and the floor side by side in the Go wazero host.

Prints Markdown. docs/performance.md gives the method.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import chart
import floor
import objects
import rows
from rows import Peer, Row

from kubesched_build.pipeline import build
from kubesched_build.source import PluginSource
from support import upstream
from support.wazero import GoHost

Result = dict[str, Any]
"""What the Go host reports for one guest."""

SAMPLES, ROUNDS_PER_SAMPLE = 11, 20
"""Guests take turns each round, of 500 nodes, so that a busy moment slows them all. A sample is
long enough to pay its share of garbage collection, which is over half of TinyGo's time."""
SECTIONS = ("rows", "scale", "matrix", "startup")


@dataclass
class Timing:
    """Microseconds per node, in each sample."""

    samples: list[float]

    @classmethod
    def of(cls, result: Result, hooks: Iterable[str], nodes: int) -> "Timing":
        by_round = zip(*(result["rounds_ns"][hook] for hook in hooks), strict=True)
        rounds = [sum(times) / 1000 / nodes for times in by_round]
        starts = range(0, len(rounds), ROUNDS_PER_SAMPLE)
        return cls([statistics.mean(rounds[at : at + ROUNDS_PER_SAMPLE]) for at in starts])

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
        self.missed: list[str] = []
        self.bars: dict[str, dict[str, float]] = {}
        self.pod = objects.real_pod()
        self.nodes = [objects.real_node(index) for index in range(rows.MANY_NODES)]

    def ours(self, plugin: Path, config: str = "") -> dict[str, Any]:
        return {"path": build(PluginSource.find(plugin)).core, "config": config}

    def floor(self, row: Row) -> dict[str, Any]:
        path = self.scratch / f"floor-{rows.ROWS.index(row)}.wasm"
        path.write_bytes(floor.module(row.floor))
        return {"path": path}

    def theirs(self, peer: Peer | None) -> list[dict[str, Any]]:
        if peer is None or self.checkout is None:
            return []
        path = self.checkout / peer.folder / "main.wasm"
        if peer.folder == "examples/advanced":
            patched = upstream.without_exit(path.read_bytes())
            (path := self.scratch / "advanced.wasm").write_bytes(patched)
        return [{"path": path, "args": ["guest", peer.variant] if peer.variant else []}]

    def verdict(self, name: str, target: str, met: bool) -> str:
        if not met:
            self.missed.append(name)
        return f"{target}: {'met' if met else 'MISSED'}"

    def rows(self) -> None:
        header = "Work", "Python", "TinyGo", "Floor", "Speed-up", "Over floor", "Target"
        table("µs per node: median (quartiles)", header, map(self.row, rows.ROWS))

    def row(self, row: Row) -> list[str]:
        guests = [self.ours(row.plugin, row.config), self.floor(row), *self.theirs(row.peer)]
        rounds, cycles = SAMPLES * ROUNDS_PER_SAMPLE, rows.NODES // row.nodes
        python, bare, *peers = self.host.bench(
            guests, self.pod, self.nodes[: row.nodes], list(row.floor), rounds=rounds, cycles=cycles
        )
        check_floor(row, python, bare)
        ours, least = Timing.of(python, row.floor, row.nodes), Timing.of(bare, row.floor, row.nodes)
        over_floor = ours.over(least)
        cells = [row.name, str(ours), "", str(least), "", f"{over_floor:.1f}", ""]
        self.bars[row.name] = {"Floor": least.median, "Python": ours.median}
        if row.most_over_floor:
            met = over_floor <= row.most_over_floor
            cells[6] = self.verdict(row.name, f"at most {row.most_over_floor:g} over floor", met)
        if row.peer and peers:
            if row.compare:
                check_answers(row.name, python, peers[0])
            theirs = Timing.of(peers[0], row.floor, row.nodes)
            speedup = theirs.over(ours)
            cells[2], cells[4] = str(theirs), f"{speedup:.1f}"
            self.bars[row.name]["TinyGo"] = theirs.median
            if row.least_speedup:
                met = speedup >= row.least_speedup
                cells[6] = self.verdict(row.name, f"speed-up of {row.least_speedup:g}", met)
        return cells

    def scale(self) -> None:
        header = "Work", "500 nodes", "5,000 nodes", "Ratio", "The floor's", "Memory, 100 cycles"
        with GoHost() as large:
            self.host.set_cluster(self.nodes[: rows.NODES])
            large.set_cluster(self.nodes)
            lines = (self.scale_row(row, large) for row in (rows.READ_NODE, rows.WALK, rows.IMAGES))
            table("µs per node as the cluster grows", header, lines)

    def scale_row(self, row: Row, large: Any) -> list[str]:
        guests, hooks = [self.ours(row.plugin, row.config), self.floor(row)], list(row.floor)
        few, few_floor, many, many_floor = (Timing([]) for _ in range(4))
        sizes = (
            (self.host, rows.NODES, (few, few_floor)),
            (large, rows.MANY_NODES, (many, many_floor)),
        )
        for _ in range(SAMPLES):
            for host, nodes, timings in sizes:
                results = host.bench(
                    guests, self.pod, None, hooks, rounds=2, cycles=rows.MANY_NODES // nodes
                )
                for timing, result in zip(timings, results, strict=True):
                    timing.samples += Timing.of(result, hooks, nodes).samples
        (result,) = large.bench(guests[:1], self.pod, None, hooks, rounds=rows.MEMORY_CYCLES)
        growth, memory = many.over(few), result["memory"]
        return [
            *(row.name, str(few), str(many)),
            self.verdict(f"{row.name}, growth", f"{growth:.2f}", growth <= rows.MOST_GROWTH),
            f"{many_floor.over(few_floor):.2f}",
            self.verdict(
                f"{row.name}, memory", f"{memory / 1e6:.0f} MB", memory < rows.MOST_MEMORY
            ),
        ]

    def matrix(self) -> None:
        header = "Hook", "Empty, minimal", "Empty, real", "Working, minimal", "Working, real"
        title = "µs for prefilter and one hook on one node: Python / TinyGo"
        table(title, header, map(self.matrix_row, rows.MATRIX))

    def matrix_row(self, hook: str) -> list[str]:
        hooks, cells = list(dict.fromkeys(["prefilter", hook])), [hook]
        empty = None if hook in ("prescore", "score") else rows.EMPTY_PEER
        working = rows.MATRIX[hook]
        minimal = objects.minimal_pod(), [objects.minimal_node(0)]
        for config, peer in (("Empty", empty), ("Working", working)):
            guests = [self.ours(rows.GUEST, config), *self.theirs(peer)]
            for pod, nodes in (minimal, (self.pod, self.nodes[:1])):
                results = self.host.bench(
                    guests, pod, nodes, hooks, rounds=5 * ROUNDS_PER_SAMPLE, cycles=20
                )
                medians = [Timing.of(result, hooks, 1).median for result in results]
                cells.append(" / ".join(f"{median:.1f}" for median in medians))
        return cells

    def startup(self) -> None:
        with mock.patch.dict(os.environ, KUBESCHED_CACHE_DIR=str(self.scratch / "cache")):
            builds = []
            for _ in ("cold", "unchanged"):
                began = time.perf_counter()
                guests = [self.ours(rows.NODENUMBER), *self.theirs(Peer("examples/nodenumber"))]
                builds.append(f"{time.perf_counter() - began:.2f} s")
        results = self.host.bench(guests, self.pod, self.nodes[:1], ["score"], rounds=1, cold=True)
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
    """Allow for one call more or less: a buffer grows once, and one node may pass a filter."""
    ours, theirs = python["imports"], bare["imports"]
    if any(abs(ours.get(name, 0) - theirs.get(name, 0)) > 1 for name in {*ours, *theirs}):
        sys.exit(f"{row.name}: the floor makes the calls {theirs}, but the plugin makes {ours}")


def check_answers(name: str, python: Result, peer: Result) -> None:
    for hook in python["answers"]:
        for ours, theirs in zip(python["answers"][hook], peer["answers"][hook], strict=True):
            if ours != theirs:
                sys.exit(f"{name}: {hook} answers {ours} in Python, but {theirs} in TinyGo")
    if python["logs"] != peer["logs"]:
        sys.exit(f"{name}: Python logs {python['logs']} lines, but TinyGo {peer['logs']}")


def table(title: str, header: Sequence[str], lines: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for cells in lines:
        padded = [*cells, *[""] * (len(header) - len(cells))]
        print(f"| {' | '.join(padded)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream", type=Path, help="a kube-scheduler-wasm-extension checkout")
    parser.add_argument("--only", choices=SECTIONS, action="append", help="run only this table")
    parser.add_argument("--chart", type=Path, help="draw the first table in this SVG file")
    parser.add_argument("--check", action="store_true", help="fail if a target is missed")
    args = parser.parse_args()
    if args.upstream and not (args.upstream / "examples/nodenumber/main.wasm").is_file():
        parser.error(f"{args.upstream} is not a checkout of kube-scheduler-wasm-extension")
    with GoHost() as host, tempfile.TemporaryDirectory() as scratch:
        bench = Bench(host, args.upstream and args.upstream.resolve(), Path(scratch))
        for section in args.only or SECTIONS:
            getattr(bench, section)()
    if args.chart:
        args.chart.write_text(chart.draw(bench.bars), encoding="utf-8")
    if bench.missed:
        print(f"\nMissed: {'; '.join(bench.missed)}")
        sys.exit(args.check)


if __name__ == "__main__":
    main()
