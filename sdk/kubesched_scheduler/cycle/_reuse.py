"""`handle.reuse_results` and `handle.reuse_scores`: pods that give one key share their results.

A hook is then called only for the nodes that have changed since it judged them for that key. A
traced cycle calls it for every node, and fails if an answer differs from the one that was kept.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import compress, repeat
from operator import is_

from kubesched_host.records import Verdict
from kubesched_scheduler.cycle._state import Cycle, CycleFailed
from kubesched_scheduler.plugins import Call, Plugin

_PASSED = Verdict()


def filter_reusing(
    cycle: Cycle, plugin: Plugin, names: Sequence[str]
) -> tuple[dict[str, int], dict[str, Verdict], Call | None]:
    """Return what `cycle.call_each(plugin, "filter", names)` does."""
    cluster, key = cycle.cluster, plugin.kept.key
    # A pod that has a node is hidden from it, so that node is not as its version says.
    if key is None or cycle.pod.uid in cluster.pods:
        return cycle.call_each(plugin, "filter", names)
    kept = plugin.kept.results(key, cluster).verdicts
    verdicts = dict(zip(names, map(kept.get, map(cluster.version, names)), strict=True))
    stale = names if cycle.trace else _having(verdicts, None)
    passed, rejections, failed = cycle.call_each(plugin, "filter", stale)
    if failed:
        return passed, rejections, failed
    if not cycle.trace:
        plugin.kept.unfiltered.update(_having(verdicts, _PASSED))
    for name in stale:
        fresh, old = rejections.get(name, _PASSED), verdicts[name]
        if old is not None and old != fresh:
            difference = f"the verdict {_shown(fresh)}, and gave it {_shown(old)}"
            raise _wrong_key(plugin, name, difference, "reuse_results", "filter")
        kept[cluster.version(name)] = verdicts[name] = fresh
    rejections = {name: each for name, each in verdicts.items() if each and each is not _PASSED}
    return dict.fromkeys(_having(verdicts, _PASSED), 0), rejections, None


def reusing(
    cycle: Cycle,
    plugin: Plugin,
    names: Sequence[str],
    score: Callable[[Sequence[str]], dict[str, int]],
) -> dict[str, int]:
    """Return `score(names)`. A key from `pre_score` takes the place of one from `pre_filter`."""
    cluster, own_key = cycle.cluster, cycle.score_keys.get(plugin.name)
    key = own_key or plugin.kept.key
    if key is None or cycle.pod.uid in cluster.pods:
        return score(names)
    kept = plugin.kept.results(key, cluster).scores
    scores = dict(zip(names, map(kept.get, map(cluster.version, names)), strict=True))
    for name, fresh in score(names if cycle.trace else _having(scores, None)).items():
        if scores[name] not in (None, fresh):
            difference = f"a score of {fresh}, and gave it {scores[name]}"
            method = "reuse_scores" if own_key else "reuse_results"
            raise _wrong_key(plugin, name, difference, method, "score")
        kept[cluster.version(name)] = scores[name] = fresh
    return scores  # type: ignore[return-value]  # No None is left.


def _having(results: Mapping[str, object], value: object) -> list[str]:
    return list(compress(results, map(is_, results.values(), repeat(value))))


def _shown(verdict: Verdict) -> str:
    return f"{verdict.name} ({verdict.reason})" if verdict.reason else verdict.name


def _wrong_key(plugin: Plugin, node: str, difference: str, method: str, hook: str) -> CycleFailed:
    return CycleFailed(
        plugin.name,
        f'plugin "{plugin.name}" gives node "{node}" {difference} for an earlier pod with the same'
        f" key for handle.{method}; put in the key everything that {hook} reads, other than that"
        " node, its pods and the watched objects",
    )
