"""Searches for a cluster in which a plugin breaks a rule that every plugin must keep."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from kubesched import Code, Node
from kubesched_testing._failures import PluginFailure
from kubesched_testing._harness import Harness
from kubesched_testing._replay import Run, report
from kubesched_testing._results import Outcome

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

    from kubesched_testing.strategies import Cluster

__tracebackhide__ = True

_UNSTEADY = "; look for a use of the clock, of randomness, or of a module-level variable"

_Facts = dict[str, object]
"""What must not differ, by a description such as 'the score of "n1"'."""


class _Breach(Exception):
    def __init__(self, problem: str, *runs: Run) -> None:
        super().__init__(problem)
        self.runs = runs


def check_contract(
    plugin: Harness,
    clusters: "SearchStrategy[Cluster] | None" = None,
    *,
    wasm: bool | None = None,
    max_examples: int | None = None,
) -> None:
    """Raise `PluginFailure`, with a small manifest and its command, if the plugin breaks a rule.

    It must raise no exception, answer only legal codes, give final scores from 0 to 100, and not
    depend on the order of the nodes. With `wasm`, which `pytest --wasm` implies, the built module
    must also do what the source does. `max_examples` defaults to hypothesis's setting.
    """
    from kubesched_testing import strategies  # noqa: I001 - First, to say how to get hypothesis.
    from hypothesis import HealthCheck, Phase, given, settings
    from hypothesis.errors import Flaky

    with plugin.start():  # A wrong configuration needs no search.
        twin = plugin._twin() if (plugin.wasm if wasm is None else wasm) else None
    breaches: list[_Breach] = []

    @settings(
        max_examples=settings().max_examples if max_examples is None else max_examples,
        database=None,  # Its key would be this function, whatever the plugin.
        deadline=None,
        phases=[phase for phase in settings().phases if phase is not Phase.explain],
        report_multiple_bugs=False,
        suppress_health_check=[HealthCheck.too_slow],
    )
    @given(strategies.clusters() if clusters is None else clusters)
    def search(cluster: strategies.Cluster) -> None:
        try:
            _check(Run(plugin, cluster.nodes, cluster.pods), twin)
        except _Breach as breach:
            breaches[:] = [breach]
            raise

    try:
        search()
    except _Breach as smallest:
        breach, problem = smallest, str(smallest)
    except Flaky:
        if not breaches:
            raise
        breach, problem = breaches[0], f"{breaches[0]}\nIt does not fail every time{_UNSTEADY}"
    else:
        return
    frames = breach.__cause__.__traceback__ if breach.__cause__ else None
    raise PluginFailure(f"{problem}\n\n{report(breach.runs)}").with_traceback(frames)


def _check(run: Run, twin: Harness | None) -> None:
    outcomes = _outcomes(run)
    for nodes in _other_orders(run.nodes):
        other = run._replace(nodes=nodes)
        if found := _difference(run, outcomes, _outcomes(other), _decisions):
            _require_steady(run, outcomes)
            what, first, second = found
            problem = f"{what} is {first}, but {second} with the nodes reordered"
            raise _Breach(f"the plugin depends on the order of the nodes: {problem}", run, other)
    if twin:
        other = run._replace(plugin=twin)
        if found := _difference(run, outcomes, _outcomes(other), _everything):
            _require_steady(run, outcomes)
            what, first, second = found
            native, wasm = (first, second) if twin.wasm else (second, first)
            problem = f"{what} is {native} natively, but {wasm} in wasm"
            raise _Breach(f"wasm differs from native: {problem}", run, other)


def _outcomes(run: Run) -> list[Outcome]:
    try:
        return run.plugin.schedule_all(run.pods, run.nodes)
    except PluginFailure as failure:
        raise _Breach(f"in wasm, {failure}" if run.plugin.wasm else str(failure), run) from failure


def _require_steady(run: Run, outcomes: list[Outcome]) -> None:
    if found := _difference(run, outcomes, _outcomes(run), _decisions):
        what, first, second = found
        problem = f"{what} is {first}, and then {second}{_UNSTEADY}"
        raise _Breach(f"the same cluster gives different results: {problem}", run)


def _other_orders(nodes: Sequence[Node]) -> Iterator[Sequence[Node]]:
    if len(nodes) > 1:
        yield nodes[::-1]
    if len(nodes) > 2:  # Reversing keeps the middle, and every node's neighbours.
        yield [*nodes[1:], nodes[0]]


def _difference(
    run: Run, ours: list[Outcome], theirs: list[Outcome], facts: Callable[[Outcome], _Facts]
) -> tuple[str, str, str] | None:
    """Return the first fact that differs, and its two values."""
    for pod, one, other in zip(run.pods, ours, theirs, strict=True):
        first, second = facts(one), facts(other)
        for what in {**first, **second}:
            if first.get(what) != second.get(what):
                values = repr(first.get(what)), repr(second.get(what))
                return f'for pod "{pod.metadata.name}", {what}', *values
        # A tie goes to the first node and an error ends the search, so from here on a plugin
        # with a memory has been told different things.
        if _chosen(one) != _chosen(other) or (facts is _decisions and _stopped(one)):
            break
    return None


def _chosen(outcome: Outcome) -> str | None:
    return max(outcome.feasible, key=lambda name: outcome.scores.get(name, 0), default=None)


def _stopped(outcome: Outcome) -> bool:
    """Return whether `Status.error` ended filtering or scoring."""
    early = ("pre_filter", "add_pod", "filter", "pre_score", "score")
    return any(call.status.code == Code.ERROR and call.hook in early for call in outcome.calls)


def _decisions(outcome: Outcome) -> _Facts:
    if _stopped(outcome):
        return {"the status code": Code.ERROR}
    return {
        "the status code": None,
        **{f'the verdict on "{name}"': "feasible" for name in outcome.feasible},
        **{f'the verdict on "{name}"': status for name, status in outcome.rejected.items()},
        **{f'the score of "{name}"': score for name, score in outcome.scores.items()},
        "the nominated node": outcome.nominated_node,
    }


def _everything(outcome: Outcome) -> _Facts:
    """Log lines are left out: they may well hold a time."""
    return {
        **_decisions(outcome),
        "the status": outcome.status,
        "the list of events": outcome.events,
        "the list of answers": [(call.hook, call.status, call.score) for call in outcome.calls],
    }
