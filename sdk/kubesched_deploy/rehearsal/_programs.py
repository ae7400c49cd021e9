"""kube-scheduler and `kubesched serve`, running against a throwaway control plane."""

import re
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException

from kubesched_deploy.configuration import Config
from kubesched_deploy.control_plane import LOOPBACK, Client, ControlPlane, Process, reserve_port
from kubesched_deploy.rehearsal._setups import STOCK, Setup

_LOGGED_ERROR = re.compile(r"^\S+ error (.*)", re.MULTILINE)


class Metrics:
    """One scrape of a program's /metrics."""

    def __init__(self, text: str) -> None:
        self._text = text

    def total(self, name: str, labels: str = "") -> int:
        """Return the sum of a metric's series whose labels match the regular expression."""
        series = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self._text, re.MULTILINE)
        return round(sum(float(value) for own, value in series if re.search(labels, own)))


class Server(Process):
    """`kubesched serve` for the setup's plugin, watching the control plane."""

    def __init__(self, plane: ControlPlane, setup: Setup) -> None:
        self._port = reserve_port(self)
        self.url = f"http://{LOOPBACK}:{self._port}"
        flags = [f"--port={self._port}", f"--kubeconfig={plane.kubeconfig()}", "--log-severity=2"]
        # It may hold a secret, and anyone can read a command line.
        (config := plane.new_path("guest-config", ".txt")).write_bytes(setup.guest_config.encode())
        flags.append(f"--guest-config-file={config}")
        if setup.plans:
            flags.append(f"--scheduler-config={plane.scheduler_file(setup.config)}")
            flags.append("--evictions-per-second=1000")  # No real pod is at stake here.
        # -P keeps the modules of the working folder from standing in for ours.
        command = [sys.executable, "-P", "-m", "kubesched_cli", "serve", *flags, *setup.serve]
        super().__init__(command, plane.new_path("serve", ".log"), "kubesched serve")

    def wait_until_ready(self) -> None:
        self.wait_for(lambda: self._get("/readyz"), "it to be ready")

    def metrics(self) -> Metrics:
        return Metrics(self.wait_for(lambda: self._get("/metrics"), "its metrics"))

    def failures(self) -> list[str]:
        """Say whether the plugin has failed. The scheduler ignores a failure to score."""
        logged = _LOGGED_ERROR.findall(self.output())
        if failed := self.metrics().total("kubesched_requests_total", 'outcome="(?!ok"|refused")'):
            return [": ".join([f"the plugin failed in {failed:,} of its requests", *logged[:1]])]
        return [line for line in logged if line.startswith('"planning failed"')][:1]

    def _get(self, path: str) -> str | None:
        connection = HTTPConnection(LOOPBACK, self._port, timeout=60)
        with closing(connection), suppress(OSError, HTTPException):
            connection.request("GET", path)
            response = connection.getresponse()
            return response.read().decode() or "ok" if response.status == 200 else None
        return None


class Scheduler(Process):
    """The setup's scheduler. With a `server`, that is its one extender."""

    def __init__(self, plane: ControlPlane, setup: Setup, server: Server | None) -> None:
        # Pods are tried again as in a cluster, only sooner.
        config: Config = setup.config | {"podInitialBackoffSeconds": 1, "podMaxBackoffSeconds": 1}
        if server:
            config["extenders"] = [config["extenders"][0] | {"urlPrefix": server.url}]
        port = reserve_port(self)
        command = [
            setup.program,
            f"--config={plane.scheduler_file(config)}",
            f"--bind-address={LOOPBACK}",
            f"--secure-port={port}",
            f"--cert-dir={plane.folder}",
            "--authorization-always-allow-paths=/metrics,/readyz",
        ]
        # The wasm scheduler may be built on a Kubernetes that has no /readyz.
        self._ready = "/readyz" if setup.program == STOCK else "/metrics"
        self._client = Client(port, plane.folder / "kube-scheduler.crt", "")
        super().__init__(command, plane.new_path("scheduler", ".log"))

    def __exit__(self, *_: object) -> None:
        self._client.disconnect()
        super().__exit__()

    def wait_until_ready(self) -> None:
        self.wait_for(lambda: self._client.answers(self._ready), "it to start")

    def metrics(self) -> Metrics:
        return Metrics(self._client.send("GET", "/metrics").decode())
