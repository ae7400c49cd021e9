"""Tries each rule on generated clusters, and reports the smallest breach."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from kubesched_testing._contract import _preempting, _reusing, _sameness, _undoing
from kubesched_testing._contract._cases import Breach, Run
from kubesched_testing._contract._replay import report
from kubesched_testing._edits import edited
from kubesched_testing._failures import PluginFailure
from kubesched_testing._harness import Harness

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

    from kubesched_testing.strategies import Cluster

__tracebackhide__ = True

_RULES = {
    "node_order": _sameness.node_order,
    "pod_order": _sameness.pod_order,
    "unreserve": _undoing.unreserve,
    "remove_pod": _undoing.remove_pod,
    "restart": _sameness.restart,
    "preemption": _preempting.preemption,
}
"""By the name that `skip` takes."""


def check_contract(
    plugin: Harness,
    clusters: "SearchStrategy[Cluster] | None" = None,
    *,
    wasm: bool | None = None,
    max_examples: int | None = None,
    skip: Collection[str] = (),
) -> None:
    """Raise `PluginFailure`, with a small cluster and how to replay it, if a rule is broken.

    The plugin must raise no exception, answer only legal codes, give final scores from 0 to 100,
    and not depend on the order of the nodes. `unreserve` must undo `reserve`, and `add_pod` must
    undo `remove_pod`. If it watches pods, neither their order nor a restart may change a decision.
    Pods that give one key to `handle.reuse_results` must get the same results.
    If it preempts, each victim must be on its node, and no two pods may evict each other for ever.
    With `wasm`, which `pytest --wasm` implies, the built module must also do what the source does.
    `max_examples` defaults to hypothesis's setting.

    `skip` names the rules that do not apply to this plugin, from "node_order", "pod_order",
    "unreserve", "remove_pod", "restart" and "preemption". A failure says which rule found it.
    """
    from kubesched_testing import strategies  # noqa: I001 - First, to say how to get hypothesis.
    from hypothesis import HealthCheck, Phase, given, settings
    from hypothesis.errors import Flaky

    skipped = {skip} if isinstance(skip, str) else set(skip)
    if unknown := skipped - _RULES.keys():
        raise ValueError(f"skip has {min(unknown, key=str)!r}; the rules are {', '.join(_RULES)}")
    with plugin.start():  # A wrong configuration needs no search.
        twin = plugin._twin() if (plugin.wasm if wasm is None else wasm) else None
    breaches: list[Breach] = []
    if clusters is None:
        bare = Run(plugin, (), ())
        meets_others = bare.sees_pods or bare.has("removepod")
        clusters = strategies.clusters() if meets_others else strategies.clusters(max_existing=0)

    @settings(
        max_examples=settings().max_examples if max_examples is None else max_examples,
        database=None,  # Its key would be this function, whatever the plugin.
        deadline=None,
        phases=[phase for phase in settings().phases if phase is not Phase.explain],
        report_multiple_bugs=False,
        suppress_health_check=[HealthCheck.too_slow],
    )
    @given(clusters)
    def search(cluster: strategies.Cluster) -> None:
        # In the saved manifest, having a node is what tells an existing pod.
        pods = [edited(x, spec={"nodeName": None}) if x.spec.node_name else x for x in cluster.pods]
        try:
            _check(
                Run(plugin, cluster.nodes, pods, cluster.existing, cluster.objects), twin, skipped
            )
        except Breach as breach:
            breaches[:] = [breach]
            raise

    try:
        search()
    except Breach as smallest:
        breach, problem = smallest, str(smallest)
    except Flaky:
        if not breaches:
            raise
        breach = breaches[0]
        problem = f"{breach}\nIt does not fail every time{_sameness.UNSTEADY}"
    else:
        return
    if breach.rule:
        problem += f'\nIf this rule does not apply to the plugin, pass skip=["{breach.rule}"].'
    frames = breach.__cause__.__traceback__ if breach.__cause__ else None
    raise PluginFailure(f"{problem}\n\n{report(breach.runs)}").with_traceback(frames)


def _check(run: Run, twin: Harness | None, skipped: Collection[str]) -> None:
    outcomes = run.outcomes()
    _reusing.complete_key(run)
    for name, rule in _RULES.items():
        try:
            if name not in skipped:
                rule(run, outcomes)
        except Breach as breach:
            breach.rule = name
            raise
    if twin:
        _sameness.in_wasm(run, outcomes, twin)
