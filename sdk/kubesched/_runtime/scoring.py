"""Scores and normalizes all feasible nodes inside `prescore`.

The host passes the result of its `normalizescore` export through a Go map and copies it back by
position, so scores would land on the wrong nodes. `score` serves these results instead.
"""

from collections.abc import Callable
from typing import NoReturn

from kubesched._objects.status import Status
from kubesched._runtime import failure as _failure
from kubesched._runtime import log as _log
from kubesched._runtime import results as _results
from kubesched._runtime.cycle import Cycle
from kubesched._runtime.nodes import FeasibleNodes, NodeInfo
from kubesched._runtime.results import AnyHook

renew: Callable[[], None] = lambda: None  # noqa: E731
"""Whatever limits a call's time replaces this, to hear that another call of a hook begins."""


def score_all(
    cycle: Cycle, nodes: FeasibleNodes, score: AnyHook, normalize: AnyHook, log: _log.Log
) -> dict[str, int]:
    state, pod = cycle.state, cycle.pod
    scores: dict[str, int] = {}
    for node_info in nodes:
        renew()
        try:
            result = score(state, pod, node_info)
            if type(result) is not int:
                if isinstance(result, Status):
                    _require_success(score, result, f' for the node "{node_info.name}"')
                    result = 0
                result = _results.integer(score, result)
        except BaseException as error:
            _failure.blame(error, "score", node_info.name)
            raise
        scores[node_info.name] = result
    log.raw_scores(scores)
    names = list(scores)
    renew()
    try:
        result = normalize(state, pod, scores)
        if result is not None:
            expected = "a Status or None, and change scores in place"
            _require_success(normalize, _results.checked_status(normalize, result, expected), "")
        return _results.normalized(normalize, names, scores)
    except BaseException as error:
        _failure.blame(error, "normalize_score")
        raise


def unseen(state: object, pod: object, node_info: NodeInfo) -> NoReturn:
    """Stands in for `score`, which the export calls only for a node that has no result."""
    raise _failure.ContractError(
        f'PreScore did not see the node "{node_info.name}", and normalize_score runs there; enable'
        " the plugin under multiPoint, and do not disable it at preScore"
    )


def _require_success(hook: AnyHook, status: Status, where: str) -> None:
    """The scheduler takes any other code from these hooks as an error, Skip included."""
    if status.code:
        raise _results.broken(hook, f"returned {status!r}{where}")
