"""How many more pods each PodDisruptionBudget lets go.

https://kubernetes.io/docs/concepts/workloads/pods/disruptions/#pod-disruption-budgets
"""

import json
import math
from collections.abc import Container, Iterable
from typing import Any

from kubesched._rules.selectors import _all_met as meets_requirements
from kubesched_scheduler.cluster import ApiObject, Cluster

BUDGETS = ("policy/v1", "PodDisruptionBudget")


class _Budget:
    def __init__(self, budget: ApiObject) -> None:
        manifest = json.loads(budget.data)
        self.name, self.namespace = budget.name, budget.namespace
        self.spec: dict[str, Any] = manifest.get("spec") or {}
        self._requirements = _requirements(self.spec.get("selector") or {})
        status = manifest.get("status") or {}
        self.stated: int | None = status.get("disruptionsAllowed")
        """What the budget's controller wrote, until an eviction of ours outdates it."""
        self.counted = status.get("disruptedPods") or {}

    def covers(self, pod: ApiObject) -> bool:
        """As in the scheduler, an empty selector covers no pod, and no budget an unlabelled pod."""
        if pod.namespace != self.namespace or not self._requirements:
            return False
        labels = pod.view.metadata.labels
        return bool(labels) and meets_requirements(self._requirements, labels)


class Budgets:
    def __init__(self, cluster: Cluster, leaving: Container[str]) -> None:
        self._cluster, self._leaving = cluster, leaving
        self._read: dict[ApiObject, _Budget] = {}

    def allowance(self) -> "Allowance":
        """Return the budgets as they are now."""
        present = self._cluster.objects(*BUDGETS).values()
        self._read = {each: self._read.get(each) or _Budget(each) for each in present}
        return Allowance(self, list(self._read.values()))

    def spend(self, victim: ApiObject) -> None:
        for budget in self._read.values():
            if budget.covers(victim):
                budget.stated = None

    def _allowed(self, budget: _Budget) -> int:
        """Take the budget's status, or work it out as its controller would."""
        if budget.stated is not None:
            return budget.stated
        placed = [pod for pod in self._cluster.pods.values() if budget.covers(pod)]
        expected = len(placed) + sum(map(budget.covers, self._cluster.pending()))
        healthy = sum(pod.uid not in self._leaving for pod in placed)
        if (most := budget.spec.get("maxUnavailable")) is not None:
            return healthy - (expected - _amount(most, expected))
        return healthy - _amount(budget.spec.get("minAvailable") or 0, expected)


class Allowance:
    """The budgets during one search for victims."""

    def __init__(self, source: Budgets, budgets: list[_Budget]) -> None:
        self._source, self._budgets = source, budgets
        self._allowed: dict[_Budget, int] = {}

    def broken(self, victims: Iterable[ApiObject]) -> dict[str, str]:
        """Evict these in turn. Return the name of the budget that each breaks, by its UID."""
        left: dict[_Budget, int] = {}
        broken = {}
        for pod in victims if self._budgets else ():
            for budget in self._budgets:
                if budget.covers(pod) and pod.name not in budget.counted:
                    if budget not in self._allowed:
                        self._allowed[budget] = self._source._allowed(budget)
                    left[budget] = left.get(budget, self._allowed[budget]) - 1
                    if left[budget] < 0:
                        broken[pod.uid] = budget.name
        return broken


def _requirements(selector: dict[str, Any]) -> tuple[tuple[str, str, tuple[str, ...]], ...]:
    labels, expressions = selector.get("matchLabels"), selector.get("matchExpressions")
    return (
        *((key, "In", (value,)) for key, value in (labels or {}).items()),
        *((x["key"], x["operator"], tuple(x.get("values") or ())) for x in expressions or ()),
    )


def _amount(value: int | str, total: int) -> int:
    return math.ceil(int(value.rstrip("%")) * total / 100) if isinstance(value, str) else value
