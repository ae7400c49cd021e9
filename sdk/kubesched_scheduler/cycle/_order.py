"""Runs a cycle's steps, in the order that the hook table gives.

A step calls one hook of every plugin for some nodes, and returns those with which the pod goes on.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import filterfalse, repeat

from kubesched._internal import ALL_HOOKS
from kubesched_host.records import Verdict
from kubesched_scheduler.cycle import _binding, _filtering, _scoring
from kubesched_scheduler.cycle._state import Cycle, phase

_STEPS: dict[str, Callable[..., Sequence[str]]] = {
    "prefilter": _filtering.pre_filter,
    "addpod": lambda cycle, names, pod: _filtering.change_pods(cycle, "addpod", pod, *names),
    "removepod": lambda cycle, names, pod: _filtering.change_pods(cycle, "removepod", pod, *names),
    "filter": _filtering.filter_each,
    "postfilter": lambda cycle, _, codes=None: _filtering.post_filter(cycle, codes) and (),
    "prescore": _scoring.pre_score,
    "score": _scoring.score,
    "reserve": _binding.reserve,
    "unreserve": _binding.unreserve,
    "permit": _binding.permit,
    "prebind": _binding.pre_bind,
    "bind": _binding.bind,
    "postbind": _binding.post_bind,
}
_AFTER_A_REFUSAL = {("prefilter", "postfilter"), ("reserve", "unreserve")}


@phase
def reach(cycle: Cycle, export: str, names: Sequence[str], *given: object) -> Sequence[str]:
    """Run a step, after the earlier ones that these nodes have not been through.

    Return the nodes that passed it. A refusal from Reserve on is in `cycle.status`, and the caller
    then reaches "unreserve". `given` is the pod to add or remove, or PostFilter's codes.
    """
    for step in ALL_HOOKS[export].after:
        cycle.step = step
        outcomes = cycle.passed.get(step)
        if outcomes is None:
            if _run(cycle, step, names) is names:
                continue
        elif names and all(map(outcomes.get, names)):
            continue
        elif new := list(filterfalse(outcomes.__contains__, names)):
            _run(cycle, step, new)
        if names and (step, export) not in _AFTER_A_REFUSAL:
            names = list(filter(cycle.passed[step].get, names))
            if not names:
                return names
    cycle.step = export
    return _run(cycle, export, names, *given)


@phase
def filter_nodes(cycle: Cycle, names: Iterable[str] | None = None, *, first: str = "") -> list[str]:
    """Return the feasible ones of these nodes, or of all. If `first` is one, try no other."""
    names = list(cycle.cluster.nodes if names is None else names)
    if first in cycle.cluster.nodes:
        reach(cycle, "prefilter", names)
        if cycle.allowed != set():
            cycle.excluded.pop(first, None)
            cycle.passed["prefilter"][first] = True
            if reach(cycle, "filter", [first]):
                return [first]
    return list(reach(cycle, "filter", names))


@phase
def score_nodes(cycle: Cycle, names: Sequence[str]) -> dict[str, int]:
    """Return the weighted total of each node. The caller has found them feasible."""
    for step in ("prescore", "score"):
        _run(cycle, step, names)
    return cycle.totals


def _run(cycle: Cycle, step: str, names: Sequence[str], *given: object) -> Sequence[str]:
    if step == "prescore":  # Each one replaces the last.
        cycle.passed.pop(step, None)
    earlier = cycle.passed.setdefault(step, {})
    passed: Sequence[str] = ()
    try:
        passed = _STEPS[step](cycle, names, *given)
    finally:
        outcomes = dict.fromkeys(names, len(passed) == len(names))
        if len(passed) < len(names):
            outcomes.update(zip(passed, repeat(True)))
        if earlier:
            earlier |= outcomes
        else:
            cycle.passed[step] = outcomes
    return passed


def end_wait(cycle: Cycle) -> list[str]:
    """Take a pod that was allowed as having passed Permit. Return its node."""
    cycle.status, cycle.wait = Verdict(), None
    node = cycle.pod.view.spec.node_name
    cycle.passed["permit"][node] = True
    return [node]
