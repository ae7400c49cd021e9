"""What the watch of `kubesched serve` costs on the largest cluster, and whether it leaks.

The API server is a mock. Pods belong to workloads of 100, each with its own settings, and come
with the managedFields that a real server sends.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import psutil
from objects import _hex, node_name, real_node, real_pod
from serving import report

from support.extender import Server, until
from support.mock_api import MockApi, encode

EXAMPLE = Path(__file__).parents[1] / "examples" / "bin_packing"
NODES, PODS, REPLICAS = 5000, 150_000, 100
MAX_GIGABYTES, MAX_SECONDS = 1.0, 20.0
FAILING_SECONDS = 3 * MAX_SECONDS
"""For --check. This is no ratio, and a shared machine's speed varies twofold."""

FEW_NODES, FEW_PODS, EVENTS, BATCH = 100, 2000, 100_000, 1000
MAX_GROWTH = 1.05

_NAME, _UID, _NODE, _VERSION = "n" * 24, "u" * 36, node_name(1000), "v" * 9


@cache
def template(workload: int) -> bytes:
    pod = real_pod()
    managed: dict[str, object] = {f"f:field-{number}": {} for number in range(100)}
    pod["metadata"] |= {"name": _NAME, "uid": _UID, "resourceVersion": _VERSION}
    pod["metadata"]["managedFields"] = [{"manager": "kubelet", "fieldsV1": managed}]
    pod["metadata"]["annotations"] = {
        key: _hex((workload, key), 64) for key in pod["metadata"]["annotations"]
    }
    pod["spec"]["nodeName"] = _NODE
    for container in pod["spec"]["containers"]:
        for setting in container["env"]:
            setting["value"] = _hex((workload, setting["name"]), 24)
    data: bytes = encode("Pod", pod)
    return data


def name_of(node: int) -> str:
    """Each is as long as the one in the template."""
    return node_name(1000 + node)


def pod_bytes(number: int, nodes: int, version: int = 1) -> bytes:
    data = template(number // REPLICAS % (PODS // REPLICAS))
    values = _hex(number, 24), _hex(-number, 36), name_of(number % nodes), f"{version:09}"
    for blank, value in zip((_NAME, _UID, _NODE, _VERSION), values, strict=True):
        data = data.replace(blank.encode(), value.encode())
    return data


@contextmanager
def watching(nodes: int, pods: int) -> Iterator[tuple[Any, Any]]:
    with tempfile.TemporaryDirectory() as name, MockApi() as api:
        for number in range(nodes):
            api.put("Node", real_node(1000 + number))
        listed = api.page

        def page(kind: str, start: int, end: int) -> Any:
            if kind != "Pod":
                return listed(kind, start, end)
            return [pod_bytes(n, nodes) for n in range(start, min(end, pods))], end < pods

        api.page = page
        folder = Path(name)
        with Server(folder / "log", EXAMPLE, api.kubeconfig(folder), "--timeout=0") as server:
            server.wait_until_ready(pause=0.5)
            if (server.watched("Node"), server.watched("Pod")) != (nodes, pods):
                sys.exit(f"the watch is incomplete:\n{server.log()}")
            yield api, server


def family(server: Any) -> list[psutil.Process]:
    parent = psutil.Process(server.process.pid)
    return [parent, *parent.children()]


def memory(server: Any) -> int:
    return sum(each.memory_info().rss for each in family(server))


def score(server: Any, nodes: int) -> None:
    body = {"Pod": real_pod(), "NodeNames": [name_of(number) for number in range(nodes)]}
    status, scores = server.post("score", json.dumps(body))
    if status != 200 or not all(each["Score"] for each in scores):
        sys.exit(f"the plugin does not see the cluster: {str(scores)[:500]}")


def size() -> list[bool]:
    print(f"{NODES:,} nodes and {PODS:,} pods of {len(template(0)):,} bytes", flush=True)
    with watching(NODES, PODS) as (_, server):
        seconds = sum(sum(each.cpu_times()[:2]) for each in family(server))
        report("CPU seconds, from start to ready", seconds, MAX_SECONDS)
        met = [seconds <= FAILING_SECONDS]
        met.append(report("GB, both processes", memory(server) / 1e9, MAX_GIGABYTES))
        score(server, NODES)
        first = sum(sum(each.cpu_times()[:2]) for each in family(server)) - seconds
        report("CPU seconds of the first /score", first, None)
        return [*met, report("GB, after that", memory(server) / 1e9, MAX_GIGABYTES)]


def growth() -> bool:
    """Each pod in turn is replaced by one with a new name, which is then updated twice."""
    print(f"{EVENTS:,} events on {FEW_NODES} nodes and {FEW_PODS:,} pods", flush=True)
    steps = ("DELETED", 0), ("ADDED", FEW_PODS), ("MODIFIED", FEW_PODS), ("MODIFIED", FEW_PODS)
    with watching(FEW_NODES, FEW_PODS) as (api, server):
        settled = 0
        for done in range(0, EVENTS, BATCH):
            for event in range(done, done + BATCH):
                change, later = steps[event % len(steps)]
                data = pod_bytes(event // len(steps) + later, FEW_NODES, api.version + 1)
                api.send("Pod", change, data)
            # One more pod marks the end of the batch.
            for change, count in (("ADDED", FEW_PODS + 1), ("DELETED", FEW_PODS)):
                api.send("Pod", change, pod_bytes(PODS, FEW_NODES, api.version + 1))
                until(lambda count=count: server.watched("Pod") == count)
            score(server, FEW_NODES)
            if done + BATCH == EVENTS // 10:
                settled = memory(server)
        return report(
            f"memory, event {EVENTS} / {EVENTS // 10}", memory(server) / settled, MAX_GROWTH
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="exit 1 if a limit is passed")
    parser.add_argument("--only", choices=("size", "growth"))
    args = parser.parse_args()
    met = [*(size() if args.only != "growth" else ()), args.only == "size" or growth()]
    return int(args.check and not all(met))


if __name__ == "__main__":
    sys.exit(main())
