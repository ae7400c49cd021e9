"""PreScore, Score and NormalizeScore."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import repeat
from operator import add, mul

from kubesched import MAX_NODE_SCORE
from kubesched_host.records import SKIP, SUCCESS
from kubesched_scheduler.cycle._reuse import reusing
from kubesched_scheduler.cycle._state import Cycle, CycleFailed
from kubesched_scheduler.plugins import Plugin
from kubesched_scheduler.stock import ScoreFailed

_LEGAL = frozenset(range(MAX_NODE_SCORE + 1))


def pre_score(cycle: Cycle, names: Sequence[str]) -> Sequence[str]:
    cycle.unscored.clear()
    for plugin in cycle.profile.at("preScore"):
        call = cycle.call(plugin, "prescore", nodes=names)
        cycle.score_keys[plugin.name] = call.score_key
        if call.code == SKIP:
            cycle.unscored.add(plugin.name)
        elif call.code != SUCCESS:
            raise CycleFailed.during(call, f'running PreScore plugin "{plugin.name}"')
    return names


def score(cycle: Cycle, names: Sequence[str]) -> Sequence[str]:
    """Fill `cycle.scores` and `cycle.totals`. The stock scores come after the plugins'."""
    plugins = [plugin for plugin in cycle.profile.at("score") if plugin.name not in cycle.unscored]
    scores = {
        plugin.name: reusing(cycle, plugin, names, partial(_score, cycle, plugin))
        for plugin in plugins
    }
    for plugin in plugins:
        if "normalizescore" in plugin.guest.exports:
            scores[plugin.name] = _normalize(cycle, plugin, scores[plugin.name])
    for plugin in plugins:
        _check_range(plugin, scores[plugin.name])
    if cycle.fit and cycle.stock_scores:
        try:
            stock = cycle.fit.scores(cycle.pod, names)
        except ScoreFailed as failure:
            raise CycleFailed(failure.plugin, str(failure)) from failure
        scores |= {name: given for name, given in stock.items() if name not in scores}
    cycle.scores, cycle.totals = scores, _totals(cycle, scores, names)
    return names


def _totals(
    cycle: Cycle, scores: dict[str, dict[str, int]], names: Sequence[str]
) -> dict[str, int]:
    """Return each node's weighted sum. Every plugin's scores are in the order of `names`."""
    totals: Iterable[int] | None = None
    for plugin, by_node in scores.items():
        weight = cycle.weight(plugin)
        weighted = by_node.values() if weight == 1 else map(mul, by_node.values(), repeat(weight))
        totals = weighted if totals is None else map(add, totals, weighted)
    return dict.fromkeys(names, 0) if totals is None else dict(zip(names, totals, strict=True))


def _check_range(plugin: Plugin, scores: dict[str, int]) -> None:
    if not _LEGAL.issuperset(scores.values()):
        name, score = next(each for each in scores.items() if each[1] not in _LEGAL)
        raise CycleFailed(
            plugin.name,
            f'plugin "{plugin.name}" returns an invalid score {score} for node "{name}", '
            f"it should be in the range of [0, {MAX_NODE_SCORE}] after normalizing",
        )


def _score(cycle: Cycle, plugin: Plugin, names: Sequence[str]) -> dict[str, int]:
    scores, _, failed = cycle.call_each(plugin, "score", names)
    if failed:
        context = f'running Score plugins: plugin "{plugin.name}" failed on node "{failed.node}"'
        raise CycleFailed.during(failed, context)
    return scores


def _normalize(cycle: Cycle, plugin: Plugin, scores: dict[str, int]) -> dict[str, int]:
    call = cycle.call(plugin, "normalizescore", values=scores)
    context = f'running Normalize on Score plugins: plugin "{plugin.name}" failed'
    if call.code != SUCCESS:
        raise CycleFailed.during(call, context)
    if call.normalized is None:
        return scores
    if call.normalized.keys() != scores.keys():
        problem = f"it returned scores for other nodes than the {len(scores)} that it was given"
        raise CycleFailed(plugin.name, f"{context}: {problem}")
    if len(set(call.normalized.values())) > 1:
        cycle.warn(call, "returns normalized scores, which the real host gives to the wrong nodes")
    return {name: call.normalized[name] for name in scores}
