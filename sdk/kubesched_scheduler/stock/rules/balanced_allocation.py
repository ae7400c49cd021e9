"""NodeResourcesBalancedAllocation prefers nodes whose resources would be equally full.

Before 1.36 it scores a node's balance with the pod. From then on it scores the change that the pod
makes: 75 for none, more for a better balance, and less for a worse one.
"""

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

_HALF = MAX_NODE_SCORE // 2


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
        return read_all(self.memos.per_host((self.name, asked), partial(self._score, asked)), names)

    def _score(self, asked: tuple[tuple[str, int], ...], host: Host) -> int:
        allocatable, used = host.site.allocatable, host.total(requested(self.version))
        before, after = [], []
        for resource, amount in asked:
            if capacity := allocatable.get(resource):
                taken = used.get(resource, 0)
                before.append(min(taken / capacity, 1))
                after.append(min((taken + amount) / capacity, 1))
        if self.version < (1, 36):
            return _balance(after)
        return _HALF + (_HALF + _balance(after) - _balance(before)) // 2


def _balance(shares: list[float]) -> int:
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
