"""The work of `kubesched run`: start the plugins, schedule the pods, and report as it goes."""

import argparse
import math
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from itertools import islice

from kubesched import Pod
from kubesched._internal import PluginError
from kubesched_cli import profiling, starting
from kubesched_cli.render import run_json, run_table
from kubesched_cli.render.terminal import count, say, tell
from kubesched_host.records import SUCCESS
from kubesched_scheduler.cluster import Store
from kubesched_scheduler.cycle import Cycle, Profile
from kubesched_scheduler.manifests import load_inputs, reason_to_stay
from kubesched_scheduler.profiles import Configuration
from kubesched_scheduler.scheduling import schedule
from kubesched_scheduler.stock import chosen_version, defaults, is_about_missing_object

PROGRESS_SECONDS = 2.0
MAX_MESSAGES = 20
MAX_UNFIT = 5

_warn = partial(say, "warning")


def run(args: argparse.Namespace) -> int:
    given = starting.given_version(args)
    inputs = load_inputs(
        args.nodes,
        args.pods,
        replicas=args.replicas,
        namespace=args.namespace,
        warn=_warn,
        progress=tell,
    )
    cluster, pods = Store([*inputs.nodes, *inputs.existing, *inputs.objects]), inputs.pods
    monitor = _Monitor(len(pods), statuses_shown=args.output == "table")
    # With --no-fit and no --config, the version only decides what is worth a warning.
    version = chosen_version(given, inputs.nodes, _warn if args.fit or args.config else _ignore)
    if args.fit and not args.lenient:
        starting.check_room_for_pods(inputs.nodes)
    out = sys.stdout  # A plugin's own threads may print at any time.
    with redirect_stdout(sys.stderr), starting.started(args, version) as configuration:
        profiles = starting.profiles_of(args, configuration, pods)
        if args.lenient:
            profiles = _lenient(profiles)
        starting.check_namespaces(configuration.plugins, inputs.objects)
        profiler = profiling.attach(configuration.plugins) if args.profile else None
        start_up = [
            call for plugin in configuration.plugins for call in starting.start_up_calls(plugin)
        ]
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
    if monitor.incomplete_gang and not args.replicas:
        _warn(
            f"{monitor.incomplete_gang} stands for a whole workload, so its group is incomplete;"
            " pass --replicas to schedule all of the workload's pods"
        )
    monitor.report()
    for line in profiling.lines(profiler, configuration.plugins) if profiler else ():
        tell(line)
    return PluginError.exit_status if monitor.failed or failures else 0


def _ignore(warning: str) -> None:
    pass


def _is_from_workload(pod: Pod) -> bool:
    """A pod that a real controller made has a version from the API server."""
    return bool(pod.metadata.owner_references) and not pod.metadata.resource_version


def _lenient(profiles: Profile | dict[str, Profile]) -> Profile | dict[str, Profile]:
    def one(profile: Profile) -> Profile:
        return replace(profile, stock=replace(profile.stock, lenient=True))

    if isinstance(profiles, Profile):
        return one(profiles)
    return {name: one(profile) for name, profile in profiles.items()}


def _left_out(args: argparse.Namespace, configuration: Configuration) -> list[str]:
    """Return the profiles' built-in plugins that this run does not apply, or applies in part."""
    stock = defaults(configuration.version)
    scorers = {name for name, _ in stock.scores} - {"VolumeBinding"}  # Only for unchecked claims.
    applied = {*stock.filters} - scorers if args.fit else set()
    applied |= scorers if args.stock else set()
    applied |= {"DefaultPreemption"} if args.preempt else set()
    return [name for name in configuration.left_out if name not in applied]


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
        self.incomplete_gang = ""
        """A workload whose pod waits for the rest of its group."""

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
            if "members exist" in cycle.status.reason and _is_from_workload(cycle.pod.view):
                self.incomplete_gang = self.incomplete_gang or cycle.pod.address
            for failure in cycle.failures:
                if not (self._statuses_shown and failure == cycle.status.reason):
                    self._failures.setdefault(failure, cycle.pod.address)
            yield cycle

    def report(self) -> None:
        if unfit := self._unfit:
            rest = [f"and {len(unfit) - MAX_UNFIT:,} more"] if unfit[MAX_UNFIT:] else []
            title = f"the scheduler's own filters would refuse {count(len(unfit), 'placement')}"
            _warn("\n".join([f"{title}; --no-fit turns them off", *unfit[:MAX_UNFIT], *rest]))
        if self._lacking_volumes:
            _warn(
                f"the input lacks a claim or a volume of {count(self._lacking_volumes, 'pod')};"
                " if the cluster has them, add the output of: kubectl get"
                " pvc,pv,resourceclaims,resourceclaimtemplates -A -o yaml"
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
