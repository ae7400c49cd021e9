"""The work of `kubesched run`: start the plugins, schedule the pods, and report as it goes."""

import argparse
import math
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from kubesched._errors import InputError, PluginError
from kubesched_build.limits import DEFAULT_BUDGET
from kubesched_build.pipeline import build
from kubesched_build.source import PluginSource
from kubesched_cli import profiling
from kubesched_cli.render import run_json, run_table
from kubesched_cli.render.terminal import count, say, tell
from kubesched_host.guests import Guest
from kubesched_host.limits import Limits
from kubesched_host.records import SUCCESS
from kubesched_scheduler.cluster import ApiObject, Cluster
from kubesched_scheduler.cycle import Cycle, Profile
from kubesched_scheduler.manifests import load_inputs, reason_to_stay
from kubesched_scheduler.manifests.problems import quote
from kubesched_scheduler.plugins import Call, Plugin, is_source, open_guest
from kubesched_scheduler.profiles import Configuration, open_configuration
from kubesched_scheduler.scheduling import schedule
from kubesched_scheduler.stock import DEFAULT, is_about_missing_object

PROGRESS_SECONDS = 2.0
MAX_MESSAGES = 20
MAX_UNFIT = 5

_warn = partial(say, "warning")


def run(args: argparse.Namespace) -> int:
    inputs = load_inputs(
        args.nodes,
        args.pods,
        replicas=args.replicas,
        namespace=args.namespace,
        warn=_warn,
        progress=tell,
    )
    cluster, pods = Cluster([*inputs.nodes, *inputs.existing, *inputs.objects]), inputs.pods
    monitor = _Monitor(len(pods), statuses_shown=args.output == "table")
    if args.fit:
        _check_room_for_pods(inputs.nodes)
    out = sys.stdout  # A plugin's own threads may print at any time.
    with redirect_stdout(sys.stderr), _configuration(args) as configuration:
        profiles = _profiles(args, configuration, pods)
        _check_namespaces(configuration.plugins, inputs.objects)
        profiler = profiling.attach(configuration.plugins) if args.profile else None
        start_up = [call for plugin in configuration.plugins for call in _start_up(plugin)]
        failures = [failure for call in start_up if (failure := call.unheard_failure)]
        for failure in failures:
            say("error", failure)
        cycles = schedule(
            profiles,
            cluster,
            pods,
            reschedule=args.reschedule,
            stays=reason_to_stay,
            fit=args.fit,
            stock=args.stock,
            preempt=args.preempt,
            trace=args.explain,
            progress=monitor.progress,
        )
        table = partial(run_table.lines, all_nodes=args.all_nodes)
        render = run_json.lines if args.output == "json" else table
        watched, left_out = monitor.watch(cycles), _left_out(args, configuration)
        for text in render(watched, left_out, start_up, explain=args.explain):
            print(text, end="", file=out, flush=True)
    for plugin in configuration.plugins:
        if plugin.closing and (failure := plugin.closing.unheard_failure):
            say("error", failure)
            failures.append(failure)
        if plugin.replaced:
            _warn(f'plugin "{plugin.name}": replaced {count(plugin.replaced, "instance")}')
    monitor.report()
    for line in profiling.lines(profiler, configuration.plugins) if profiler else ():
        tell(line)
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
    elif not args.plugin:
        yield Configuration()
    else:
        guest = opener(args.plugin)
        with Plugin(guest, config=args.guest_config or "", explain=args.explain) as plugin:
            yield Configuration(plugins=[plugin])


def _open(path: Path, limits: Limits, as_wasm: bool) -> Guest:
    if as_wasm and is_source(path):
        # The module's own budget must not cut a longer --timeout short.
        budget = limits.timeout and max(limits.timeout, DEFAULT_BUDGET)
        source = PluginSource.find(path)
        path = build(
            source, memory_limit=limits.memory, budget=budget, progress=tell, warn=_warn
        ).core
    return open_guest(path, limits)


