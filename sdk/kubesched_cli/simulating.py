"""The work of `kubesched simulate`: load the input, run each policy on it, and report."""

import argparse
import gc
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import partial

from kubesched._internal import InputError, PluginError
from kubesched_cli import starting
from kubesched_cli.policies import Policy, policies_of
from kubesched_cli.render import simulate_json, simulate_table
from kubesched_cli.render.simulate_report import Report, length
from kubesched_cli.render.terminal import count, say, tell
from kubesched_scheduler.collector import collector_paused
from kubesched_scheduler.cycle import Cycle, Profile
from kubesched_scheduler.manifests.problems import hint, quote
from kubesched_scheduler.plugins import slow_hook
from kubesched_scheduler.simulation import (
    SECOND,
    Run,
    Simulation,
    Trace,
    break_down,
    load_trace,
    summarize,
    summarize_by,
)
from kubesched_scheduler.stock import Version, chosen_version

PROGRESS_SECONDS = 2.0
MAX_MESSAGES = 20

_warn = partial(say, "warning")


def run(args: argparse.Namespace) -> int:
    given = starting.given_version(args)
    with collector_paused():
        trace = load_trace(
            args.nodes, args.pods, namespace=args.namespace, warn=_warn, progress=tell
        )
    version = chosen_version(given, trace.nodes, _warn)
    starting.check_room_for_pods(trace.nodes)
    explained = {uid for name in args.explain for uid in _pods_called(name, trace)}
    label = _label(args.by, trace)
    policies = policies_of(args)
    errors: list[str] = []
    # Every plugin starts before the first run, so that a mistake in the last shows at once.
    # A plugin's own threads may print at any time.
    with redirect_stdout(sys.stderr), _frozen(), ExitStack() as stack:
        started = [
            stack.enter_context(_started(each, args, version, trace, errors)) for each in policies
        ]
        runs = [
            _Runner(policy, trace, profiles, args.stock, explained).run(errors)
            for policy, profiles in zip(policies, started, strict=True)
        ]
        # To compare an account across runs, all take the accounts of the first that names any.
        accounts = next((each.accounts for each in runs if each.accounts), {})
        reports = [
            Report(
                policy,
                x,
                summarize(x),
                break_down(x, accounts),
                summarize_by(x, label) if args.by else {},
            )
            for policy, x in zip(policies, runs, strict=True)
        ]
    render = simulate_json if args.output == "json" else simulate_table
    sys.stdout.writelines(render.lines(reports, args.by))
    sys.stdout.flush()
    if args.plot:
        from kubesched_cli.render.simulate_plot import draw

        draw(reports, args.plot)
    for error in errors:
        say("error", error)
    return PluginError.exit_status if errors else 0


@contextmanager
def _frozen() -> Iterator[None]:
    """Keep the garbage collector from walking through the trace again and again."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


@contextmanager
def _started(
    policy: Policy, args: argparse.Namespace, version: Version, trace: Trace, errors: list[str]
) -> Iterator[Profile | dict[str, Profile]]:
    """Start a policy's plugins, and add their failures to start or to close to `errors`."""
    as_run = argparse.Namespace(**vars(args) | vars(policy) | {"explain": False})
    with starting.started(as_run, version, trace.origin / SECOND) as configuration:
        starting.check_namespaces(configuration.plugins, trace.objects)
        calls = [
            call for plugin in configuration.plugins for call in starting.start_up_calls(plugin)
        ]
        yield starting.profiles_of(as_run, configuration, [each.pod for each in trace.pods])
    calls += [plugin.closing for plugin in configuration.plugins if plugin.closing]
    errors += [f"{policy.name}: {failure}" for call in calls if (failure := call.unheard_failure)]


