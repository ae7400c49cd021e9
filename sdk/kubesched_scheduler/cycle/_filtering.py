"""PreFilter, Filter and PostFilter."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import filterfalse
from typing import Literal

from kubesched_host.records import (
    ERROR,
    MODE_NOOP,
    MODE_OVERRIDE,
    SKIP,
    SUCCESS,
    UNRESOLVABLE,
    UNSCHEDULABLE,
    Verdict,
)
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cycle._reuse import filter_reusing
from kubesched_scheduler.cycle._state import Cycle, CycleFailed, phase
from kubesched_scheduler.plugins import Call, Plugin
from kubesched_scheduler.stock import Stock, code_in_cluster, is_about_pod, reasons
from kubesched_scheduler.stock.devices import ties_nodes_together

_INVITES_PREEMPTION = (
    "answers Unschedulable in pre_filter for a pod with a priority. Preemption then calls only"
    " filter, with the state as it was left, and may evict pods for nothing; return"
    " Status.unschedulable_and_unresolvable, unless filter refuses such a pod too"
)


def pre_filter(cycle: Cycle, names: Sequence[str]) -> Sequence[str]:
    """The plugins are asked once, and their answer also holds for nodes that come later."""
    if cycle.exclusion is None:
        cycle.allowed, cycle.exclusion = set(), Verdict(ERROR)  # In case one fails.
        cycle.allowed, cycle.exclusion = _ask_pre_filter(cycle)
    if cycle.allowed is None:
        return names
    cycle.excluded.update({name: cycle.exclusion for name in names if name not in cycle.allowed})
    return [name for name in names if name in cycle.allowed]


def filter_each(cycle: Cycle, names: Sequence[str]) -> Sequence[str]:
    plugins = [plugin for plugin in cycle.profile.at("filter") if plugin.name not in cycle.skipped]
    if cycle.fit:
        cycle.rejections |= (unfit := _stock_refusals(cycle, cycle.fit, names))
        names = list(filterfalse(unfit.__contains__, names))
    # A node must fit both with and without the pods nominated to it.
    contested = [name for name in names if name in cycle.rivals] if cycle.rivals else ()
    if lost := {name for name in contested if not _fits_with_rivals(cycle, plugins, name)}:
        names = [name for name in names if name not in lost]
    before = len(cycle.feasible)
    # A trace reads best node by node.
    for batch in ([name] for name in names) if cycle.trace and plugins else [names]:
        passed, failure = _filter(cycle, plugins, batch)
        cycle.feasible += passed
        if failure:
            raise failure
    return cycle.feasible[before:]


@phase
def change_pods(
    cycle: Cycle,
    export: Literal["addpod", "removepod"],
    target: ApiObject,
    node: str,
    plugins: Sequence[Plugin] = (),
) -> Sequence[str]:
    """Tell these plugins, or all, to count `target` as on, or as off, the node."""
    for plugin in plugins or cycle.profile.at("preFilter"):
        # The mask shows these hooks only for a guest that exports one of them.
        if plugin.name in cycle.skipped or {"addpod", "removepod"}.isdisjoint(plugin.guest.exports):
            continue
        call = cycle.call(plugin, export, node, target=target)
        if call.code != SUCCESS:
            hook = "AddPod" if export == "addpod" else "RemovePod"
            raise CycleFailed.during(call, f'running {hook} on PreFilter plugin "{plugin.name}"')
    return [node]


@phase
def post_filter(cycle: Cycle, codes: Mapping[str, int] | None = None) -> Verdict:
    """Run PostFilter, and return the pod's status, which is Unschedulable whatever it says."""
    texts: list[str] = []
    nomination: Call | None = None
    for plugin in cycle.profile.at("postFilter"):
        codes = codes or {name: code_in_cluster(x) for name, x in cycle.rejections.items()}
        call = cycle.call(plugin, "postfilter", values=codes)
        if call.code in (SUCCESS, UNRESOLVABLE):
            texts, nomination, cycle.may_preempt = [call.reason], call, False
            break
        if not call.verdict.rejected:
            failure = CycleFailed.during(call, f'running PostFilter plugin "{plugin.name}"')
            cycle.failures.append(str(failure))
            texts, nomination, cycle.may_preempt = [call.reason], None, False
            break
        texts.append(call.reason)
        if call.value != MODE_NOOP:
            nomination = call
    if nomination and nomination.value == MODE_OVERRIDE:
        cycle.nominated_node = nomination.nominated_node
    outright = cycle.exclusion.reason if cycle.exclusion and cycle.allowed == set() else ""
    message = no_fit(list(cycle.refused.values()), outright)
    return Verdict(UNSCHEDULABLE, f"{message} {', '.join(filter(None, texts))}".rstrip())


