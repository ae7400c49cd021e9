"""Reserve, Permit, PreBind, Bind and PostBind. `cycle.pod` is the assumed pod throughout."""

from typing import NamedTuple

from kubesched_host import golang
from kubesched_host.records import ERROR, SKIP, SUCCESS, UNSCHEDULABLE, WAIT, Call, Verdict
from kubesched_scheduler.cycle._filtering import no_fit
from kubesched_scheduler.cycle._state import Cycle, CycleFailed, phase
from kubesched_scheduler.plugins import Plugin

_MAX_WAIT = 15 * 60 * 1000


class Wait(NamedTuple):
    milliseconds: int
    plugin: str

    @property
    def expired(self) -> Verdict:
        waited = golang.duration(self.milliseconds)
        reason = f"rejected due to timeout after waiting {waited} at plugin {self.plugin}"
        return Verdict(UNSCHEDULABLE, reason, self.plugin)


class _Rejected(Exception):
    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


@phase
def place(cycle: Cycle, node: str) -> Wait | None:
    """Take the pod from Reserve to PostBind. If Permit holds it, stop and return the wait."""
    try:
        for plugin in cycle.profile.at("reserve"):
            _require_success(_call(cycle, plugin, "reserve", node), "Reserve")
        if wait := _permit(cycle, node):
            return wait
        for plugin in cycle.profile.at("preBind"):
            _require_success(_call(cycle, plugin, "prebind", node), "PreBind")
        _bind(cycle, node)
    except (_Rejected, CycleFailed) as stop:
        give_up(cycle, node, stop.verdict)
        return None
    cycle.node = node
    for plugin in cycle.profile.at("postBind"):
        cycle.record_unheard(plugin.call("postbind", cycle.cluster, cycle.pod, node))
    return None


@phase
def give_up(cycle: Cycle, node: str, verdict: Verdict) -> None:
    """End the cycle with `verdict`, and run every plugin's Unreserve, last first."""
    cycle.status = verdict
    if verdict.code == ERROR:
        cycle.failures.append(verdict.reason)
    for plugin in reversed(cycle.profile.at("reserve")):
        cycle.record_unheard(plugin.call("unreserve", cycle.cluster, cycle.pod, node))


def on_one_node(verdict: Verdict) -> Verdict:
    """Word a rejection at Reserve or Permit as the scheduler does."""
    return verdict._replace(reason=no_fit([verdict]))


def _call(cycle: Cycle, plugin: Plugin, export: str, node: str) -> Call:
    return cycle.record(plugin.call(export, cycle.cluster, cycle.pod, node))


def _require_success(call: Call, point: str) -> None:
    verdict = call.verdict
    if verdict.rejected:
        raise _Rejected(on_one_node(verdict) if point in ("Reserve", "Permit") else verdict)
    if verdict.code != SUCCESS:
        raise CycleFailed.during(call, f'running {point} plugin "{call.plugin}"')


def _permit(cycle: Cycle, node: str) -> Wait | None:
    waits = []
    for plugin in cycle.profile.at("permit"):
        call = _call(cycle, plugin, "permit", node)
        if call.code == WAIT:
            waits.append(Wait(min(call.value, _MAX_WAIT), plugin.name))
        else:
            _require_success(call, "Permit")
    return min(waits, key=lambda wait: wait.milliseconds, default=None)


def _bind(cycle: Cycle, node: str) -> None:
    plugins = cycle.profile.at("bind")
    for plugin in plugins:
        call = _call(cycle, plugin, "bind", node)
        if call.code != SKIP:
            _require_success(call, "Bind")
            cycle.warn(call, "answers Success at bind: ahead of DefaultBinder, no pod gets bound")
            return
    if not cycle.profile.default_binder:
        raise CycleFailed(plugins[-1].name, "every bind plugin answered Skip; enable DefaultBinder")
