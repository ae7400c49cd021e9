"""What the watch of `kubesched serve` costs on the largest cluster, and whether it leaks.

The API server is a mock. Pods belong to workloads of 100, each with its own settings, and come
with the managedFields that a real server sends.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import psutil
from objects import SPOT_TOLERATION, _hex, node_name, real_node, real_pod
from serving import report

from kubesched_build.pipeline import build
from kubesched_build.source import PluginSource
from support.extender import Server, until
from support.mock_api import MockApi, encode

EXAMPLES = Path(__file__).parents[1] / "examples"
EXAMPLE = "bin_packing"
STARTED = ("topology_spread", "elastic_quota", "gpu_cluster")
"""Beside that one, the examples whose first requests are timed. These read every pod at once."""
SCHEDULER_TIMEOUT = 5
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
    pod["spec"] |= {"nodeName": _NODE, "schedulerName": "default-scheduler"}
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
def watching(nodes: int, pods: int, plugin: Path = EXAMPLES / EXAMPLE) -> Iterator[tuple[Any, Any]]:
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
        quota: dict[str, Any] = {
            "metadata": {"name": "q", "namespace": real_pod()["metadata"]["namespace"]}
        }
        quota |= {"apiVersion": "scheduling.x-k8s.io/v1alpha1", "spec": {"max": {"cpu": "1M"}}}
        api.put("ElasticQuota", quota)
        flags = api.kubeconfig(folder), "--timeout=0", "--scheduler-name=default-scheduler"
        with Server(folder / "log", plugin, *flags) as server:
            while server.send("GET", "/readyz")[0] != 200:
                time.sleep(0.5)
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


def cpu_seconds(server: Any) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in family(server))


def slowest_request(api: Any, server: Any, nodes: int) -> float:
    """Return the most processor time that one of the first requests takes, with every node in it.

    The pod is spread over zones, has a quota, and is a gang of one, so no example can skip it.
    """
    pod = real_pod()
    labels = pod["metadata"]["labels"]
    spread = {"maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone"}
    spread["labelSelector"] = {"matchLabels": dict(labels)}
    actions = "DoNotSchedule", "ScheduleAnyway"
    labels |= {"example.com/gang": "first", "example.com/gang-size": "1"}
    pod["spec"] |= {"nodeName": "", "schedulerName": "default-scheduler"}
    pod["spec"]["topologySpreadConstraints"] = [spread | {"whenUnsatisfiable": x} for x in actions]
    pod["spec"]["tolerations"].append(SPOT_TOLERATION)
    pod["status"] = {"phase": "Pending"}
    api.put("Pod", pod)
    body, slowest = json.dumps({"Pod": pod, "NodeNames": [*map(name_of, range(nodes))]}), 0.0
    for verb in ("filter", "score"):
        before = cpu_seconds(server)
        status, answer = server.post(verb, body)
        slowest = max(slowest, cpu_seconds(server) - before)
        if status != 200 or (verb == "filter" and answer["Error"]):
            sys.exit(f"/{verb} failed: {answer}")
    return slowest


def size(example: str, share: float, built: bool) -> list[bool]:
    nodes, pods = round(NODES * share), round(PODS * share)
    print(f"{example}, {nodes:,} nodes and {pods:,} pods of {len(template(0)):,} bytes", flush=True)
    plugin = build(PluginSource.find(EXAMPLES / example)).core if built else EXAMPLES / example
    with watching(nodes, pods, plugin) as (api, server):
        seconds, limited = cpu_seconds(server), example == EXAMPLE and not built
        report("CPU seconds, from start to ready", seconds, MAX_SECONDS if limited else None)
        slowest, gigabytes = slowest_request(api, server, nodes), memory(server) / 1e9
        return [
            seconds <= FAILING_SECONDS or not limited,
            report("CPU seconds, slowest first request", slowest, SCHEDULER_TIMEOUT),
            report("GB, both processes", gigabytes, MAX_GIGABYTES if limited else None),
        ]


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
    parser.add_argument("--examples", nargs="+", default=(EXAMPLE, *STARTED), metavar="NAME")
    parser.add_argument("--built", action="store_true", help="serve main.wasm, and not the source")
    parser.add_argument("--share", type=float, default=1, help="of the largest cluster's size")
    args = parser.parse_args()
    examples = args.examples if args.only != "growth" else ()
    met = [each for example in examples for each in size(example, args.share, args.built)]
    met.append(args.only == "size" or growth())
    return int(args.check and not all(met))


if __name__ == "__main__":
    sys.exit(main())
