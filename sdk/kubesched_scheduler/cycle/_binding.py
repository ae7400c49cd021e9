"""Reserve, Permit, PreBind, Bind and PostBind. Each step takes a list of the one chosen node."""

from collections.abc import Sequence

from kubesched_host.records import SKIP, SUCCESS, WAIT, Verdict
from kubesched_scheduler.cycle._filtering import no_fit
from kubesched_scheduler.cycle._state import Cycle, CycleFailed, Wait
from kubesched_scheduler.plugins import Call
from kubesched_scheduler.stock.devices import note_placement

NEVER_BINDS = "has watches, so only `kubesched serve` can run it, which never calls bind"
_UNBOUND = (
    "it answered Success, which None stands for, so the scheduler would skip its own binder and"
    " the pod would stay pending; return Status.skip(), or use post_bind"
)
_MAX_WAIT = 15 * 60 * 1000


def reserve(cycle: Cycle, node: Sequence[str]) -> Sequence[str]:
    cycle.pod = cycle.pod.on_node(*node)
    calls = (cycle.call(plugin, "reserve", *node) for plugin in cycle.profile.at("reserve"))
    if not all(_accepts(cycle, call, "Reserve") for call in calls):
        return ()
    # Only now, since plugins never see the pod itself, and what they derived of the node holds.
    cycle.cluster.assume(cycle.pod)
    note_placement(cycle.cluster)
    return node


def permit(cycle: Cycle, node: Sequence[str]) -> Sequence[str]:
    """If a plugin holds the pod, set `cycle.wait` and go no further."""
    waits = []
    for plugin in cycle.profile.at("permit"):
        call = cycle.call(plugin, "permit", *node)
        if call.code == WAIT:
            waits.append(Wait(min(call.value, _MAX_WAIT), plugin.name, call.reason))
        elif not _accepts(cycle, call, "Permit"):
            return ()
    if not waits:
        return node
    cycle.wait = min(waits, key=lambda wait: wait.milliseconds)
    cycle.status = Verdict(WAIT, plugin=cycle.wait.plugin)
    cycle.cluster.hold(cycle.pod, (wait.plugin for wait in waits))
    return ()


def pre_bind(cycle: Cycle, node: Sequence[str]) -> Sequence[str]:
    calls = (cycle.call(plugin, "prebind", *node) for plugin in cycle.profile.at("preBind"))
    return node if all(_accepts(cycle, call, "PreBind") for call in calls) else ()


def bind(cycle: Cycle, node: Sequence[str]) -> Sequence[str]:
    plugins = cycle.profile.at("bind")
    for plugin in plugins:
        call = cycle.call(plugin, "bind", *node)
        if plugin.guest.watches and "bind" in (plugin.guest.implemented or ()):
            cycle.warn(call, NEVER_BINDS)
        if call.code != SKIP:
            if _accepts(cycle, call, "Bind"):
                raise CycleFailed(plugin.name, f'running Bind plugin "{plugin.name}": {_UNBOUND}')
            return ()
    if not cycle.profile.default_binder:
        raise CycleFailed(plugins[-1].name, "every bind plugin answered Skip; enable DefaultBinder")
    return node


def post_bind(cycle: Cycle, node: Sequence[str]) -> Sequence[str]:
    (cycle.node,) = node
    for plugin in cycle.profile.at("postBind"):
        _note_failure(cycle, cycle.call(plugin, "postbind", *node))
    return node


def unreserve(cycle: Cycle, node: Sequence[str]) -> Sequence[str]:
    cycle.cluster.release(cycle.pod.uid)
    for plugin in reversed(cycle.profile.at("reserve")):
        _note_failure(cycle, cycle.call(plugin, "unreserve", *node))
    cycle.cluster.forget(cycle.pod.uid)
    cycle.annotations = {}
    return ()


def on_one_node(verdict: Verdict) -> Verdict:
    """Word a rejection at Reserve or Permit as the scheduler does."""
    return verdict._replace(reason=no_fit([verdict]))


def _accepts(cycle: Cycle, call: Call, point: str) -> bool:
    verdict = call.verdict
    if verdict.rejected:
        cycle.status = on_one_node(verdict) if point in ("Reserve", "Permit") else verdict
    elif verdict.code != SUCCESS:
        raise CycleFailed.during(call, f'running {point} plugin "{call.plugin}"')
    return not verdict.rejected


def _note_failure(cycle: Cycle, call: Call) -> None:
    """A hook that has no result shows its failure only in the log."""
    if failure := call.unheard_failure:
        cycle.failures.append(failure)
