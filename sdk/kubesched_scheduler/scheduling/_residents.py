"""What preemption needs to know about the pods that have a node."""

import math
from collections import Counter
from functools import lru_cache

from kubesched_scheduler.cluster import ApiObject


class Residents:
    def __init__(self) -> None:
        self.leaving: dict[str, ApiObject] = {}
        """The pods that are terminating, or that have been chosen as victims, by UID."""
        self.overdue: set[str] = set()
        """Those of `leaving` that have overstayed their grace period, and may never go."""
        self._priorities: dict[str, int] = {}
        self._counts: Counter[int] = Counter()

    @property
    def going(self) -> list[ApiObject]:
        """The pods that a plan counts as gone."""
        return [pod for uid, pod in self.leaving.items() if uid not in self.overdue]

    def note(self, pod: ApiObject) -> None:
        view = pod.view
        if pod.uid not in self._priorities:  # A pod's priority never changes.
            priority = self._priorities[pod.uid] = view.spec.priority or 0
            self._counts[priority] += 1
        if view.metadata.deletion_timestamp:
            self.leaving[pod.uid] = pod

    def forget(self, uid: str) -> None:
        self.leaving.pop(uid, None)
        self.overdue.discard(uid)
        if (priority := self._priorities.pop(uid, None)) is not None:
            self._counts[priority] -= 1
            if not self._counts[priority]:
                del self._counts[priority]

    def priority(self, pod: ApiObject) -> int:
        known = self._priorities.get(pod.uid)
        return pod.view.spec.priority or 0 if known is None else known

    def any_below(self, priority: int) -> bool:
        return any(each < priority for each in self._counts)

    def importance(self, pod: ApiObject) -> tuple[int, float]:
        """Return a key that sorts the most expendable pod first: the lowest, then the youngest."""
        return self.priority(pod), -started(pod)


@lru_cache(maxsize=2**14)
def started(pod: ApiObject) -> float:
    """Return when a pod started. A pod that no kubelet has started yet is the youngest."""
    start = pod.view.status.start_time
    return start.timestamp() if start else math.inf
