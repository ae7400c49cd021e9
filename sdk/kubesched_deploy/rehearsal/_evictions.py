"""Finds out for whom each victim was evicted, from the `Preempted` events."""

import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

from kubesched_deploy.control_plane import Client
from kubesched_deploy.rehearsal._pods import PodState
from kubesched_scheduler.manifests.defaults import Manifest

_EVENTS = "/apis/events.k8s.io/v1/events?fieldSelector=reason=Preempted"
_PATIENCE = 10
"""Seconds to wait for another event. An event follows its eviction, and may be dropped."""


class Eviction(NamedTuple):
    node: str
    preemptor: str | None = None
    """As `namespace/name`. This and `by` are None if no event told of the eviction."""
    by: str | None = None
    """Either "scheduler", or "plugin" for `kubesched serve`."""
    broken_budget: str | None = None


def evictions(
    api: Client,
    victims: Collection[PodState],
    broken_budgets: Mapping[str, str],
    pods: Mapping[str, PodState],
) -> dict[str, Eviction]:
    """Return each victim's eviction, by the victim's address. `pods` has the preemptors, by uid."""
    events: dict[str, Manifest] = {}
    due = time.monotonic() + _PATIENCE
    while any(pod.uid not in events for pod in victims) and time.monotonic() < due:
        time.sleep(0.1)
        known = len(events)
        events = {each["regarding"]["uid"]: each for each in api.request("GET", _EVENTS)["items"]}
        if len(events) > known:
            due = time.monotonic() + _PATIENCE
    found = {}
    for pod in victims:
        eviction = Eviction(pod.node, broken_budget=broken_budgets.get(pod.address))
        if event := events.get(pod.uid):
            eviction = eviction._replace(
                preemptor=_preemptor(event, pods),
                by="plugin" if event["reportingController"] == "kubesched" else "scheduler",
            )
        found[pod.address] = eviction
    return found


def _preemptor(event: Manifest, pods: Mapping[str, PodState]) -> str | None:
    if related := event.get("related"):
        return f"{related['namespace']}/{related['name']}"
    # From Kubernetes 1.36, only the scheduler's note has the pod: "Preempted by pod UID on node N".
    return next((pods[word].address for word in event["note"].split() if word in pods), None)
