"""A real scheduler, with or without a served plugin, and the nodes and pods that it is given."""

import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil
import yaml
from objects import SPOT_TOLERATION, Manifest, real_node, real_pod

from support.cluster import LOOPBACK, Process, reserve_port
from support.command import kubesched
from support.extender import Server

PODS_PATH = "/api/v1/namespaces/default/pods"
BOUND = "Successfully bound pod"
EMPTY = Path(__file__).with_name("empty_extender")
_NAMES = {
    "spawn_main": "Plugin",
    "kubesched_cli": "Server",
    EMPTY.name: "Server",
    "kube-scheduler": "Scheduler",
}
"""By a word of its command line."""
_OTHERS = "API server and etcd"
PROCESSES = (*dict.fromkeys(_NAMES.values()), _OTHERS)


def node(number: int) -> Manifest:
    """About 8 KB, with the 50 images that a kubelet reports."""
    made = real_node(number)
    del made["metadata"]["resourceVersion"]
    made["status"]["images"] += [
        {"names": [f"example.com/shop/service-{n}@sha256:{n:040}"], "sizeBytes": 10**8}
        for n in range(48)
    ]
    return made


def pod(name: str, labels: dict[str, str]) -> Manifest:
    made = real_pod()
    made["metadata"] = {"name": name, "labels": made["metadata"]["labels"] | labels}
    del made["spec"]["nodeName"]
    made["spec"]["tolerations"].append(SPOT_TOLERATION)
    return made


def create(cluster: Any, path: str, manifests: list[Manifest]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: cluster.request("POST", path, each), manifests))


def cpu_seconds() -> dict[str, float]:
    used = dict.fromkeys(PROCESSES, 0.0)
    for process in psutil.Process().children(recursive=True):
        command = " ".join(process.cmdline())
        name = next((name for word, name in _NAMES.items() if word in command), _OTHERS)
        used[name] += sum(process.cpu_times()[:2])
    return used


def add_nodes(cluster: Any, numbers: range) -> None:
    create(cluster, "/api/v1/nodes", [node(number) for number in numbers])


@contextmanager
def scheduling(cluster: Any, plugin: Path | None, guest_config: str = "") -> Iterator[Any]:
    """Yield a running scheduler and its plugin's server, configured by `kubesched config`."""
    with ExitStack() as stack:
        server = None
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
        }
        if plugin:
            flags = f"--kubeconfig={cluster.kubeconfig()}", f"--guest-config={guest_config}"
            server = stack.enter_context(Server(cluster.folder / "serve.log", plugin, *flags))
            server.wait_until_ready()
            config = yaml.safe_load(kubesched("config", plugin, f"--extender={server.url}").out)
        yield stack.enter_context(cluster.scheduler(config, verbosity=2)), server


@contextmanager
def scheduling_with_empty_extender(cluster: Any, like: Path) -> Iterator[Any]:
    """Yield a scheduler that sends the requests of that plugin to an extender that only binds."""
    program, port = cluster.folder / EMPTY.name, reserve_port(cluster)
    subprocess.run(["go", "build", "-o", program], cwd=EMPTY, check=True)
    flags = f"-api-server=https://{LOOPBACK}:{cluster.port}", f"-ca-file={cluster.certificate}"
    command = program, f"-listen={LOOPBACK}:{port}", *flags
    config = yaml.safe_load(kubesched("config", like, f"--extender=http://{LOOPBACK}:{port}").out)
    with (
        Process(command, cluster.folder / "empty.log", TOKEN=cluster.token),
        cluster.scheduler(config, verbosity=2) as scheduler,
    ):
        yield scheduler, None


def wait_for_lines(scheduler: Any, text: str, wanted: int) -> None:
    """Return once the scheduler has logged a text that often. Fail only if it stops doing so."""
    seen = 0
    while seen < wanted:

        def progress(step: int = min(seen + 200, wanted)) -> int:
            found: int = scheduler.output().count(text)
            return found if found >= step else 0

        seen = scheduler.wait_for(progress, f"more lines with {text!r}")


def load() -> str:
    return f"load average {psutil.getloadavg()[0]:.1f} on {psutil.cpu_count()} cores"
