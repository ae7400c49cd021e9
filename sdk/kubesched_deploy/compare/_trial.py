"""Runs each setup on a control plane of its own, so that none finds what another left."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from kubesched._internal import InputError
from kubesched_deploy.compare._dump import Dump
from kubesched_deploy.compare._effects import Comparison
from kubesched_deploy.compare._following import Follower, RunResult
from kubesched_deploy.compare._loading import Loader
from kubesched_deploy.compare._summary import Summary
from kubesched_deploy.control_plane import ControlPlane, scratch_folder
from kubesched_deploy.rehearsal import FLAGS, Scheduler, Server, Setup
from kubesched_scheduler.manifests.objects import Warn

_PROGRESS_SECONDS = 2


def compare(
    dump: Dump, baseline: Setup, plugin: Setup, tell: Callable[[str], None], warn: Warn
) -> Comparison:
    """Call it from the main thread."""
    if not dump.scheduled:
        raise InputError(
            "no pod here needs a node; pass --reschedule to place those that have one again"
        )
    loader = Loader(dump, plugin.watches, warn)
    # The plugin goes first, since it is what may fail to start.
    setups = {"With the plugin": plugin, "Baseline": baseline, "Baseline again": baseline}
    summaries = []
    with _interruptible():
        for title, setup in setups.items():
            result, failures = _run(dump, loader, setup, _Progress(title, tell))
            summaries.append(Summary(dump, result, failures, loader.refused))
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


def _run(
    dump: Dump, loader: Loader, setup: Setup, progress: _Progress
) -> tuple[RunResult, list[str]]:
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        progress.step("starting etcd and kube-apiserver")
        plane = stack.enter_context(ControlPlane(folder, FLAGS))
        profiles = [profile["schedulerName"] for profile in setup.config["profiles"]]
        loader.load(plane, profiles, partial(progress.count, "loaded", "objects"))
        follower = Follower(plane, dump, loader.refused, setup)

        progress.step("scheduling")
        server = stack.enter_context(Server(plane, setup)) if setup.serve else None
        if server:
            server.wait_until_ready()
        scheduler = stack.enter_context(Scheduler(plane, setup, server))
        scheduler.wait_until_ready()

        def tick(tried: int, total: int) -> None:
            plane.check()
            scheduler.check()
            if server:
                server.check()
            progress.count("tried", "pods", tried, total)

        result = follower.follow(scheduler, server, tick)
        return result, server.failures() if server else []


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
