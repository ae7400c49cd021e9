"""PreFilter, Filter and PostFilter."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from kubesched_host.records import (
    MODE_NOOP,
    MODE_OVERRIDE,
    SKIP,
    SUCCESS,
    UNRESOLVABLE,
    UNSCHEDULABLE,
    Call,
    Verdict,
)
from kubesched_scheduler.cycle._state import Cycle, CycleFailed, phase
from kubesched_scheduler.manifests import ApiObject
from kubesched_scheduler.plugins import Plugin


@phase
def filter_nodes(
    cycle: Cycle, *, first: str = "", nominated: Mapping[str, Sequence[ApiObject]] | None = None
) -> list[str]:
    """Run PreFilter and Filter, and return the feasible nodes in input order.

    If the node `first` is feasible, no other is tried. `nominated` holds the pods that have a
    prior claim on each node.
    """
    names = _pre_filter(cycle)
    plugins = [plugin for plugin in cycle.profile.at("filter") if plugin.name not in cycle.skipped]

    def check(name: str) -> None:
        verdict = None
        if nominated and name in nominated:
            for rival in nominated[name]:
                change_pods(cycle, "addpod", rival, name)
            # A node must fit both with and without the pods nominated to it.
            verdict = _filter(cycle, plugins, name)
        verdict = verdict or _filter(cycle, plugins, name)
        if verdict is None:
            cycle.feasible.append(name)
            return
        cycle.rejections[name] = verdict
        if not verdict.rejected:
            raise CycleFailed(verdict.plugin, verdict.reason)

    if names is not None and first in cycle.cluster.nodes:
        cycle.excluded.pop(first, None)
        check(first)
    if not cycle.feasible:
        for name in names or ():
            check(name)
    return cycle.feasible


@phase
def change_pods(
    cycle: Cycle, export: Literal["addpod", "removepod"], target: ApiObject, node: str
) -> None:
    """Tell the plugins to count `target` as on, or as off, the node."""
    for plugin in cycle.profile.at("preFilter"):
        # The mask shows these hooks only for a guest that exports one of them.
        if plugin.name in cycle.skipped or {"addpod", "removepod"}.isdisjoint(plugin.guest.exports):
            continue
        call = cycle.record(plugin.call(export, cycle.cluster, cycle.pod, node, target=target))
        if call.code != SUCCESS:
            hook = "AddPod" if export == "addpod" else "RemovePod"
            raise CycleFailed.during(call, f'running {hook} on PreFilter plugin "{plugin.name}"')


@phase
def post_filter(cycle: Cycle) -> Verdict:
    """Run PostFilter, and return the pod's status, which is Unschedulable whatever it says."""
    codes = {name: verdict.code for name, verdict in cycle.rejections.items()}
    reasons: list[str] = []
    nomination: Call | None = None
    for plugin in cycle.profile.at("postFilter"):
        call = cycle.record(plugin.call("postfilter", cycle.cluster, cycle.pod, values=codes))
        if call.code in (SUCCESS, UNRESOLVABLE):
            reasons, nomination = [call.reason], call
            break
        if not call.verdict.rejected:
            failure = CycleFailed.during(call, f'running PostFilter plugin "{plugin.name}"')
            cycle.failures.append(str(failure))
            reasons, nomination = [call.reason], None
            break
        reasons.append(call.reason)
        if call.value != MODE_NOOP:
            nomination = call
    if nomination and nomination.value == MODE_OVERRIDE:
        cycle.nominated_node = nomination.nominated_node
    message = no_fit(list(cycle.refused.values()), cycle.pre_filter_reason)
    return Verdict(UNSCHEDULABLE, f"{message} {', '.join(filter(None, reasons))}".rstrip())


def no_fit(verdicts: Sequence[Verdict], summary: str = "") -> str:
    """Return the message that `kubectl describe pod` shows for these nodes' verdicts."""
    counts = Counter(verdict.reason for verdict in verdicts)
    summary = summary or ", ".join(sorted(f"{count} {text}" for text, count in counts.items()))
    return f"0/{len(verdicts)} nodes are available: {summary}."


def _pre_filter(cycle: Cycle) -> Iterable[str] | None:
    """Return the nodes to filter, or None if the pod is rejected outright."""
    nodes = cycle.cluster.nodes
    allowed: set[str] | None = None
    choosers: list[str] = []
    rejection = None
    for plugin in cycle.profile.at("preFilter"):
        call = cycle.record(plugin.call("prefilter", cycle.cluster, cycle.pod))
        if call.code == SKIP:
            cycle.skipped.add(plugin.name)
        elif call.code in (UNSCHEDULABLE, UNRESOLVABLE):
            rejection = call.verdict
            if call.code == UNRESOLVABLE:
                break
        elif call.code != SUCCESS:
            raise CycleFailed.during(call, f'running PreFilter plugin "{plugin.name}"')
        elif call.node_names is not None:
            choosers = sorted([*choosers, plugin.name])
            allowed = set(call.node_names) if allowed is None else allowed & set(call.node_names)
            if not allowed:
                rejection = _unsatisfied(choosers, " simultaneously")
                break
    if rejection:
        cycle.pre_filter_reason = rejection.reason
        cycle.excluded = dict.fromkeys(nodes, rejection)
        return None
    if allowed is None:
        return nodes
    left_out = (name for name in nodes if name not in allowed)
    cycle.excluded = dict.fromkeys(left_out, _unsatisfied(choosers))
    return [name for name in nodes if name in allowed]


def _unsatisfied(plugins: list[str], suffix: str = "") -> Verdict:
    reason = f"node(s) didn't satisfy plugin(s) [{' '.join(plugins)}]{suffix}"
    return Verdict(UNRESOLVABLE, reason, ",".join(plugins))


def _filter(cycle: Cycle, plugins: Sequence[Plugin], name: str) -> Verdict | None:
    for plugin in plugins:
        call = cycle.record(plugin.call("filter", cycle.cluster, cycle.pod, name))
        if call.code != SUCCESS:
            verdict = call.verdict
            if verdict.rejected:
                return verdict
            return CycleFailed.during(call, f'running "{plugin.name}" filter plugin').verdict
    return None
