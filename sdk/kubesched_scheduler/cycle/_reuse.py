"""`handle.reuse_scores`: among pods that give one key, only a node that changed is scored again."""

from collections.abc import Callable, Sequence

from kubesched_scheduler.cycle._state import Cycle, CycleFailed
from kubesched_scheduler.plugins import Plugin


def reusing(
    cycle: Cycle,
    plugin: Plugin,
    names: Sequence[str],
    score: Callable[[Sequence[str]], dict[str, int]],
) -> dict[str, int]:
    """Return `score(names)`. A traced cycle calls it for every node, and so checks the key."""
    cluster, key = cycle.cluster, cycle.score_keys.get(plugin.name)
    # A pod that has a node is hidden from it, so that node is not as its version says.
    if key is None or cycle.pod.uid in cluster.pods:
        return score(names)
    kept = plugin.kept_scores(key, cluster)
    if len(kept) > 2 * len(cluster.nodes):
        kept.clear()  # Most are of versions that will not come again.
    scores = {name: kept.get(cluster.version(name)) for name in names}
    stale = names if cycle.trace else [name for name, old in scores.items() if old is None]
    for name, fresh in score(stale).items():
        if scores[name] not in (None, fresh):
            raise CycleFailed(
                plugin.name,
                f'plugin "{plugin.name}" gives node "{name}" a score of {fresh}, and gave it'
                f" {scores[name]} for an earlier pod with the same key for handle.reuse_scores; put"
                " in the key all that score reads, beside that node, its pods and watched objects",
            )
        kept[cluster.version(name)] = scores[name] = fresh
    return scores  # type: ignore[return-value]  # No None is left.
