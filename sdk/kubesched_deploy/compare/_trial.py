"""Runs each side on a control plane of its own, so that none finds what another left."""

import re
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from kubesched._errors import InputError
from kubesched_deploy.compare._dump import Dump
from kubesched_deploy.compare._effects import Comparison
from kubesched_deploy.compare._following import Follower, Outcome
from kubesched_deploy.compare._loading import FLAGS, Loader
from kubesched_deploy.compare._sides import Side
from kubesched_deploy.compare._summary import Summary
from kubesched_deploy.configuration import Config
from kubesched_deploy.control_plane import LOOPBACK, Client, ControlPlane, Process, free_ports
from kubesched_scheduler.manifests.objects import Warn

_PROGRESS_SECONDS = 2
_LOGGED_ERROR = re.compile(r"^\S+ error (.*)", re.MULTILINE)
_FAILED = re.compile(
    r'^kubesched_requests_total\{outcome="(?!ok"|refused")[^}]*\} (\S+)', re.MULTILINE
)


def compare(
    dump: Dump, baseline: Side, plugin: Side, tell: Callable[[str], None], warn: Warn
) -> Comparison:
    """Call it from the main thread."""
    if not dump.scheduled:
        raise InputError(
            "no pod here needs a node; pass --reschedule to place those that have one again"
        )
    loader = Loader(dump, plugin.watches, warn)
    # The plugin goes first, since it is what may fail to start.
    sides = {"With the plugin": plugin, "Baseline": baseline, "Baseline again": baseline}
    summaries = []
    with _interruptible():
        for title, side in sides.items():
            outcome, failures = _run(dump, loader, side, _Progress(title, tell))
            summaries.append(Summary(dump, outcome, failures))
    with_plugin, first, second = summaries
    return Comparison(dump, first, second, with_plugin, loader.refused)


class _Progress:
    def __init__(self, title: str, tell: Callable[[str], None]) -> None:
        self._title, self._tell, self._due = title, tell, 0.0

    def step(self, text: str) -> None:
        self._tell(f"{self._title}: {text}")
        self._due = time.monotonic() + _PROGRESS_SECONDS

    def count(self, verb: str, noun: str, done: int, total: int) -> None:
        if time.monotonic() >= self._due and done < total:
            self.step(f"{verb} {done:,} of {total:,} {noun}")


def _run(dump: Dump, loader: Loader, side: Side, progress: _Progress) -> tuple[Outcome, list[str]]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kubesched-")))
        progress.step("starting etcd and kube-apiserver")
        plane = stack.enter_context(ControlPlane(folder, FLAGS))
        profiles = [profile["schedulerName"] for profile in side.config["profiles"]]
        loader.load(plane, profiles, partial(progress.count, "loaded", "objects"))
        follower = Follower(plane, dump, loader.refused)

        progress.step("scheduling")
        # Pods are tried again as in a cluster, only sooner.
        config: Config = side.config | {"podInitialBackoffSeconds": 1, "podMaxBackoffSeconds": 1}
        server = stack.enter_context(_Server(plane, side)) if side.serve else None
        if server:
            server.wait_for(lambda: server.get("/readyz"), "it to be ready")
            config["extenders"] = [config["extenders"][0] | {"urlPrefix": server.url}]
        [port] = free_ports(1)
        command = [
            side.program,
            f"--config={plane.scheduler_file(config)}",
            f"--bind-address={LOOPBACK}",
            f"--secure-port={port}",
            f"--cert-dir={folder}",
            "--authorization-always-allow-paths=/metrics",
        ]
        scheduler = stack.enter_context(Process(command, folder / "scheduler.log"))
        metrics = Client(port, folder / "kube-scheduler.crt", "")
        stack.callback(metrics.disconnect)
        scheduler.wait_for(lambda: metrics.answers("/metrics"), "it to start")

        def tick(tried: int, total: int) -> None:
            plane.check()
            scheduler.check()
            if server:
                server.check()
            progress.count("tried", "pods", tried, total)

        outcome = follower.follow(metrics, tick)
        return outcome, server.failures() if server else []


class _Server(Process):
    def __init__(self, plane: ControlPlane, side: Side) -> None:
        [self._port] = free_ports(1)
        self.url = f"http://{LOOPBACK}:{self._port}"
        flags = f"--port={self._port}", f"--kubeconfig={plane.kubeconfig()}", "--log-severity=2"
        # -P keeps the modules of the working folder from standing in for ours.
        command = [sys.executable, "-P", "-m", "kubesched_cli", "serve", *flags, *side.serve]
        super().__init__(command, plane.folder / "serve.log", "kubesched serve")

    def get(self, path: str) -> str | None:
        connection = HTTPConnection(LOOPBACK, self._port, timeout=60)
        with closing(connection), suppress(OSError, HTTPException):
            connection.request("GET", path)
            response = connection.getresponse()
            return response.read().decode() or "ok" if response.status == 200 else None
        return None

    def failures(self) -> list[str]:
        """The scheduler ignores a failure to score, so only the server knows of those."""
        if failed := round(sum(map(float, _FAILED.findall(self.get("/metrics") or "")))):
            logged = _LOGGED_ERROR.findall(self.output())[:1]
            return [": ".join([f"the plugin failed in {failed:,} of its requests", *logged])]
        return []


@contextmanager
def _interruptible() -> Iterator[None]:
    """Have a kill or a closed terminal tidy up as Ctrl-C does, and nothing interrupt that."""
    names = ("SIGINT", "SIGTERM", "SIGHUP")
    known = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # Under nohup, a closed terminal is meant to change nothing.
    numbers = [n for n in known if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN]

    def interrupt(*_: object) -> None:
        for number in numbers:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
