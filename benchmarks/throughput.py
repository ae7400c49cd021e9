"""Pods a second on the real scheduler with `kubesched serve`, against the same with no extender.

Both have the default plugins and score every node. It needs etcd, kube-apiserver and
kube-scheduler on PATH.
"""

import argparse
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import yaml
from objects import SPOT_TOLERATION, Manifest, real_node, real_pod

from support.cluster import control_plane
from support.command import kubesched
from support.extender import Server

EXAMPLE = Path(__file__).parents[1] / "examples" / "bin_packing"
NODES, PODS, WARM_UP = 1000, 1200, 200
"""The scheduler writes its Events late, so a short burst would leave out their cost."""
WORKLOADS = 20
"""The pods are replicas of this many, in turn. Those of one workload can share their scores."""
MIN_RATIO = 0.4
FAILING_RATIO = 0.15
"""For --check, with a margin for a noisy machine."""

_PODS = "/api/v1/namespaces/default/pods"
_BOUND = "Successfully bound pod"


class Rate(NamedTuple):
    pods: float
    """A second."""
    cpu: float
    """Milliseconds for each pod, in every process."""


def node(number: int) -> Manifest:
    """About 8 KB, with the 50 images that a kubelet reports."""
    made = real_node(number)
    del made["metadata"]["resourceVersion"]
    made["status"]["images"] += [
        {"names": [f"example.com/shop/service-{n}@sha256:{n:040}"], "sizeBytes": 10**8}
        for n in range(48)
    ]
    return made


def pod(number: int, workload: int) -> Manifest:
    made = real_pod()
    made["metadata"] = {"name": f"web-{number}", "labels": made["metadata"]["labels"]}
    del made["spec"]["nodeName"]
    made["spec"]["containers"][0]["resources"]["requests"]["memory"] = f"{2**19 - workload}Ki"
    made["spec"]["tolerations"].append(SPOT_TOLERATION)
    return made


def create(cluster: Any, path: str, manifests: list[Manifest]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: cluster.request("POST", path, each), manifests))


def cpu_seconds() -> float:
    return sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children(recursive=True))


def measure(cluster: Any, plugin: Path | None, workloads: int = WORKLOADS) -> Rate:
    cluster.request("DELETE", f"{_PODS}?gracePeriodSeconds=0")
    create(cluster, _PODS, [pod(number, number % workloads) for number in range(PODS)])
    with ExitStack() as stack:
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "percentageOfNodesToScore": 100,
        }
        if plugin:
            flags = f"--kubeconfig={cluster.kubeconfig()}", "--timeout=0"
            server = stack.enter_context(Server(cluster.folder / "serve.log", plugin, *flags))
            server.wait_until_ready()
            config = yaml.safe_load(kubesched("config", plugin, f"--extender={server.url}").out)
        scheduler = stack.enter_context(cluster.scheduler(config, verbosity=2))

        def reach(count: int) -> tuple[int, float, float]:
            scheduler.wait_for(lambda: scheduler.output().count(_BOUND) >= count, "the pods")
            return scheduler.output().count(_BOUND), time.perf_counter(), cpu_seconds()

        pods, seconds, cpu = (b - a for a, b in zip(reach(WARM_UP), reach(PODS), strict=True))
        # The scheduler ignores a failure to score, which would make for a fine rate.
        if plugin and server.metric("kubesched_requests_total", verb="score", outcome="ok") < PODS:
            sys.exit(f"the plugin did not score every pod:\n{server.log()[-2000:]}")
    return Rate(pods / seconds, 1000 * cpu / pods)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="exit 1 if far below the target")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print(
        f"{EXAMPLE.name} from source, {NODES:,} nodes, {PODS} pods of {WORKLOADS} sizes", flush=True
    )
    ratios: dict[str, list[float]] = {"served": [], "no two alike": []}
    with tempfile.TemporaryDirectory() as folder, control_plane(Path(folder)) as cluster:
        create(cluster, "/api/v1/nodes", [node(number) for number in range(NODES)])
        for _ in range(args.rounds):
            rates = {
                "served": measure(cluster, EXAMPLE),
                "no extender": measure(cluster, None),
                "no two alike": measure(cluster, EXAMPLE, PODS),
            }
            for name, rate in rates.items():
                print(
                    f"  {name:13}{rate.pods:6.1f} pods/s{rate.cpu:6.1f} ms of CPU each", flush=True
                )
            for name, found in ratios.items():
                found.append(rates[name].pods / rates["no extender"].pods)
    for name, found in ratios.items():
        spread = f"{statistics.median(found):.2f} ({min(found):.2f} to {max(found):.2f})"
        print(f"  {name} / no extender {spread}")
    ratio = statistics.median(ratios["served"])
    print(f"  served, at least {MIN_RATIO}: {'ok' if ratio >= MIN_RATIO else 'MISSED'}")
    return int(args.check and ratio < FAILING_RATIO)


if __name__ == "__main__":
    sys.exit(main())
