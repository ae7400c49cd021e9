"""The rules that two runs of one cluster must decide alike."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from kubesched import Code
from kubesched_testing._contract._cases import (
    Breach,
    Difference,
    Facts,
    Run,
    chosen,
    decisions,
    difference,
    everything,
    placement,
    stopped,
)
from kubesched_testing._edits import edited
from kubesched_testing._harness import Harness
from kubesched_testing._results import Outcome

__tracebackhide__ = True

UNSTEADY = "; look for a use of the clock, of randomness, or of a module-level variable"

_T = TypeVar("_T")


def node_order(run: Run, outcomes: list[Outcome]) -> None:
    for nodes in _other_orders(run.nodes):
        other = run._replace(nodes=nodes)
        if found := _compare(run, outcomes, other, decisions):
            problem = f"{found.what} is {found.first}, but {found.second} with the nodes reordered"
            raise Breach(f"the plugin depends on the order of the nodes: {problem}", run, other)


def pod_order(run: Run, outcomes: list[Outcome]) -> None:
    """A watch brings pods in one order, and the list after a restart in another."""
    if not run.sees_pods or len({pod.spec.node_name for pod in run.existing}) == len(run.existing):
        return
    for existing in _other_orders(run.existing):
        other = run._replace(existing=existing)
        if found := _compare(run, outcomes, other, placement):
            problem = f"{found.what} is {found.first}, but {found.second} with them reordered"
            raise Breach(f"the plugin depends on the order of a node's pods: {problem}", run, other)


def restart(run: Run, outcomes: list[Outcome]) -> None:
    """A pod that this start of the plugin placed counts as one that it found on that node."""
    if not run.sees_pods or len(outcomes) < 2:
        return
    first, *later = outcomes
    if not first.node or any(call.status.code == Code.WAIT for call in first.calls):
        return
    annotations = {**run.pods[0].metadata.annotations, **first.annotations} or None
    placed = edited(
        run.pods[0], metadata={"annotations": annotations}, spec={"nodeName": first.node}
    )
    other = run._replace(pods=run.pods[1:], existing=[*run.existing, placed])
    if found := _first_difference(other, later, other.outcomes(), placement):
        require_steady(run, outcomes)
        raise Breach(
            f"a restart changes the plugin's decisions: {found.what} is {found.first} after it"
            f' placed "{placed.metadata.name}", but {found.second} if it starts with that pod in'
            " place; keep what it derives from a node's pods with node_info.cached, and what it"
            " chose for a pod with handle.annotate",
            run,
            other,
        )


def in_wasm(run: Run, outcomes: list[Outcome], twin: Harness) -> None:
    other = run._replace(plugin=twin)
    if found := _compare(run, outcomes, other, everything):
        native, wasm = (found.first, found.second) if twin.wasm else (found.second, found.first)
        problem = f"{found.what} is {native} natively, but {wasm} in wasm"
        raise Breach(f"wasm differs from native: {problem}", run, other)


def require_steady(run: Run, outcomes: list[Outcome]) -> None:
    """Before a difference is blamed on anything else."""
    if found := _first_difference(run, outcomes, run.outcomes(), placement):
        problem = f"{found.what} is {found.first}, and then {found.second}{UNSTEADY}"
        raise Breach(f"the same cluster gives different results: {problem}", run)


def _other_orders(items: Sequence[_T]) -> Iterator[Sequence[_T]]:
    if len(items) > 1:
        yield items[::-1]
    if len(items) > 2:  # Reversing keeps the middle, and every item's neighbours.
        yield [*items[1:], items[0]]


def _compare(
    run: Run, outcomes: list[Outcome], other: Run, facts: Callable[[Outcome], Facts]
) -> Difference | None:
    if found := _first_difference(run, outcomes, other.outcomes(), facts):
        require_steady(run, outcomes)
    return found


def _first_difference(
    run: Run, ours: list[Outcome], theirs: list[Outcome], facts: Callable[[Outcome], Facts]
) -> Difference | None:
    for pod, one, other in zip(run.pods, ours, theirs, strict=True):
        if found := difference(pod, facts(one), facts(other)):
            return found
        # A tie goes to the first node and an error ends the search, so from here on a plugin
        # with a memory has been told different things.
        if chosen(one) != chosen(other) or (facts is decisions and stopped(one)):
            break
    return None
