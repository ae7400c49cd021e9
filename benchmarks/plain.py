"""What a policy pays in `simulate` for summing requests itself, against using `cached`.

Both run one seeded trace on 48 nodes of 8 GPUs, which it fills to about three quarters. Each node
also has two system pods. The figure is the ratio of processor time, without start-up.

    python benchmarks/plain.py --check
"""

import argparse
import gc
import json
import random
import tempfile
import time
from pathlib import Path

from report import Report, table

from kubesched_build.pipeline import build
from kubesched_build.source import PluginSource
from kubesched_scheduler.cycle import Profile
from kubesched_scheduler.plugins import Plugin, open_guest
from kubesched_scheduler.simulation import Simulation, Trace, load_trace

POLICIES = Path(__file__).with_name("guest") / "packing.py"
NODES, JOBS, ROUNDS, LIMIT = 48, 1200, 3, 2
SIZES, SECONDS, GPUS_IN_USE = (1, 1, 1, 1, 2, 2, 4), 3600, 288


def make_trace(folder: Path) -> Trace:
    room = {"cpu": "96", "memory": "768Gi", "nvidia.com/gpu": "8", "pods": "110"}
    system = [{"name": "agent", "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}}}]
    items: list[object] = []
    for name in map("n{}".format, range(NODES)):
        node = {"metadata": {"name": name}, "status": {"allocatable": room}}
        items.append({"apiVersion": "v1", "kind": "Node", **node})
        for agent in ("proxy", "driver"):
            spec = {"nodeName": name, "containers": system}
            pod = {"metadata": {"name": f"{agent}-{name}"}, "spec": spec}
            items.append({"apiVersion": "v1", "kind": "Pod", **pod})
    nodes, jobs = folder / "nodes.json", folder / "jobs.csv"
    nodes.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    rows, draw = ["name,arrival,duration,cpu,memory,nvidia.com/gpu"], random.Random(1)
    gap = SECONDS * sum(SIZES) / len(SIZES) / GPUS_IN_USE
    for job in range(JOBS):
        size, seconds = draw.choice(SIZES), draw.randint(1, 2 * SECONDS)
        rows.append(f"j{job},{round(job * gap)}s,{seconds}s,{8 * size},{64 * size}Gi,{size}")
    jobs.write_text("\n".join(rows))
    return load_trace(nodes, jobs, namespace="default", warn=print)


def simulate(trace: Trace, path: Path) -> tuple[float, list[object]]:
    """Return the seconds, and where and when each job ran."""
    with Plugin(open_guest(path)) as plugin:
        simulation = Simulation(trace, Profile.of(plugin), stock=True)
        gc.collect()
        began = time.process_time()
        run = simulation.run()
        return time.process_time() - began, [(x.node, x.start) for p in run.pods for x in p.stays]


def line(report: Report, name: str, trace: Trace, paths: list[Path], rounds: int) -> list[str]:
    """Take turns, and keep each policy's least time: other work on the machine only adds to it."""
    runs = [[simulate(trace, path) for path in paths] for _ in range(rounds)]
    (plain, placed), (cached, same) = map(min, zip(*runs, strict=True))
    assert placed == same, "the two policies differ"
    assert len(placed) == JOBS, "some job never ran"
    times, ratio = (f"{plain:.2f} s", f"{cached:.2f} s"), plain / cached
    return [name, *times, f"{ratio:.2f}", report.limit(name, ratio, LIMIT)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a limit is passed")
    check, report = parser.parse_args().check, Report()
    with tempfile.TemporaryDirectory() as folder:
        trace = make_trace(Path(folder))
    sources = [Path(f"{POLICIES}:{name}") for name in ("Plain", "Cached")]
    lines = [line(report, "From source", trace, sources, ROUNDS)]
    built = [build(PluginSource.find(each)).core for each in sources]
    lines.append(line(report, "Built", trace, built, 1))
    table(f"{JOBS:,} jobs on {NODES} nodes", ("", "Plain", "`cached`", "Ratio", "Limit"), lines)
    report.finish(check=check)


if __name__ == "__main__":
    main()
