"""The two ways in which Kubernetes' own plugins bring raw scores into 0..100."""

from collections.abc import MutableMapping

from kubesched._objects.status import MAX_NODE_SCORE


def normalize_default(scores: MutableMapping[str, int], *, reverse: bool = False) -> None:
    """Scale scores in place so that the highest becomes 100, or 0 if `reverse` is true.

    Scores must not be negative. If they may be, use `normalize_min_max`.
    """
    distinct = set(scores.values())
    highest = max(distinct, default=0)
    if highest > 0:
        # Go's division truncates where Python's floors.
        scaled = {
            score: MAX_NODE_SCORE * abs(score) // highest * (-1 if score < 0 else 1)
            for score in distinct
        }
        if reverse:
            scaled = {score: MAX_NODE_SCORE - value for score, value in scaled.items()}
        replace_scores(scores, scaled)
    elif reverse:
        scores.update(dict.fromkeys(scores, MAX_NODE_SCORE))


def normalize_min_max(scores: MutableMapping[str, int]) -> None:
    """Scale scores in place so that the lowest becomes 0 and the highest becomes 100.

    If all scores are equal, they all become 0.
    """
    distinct = set(scores.values())
    lowest = min(distinct, default=0)
    spread = max(distinct, default=0) - lowest or 1
    # In floating point, as InterPodAffinity does it: 29 of 100 comes out as 28 there too.
    replace_scores(
        scores, {each: int(MAX_NODE_SCORE * ((each - lowest) / spread)) for each in distinct}
    )


def replace_scores(scores: MutableMapping[str, int], scaled: dict[int, int]) -> None:
    """Replace each score by its scaled value, without running the interpreter for each node."""
    scores.update(zip(list(scores), list(map(scaled.__getitem__, scores.values())), strict=True))
