"""The two ways in which Kubernetes' own plugins bring raw scores into 0..100."""

from collections.abc import MutableMapping

from kubesched._objects.status import MAX_NODE_SCORE


def normalize_default(scores: MutableMapping[str, int], *, reverse: bool = False) -> None:
    """Scale scores in place so that the highest becomes 100, or with `reverse`, 0.

    Scores must not be negative; `normalize_min_max` takes those that may be.
    """
    highest = max(scores.values(), default=0)
    for name, score in scores.items():
        if highest <= 0:
            scores[name] = MAX_NODE_SCORE if reverse else score
            continue
        # Go's division truncates where Python's floors.
        scaled = MAX_NODE_SCORE * abs(score) // highest * (-1 if score < 0 else 1)
        scores[name] = MAX_NODE_SCORE - scaled if reverse else scaled


def normalize_min_max(scores: MutableMapping[str, int]) -> None:
    """Scale scores in place so that the lowest becomes 0 and the highest 100; if equal, all 0."""
    lowest = min(scores.values(), default=0)
    spread = max(scores.values(), default=0) - lowest
    for name, score in scores.items():
        # In floating point, as InterPodAffinity does it: 29 of 100 comes out as 28 there too.
        scores[name] = int(MAX_NODE_SCORE * ((score - lowest) / spread)) if spread else 0