def _pods_called(name: str, trace: Trace) -> list[str]:
    """Return the UID of the pod with this name, or else those of the job's pods."""
    given = [*trace.pods, *trace.existing]
    pods = [each.pod for each in given]
    found = [pod for pod in pods if name in (pod.name, pod.address)] or [
        x.pod for x in given if x.job and name in (x.job, f"{x.pod.namespace}/{x.job}")
    ]
    if not found:
        known = [pod.name for pod in pods[:10_000]]
        raise InputError(f"--explain: there is no pod or job {quote(name)}{hint(name, known)}")
    if len(namespaces := sorted({pod.namespace for pod in found})) > 1:
        raise InputError(
            f"--explain: {quote(name)} is in {len(namespaces)} namespaces; name one, as in"
            f" {quote(f'{namespaces[0]}/{name}')}"
        )
    return [pod.uid for pod in found]


def _label(by: str | None, trace: Trace) -> str | None:
    """Return the label that `--by` names, or None for namespaces."""
    if by is None or by == "namespace":
        return None
    label, seen = by.removeprefix("label:"), set[str]()
    for each in (*trace.pods, *trace.existing):
        seen.update(each.pod.view.metadata.labels)
        if label in seen:
            return label
    advice = hint(label, [*seen, "namespace"]) or "; give a label's key, or the word namespace"
    raise InputError(f"--by: no pod has the label {quote(label)}{advice}")


class _Runner:
    """Runs one simulation, shows its progress, and reports each distinct problem once."""

    def __init__(
        self,
        policy: Policy,
        trace: Trace,
        profiles: Profile | dict[str, Profile],
        stock: bool,
        explained: set[str],
    ) -> None:
        self._name, self._total = policy.name, len(trace.pods)
        self._simulation = Simulation(
            trace, profiles, stock=stock, explained=explained, listener=self._hear
        )
        every = profiles.values() if isinstance(profiles, dict) else [profiles]
        self._plugins = {plugin for profile in every for plugin in profile.at("preFilter")}
        self._began = time.monotonic()
        self._due = self._began + PROGRESS_SECONDS
        self._warnings: dict[str, None] = {}
        self._unchecked: dict[str, str] = {}
        """What a cluster would check and the stock rules cannot, with the first such pod."""
        self._failures: Counter[str] = Counter()
        self._first_failures: dict[str, str] = {}

    def run(self, errors: list[str]) -> Run:
        result = self._simulation.run()
        unchecked = (f"not checked, as for {pod}: {text}" for text, pod in self._unchecked.items())
        for warning in self._capped([*self._warnings, *unchecked]):
            _warn(warning)
        self._failures += self._simulation.failed_refreshes
        self._first_failures |= dict.fromkeys(self._simulation.failed_refreshes, "during the run")
        failures = [
            f"{first}: {text}" + (f" ({count(times, 'time')})" if times > 1 else "")
            for text, first in self._first_failures.items()
            for times in [self._failures[text]]
        ]
        errors += self._capped(failures)
        return result

    def _capped(self, messages: list[str]) -> list[str]:
        rest = [f"and {len(messages) - MAX_MESSAGES:,} more"] if messages[MAX_MESSAGES:] else []
        return [f"{self._name}: {message}" for message in (*messages[:MAX_MESSAGES], *rest)]

    def _hear(self, cycle: Cycle) -> None:
        self._warnings.update(cycle.warnings)
        if cycle.node:
            for text in cycle.undecided:
                self._unchecked.setdefault(text, cycle.pod.address)
        for failure in cycle.failures:
            self._failures[failure] += 1
            self._first_failures.setdefault(failure, f"{cycle.pod.address} at {self._clock}")
        if time.monotonic() >= self._due:
            started = self._simulation.started
            slow = slow_hook(self._plugins, time.monotonic() - self._began)
            tell(
                f"{self._name}: at {self._clock}, {started:,} of {self._total:,} pods have started"
                + (f"; {slow}" if slow else "")
            )
            self._due = time.monotonic() + PROGRESS_SECONDS

    @property
    def _clock(self) -> str:
        return length(self._simulation.now / SECOND)
