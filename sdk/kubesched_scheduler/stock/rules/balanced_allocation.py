"""NodeResourcesBalancedAllocation prefers nodes whose resources would be equally full."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from operator import add

from kubesched import MAX_NODE_SCORE
from kubesched_scheduler.stock._census import Host
from kubesched_scheduler.stock._resources import is_scored, requested
from kubesched_scheduler.stock._rule import SCORING, Facts, Rule, Scores, read_all
from kubesched_scheduler.stock._template import Candidate
from kubesched_scheduler.stock._version import Version


class NodeResourcesBalancedAllocation(Rule):
    @staticmethod
    def facts(version: Version) -> Facts:
        return Facts(SCORING)

    def scores(self, pod: Candidate, names: Sequence[str]) -> Scores | None:
        amounts = pod.template.needs.requests
        asked = tuple(
            (resource, amounts.get(resource, 0))
            for resource in self.settings.balanced_resources
            if is_scored(resource, amounts.get(resource, 0))
        )
        # Pods that request nothing change no balance, so they would all go to one node.
        if not any(amount for _, amount in asked):
            return None
        return read_all(self.memos.per_host((self.name, asked), partial(_score, asked)), names)


def _score(asked: tuple[tuple[str, int], ...], host: Host) -> int:
    allocatable, used = host.site.allocatable, host.total(requested)
    shares = [
        min((used.get(resource, 0) + amount) / capacity, 1)
        for resource, amount in asked
        if (capacity := allocatable.get(resource))
    ]
    return int((1 - _deviation(shares)) * MAX_NODE_SCORE)


def _deviation(shares: list[float]) -> float:
    """Return the standard deviation, with the scheduler's own rounding errors.

    `sum` and `statistics` round more carefully, which can change the truncated score by one.
    """
    if len(shares) <= 2:
        return abs(shares[0] - shares[-1]) / 2 if shares else 0
    mean = reduce(add, shares) / len(shares)
    squares: float = reduce(add, [(share - mean) * (share - mean) for share in shares])
    return math.sqrt(squares / len(shares))
