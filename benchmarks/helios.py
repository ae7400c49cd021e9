"""Reproduces Table 3 of Hu et al. (SC 2021) with `kubesched simulate` and examples/batch_queues.

The example's README has the method, and says where the trace is from. Exits with 1 if a figure is
not the published one, or if a run is past its limit of memory or scales worse than its limit.
"""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from helios_trace import DAY, JOBS, POOLS, TracedJob, command, read, write
from report import Report, table
from simulating import simulated

PUBLISHED = {"fifo": (64_702, 52_933, 15_336), "shortest": (21_095, 9_325, 8_353)}
"""Mean completion time, mean wait, and jobs that waited. The paper drops the decimals."""
MOST_SECONDS, MOST_MEGABYTES = 60, 500
REPEATS, MOST_GROWTH = 10, 12
TRACE_DAYS = 26


class Result(NamedTuple):
    figures: tuple[float, float, int]
    seconds: float
    megabytes: float


def simulate(files: Sequence[str], order: str) -> Result:
    jobs, seconds, megabytes = simulated(command(files, order), f"the order {order}")
    figures = jobs["completion"]["mean"], jobs["wait"]["mean"], jobs["waited"]
    return Result(figures, seconds, megabytes)


def repeated(jobs: Sequence[TracedJob]) -> list[TracedJob]:
    """Each copy arrives as the last one's arrivals end, so a backlog carries over."""
    return [
        job._replace(name=f"{job.name}-r{copy}", arrival=job.arrival + copy * TRACE_DAYS * DAY)
        for copy in range(REPEATS)
        for job in jobs
    ]


def compare_with_paper(results: dict[str, Result]) -> bool:
    rows, same = [], True
    for order, result in results.items():
        pairs = list(zip(result.figures, PUBLISHED[order], strict=True))
        equal = all(int(ours) == paper for ours, paper in pairs)
        cells = [f"{ours:,.2f}".removesuffix(".00") + f" ({paper:,})" for ours, paper in pairs]
        rows.append([order, *cells, "yes" if equal else "NO"])
        same &= equal
    header = "Order", "Mean completion, s", "Mean wait, s", "Jobs that waited", "As published"
    table("Table 3, Venus: ours (the paper's)", header, rows)
    return same


def replay(
    folder: Path, pools: dict[str, int], jobs: Sequence[TracedJob], args: argparse.Namespace
) -> bool:
    import helios_replay

    day, rows, same = helios_replay.one_day(jobs, args.pool, args.day), [], True
    if not day:
        sys.exit(f"no job of the pool {args.pool} arrives on day {args.day}")
    for order in args.orders:
        (own := folder / order).mkdir()
        *counts, difference = helios_replay.compare(own, {args.pool: pools[args.pool]}, day, order)
        rows.append([order, *map(str, counts), str(difference) or "none"])
        same &= not difference
    header = (
        "Order",
        "Jobs",
        "Waited",
        "Overtook",
        "Ties bound the other way",
        "Pods on other nodes",
    )
    title = f"Day {args.day} of {args.pool} on a real scheduler, against simulate"
    table(title, (*header, "Difference"), rows)
    return same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"holds {JOBS} and {POOLS}")
    parser.add_argument("--orders", nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    parser.add_argument("--scaling", action="store_true", help="also run ten times the trace")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also draw the runs together")
    parser.add_argument(
        "--replay",
        action="store_true",
        help="in place of the table, compare one day of one pool with a real scheduler",
    )
    parser.add_argument("--pool", default="vcEwI", help="for --replay (default: %(default)s)")
    parser.add_argument("--day", type=int, default=7, help="for --replay (default: %(default)s)")
    args = parser.parse_args()
    pools, jobs = read(parser, args.folder)
    report = Report()
    with TemporaryDirectory() as folder:
        if args.replay:
            return 0 if replay(Path(folder), pools, jobs, args) else 1
        files = write(Path(folder), pools, jobs)
        results = {order: simulate(files, order) for order in args.orders}
        same = compare_with_paper(results)
        costs = [
            [
                order,
                report.at_most(f"{order}, seconds", each.seconds, MOST_SECONDS),
                f"{each.megabytes:.0f}",
                report.limit(f"{order}, megabytes", each.megabytes, MOST_MEGABYTES),
            ]
            for order, each in results.items()
        ]
        table("One run", ("Order", "Processor time, s", "Peak memory, MB", "Limit"), costs)
        if args.plot:
            subprocess.run([*command(files, *args.orders), "--plot", args.plot], check=True)
        if args.scaling:
            files, growth = write(Path(folder), pools, repeated(jobs)), []
            for order, once in results.items():
                long = simulate(files, order)
                ratios = long.seconds / once.seconds, long.megabytes / once.megabytes
                limit = report.limit(f"{order}, growth", max(ratios), MOST_GROWTH)
                growth.append([order, *(f"{ratio:.1f}" for ratio in ratios), limit])
            header = "Order", "Times the processor time", "Times the memory", "Limit"
            table(f"The trace {REPEATS} times over", header, growth)
    report.finish(check=True)
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
