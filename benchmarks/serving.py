"""How a request to `kubesched serve` compares with only handling its nodes' JSON, and whether it
leaks. The server watches a mock API server.
"""

import argparse
import http.client
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import psutil
from objects import Manifest, real_node, real_pod

from kubesched_build.limits import MIB
from kubesched_build.pipeline import build
from kubesched_build.source import PluginSource
from support import extender
from support.mock_api import MockApi

# It reads every node's taints and the pod's tolerations in both requests, and normalizes.
EXAMPLE = Path(__file__).parents[1] / "examples" / "taint_toleration"
VERBS = ("filter", "score")

NODES, ROUNDS = 500, 15
MAX_RATIOS = {"source": {"warm": 1.1, "cold": 2.0}, "wasm": {"warm": 1.6, "cold": 2.0}}
"""Less than twice what was measured."""

REQUESTS, NODES_EACH, MOST_SECONDS = 10_000, 10, 300
MAX_GROWTH = 1.05


class Server(NamedTuple):
    connection: http.client.HTTPConnection
    running: Any
    api: Any

    def show(self, nodes: list[Manifest]) -> None:
        """Send a new version of each node, and wait until the server has seen the last."""
        for node in nodes:
            self.api.put("Node", node)
        labels = {"api_version": "v1", "kind": "Node", "watched_namespace": ""}
        metric = partial(self.running.metric, "kubesched_watch_resource_version", **labels)
        extender.until(lambda: metric() >= self.api.version, pause=0.005)

    def post(self, verb: str, body: bytes) -> bytes:
        self.connection.request("POST", f"/{verb}", body, {"Content-Type": "application/json"})
        return self.connection.getresponse().read()

    def memory(self) -> int:
        parent = psutil.Process(self.running.process.pid)
        family = parent, *parent.children()
        return sum(member.memory_info().rss for member in family)


@contextmanager
def serving(plugin: Path) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as name, MockApi() as api:
        folder = Path(name)
        with extender.Server(folder / "log", plugin, api.kubeconfig(folder)) as running:
            running.wait_until_ready()
            with closing(running.connect()) as connection:
                yield Server(connection, running, api)


def request(number: int, nodes: list[Manifest]) -> bytes:
    """Each request has a pod of its own, which passes on every node: the largest answer."""
    pod = real_pod()
    pod["metadata"] |= {"name": f"web-{number}", "uid": f"uid-{number}"}
    pod["spec"]["tolerations"].append({"key": "cloud.example.com/spot", "operator": "Exists"})
    args = {"Pod": pod, "Nodes": None, "NodeNames": [each["metadata"]["name"] for each in nodes]}
    return json.dumps(args, separators=(",", ":")).encode()


def check(verb: str, answer: bytes, nodes: int) -> None:
    result = json.loads(answer)
    entries = result.get("NodeNames") if isinstance(result, dict) else result
    if len(entries or ()) != nodes:
        sys.exit(f"/{verb} did not answer for every node: {answer[:500]!r}")


def speed(server: Server, *, cold: bool) -> float:
    """Return the median ratio of a pod's two requests to a round trip of the nodes through msgspec.

    The requests are timed as one, since scoring starts before /score comes. A cold pod meets a new
    version of every node.
    """
    nodes = [real_node(index) for index in range(NODES)]
    ratios = []
    for number in range(ROUNDS + 1):
        if cold or not number:
            server.show(nodes)
        body, whole = request(number, nodes), json.dumps(nodes, separators=(",", ":")).encode()
        start = time.perf_counter()
        msgspec.json.encode(msgspec.json.decode(whole))
        between = time.perf_counter()
        answers = {verb: server.post(verb, body) for verb in VERBS}
        ratios.append((time.perf_counter() - between) / (between - start))
        for verb, answer in answers.items():
            check(verb, answer, NODES)
    return statistics.median(ratios[1:])


def growth(server: Server) -> tuple[int, float]:
    """Return the requests made, and memory after them over memory after the first tenth."""
    nodes = [real_node(index) for index in range(NODES_EACH)]
    server.show(nodes)
    deadline = time.monotonic() + MOST_SECONDS
    done, settled = 0, server.memory()
    while done < REQUESTS and time.monotonic() < deadline:
        # A heartbeat: one node has a new version in each cycle.
        server.api.put("Node", nodes[done // len(VERBS) % NODES_EACH])
        body = request(done, nodes)
        for verb in VERBS:
            check(verb, server.post(verb, body), NODES_EACH)
        done += len(VERBS)
        if done == REQUESTS // 10:
            settled = server.memory()
    last = server.memory()
    print(f"  {NODES_EACH} nodes each: {settled / MIB:.1f} MiB, then {last / MIB:.1f} MiB")
    return done, last / settled


def report(what: str, ratio: float, target: float | None, *, complete: bool = True) -> bool:
    met = target is None or (complete and ratio <= target)
    verdict = f"  (at most {target:g})  {'ok' if met else 'MISSED'}" if target else ""
    print(f"  {what:34}{ratio:6.2f}{verdict}", flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="exit 1 if a target is missed")
    parser.add_argument("--source-only", action="store_true", help="do not build the plugin")
    args = parser.parse_args()
    met = []
    for form in ("source",) if args.source_only else ("source", "wasm"):
        print(f"{EXAMPLE.name} from {form}, {NODES} nodes", flush=True)
        plugin = EXAMPLE if form == "source" else build(PluginSource.find(EXAMPLE)).core
        with serving(plugin) as server:
            for cache, limit in MAX_RATIOS[form].items():
                ratio = speed(server, cold=cache == "cold")
                met.append(report(f"{cache} /filter and /score / msgspec", ratio, limit))
        # Afresh, so that a leak cannot hide in the room that the large requests left.
        with serving(plugin) as server:
            done, ratio = growth(server)
            what = f"memory, request {done} / {REQUESTS // 10}"
            met.append(report(what, ratio, MAX_GROWTH, complete=done == REQUESTS))
    return int(args.check and not all(met))


if __name__ == "__main__":
    sys.exit(main())
