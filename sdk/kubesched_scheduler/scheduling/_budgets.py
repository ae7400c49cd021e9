"""How many more pods each PodDisruptionBudget lets go.

https://kubernetes.io/docs/concepts/workloads/pods/disruptions/#pod-disruption-budgets
"""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from kubesched._internal import _all_met as meets_requirements
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.scheduling._pods import DEPARTING, STAYING, Pods

BUDGETS = ("policy/v1", "PodDisruptionBudget")


class Budget:
    def __init__(self, manifest: Mapping[str, Any]) -> None:
        metadata, self._spec = manifest["metadata"], manifest.get("spec") or {}
        self.name, self.namespace = metadata["name"], metadata.get("namespace", "")
        self.status: Mapping[str, Any] = manifest.get("status") or {}
        self.healthy_then: int | None = None
        """How many of its pods were healthy when its status was written."""
        selector = self._spec.get("selector") or {}
        labels, expressions = selector.get("matchLabels"), selector.get("matchExpressions")
        self._requirements = (
            *((key, "In", (value,)) for key, value in (labels or {}).items()),
            *((x["key"], x["operator"], tuple(x.get("values") or ())) for x in expressions or ()),
        )

    def covers(self, namespace: str, labels: Mapping[str, str]) -> bool:
        """As in the scheduler, an empty selector covers no pod, and no budget an unlabelled pod."""
        applies = namespace == self.namespace and self._requirements and labels
        return bool(applies) and meets_requirements(self._requirements, labels)

    def allows(self, healthy: int, expected: int) -> int:
        """Return the `disruptionsAllowed` that the budget's controller would write."""

        def amount(value: int | str) -> int:
            return math.ceil(int(value[:-1]) * expected / 100) if isinstance(value, str) else value

        if (most := self._spec.get("maxUnavailable")) is not None:
            return max(healthy - max(expected - amount(most), 0), 0)
        return max(healthy - amount(self._spec.get("minAvailable") or 0), 0)


class Budgets:
    """Counts from the pods' records, so the victims of every earlier plan have been deducted."""

    def __init__(self, cluster: Store, pods: Pods) -> None:
        self._cluster, self._pods = cluster, pods
        self._read: dict[ApiObject, Budget] = {}
        self._allowed: dict[Budget, int] = {}
        self._covering: dict[str, list[Budget]] = {}

    def refresh(self) -> None:
        """Take the budgets as they are now, before a search for victims."""
        present = self._cluster.objects(*BUDGETS).values()
        self._read = {x: self._read.get(x) or Budget(json.loads(x.data)) for x in present}
        self._allowed, self._covering = {}, {}

    def spent(self, victims: Iterable[ApiObject]) -> Counter[Budget]:
        return Counter(budget for pod in victims if self._read for budget in self._of(pod))

    def broken(
        self, victims: Iterable[ApiObject], spent: Mapping[Budget, int] = {}
    ) -> dict[str, Budget]:
        """Evict these in turn, after what is `spent`. Return the budget each breaks, by UID."""
        broken, used = {}, Counter(spent)
        for pod in victims if self._read else ():
            for budget in self._of(pod):
                used[budget] += 1
                if used[budget] > self.allowed(budget):
                    broken[pod.uid] = budget
        return broken

    def remedies(self, victims: list[ApiObject]) -> list[set[str]]:
        """Return sets of pods, one of which any plan must spare if it is to break no budget."""
        for budget in self.broken(victims).values():
            if allowed := self.allowed(budget):
                return [{x.uid} for x in victims if budget in self._of(x)][: allowed + 1]
            return [{x.uid for x in self._cluster.pods.values() if budget in self._of(x)}]
        return []

    def allowed(self, budget: Budget) -> int:
        if budget not in self._allowed:
            self._allowed[budget] = self._count(budget)
        return self._allowed[budget]

    def _of(self, pod: ApiObject) -> list[Budget]:
        if pod.uid not in self._covering:
            self._covering[pod.uid] = [
                each
                for each in self._read.values()
                if _covers(each, pod) and pod.name not in (each.status.get("disruptedPods") or ())
            ]
        return self._covering[pod.uid]

    def _count(self, budget: Budget) -> int:
        records = [each for each in self._pods.records.values() if _covers(budget, each.pod)]
        staying = [each for each in records if each.state in STAYING]
        leaving = [each for each in records if each.state in DEPARTING]
        healthy = sum(not _is_unready(each.pod) for each in staying)
        stated: int | None = budget.status.get("disruptionsAllowed")
        if stated is None:
            pending = sum(_covers(budget, pod) for pod in self._cluster.pending())
            # A pod that leaves and the pod that replaces it are one replica.
            return budget.allows(healthy, len(staying) + max(len(leaving), pending))
        if budget.healthy_then is None:  # The controller may not have seen the last victims go.
            counted = budget.status.get("currentHealthy") or healthy + sum(
                x.victim for x in leaving
            )
            budget.healthy_then = min(counted, healthy + len(leaving))
        return max(stated - max(budget.healthy_then - healthy, 0), 0)


def _covers(budget: Budget, pod: ApiObject) -> bool:
    return pod.namespace == budget.namespace and budget.covers(
        pod.namespace, pod.view.metadata.labels
    )


def _is_unready(pod: ApiObject) -> bool:
    return any((x.type, x.status) == ("Ready", "False") for x in pod.view.status.conditions)
