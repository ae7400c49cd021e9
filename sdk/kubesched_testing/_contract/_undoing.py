"""The rules about hooks that take something back, which no whole cycle need reach."""

from kubesched import Code, Node, Pod
from kubesched_testing._contract._cases import Breach, Run, Step, chosen, difference, placement
from kubesched_testing._contract._sameness import require_steady
from kubesched_testing._results import Call, Outcome

__tracebackhide__ = True


def unreserve(run: Run, outcomes: list[Outcome]) -> None:
    """Check that the next pod fares as if the first had been filtered, and had never won a node.

    A plugin that cannot see pods may rightly remember its choices, as one that takes the nodes in
    turn does. Such a plugin breaks the rule only if the next pod is left with no node.
    """
    if not outcomes or not any(call.hook == "reserve" for call in outcomes[0].calls):
        return
    if not run.has("reserve"):
        return
    pod, following, node = run.pods[0], run.pods[-1], _node(run, chosen(outcomes[0]))
    before: list[Step] = [("pre_filter", pod)] if run.has("prefilter") else []
    if run.has("filter"):
        before.append(("filter", pod, node))
    undone: list[Step] = [("reserve", pod, node), ("unreserve", pod, node)]
    tried = run._replace(steps=[*before, *undone, ("schedule", following)])
    spared = run._replace(steps=[*before, ("schedule", following)])
    after, without = (each.answers()[-1] for each in (tried, spared))
    if not run.sees_pods and (after.node or not without.node):
        return
    if found := difference(following, placement(after), placement(without)):
        require_steady(run, outcomes)
        raise Breach(
            f"unreserve does not undo reserve: {found.what} is {found.second}, but {found.first}"
            f' after "{pod.metadata.name}" was reserved and unreserved on "{node.metadata.name}"',
            tried,
            spared,
        )


def remove_pod(run: Run, outcomes: list[Outcome]) -> None:
    """Preemption takes pods off a node, filters, and puts back those that can stay."""
    if not outcomes or not run.has("removepod"):
        return
    for victim in run.existing:
        refusal = outcomes[0].rejected.get(victim.spec.node_name)
        hopeless = refusal is not None and refusal.code == Code.UNSCHEDULABLE_AND_UNRESOLVABLE
        if not hopeless and victim.status.phase not in ("Succeeded", "Failed"):
            _preempt(run, outcomes, victim)


def _preempt(run: Run, outcomes: list[Outcome], victim: Pod) -> None:
    pod, node = run.pods[0], _node(run, victim.spec.node_name)
    ask: list[Step] = [("filter", pod, node)] if run.has("filter") else []
    off, back = ((hook, pod, victim, node) for hook in ("remove_pod", "add_pod"))
    tried = run._replace(steps=[*ask, off, *ask, back, *ask])
    calls: list[Call] = tried.answers()
    for call in calls:
        code = call.status.code
        if call.hook in ("remove_pod", "add_pod") and code not in (Code.SUCCESS, Code.ERROR):
            raise Breach(f"{call.hook} cannot answer {call.status!r}", tried)
    if (
        any(call.hook == "pre_filter" or call.status.code == Code.ERROR for call in calls)
        or not ask
    ):
        return
    at_first, without, at_last = map(_verdict, calls[::2])
    what = f'pod "{pod.metadata.name}" on "{node.metadata.name}" is'
    name = f'"{victim.metadata.name}"'
    if run.sees_pods:
        others = [each for each in run.existing if each is not victim]
        gone = run._replace(existing=others, steps=ask)
        (call,) = gone.answers()
        if call.status.code != Code.ERROR and _verdict(call) != without:
            require_steady(run, outcomes)
            problem = f"{what} {without} after {name} is removed, but {_verdict(call)} without it"
            raise Breach(f"remove_pod does not free what a pod holds: {problem}", tried, gone)
    if at_first != at_last:
        require_steady(run, outcomes)
        problem = f"{what} {at_first}, but {at_last} after {name} is removed and added again"
        raise Breach(f"add_pod does not undo remove_pod: {problem}", tried)


def _verdict(call: Call) -> str:
    """Skip is from `pre_filter`, and passes every node."""
    return "feasible" if call.status.code in (Code.SUCCESS, Code.SKIP) else "refused"


def _node(run: Run, name: str | None) -> Node:
    return next(node for node in run.nodes if node.metadata.name == name)
