"""Each team's guaranteed and largest number of GPUs, and what each team holds now.

The quotas are ElasticQuota objects, one for each namespace; examples/elastic_quota has their CRD.
A GPU is a request for `nvidia.com/gpu`, or a claimed device of the class `gpu.nvidia.com`. Write
the quota under either name. The minimums must add up to no more than the cluster has.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

from kubesched import CycleState, Handle, NodeInfo, Pod, Quantity, Watch
from kubesched.helpers import pod_requests

GPU, DEVICE_CLASS = "nvidia.com/gpu", "gpu.nvidia.com"
NAMES = GPU, f"{DEVICE_CLASS}.deviceclass.resource.k8s.io/devices"


class Quota(NamedTuple):
    least: float
    most: float


def stated(amounts: Mapping[str, Any], default: float) -> float:
    return max((Quantity(amounts[x]).value for x in NAMES if x in amounts), default=default)


def newest_first(node_info: NodeInfo) -> list[int]:
    """Order the places in `node_info.pods`, which take less memory to cache than the pods would.

    The lowest priority comes first. Pods that would come straight back are left out.
    """
    pods = node_info.pods

    def importance(place: int) -> tuple[int, float]:
        started = pods[place].status.start_time
        return pods[place].spec.priority or 0, -started.timestamp() if started else -math.inf

    def is_movable(place: int) -> bool:
        owners = pods[place].metadata.owner_references
        return all(each.kind not in ("DaemonSet", "Node") for each in owners)

    return sorted(filter(is_movable, range(len(pods))), key=importance)


class Quotas:
    watch = Watch("scheduling.x-k8s.io/v1alpha1", "ElasticQuota")

    def __init__(self, handle: Handle) -> None:
        self.handle = handle

    def of(self, team: str) -> Quota | None:
        quotas = self.handle.objects("ElasticQuota")
        for key in quotas:
            if key.startswith(f"{team}/"):
                spec = quotas[key].get("spec", {})
                return Quota(stated(spec.get("min", {}), 0), stated(spec.get("max", {}), math.inf))
        return None

    def gpus(self, pod: Pod) -> int:
        """A class that provides `nvidia.com/gpu` counts the same GPUs under both names."""
        requested = pod_requests(pod).get(GPU)
        claimed = self.handle.devices(pod)[DEVICE_CLASS] if pod.spec.resource_claims else 0
        return max(requested.value if requested else 0, claimed)

    def by_team(self, node_info: NodeInfo) -> Counter[str]:
        """Count nominated pods too, or a burst of pods could each claim the same guarantee."""
        held = Counter[str]()
        for pod in (*node_info.pods, *node_info.nominated_pods):
            held[pod.metadata.namespace] += self.gpus(pod)
        return held

    def held(self, state: CycleState, team: str) -> int:
        if ("held", team) not in state:
            nodes = self.handle.nodes.values()
            state["held", team] = sum(node_info.cached(self.by_team)[team] for node_info in nodes)
        return int(state["held", team])

    def recent_use(self, team: str) -> float:
        """Return the team's recent GPU-seconds for each GPU that it is guaranteed."""
        quota, usage = self.of(team), self.handle.usage(team)
        return max(usage[name] for name in NAMES) / max(quota.least if quota else 0, 1)

    def exceeds_maximum(self, state: CycleState, pod: Pod) -> bool:
        team = pod.metadata.namespace
        quota = self.of(team)
        if quota is None or quota.most == math.inf or not (asked := self.gpus(pod)):
            return False
        return self.held(state, team) + asked > quota.most

    def is_guaranteed(self, state: CycleState, pod: Pod) -> bool:
        """Return whether the pod's whole job stays within its team's minimum."""
        if "guaranteed" not in state:
            team = pod.metadata.namespace
            room = quota.least - self.held(state, team) if (quota := self.of(team)) else 0
            members = self.handle.group_members(pod) if room > 0 else ()
            asked = sum(self.gpus(each) for each in members if not each.spec.node_name)
            state["guaranteed"] = 0 < asked <= room
        return bool(state["guaranteed"])

    def must_yield(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Iterator[Pod]:
        """List the pods of a node that have borrowed the pod's room, and then its team's lower."""
        team, pods = pod.metadata.namespace, node_info.pods
        residents = [pods[place] for place in node_info.cached(newest_first)]
        listed = defaultdict[str, int](int)
        for other in residents if self.is_guaranteed(state, pod) else ():
            theirs = other.metadata.namespace
            if theirs != team and (quota := self.of(theirs)):
                borrowed = self.held(state, theirs) - quota.least
                # A gang goes whole or not at all, so each of its nodes must give one answer.
                job = self.handle.group_members(other) if borrowed > 0 else ()
                if any(map(self.gpus, job)) and (job[1:] or borrowed > listed[theirs]):
                    listed[theirs] += self.gpus(other)
                    yield other
        priority = pod.spec.priority or 0
        lower = takewhile(lambda other: (other.spec.priority or 0) < priority, residents)
        yield from (other for other in lower if other.metadata.namespace == team)
