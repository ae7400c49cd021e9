"""Checks that a plugin which logs on each call keeps its memory flat, in the Go wazero host.

A wasm memory never shrinks, so its size at the end is its peak. Exits with 1 if that is above
its size after a short run.
"""

import argparse
import sys
import time
from pathlib import Path

from kubesched.testing import make_node, make_pod
from kubesched_build.pipeline import build
from kubesched_build.source import PluginSource
from support.wazero import GoHost

ROUTES = ("klog", "print", "logging")
NODES = [make_node(f"node-{number}")._data for number in range(100)]
SHORT, USUAL, LONG = 5_000, 100_000, 100_000_000


def memory_after(go: GoHost, guest: dict[str, object], calls: int) -> int:
    """Start an instance, and call `filter` that often, in cycles of one pod."""
    cycles, hooks = -(-calls // len(NODES)), ["prefilter", "filter"]
    [result] = go.bench([guest], make_pod()._data, NODES, hooks, rounds=1, cycles=cycles)
    # The host fails the run if any later call answers otherwise than in this first cycle.
    if result["logs"] != len(NODES) or any(each["code"] for each in result["answers"]["filter"]):
        sys.exit(f"expected Success and one log line from each call, not {result}")
    return int(result["memory"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true", help="mix the ways to log in one instance")
    parser.add_argument("--calls", type=int, help=f"(default: {USUAL:,}, or {LONG:,} with --long)")
    args = parser.parse_args()
    calls = args.calls or (LONG if args.long else USUAL)
    path = build(PluginSource.find(Path(__file__).with_name("soak_guest"))).core
    grew = False
    with GoHost() as go:
        leaking = {"path": path, "config": "leak"}
        if memory_after(go, leaking, USUAL) <= memory_after(go, leaking, SHORT):
            sys.exit(f"{USUAL:,} calls are too few to show a guest that keeps each line")
        for route in ("mixed",) if args.long else ROUTES:
            guest = {"path": path, "config": route}
            early, began = memory_after(go, guest, SHORT), time.monotonic()
            late = memory_after(go, guest, calls)
            grew |= late > early
            print(
                f"{route}: {early:,} bytes after {SHORT:,} calls, {late:,} after {calls:,}"
                f" ({time.monotonic() - began:.0f} s)",
                flush=True,
            )
    return int(grew)


if __name__ == "__main__":
    sys.exit(main())
