"""Times `kubesched simulate` on the week of examples/gpu_cluster, with the example as written.

The limit is on the ratio to the same week under the default scheduler, so it holds on any machine.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from report import Report, table
from simulating import simulated

EXAMPLE = Path(__file__).parents[1] / "examples" / "gpu_cluster"
MOST_SECONDS, MOST_RATIO = 30, 12
WEEKS, MOST_GROWTH = 10, 12


def simulate(plugin: str, weeks: int, *flags: str) -> tuple[int, float]:
    """Run the commands as a user would. Return the number of jobs, and the processor time."""
    with TemporaryDirectory() as folder:
        generate = [sys.executable, str(EXAMPLE / "generate.py"), folder, f"--weeks={weeks}"]
        subprocess.run([*generate, *flags], check=True)
        command = [sys.executable, "-m", "kubesched_cli", "simulate", plugin]
        command += [f"--nodes={folder}/nodes.json", f"--pods={folder}/jobs.csv"]
        jobs, seconds, _ = simulated(command, plugin, quiet=True)
    return jobs["total"], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="exit with 1 past a limit")
    parser.add_argument("--scaling", action="store_true", help=f"also run {WEEKS} weeks")
    parser.add_argument("--claims", action="store_true", help="give the GPUs as DRA devices")
    args, report = parser.parse_args(), Report()
    flags = ["--claims"] * args.claims
    (_, plain), (jobs, week) = (simulate(plugin, 1, *flags) for plugin in ("none", str(EXAMPLE)))
    seconds = report.at_most("a week", week, MOST_SECONDS)
    limit = report.limit("a week", week / plain, MOST_RATIO)
    header = "Jobs", "Processor time, s", "Under none, s", "Ratio", "Limit"
    table(
        "One week", header, [[f"{jobs:,}", seconds, f"{plain:.1f}", f"{week / plain:.1f}", limit]]
    )
    if args.scaling:
        jobs, long = simulate(str(EXAMPLE), WEEKS, *flags)
        limit = report.limit(f"{WEEKS} weeks", long / week, MOST_GROWTH)
        row = [f"{jobs:,}", f"{long:.0f}", f"{long / week:.1f}", limit]
        table(f"{WEEKS} weeks", ("Jobs", "Processor time, s", "Times one week", "Limit"), [row])
    report.finish(check=args.check)


if __name__ == "__main__":
    main()