def no_fit(verdicts: Sequence[Verdict], summary: str = "") -> str:
    """Return the message that `kubectl describe pod` shows for these nodes' verdicts."""
    counts: Counter[str] = Counter()
    for verdict, count in Counter(verdicts).items():
        counts.update(dict.fromkeys(reasons(verdict), count))
        summary = summary or (verdict.reason if is_about_pod(verdict) else "")
    summary = summary or ", ".join(sorted(f"{count} {text}" for text, count in counts.items()))
    return f"0/{len(verdicts)} nodes are available: {summary}."


def _ask_pre_filter(cycle: Cycle) -> tuple[set[str] | None, Verdict]:
    """Return the only nodes to filter, if there is such a limit, and the verdict on the others."""
    allowed: set[str] | None = None
    choosers: list[str] = []
    rejection = None
    for plugin in cycle.profile.at("preFilter"):
        call = cycle.call(plugin, "prefilter")
        if not call.kinds_read.isdisjoint(("Node", "Pod")):
            cycle.counted.add(plugin.name)
        if call.code == SKIP:
            cycle.skipped.add(plugin.name)
        elif call.code in (UNSCHEDULABLE, UNRESOLVABLE):
            rejection = call.verdict
            if call.code == UNRESOLVABLE:
                break
            if (cycle.pod.view.spec.priority or 0) > 0 and not cycle.profile.having("evictable"):
                cycle.warn(call, _INVITES_PREEMPTION)
        elif call.code != SUCCESS:
            raise CycleFailed.during(call, f'running PreFilter plugin "{plugin.name}"')
        elif call.node_names is not None:
            choosers = sorted([*choosers, plugin.name])
            allowed = set(call.node_names) if allowed is None else allowed & set(call.node_names)
            if not allowed:
                rejection = _unsatisfied(choosers, " simultaneously")
                break
    return (set(), rejection) if rejection else (allowed, _unsatisfied(choosers))


def _unsatisfied(plugins: list[str], suffix: str = "") -> Verdict:
    reason = f"node(s) didn't satisfy plugin(s) [{' '.join(plugins)}]{suffix}"
    return Verdict(UNRESOLVABLE, reason, ",".join(plugins))


def _stock_refusals(cycle: Cycle, stock: Stock, names: Sequence[str]) -> dict[str, Verdict]:
    """The scheduler first tries a node with its nominated pods, so that try gives the reason.

    A pod that is nominated to another node can also be counting on devices that this pod wants.
    """
    refused = stock.refusals(cycle.pod, names)
    for name in filter(cycle.rivals.__contains__, names) if cycle.rivals else ():
        if name in refused and not cycle.exact_reasons:
            continue
        if verdict := stock.refusal_beside(cycle.pod, name, cycle.rivals[name]):
            refused[name] = verdict
    if cycle.rivals and ties_nodes_together(cycle.cluster, cycle.pod):
        everywhere = [pod.on_node(name) for name, pods in cycle.rivals.items() for pod in pods]
        with cycle.cluster.suppose(added=everywhere):
            others = stock.refusals(cycle.pod, [name for name in names if name not in refused])
        refused |= {x: y for x, y in others.items() if y.plugin == "DynamicResources"}
    return refused


def _fits_with_rivals(cycle: Cycle, plugins: Sequence[Plugin], name: str) -> bool:
    rivals = cycle.rivals[name]
    with ExitStack() as supposed:
        # Upstream's host never takes a nominated pod off again. A plugin with watches is ours.
        ours = [plugin for plugin in cycle.profile.having("addpod") if plugin.guest.watches]
        for rival in rivals:
            if ours:
                supposed.callback(change_pods, cycle, "removepod", rival, name, ours)
            supposed.enter_context(cycle.cluster.suppose(added=[rival.on_node(name)]))
            change_pods(cycle, "addpod", rival, name)
        passed, failure = _filter(cycle, plugins, [name])
    if failure:
        raise failure
    return bool(passed)


def _filter(
    cycle: Cycle, plugins: Sequence[Plugin], names: Sequence[str]
) -> tuple[Sequence[str], CycleFailed | None]:
    """Return the nodes that pass. A failure on one node leaves the later ones untried."""
    failure = None
    for plugin in plugins:
        passed, rejections, failed = filter_reusing(cycle, plugin, names)
        names = list(passed)
        cycle.rejections |= rejections
        if failed:
            failure = CycleFailed.during(failed, f'running "{plugin.name}" filter plugin')
            cycle.rejections[failed.node] = failure.verdict
    return names, failure
