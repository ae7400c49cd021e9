"""What the rules run, and what they compare of the results."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from kubesched import Code, Node, Pod
from kubesched_testing._failures import PluginFailure
from kubesched_testing._harness import Harness
from kubesched_testing._objects import Manifest
from kubesched_testing._results import Outcome
from kubesched_testing._session import Session

__tracebackhide__ = True

Facts = dict[str, object]
"""What must not differ, by a description such as 'the score of "n1"'."""

Step = tuple[str, *tuple[Pod | Node, ...]]
"""A method of a session, and its arguments."""


class Run(NamedTuple):
    plugin: Harness
    nodes: Sequence[Node]
    pods: Sequence[Pod]
    existing: Sequence[Pod] = ()
    objects: Sequence[Manifest] = ()
    steps: Sequence[Step] = ()
    """If there are any, they are what is run, and the pods are not scheduled in turn."""
    command: Sequence[str] = ("run", "--explain")
    """The `kubesched` command that replays it, and that command's flags."""

    def outcomes(self) -> list[Outcome]:
        with self._blamed():
            return self.plugin.schedule_all(
                self.pods, self.nodes, existing=self.existing, objects=self.objects
            )

    def answers(self) -> list[Any]:
        with self.session() as session:
            return [getattr(session, method)(*arguments) for method, *arguments in self.steps]

    @contextmanager
    def session(self) -> Iterator[Session]:
        with (
            self._blamed(),
            self.plugin.start(self.nodes, existing=self.existing, objects=self.objects) as session,
        ):
            yield session

    def has(self, export: str) -> bool:
        return export in (self.plugin._guest().implemented or ())

    @property
    def sees_pods(self) -> bool:
        return any(watch.kind == "Pod" for watch in self.plugin._guest().watches)

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except PluginFailure as failure:
            problem = f"in wasm, {failure}" if self.plugin.wasm else str(failure)
            raise Breach(problem, self) from failure


class Breach(Exception):
    def __init__(self, problem: str, *runs: Run) -> None:
        super().__init__(problem)
        self.runs = runs
        self.rule = ""
        """The name of the rule that found it, if that rule can be skipped."""


class Difference(NamedTuple):
    what: str
    first: str
    second: str


def difference(pod: Pod, first: Facts, second: Facts) -> Difference | None:
    for what in {**first, **second}:
        if first.get(what) != second.get(what):
            values = repr(first.get(what)), repr(second.get(what))
            return Difference(f'for pod "{pod.metadata.name}", {what}', *values)
    return None


def chosen(outcome: Outcome) -> str | None:
    """Return the node that won, whether or not the pod was then bound."""
    return max(outcome.feasible, key=lambda name: outcome.scores.get(name, 0), default=None)


def stopped(outcome: Outcome) -> bool:
    """Return whether `Status.error` ended filtering or scoring."""
    early = ("pre_filter", "add_pod", "filter", "pre_score", "score")
    return any(call.status.code == Code.ERROR and call.hook in early for call in outcome.calls)


def decisions(outcome: Outcome) -> Facts:
    """Return what was decided before a node won."""
    if stopped(outcome):
        return {"the status code": Code.ERROR}
    return {
        "the status code": None,
        **{f'the verdict on "{name}"': "feasible" for name in outcome.feasible},
        **{f'the verdict on "{name}"': status for name, status in outcome.rejected.items()},
        **{f'the score of "{name}"': score for name, score in outcome.scores.items()},
        "the nominated node": outcome.nominated_node,
    }


def placement(outcome: Outcome) -> Facts:
    """Reasons and annotations are left out: they may well hold a time or a serial number."""
    return {**decisions(outcome), "the final code": outcome.status.code}


def everything(outcome: Outcome) -> Facts:
    """Log lines are left out: they may well hold a time."""
    return {
        **decisions(outcome),
        "the status": outcome.status,
        "the map of annotations": outcome.annotations,
        "the list of events": outcome.events,
        "the list of answers": [(call.hook, call.status, call.score) for call in outcome.calls],
    }
