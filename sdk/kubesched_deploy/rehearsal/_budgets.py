"""Stands in for the disruption controller.

Preemption reads only a PodDisruptionBudget's status, and takes a budget without one to allow no
eviction. So a budget from a chart needs its status worked out, and every budget must count the
pods that have been evicted since.
"""

from collections.abc import Collection, Iterable

from kubesched_deploy.control_plane import Client
from kubesched_deploy.rehearsal._pods import PodState
from kubesched_scheduler.scheduling import Budget


class DisruptionController:
    def __init__(self, api: Client) -> None:
        self._api = api
        self._stated: dict[str, int | None] = {}
        """What each budget allowed when it was first seen, if it came with a status."""
        self.broken: dict[str, str] = {}
        """For each victim that a budget did not allow, by address: that budget's name."""

    def update(self, pods: Collection[PodState], victims: Collection[PodState]) -> None:
        """Write each budget's status. `victims` are all the pods evicted so far, in order."""
        evicted = {pod.uid for pod in victims}
        for manifest in self._api.request("GET", "/apis/policy/v1/poddisruptionbudgets")["items"]:
            budget, status = Budget(manifest), manifest["status"]
            has_status = status.get("observedGeneration") or status["disruptionsAllowed"]
            given = status["disruptionsAllowed"] if has_status else None
            allowed = self._stated.setdefault(manifest["metadata"]["uid"], given)
            lost = _covered(budget, victims)
            if allowed is None:
                others = [pod for pod in _covered(budget, pods) if pod.uid not in evicted]
                healthy = sum(bool(pod.node) and not pod.leaving for pod in others)
                allowed = budget.allows(healthy + len(lost), len(others) + len(lost))
            for pod in lost[allowed:]:
                self.broken.setdefault(pod.address, budget.name)
            if (left := max(allowed - len(lost), 0)) != status["disruptionsAllowed"]:
                path = f"/apis/policy/v1/namespaces/{budget.namespace}/poddisruptionbudgets"
                patch = {"status": {"disruptionsAllowed": left}}
                self._api.request("PATCH", f"{path}/{budget.name}/status", patch)


def _covered(budget: Budget, pods: Iterable[PodState]) -> list[PodState]:
    return [pod for pod in pods if budget.covers(pod.address.partition("/")[0], pod.labels)]
