"""Pods a second on the real scheduler with `kubesched serve`, against the same with no extender.

The baseline is kube-scheduler with its default plugins and its default sampling of nodes. On both
sides its limit of 50 requests a second is raised, since that would hide any difference. The
benchmark needs etcd, kube-apiserver and kube-scheduler on PATH.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import psutil
import yaml
from objects import SPOT_TOLERATION, Manifest, real_node, real_pod
from report import Report, table

from support.cluster import control_plane
from support.command import kubesched
from support.extender import Server

PLUGIN = Path(__file__).with_name("served")
SIZES = (1000, 5000)
PODS, WARM_UP = 1200, 200
"""The scheduler writes its Events late, so a short burst would leave out their cost."""
APPS = 20
"""The pods are replicas of this many apps, in turn."""
BASELINE = "no extender"


class Case(NamedTuple):
    config: str
    target: float
    limit: float
    """For --check: two thirds of the ratio that docs/performance.md gives."""


CASES = {"no hints": Case("", 0.35, 0.2), "with a key": Case("keyed", 0.6, 0.25)}

_PODS = "/api/v1/namespaces/default/pods"
_BOUND = "Successfully bound pod"
_PROCESSES = {"spawn_main": "Plugin", "kubesched_cli": "Server", "kube-scheduler": "Scheduler"}
"""By a word of its command line."""
_OTHERS = "API server and etcd"
_COLUMNS = (*_PROCESSES.values(), _OTHERS)


class Rate(NamedTuple):
    pods: float
    """A second."""
    cpu: dict[str, float]
    """Milliseconds of processor time for each pod, by process."""


def node(number: int) -> Manifest:
    """About 8 KB, with the 50 images that a kubelet reports."""
    made = real_node(number)
    del made["metadata"]["resourceVersion"]
    made["status"]["images"] += [
        {"names": [f"example.com/shop/service-{n}@sha256:{n:040}"], "sizeBytes": 10**8}
        for n in range(48)
    ]
    return made


def pod(number: int) -> Manifest:
    made = real_pod()
    labels = made["metadata"]["labels"] | {"app": f"app-{number % APPS}"}
    made["metadata"] = {"name": f"web-{number}", "labels": labels}
    del made["spec"]["nodeName"]
    made["spec"]["tolerations"].append(SPOT_TOLERATION)
    return made


def create(cluster: Any, path: str, manifests: list[Manifest]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: cluster.request("POST", path, each), manifests))


def cpu_seconds() -> dict[str, float]:
    used = dict.fromkeys(_COLUMNS, 0.0)
    for process in psutil.Process().children(recursive=True):
        command = " ".join(process.cmdline())
        name = next((name for word, name in _PROCESSES.items() if word in command), _OTHERS)
        used[name] += sum(process.cpu_times()[:2])
    return used


def measure(cluster: Any, case: Case | None) -> Rate:
    cluster.request("DELETE", f"{_PODS}?gracePeriodSeconds=0")
    create(cluster, _PODS, [pod(number) for number in range(PODS)])
    with ExitStack() as stack:
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
        }
        if case:
            flags = f"--kubeconfig={cluster.kubeconfig()}", f"--guest-config={case.config}"
            server = stack.enter_context(Server(cluster.folder / "serve.log", PLUGIN, *flags))
            server.wait_until_ready()
            config = yaml.safe_load(kubesched("config", PLUGIN, f"--extender={server.url}").out)
        scheduler = stack.enter_context(cluster.scheduler(config, verbosity=2))

        def reach(count: int) -> tuple[int, float, dict[str, float]]:
            scheduler.wait_for(lambda: scheduler.output().count(_BOUND) >= count, "the pods")
            return scheduler.output().count(_BOUND), time.perf_counter(), cpu_seconds()

        (first, began, before), (last, ended, after) = reach(WARM_UP), reach(PODS)
        # The scheduler ignores a failure to score, which would make for a fine rate.
        if case and server.metric("kubesched_requests_total", verb="score", outcome="ok") < PODS:
            sys.exit(f"the plugin did not score every pod:\n{server.log()[-2000:]}")
    pods = last - first
    cpu = {name: 1000 * (after[name] - before[name]) / pods for name in _COLUMNS}
    return Rate(pods / (ended - began), cpu)


def rows(nodes: int, rounds: list[dict[str, Rate]], report: Report) -> Iterator[list[str]]:
    for name in (BASELINE, *CASES):
        rates = [each[name] for each in rounds]
        cells = [name, f"{median(rate.pods for rate in rates):.0f}"]
        cells += [f"{median(rate.cpu[column] for rate in rates):.1f}" for column in _COLUMNS]
        if case := CASES.get(name):
            ratios = [each[name].pods / each[BASELINE].pods for each in rounds]
            title, ratio = f"{name}, {nodes} nodes", median(ratios)
            cells.append(report.at_least(title, ratio, case.target))
            cells.append(f"{min(ratios):.2f} to {max(ratios):.2f}")
            cells.append(report.limit(title, ratio, case.limit, least=True))
        yield cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="exit 1 if a ratio is past its limit")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--nodes", type=int, nargs="+", default=SIZES)
    args, report, made = parser.parse_args(), Report(), 0
    with tempfile.TemporaryDirectory() as folder, control_plane(Path(folder)) as cluster:
        for nodes in sorted(args.nodes):
            create(cluster, "/api/v1/nodes", [node(number) for number in range(made, nodes)])
            made = nodes
            rounds = [
                {name: measure(cluster, CASES.get(name)) for name in (BASELINE, *CASES)}
                for _ in range(args.rounds)
            ]
            title = f"{nodes:,} nodes, {PODS:,} pods of {APPS} apps"
            cpu = (f"{column}, ms a pod" for column in _COLUMNS)
            header = "", "Pods a second", *cpu, f"Over {BASELINE}", "Range", "Limit"
            load = f"load average {psutil.getloadavg()[0]:.1f} on {psutil.cpu_count()} cores"
            table(f"{title}; {load}", header, rows(nodes, rounds, report))
    report.finish(check=args.check)


if __name__ == "__main__":
    main()