def _profiles(
    args: argparse.Namespace, configuration: Configuration, pods: list[ApiObject]
) -> Profile | dict[str, Profile]:
    profiles, chosen = configuration.profiles, args.any_scheduler_name
    if not args.config:
        weights = {plugin.name: args.weight or 1 for plugin in configuration.plugins}
        return replace(Profile.of(*configuration.plugins), weights=weights)
    names = ", ".join(map(quote, profiles))
    if chosen is None:
        if pods and not any(pod.view.spec.scheduler_name in profiles for pod in pods):
            _warn(
                f"no pod's spec.schedulerName is one of the profiles' ({names}), so none is"
                " scheduled; pass --any-scheduler-name to schedule them all the same"
            )
        return profiles
    with_plugins = [name for name, each in profiles.items() if any(each.points.values())]
    candidates = [chosen] if chosen else with_plugins or list(profiles)
    if candidates[1:] or candidates[0] not in profiles:
        raise InputError(
            f"--any-scheduler-name: name one of the profiles of {args.config}: {names}"
        )
    return profiles[candidates[0]]


def _left_out(args: argparse.Namespace, configuration: Configuration) -> list[str]:
    """Return the profiles' built-in plugins that this run does not apply, or applies in part."""
    scorers = {name for name, _ in DEFAULT.scores}
    applied = {*DEFAULT.filters} - scorers - {"DynamicResources"} if args.fit else set()
    applied |= scorers if args.stock else set()
    applied |= {"DefaultPreemption"} if args.preempt else set()
    return [name for name in configuration.left_out if name not in applied]


def _check_room_for_pods(nodes: list[ApiObject]) -> None:
    if names := [node.name for node in nodes if "pods" not in node.view.status.allocatable]:
        _warn(
            f"--fit: status.allocatable has no pods on {count(len(names), 'node')}, such as"
            f' {quote(names[0])}, so none fits there; add pods: "110"'
        )


def _check_namespaces(plugins: list[Plugin], objects: list[ApiObject]) -> None:
    """Warn of objects that have no namespace, when a plugin watches their kind in one namespace.

    The loader gives a custom resource a namespace only if the input has its definition.
    """
    kinds = {watch.kind for plugin in plugins for watch in plugin.guest.watches if watch.namespace}
    lacking = {
        each.kind: each.name for each in objects if each.kind in kinds and not each.namespace
    }
    for kind, name in lacking.items():
        _warn(f"the {kind} {quote(name)} is in no watched namespace; give it metadata.namespace")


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
        self._unfit: list[str] = []
        self._lacking_volumes = 0

    def progress(self, done: int) -> None:
        if time.monotonic() >= self._due and done < self._total:
            tell(f"Tried {done:,} of {self._total:,} pods")
            self._due = time.monotonic() + PROGRESS_SECONDS

    def watch(self, cycles: Iterable[Cycle]) -> Iterator[Cycle]:
        # Start the clock here, so that the time spent compiling a guest does not count.
        self._due = time.monotonic() + PROGRESS_SECONDS
        for cycle in cycles:
            self.failed += bool(cycle.failures)
            self._warnings.update(cycle.warnings)
            if cycle.unfit and cycle.status.code == SUCCESS:
                self._unfit.append(f"{cycle.pod.address} on {cycle.node}: {cycle.unfit}")
            first_refusal = islice(cycle.rejections.values(), 1)
            self._lacking_volumes += any(map(is_about_missing_object, first_refusal))
            for failure in cycle.failures:
                if not (self._statuses_shown and failure == cycle.status.reason):
                    self._failures.setdefault(failure, cycle.pod.address)
            yield cycle

    def report(self) -> None:
        if unfit := self._unfit:
            rest = [f"and {len(unfit) - MAX_UNFIT:,} more"] if unfit[MAX_UNFIT:] else []
            title = f"the scheduler's own filters would refuse {count(len(unfit), 'placement')}"
            _warn("\n".join([f"{title}; --fit applies them", *unfit[:MAX_UNFIT], *rest]))
        if self._lacking_volumes:
            _warn(
                f"the input lacks a claim or a volume of {count(self._lacking_volumes, 'pod')};"
                " if the cluster has them, add the output of: kubectl get pvc,pv -A -o yaml"
            )
        failures = [f"{pod}: {failure}" for failure, pod in self._failures.items()]
        for level, messages in (("warning", list(self._warnings)), ("error", failures)):
            for message in messages[:MAX_MESSAGES]:
                say(level, message)
            if rest := messages[MAX_MESSAGES:]:
                say(level, f"and {len(rest):,} more")
        if self.failed:
            pods = count(self.failed, "pod")
            say("error", f"a plugin failed for {pods}; --explain shows each call and its log")
