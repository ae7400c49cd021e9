"""The work of `kubesched run`: start the plugins, schedule the pods, and report as it goes."""

import argparse
import math
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from kubesched._errors import PluginError
from kubesched_build.pipeline import build
from kubesched_build.source import PluginSource
from kubesched_cli.render import run_json, run_table
from kubesched_cli.render.terminal import count, say, tell
from kubesched_host.guests import Guest
from kubesched_host.limits import Limits
from kubesched_scheduler.cluster import ApiObject, Cluster
from kubesched_scheduler.cycle import Cycle, Profile, schedule
from kubesched_scheduler.manifests import load_nodes, load_pods
from kubesched_scheduler.manifests.problems import quote
from kubesched_scheduler.plugins import Call, Plugin, is_source, open_guest
from kubesched_scheduler.profiles import Configuration, open_configuration

PROGRESS_SECONDS = 2.0
MAX_MESSAGES = 20

_warn = partial(say, "warning")


def run(args: argparse.Namespace) -> int:
    cluster = Cluster(load_nodes(args.nodes, warn=_warn))
    pods = load_pods(args.pods, warn=_warn)
    monitor = _Monitor(len(pods), statuses_shown=args.output == "table")
    with _configuration(args) as configuration:
        if args.config:
            _check_scheduler_names(configuration, pods)
        start_up = [call for plugin in configuration.plugins for call in _start_up(plugin)]
        failures = [failure for call in start_up if (failure := call.unheard_failure)]
        for failure in failures:
            say("error", failure)
        cycles = schedule(
            configuration.profiles if args.config else Profile.of(*configuration.plugins),
            cluster,
            pods,
            reschedule=args.reschedule,
            trace=args.explain,
            progress=monitor.progress,
        )
        table = partial(run_table.lines, all_nodes=args.all_nodes)
        render = run_json.lines if args.output == "json" else table
        watched = monitor.watch(cycles)
        for text in render(watched, configuration.left_out, start_up, explain=args.explain):
            print(text, end="", flush=True)
    monitor.report()
    return PluginError.exit_status if monitor.failed or failures else 0


@contextmanager
def _configuration(args: argparse.Namespace) -> Iterator[Configuration]:
    limits = Limits(args.timeout, args.memory_limit, on_stuck=_abort)
    opener = partial(_open, limits=limits, as_wasm=args.wasm)
    if args.config:
        with open_configuration(
            args.config,
            warn=_warn,
            stand_ins=dict(args.stand_ins),
            opener=opener,
            explain=args.explain,
        ) as configuration:
            yield configuration
    else:
        guest = opener(args.plugin)
        with Plugin(guest, config=args.guest_config or "", explain=args.explain) as plugin:
            yield Configuration(plugins=[plugin])


def _open(path: Path, limits: Limits, as_wasm: bool) -> Guest:
    if as_wasm and is_source(path):
        path = build(
            PluginSource.find(path), memory_limit=limits.memory, progress=tell, warn=_warn
        ).core
    return open_guest(path, limits)


def _check_scheduler_names(configuration: Configuration, pods: list[ApiObject]) -> None:
    asked = {pod.view.spec.scheduler_name for pod in pods}
    if asked and asked.isdisjoint(configuration.profiles):
        names = ", ".join(map(quote, configuration.profiles))
        _warn(
            f"no pod's spec.schedulerName is one of the profiles' ({names}), so none is scheduled"
        )


def _start_up(plugin: Plugin) -> list[Call]:
    asked = [plugin.register()] if "enqueue" in plugin.guest.exports else []
    return [*plugin.starts, *asked]


def _abort(problem: str) -> None:
    say("error", f"a plugin is blocked, and cannot be interrupted: {problem}")
    os._exit(PluginError.exit_status)


class _Monitor:
    """Writes progress to standard error, and at the end each distinct warning and failure."""

    def __init__(self, total: int, *, statuses_shown: bool) -> None:
        self.failed = 0
        self._total = total
        self._statuses_shown = statuses_shown
        self._due = math.inf
        self._warnings: dict[str, None] = {}
        self._failures: dict[str, str] = {}

    def progress(self, done: int) -> None:
        if time.monotonic() >= self._due and done < self._total:
            tell(f"Tried {done:,} of {self._total:,} pods")
            self._due = time.monotonic() + PROGRESS_SECONDS

    def watch(self, cycles: Iterable[Cycle]) -> Iterator[Cycle]:
        # From here, so that compiling a guest does not make three pods look like a long run.
        self._due = time.monotonic() + PROGRESS_SECONDS
        for cycle in cycles:
            self.failed += bool(cycle.failures)
            self._warnings.update(cycle.warnings)
            for failure in cycle.failures:
                if not (self._statuses_shown and failure == cycle.status.reason):
                    self._failures.setdefault(failure, cycle.pod.address)
            yield cycle

    def report(self) -> None:
        failures = [f"{pod}: {failure}" for failure, pod in self._failures.items()]
        for level, messages in (("warning", list(self._warnings)), ("error", failures)):
            for message in messages[:MAX_MESSAGES]:
                say(level, message)
            if rest := messages[MAX_MESSAGES:]:
                say(level, f"and {len(rest):,} more")
        if self.failed:
            pods = count(self.failed, "pod")
            say("error", f"a plugin failed for {pods}; --explain shows each call and its log")
