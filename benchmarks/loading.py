"""What loading a cluster's dump costs in memory and time, beside a library that only parses it.

Each measurement has a new process. Without --full, the memory for the whole cluster is projected
from two smaller ones.
"""

import argparse
import gc
import json
import resource
import sys
import tempfile
import textwrap
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import yaml
from objects import Manifest, node_name, real_node, real_pod

from kubesched_scheduler.cluster import Store
from kubesched_scheduler.manifests import load_inputs
from kubesched_scheduler.manifests.reading import read_documents
from kubesched_scheduler.manifests.text import open_text

SMALL, MEDIUM, FULL = 50, 250, 5000
PODS_A_NODE = 30
MAX_GIGABYTES = 1.5
# A pod of the larger dump may take this many times the time of one of the smaller.
MAX_GROWTH = 1.6
# Times the library's parsing. Reading gives the same values; loading also checks and encodes them.
MAX_READING = {"json": 5.0, "yaml": 1.0}
MAX_LOADING = {"json": 25.0, "yaml": 1.5}


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def as_item(form: str, manifest: Manifest) -> str:
    if form == "yaml":
        return yaml.dump([manifest], Dumper=yaml.CSafeDumper)
    return textwrap.indent(json.dumps(manifest, indent=4, sort_keys=True), " " * 8)


def items(form: str, nodes: int) -> Iterator[str]:
    yield from (as_item(form, real_node(index)) for index in range(nodes))
    pod = real_pod()
    pod["metadata"] |= {"name": "web-NUMBER", "uid": "uid-NUMBER", "resourceVersion": "1"}
    pod["spec"]["nodeName"] = "ITS-NODE"
    text = as_item(form, json.loads(json.dumps(pod)))
    for index in range(nodes * PODS_A_NODE):
        yield text.replace("NUMBER", f"{index:032}").replace("ITS-NODE", node_name(index % nodes))


def write_dump(folder: Path, form: str, nodes: int) -> Path:
    """As `kubectl get nodes,pods` writes it, with the kind after the items."""
    start, between, end = {
        "json": ('{"apiVersion": "v1", "items": [\n', ",\n", '\n], "kind": "List"}\n'),
        "yaml": ("apiVersion: v1\nitems:\n", "", "kind: List\n"),
    }[form]
    path = folder / f"cluster.{form}"
    with path.open("w", encoding="utf-8") as file:
        for index, item in enumerate(items(form, nodes)):
            file.write((between if index else start) + item)
        file.write(end)
    return path


def parse(path: Path) -> object:
    data = path.read_bytes()
    return json.loads(data) if path.suffix == ".json" else yaml.load(data, yaml.CSafeLoader)


def read(path: Path) -> object:
    with open_text(path) as text:
        return deque(read_documents(text, split=True), maxlen=0)


def load(path: Path) -> object:
    inputs = load_inputs(path, path, progress=lambda line: print(f"  {line}", file=sys.stderr))
    cluster = Store([*inputs.nodes, *inputs.pods])
    if len(cluster.pods) != len(inputs.nodes) * PODS_A_NODE:
        sys.exit("the cluster lacks pods")
    return cluster


def _measure(work: Callable[[Path], object], path: Path, runs: int) -> Cost:
    # The collector would cost the library most, since it alone keeps every value.
    gc.disable()
    times = []
    for _ in range(runs):
        start = time.process_time()
        work(path)
        times.append(time.process_time() - start)
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(min(times), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9)


def cost(work: Callable[[Path], object], path: Path, runs: int = 1) -> Cost:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_measure, work, path, runs).result()


def measure(folder: Path, form: str, nodes: int) -> list[tuple[str, float, float]]:
    path = write_dump(folder, form, SMALL)
    parsed, was_read, small = cost(parse, path, 2), cost(read, path, 2), cost(load, path)
    path = write_dump(folder, form, nodes)
    large = cost(load, path)
    print(
        f"{form}: {nodes:,} nodes and {nodes * PODS_A_NODE:,} pods "
        f"({path.stat().st_size / 1e6:,.0f} MB) in {large.seconds:.1f} s and "
        f"{large.gigabytes:.2f} GB"
    )
    a_node = (large.gigabytes - small.gigabytes) / (nodes - SMALL)
    memory = f"GB at {FULL:,} nodes" + (", projected" if nodes < FULL else "")
    growth = (large.seconds / nodes) / (small.seconds / SMALL)
    return [
        (memory, large.gigabytes + a_node * (FULL - nodes), MAX_GIGABYTES),
        (f"time a pod, {nodes:,} nodes / {SMALL}", growth, MAX_GROWTH),
        ("time, reading / the library", was_read.seconds / parsed.seconds, MAX_READING[form]),
        ("time, loading / the library", small.seconds / parsed.seconds, MAX_LOADING[form]),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a target is missed")
    parser.add_argument(
        "--full", action="store_true", help=f"load {FULL:,} nodes; needs 3 GB of disk"
    )
    parser.add_argument("--form", choices=MAX_LOADING, help="only this one")
    args, missed = parser.parse_args(), False
    for form in [args.form] if args.form else MAX_LOADING:
        with tempfile.TemporaryDirectory() as folder:
            for what, figure, target in measure(Path(folder), form, FULL if args.full else MEDIUM):
                verdict = "ok" if figure <= target else "MISSED"
                print(f"  {what:32}{figure:6.2f}  (at most {target:g})  {verdict}")
                missed |= figure > target
    return int(args.check and missed)


if __name__ == "__main__":
    sys.exit(main())
