"""Gives each namespace a guaranteed minimum and a maximum, and lends idle room between them.

A team may run pods beyond its minimum while room is idle. When another team wants room within its
own minimum, the borrowed pods are evicted, whatever their priority. The quotas are the ElasticQuota
objects of kubernetes-sigs/scheduler-plugins, one for each namespace; crd.yaml defines the kind.

This plugin evicts pods. Try it first with `kubesched serve --dry-run-evictions`. The minimums must
add up to no more than the cluster has, and pods of a namespace with no quota are never reclaimed.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from kubesched import (
    CycleState,
    Handle,
    NodeInfo,
    Pod,
    PreemptionPlugin,
    PreFilterPlugin,
    Quantity,
    Status,
    Watch,
)
from kubesched.helpers import pod_requests

Amounts = Counter[str]
"""By resource, in thousandths."""


class Quota(NamedTuple):
    least: Mapping[str, int]
    most: Mapping[str, int]


def amounts(resources: Mapping[str, Any]) -> Amounts:
    return Counter({name: Quantity(amount).milli_value for name, amount in resources.items()})


def usage_by_team(node_info: NodeInfo) -> Mapping[str, Amounts]:
    """Count nominated pods too, or a burst of pods could each claim the same guarantee."""
    used: defaultdict[str, Amounts] = defaultdict(Counter)
    for pod in (*node_info.pods, *node_info.nominated_pods):
        used[pod.metadata.namespace].update(amounts(pod_requests(pod)))
    return used


def expendable_first(node_info: NodeInfo) -> list[tuple[Pod, Amounts]]:
    """Leave out the pods that would come straight back to this node."""

    def importance(pod: Pod) -> tuple[int, float]:
        started = pod.status.start_time
        return pod.spec.priority or 0, -started.timestamp() if started else -float("inf")

    movable = (
        pod
        for pod in node_info.pods
        if not any(owner.kind in ("DaemonSet", "Node") for owner in pod.metadata.owner_references)
    )
    return [(pod, amounts(pod_requests(pod))) for pod in sorted(movable, key=importance)]


class Plugin(PreFilterPlugin, PreemptionPlugin):
    watches = (Pod, Watch("scheduling.x-k8s.io/v1alpha1", "ElasticQuota"))

    def __init__(self, config: str, handle: Handle) -> None:
        self.handle = handle

    def quotas(self) -> dict[str, Quota]:
        found = {}
        for quota in self.handle.objects("ElasticQuota").values():
            least, most = (amounts(quota.get("spec", {}).get(key, {})) for key in ("min", "max"))
            found[quota["metadata"]["namespace"]] = Quota(least, most)
        return found

    def used_by(self, state: CycleState, team: str) -> Amounts:
        """Sum a team's pods over the cluster, once in each cycle."""
        if ("used", team) not in state:
            total = state["used", team] = Counter[str]()
            for node_info in self.handle.nodes.values():
                if on_node := node_info.cached(usage_by_team).get(team):
                    total.update(on_node)
        return Counter(state["used", team])

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        team, state["quotas"] = pod.metadata.namespace, self.quotas()
        quota: Quota | None = state["quotas"].get(team)
        if quota is None:
            return None
        asked = +amounts(pod_requests(pod))
        after = self.used_by(state, team) + asked
        for name, most in quota.most.items():
            if name in asked and after[name] > most:
                reason = f"namespace {team} would exceed its maximum of {name}"
                return Status.unschedulable_and_unresolvable(reason)
        guaranteed = [name for name in quota.least if name in asked]
        state["entitled"] = guaranteed and all(after[x] <= quota.least[x] for x in guaranteed)
        return None

    def evictable(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Iterator[Pod]:
        """List what other teams have borrowed, and then the team's own pods of lower priority."""
        quotas: dict[str, Quota] = state["quotas"]
        team, residents = pod.metadata.namespace, node_info.cached(expendable_first)
        left: dict[str, Amounts] = {}
        for other, takes in residents if state.get("entitled") else ():
            theirs = other.metadata.namespace
            if theirs != team and theirs in quotas:
                used = left[theirs] = left.get(theirs) or self.used_by(state, theirs)
                if any(takes[x] and used[x] > least for x, least in quotas[theirs].least.items()):
                    used.subtract(takes)
                    yield other
        for other, _ in residents:
            theirs = other.metadata.namespace
            alike = theirs == team or not (theirs in quotas or team in quotas)
            if alike and (other.spec.priority or 0) < (pod.spec.priority or 0):
                yield other
