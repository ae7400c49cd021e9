"""Stands in for the disruption controller.

Preemption reads only a PodDisruptionBudget's status, and takes a budget without one to allow no
eviction. So a budget from a chart needs its status worked out, and every budget must count the
pods that have been evicted since.
"""

import math
from collections.abc import Collection, Iterable

from kubesched._objects.types import LabelSelector
from kubesched.helpers import matches_label_selector
from kubesched_deploy.control_plane import Client
from kubesched_deploy.rehearsal._pods import PodState, address_of
from kubesched_scheduler.manifests.defaults import Manifest
from kubesched_scheduler.manifests.encoding import encode


class Budgets:
    def __init__(self, api: Client) -> None:
        self._api = api
        self._stated: dict[str, int | None] = {}
        """What each budget allowed when it was first seen, if it came with a status."""
        self.broken: dict[str, str] = {}
        """For each victim that a budget did not allow, by address: that budget's name."""

    def update(self, pods: Collection[PodState], victims: Collection[PodState]) -> None:
        """Write each budget's status. `victims` are all the pods evicted so far, in order."""
        evicted = {pod.uid for pod in victims}
        for budget in self._api.request("GET", "/apis/policy/v1/poddisruptionbudgets")["items"]:
            metadata, status = budget["metadata"], budget["status"]
            has_status = status.get("observedGeneration") or status["disruptionsAllowed"]
            given = status["disruptionsAllowed"] if has_status else None
            allowed = self._stated.setdefault(metadata["uid"], given)
            lost = _covered(budget, victims)
            if allowed is None:
                others = [pod for pod in _covered(budget, pods) if pod.uid not in evicted]
                healthy = sum(bool(pod.node) and not pod.leaving for pod in others)
                allowed = _allowed(budget["spec"], healthy + len(lost), len(others) + len(lost))
            for pod in lost[allowed:]:
                self.broken.setdefault(pod.address, metadata["name"])
            if (left := max(allowed - len(lost), 0)) != status["disruptionsAllowed"]:
                namespace, name = address_of(budget).split("/")
                path = f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets/{name}/status"
                self._api.request("PATCH", path, {"status": {"disruptionsAllowed": left}})


def _covered(budget: Manifest, pods: Iterable[PodState]) -> list[PodState]:
    """To the scheduler, an empty selector covers no pod."""
    if not (stated := budget["spec"].get("selector")):
        return []
    selector = LabelSelector(encode("LabelSelector", stated))
    prefix = f"{budget['metadata']['namespace']}/"
    return [
        pod
        for pod in pods
        if pod.address.startswith(prefix) and matches_label_selector(selector, pod.labels)
    ]


def _allowed(spec: Manifest, healthy: int, expected: int) -> int:
    def amount(value: int | str) -> int:
        return math.ceil(int(value[:-1]) * expected / 100) if isinstance(value, str) else value

    if "maxUnavailable" in spec:
        needed = max(expected - amount(spec["maxUnavailable"]), 0)
    else:
        needed = amount(spec.get("minAvailable", 0))
    return max(healthy - needed, 0)
