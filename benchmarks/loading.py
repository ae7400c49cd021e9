"""How loading a dump of nodes scales, and how it compares with only parsing the file."""

import argparse
import json
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import yaml
from objects import real_node

from kubesched_scheduler.manifests import load_nodes

USUAL, LARGE = 500, 5000
# Ten times the nodes may cost this many times the time, and the memory.
MAX_GROWTH = 13.0
# Loading also checks, defaults and encodes. It may take this many times the library's parsing.
MAX_OVERHEAD = {"yaml": 1.0, "json": 15.0}


def write_dump(directory: Path, form: str, count: int) -> Path:
    dump = {"apiVersion": "v1", "kind": "List", "items": [real_node(i) for i in range(count)]}
    if form == "json":
        text = json.dumps(dump, indent=4)
    else:
        # Item by item, since PyYAML needs far more memory to write the whole list at once.
        items = (yaml.dump([item], Dumper=yaml.CSafeDumper) for item in dump["items"])
        text = "apiVersion: v1\nkind: List\nitems:\n" + "".join(items)
    path = directory / f"{count}.{form}"
    path.write_text(text, encoding="utf-8")
    return path


def parse_only(path: Path) -> object:
    data = path.read_bytes()
    return json.loads(data) if path.suffix == ".json" else yaml.load(data, yaml.CSafeLoader)


def seconds(read: Callable[[Path], object], path: Path, runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.process_time()
        read(path)
        times.append(time.process_time() - start)
    return min(times)


def peak_bytes(path: Path) -> int:
    tracemalloc.start()
    try:
        load_nodes(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure(directory: Path, form: str) -> list[tuple[str, float, float]]:
    small, usual, large = (write_dump(directory, form, n) for n in (USUAL // 10, USUAL, LARGE))
    usual_time, large_time = seconds(load_nodes, usual, 3), seconds(load_nodes, large, 2)
    size = len(load_nodes(small)[0].data)
    megabytes = large.stat().st_size / 1e6
    print(f"{form}: {LARGE} nodes of {size} bytes ({megabytes:.0f} MB) in {large_time:.1f} s")
    return [
        (f"time, {LARGE} nodes / {USUAL}", large_time / usual_time, MAX_GROWTH),
        # Tracing is slow, so memory is compared at a tenth of the size.
        (
            f"memory, {USUAL} nodes / {USUAL // 10}",
            peak_bytes(usual) / peak_bytes(small),
            MAX_GROWTH,
        ),
        ("time, loading / parsing", usual_time / seconds(parse_only, usual, 3), MAX_OVERHEAD[form]),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a target is missed")
    check, missed = parser.parse_args().check, False
    with tempfile.TemporaryDirectory() as directory:
        for form in MAX_OVERHEAD:
            for what, ratio, target in measure(Path(directory), form):
                verdict = "ok" if ratio <= target else "MISSED"
                print(f"  {what:28}{ratio:6.2f}  (at most {target:g})  {verdict}")
                missed |= ratio > target
    return int(check and missed)


if __name__ == "__main__":
    sys.exit(main())
