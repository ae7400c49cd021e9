"""Gives each namespace a guaranteed minimum and a maximum, and lends idle room between them.

A team may run pods beyond its minimum while room is idle. When another team lacks a resource within
its own minimum, pods that have borrowed that resource are evicted, whatever their priority. The
quotas are the ElasticQuota objects of kubernetes-sigs/scheduler-plugins, one for each namespace;
crd.yaml defines the kind. Claimed devices count as `CLASS.deviceclass.resource.k8s.io/devices`.

This plugin evicts pods. Try it first with `kubesched serve --dry-run-evictions`. The minimums must
add up to no more than the cluster has, and pods of a namespace with no quota are never reclaimed.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from kubesched import (
    CycleState,
    FilterPlugin,
    Handle,
    NodeInfo,
    Pod,
    PreemptionPlugin,
    PreFilterExtensions,
    PreFilterPlugin,
    Quantity,
    Status,
    Watch,
)
from kubesched.helpers import pod_requests

DEVICES = ".deviceclass.resource.k8s.io/devices"
Amounts = Counter[str]
"""By resource, in thousandths. A missing resource is 0."""


class Quota(NamedTuple):
    least: Amounts
    most: Amounts


def amounts(resources: Mapping[str, Any]) -> Amounts:
    return Counter({name: Quantity(amount).milli_value for name, amount in resources.items()})


def total(parts: Iterable[Amounts]) -> Amounts:
    result = Counter[str]()
    for part in parts:
        result.update(part)
    return result


def priority(pod: Pod) -> int:
    return pod.spec.priority or 0


def expendable_first(node_info: NodeInfo) -> list[int]:
    """Return places in `node_info.pods`, which take less memory to cache than the pods would.

    Leave out the pods that would come straight back to this node.
    """
    pods = node_info.pods

    def importance(place: int) -> tuple[int, float]:
        started = pods[place].status.start_time
        return priority(pods[place]), -started.timestamp() if started else -float("inf")

    movable = (
        place
        for place, pod in enumerate(pods)
        if not any(owner.kind in ("DaemonSet", "Node") for owner in pod.metadata.owner_references)
    )
    return sorted(movable, key=importance)


class Plugin(PreFilterPlugin, PreFilterExtensions, FilterPlugin, PreemptionPlugin):
    watches = (Pod, Watch("scheduling.x-k8s.io/v1alpha1", "ElasticQuota"))

    def __init__(self, config: str, handle: Handle) -> None:
        self.handle = handle

    def quotas(self) -> dict[str, Quota]:
        found = {}
        for quota in self.handle.objects("ElasticQuota").values():
            least, most = (amounts(quota.get("spec", {}).get(key, {})) for key in ("min", "max"))
            found[quota["metadata"]["namespace"]] = Quota(least, most)
        return found

    def takes(self, pod: Pod) -> Amounts:
        devices = {name + DEVICES: count for name, count in self.handle.devices(pod).items()}
        return +amounts({**pod_requests(pod), **devices})

    def usage_on(self, node_info: NodeInfo) -> Mapping[str, Mapping[int, Amounts]]:
        """Sum a node's pods by team and priority. A pod's claims cannot change, so this is cached.

        Nominated pods count too, or a burst of pods could each claim the same guarantee.
        """
        used: defaultdict[str, defaultdict[int, Amounts]] = defaultdict(
            lambda: defaultdict(Counter)
        )
        for pod in (*node_info.pods, *node_info.nominated_pods):
            used[pod.metadata.namespace][priority(pod)].update(self.takes(pod))
        return used

    def used_by(self, state: CycleState, team: str, lowest: float = -float("inf")) -> Amounts:
        """Sum a team's pods of at least this priority over the cluster, once in each cycle."""
        if ("used", team, lowest) not in state:
            state["used", team, lowest] = total(
                used
                for node_info in self.handle.nodes.values()
                for level, used in node_info.cached(self.usage_on).get(team, {}).items()
                if level >= lowest
            )
        return Counter(state["used", team, lowest])

    # The maximum

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        team, state["quotas"] = pod.metadata.namespace, self.quotas()
        if team not in state["quotas"]:
            return Status.skip()
        asked, most = self.takes(pod), state["quotas"][team].most
        state["room"] = {name: most[name] - asked[name] for name in most if name in asked}
        state["used"], state["gone"] = self.used_by(state, team), {}
        if not self.excess(state, pod, state["used"]):
            return Status.skip()
        # The team's own pods of lower priority can make way, so leave the rest to `filter`.
        reason = self.excess(state, pod, self.used_by(state, team, lowest=priority(pod)))
        return Status.unschedulable_and_unresolvable(reason) if reason else None

    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Status | None:
        reason = self.excess(state, pod, state["used"] - total(state["gone"].values()))
        return Status.unschedulable(reason) if reason else None

    def excess(self, state: CycleState, pod: Pod, used: Amounts) -> str | None:
        name = next((name for name, room in state["room"].items() if used[name] > room), None)
        return name and f"namespace {pod.metadata.namespace} would exceed its maximum of {name}"

    def add_pod(self, state: CycleState, pod: Pod, pod_to_add: Pod, node_info: NodeInfo) -> None:
        state["gone"].pop(pod_to_add.metadata.uid, None)

    def remove_pod(
        self, state: CycleState, pod: Pod, pod_to_remove: Pod, node_info: NodeInfo
    ) -> None:
        """A nominated pod, which has no node yet, stays counted."""
        metadata = pod_to_remove.metadata
        if metadata.namespace == pod.metadata.namespace and pod_to_remove.spec.node_name:
            state["gone"][metadata.uid] = self.takes(pod_to_remove)

    # The minimum

    def evictable(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Iterator[Pod]:
        """List what other teams have borrowed, and then the team's own pods of lower priority."""
        quotas: dict[str, Quota] = state["quotas"]
        team, pods = pod.metadata.namespace, node_info.pods
        residents = [pods[place] for place in node_info.cached(expendable_first)]
        left: dict[str, Amounts] = {}
        for other in residents if team in quotas and self.guaranteed(state, pod) else ():
            theirs = other.metadata.namespace
            if theirs != team and theirs in quotas:
                # A gang goes whole or not at all, so each of its nodes must give one answer.
                job = [x for x in self.handle.group_members(other) if x.spec.node_name]
                used = self.used_by(state, theirs)
                used = used if job[1:] else left.setdefault(theirs, used)
                takes, least = total(map(self.takes, job)), quotas[theirs].least
                if any(takes[x] and used[x] > least[x] for x in self.owed(state, pod, job)):
                    used.subtract(takes)
                    yield other
        for other in residents:
            theirs = other.metadata.namespace
            alike = theirs == team or not (theirs in quotas or team in quotas)
            if alike and priority(other) < priority(pod):
                yield other

    def guaranteed(self, state: CycleState, pod: Pod) -> set[str]:
        """Return the resources for which the pod's whole job stays within its team's minimum."""
        if "guaranteed" not in state:
            team = pod.metadata.namespace
            pending = (x for x in self.handle.group_members(pod) if not x.spec.node_name)
            asked, used = total(map(self.takes, pending)), self.used_by(state, team)
            least = state["quotas"][team].least
            state["guaranteed"] = {
                name for name in asked if used[name] + asked[name] <= least[name]
            }
        return set(state["guaranteed"])

    def owed(self, state: CycleState, pod: Pod, job: list[Pod]) -> set[str]:
        """Return what the pod lacks on a job's nodes, wherever all that it lacks is guaranteed.

        A resource that is plentiful, or that no minimum names, gives and costs nobody a claim.
        """
        named = {name for quota in state["quotas"].values() for name in quota.least}
        asked = {name: amount for name, amount in self.takes(pod).items() if name in named}
        nodes = filter(None, (self.handle.nodes.get(each.spec.node_name) for each in job))
        free = [node_info.cached(self.free_on) for node_info in nodes]
        lacks = [{name for name in asked if asked[name] > each[name]} for each in free]
        lacks = lacks if any(lacks) else [set(asked)]
        return {name for each in lacks if each <= self.guaranteed(state, pod) for name in each}

    def free_on(self, node_info: NodeInfo) -> Amounts:
        """A node's own object lists no claimable devices, so those always count as lacking."""
        used = (x for team in node_info.cached(self.usage_on).values() for x in team.values())
        return amounts(node_info.node.status.allocatable) - total(used)
