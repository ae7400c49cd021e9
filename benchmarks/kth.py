"""Reproduces EASY backfilling on the KTH SP2 log, with `kubesched simulate` and examples/backfill.

The example's README has the method, and says where the log is from. Exits with 1 if a figure is not
the expected one.
"""

import argparse
import csv
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from report import Report, table
from simulating import simulated

EXAMPLE = Path(__file__).parents[1] / "examples" / "backfill"
EXPECTED = {
    "limit": ("92.688", "15,694.51", "309,231"),
    "duration": ("71.722", "15,187.61", "356,843"),
}
"""By the column that gives a job's limit: mean bounded slowdown, mean and longest completion."""
JOBS, PROCESSORS, MOST_SECONDS = 28_481, 100, 60


def write(folder: Path, jobs: Sequence[dict[str, str]], limit: str) -> list[str]:
    """Write the pool as one node and each job as one pod. Return the flags that name the files."""
    status = {"allocatable": {"cpu": str(PROCESSORS), "pods": "110"}}
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "sp2"}, "status": status}
    (folder / "nodes.json").write_text(json.dumps(node), encoding="utf-8")
    with (folder / "jobs.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["name", "arrival", "duration", "time_limit", "cpu"])
        writer.writerows(
            [f"job-{x['name']}", x["arrival"], x["duration"], x[limit], x["processors"]]
            for x in jobs
        )
    return ["--nodes", str(folder / "nodes.json"), "--pods", str(folder / "jobs.csv")]


def simulate(plugin: Path, files: Sequence[str]) -> tuple[tuple[str, ...], float]:
    """Run the command as a user would. Return its figures, and its processor time."""
    command = [sys.executable, "-m", "kubesched_cli", "simulate", str(plugin), *files]
    jobs, seconds, _ = simulated(command, str(plugin))
    if jobs["finished"] != JOBS:
        sys.exit(f"only {jobs['finished']} of {JOBS} jobs finished")
    slowdown, completion = jobs["boundedSlowdown"], jobs["completion"]
    means = f"{slowdown['mean']:.3f}", f"{completion['mean']:,.2f}"
    return (*means, f"{completion['longest']:,.0f}"), seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds jobs.csv")
    parser.add_argument("--limits", nargs="+", choices=EXPECTED, default=list(EXPECTED))
    parser.add_argument("--plugin", type=Path, default=EXAMPLE, help="such as a built file")
    args = parser.parse_args()
    try:
        text = (args.folder / "jobs.csv").read_text(encoding="utf-8-sig")
    except OSError as error:
        parser.error(f"{args.folder} must hold the log as jobs.csv: {error}")
    jobs, report, rows, same = list(csv.DictReader(text.splitlines())), Report(), [], True
    for limit in args.limits:
        with TemporaryDirectory() as folder:
            figures, seconds = simulate(args.plugin, write(Path(folder), jobs, limit))
        cells = (f"{x} ({y})" for x, y in zip(figures, EXPECTED[limit], strict=True))
        rows.append([limit, *cells, report.at_most(f"{limit}, seconds", seconds, MOST_SECONDS)])
        same &= figures == EXPECTED[limit]
    header = "Mean bounded slowdown", "Mean completion, s", "Longest, s", "Processor time, s"
    table("KTH SP2: ours (the expected figure)", ("Limit from", *header), rows)
    report.finish(check=True)
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
