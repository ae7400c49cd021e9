"""The plugins that the benchmark times, in one guest. The configuration names the class."""

from collections.abc import Mapping, Sequence
from typing import Any

from kubesched import (
    BindPlugin,
    CycleState,
    FilterPlugin,
    Handle,
    NodeInfo,
    PermitPlugin,
    Pod,
    PostFilterPlugin,
    PreFilterPlugin,
    PreScorePlugin,
    Quantity,
    ReservePlugin,
    ScorePlugin,
    Status,
)

WANTED_LABELS = {
    "kubernetes.io/arch": "amd64",
    "kubernetes.io/os": "linux",
    "node.kubernetes.io/instance-type": "standard-8",
    "topology.kubernetes.io/region": "europe-north1",
    "topology.kubernetes.io/zone": "europe-north1-a",
}
NEEDED = {"cpu": Quantity("500m"), "memory": Quantity("1Gi"), "pods": Quantity(1)}


class SameName(FilterPlugin):
    """Does what upstream's `filter` test guest does."""

    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Status | None:
        wanted = pod.spec.node_name
        if not wanted:
            return None
        name = node_info.node.metadata.name
        return None if name == wanted else Status.unschedulable(f"{wanted} != {name}")


class PassState(PreFilterPlugin, FilterPlugin, PreScorePlugin, ScorePlugin):
    """Reads the pod and passes state from hook to hook, as upstream's `cyclestate` guest does."""

    def pre_filter(self, state: CycleState, pod: Pod) -> None:
        state["filtering"] = {"spec": pod.spec}

    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> None:
        state["filtering"]["filter"] = pod.spec

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> None:
        state["scoring"] = {"spec": pod.spec}

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        state["scoring"]["score"] = pod.spec
        return 0


class Walk(FilterPlugin):
    """Reads every taint, five labels and the allocatable resources. Every node passes."""

    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Status | None:
        node = node_info.node
        for taint in node.spec.taints:
            if taint.key == "dedicated" and taint.value != "web" and taint.effect == "NoSchedule":
                return Status.unschedulable(f"dedicated to {taint.value}")
        for key, value in WANTED_LABELS.items():
            if node.metadata.labels.get(key) != value:
                return Status.unschedulable(f"{key} is not {value}")
        for name, amount in node.status.allocatable.items():
            if name in NEEDED and amount < NEEDED[name]:
                return Status.unschedulable(f"too little {name}")
        return None


class Empty(
    PreFilterPlugin,
    FilterPlugin,
    PostFilterPlugin,
    PreScorePlugin,
    ScorePlugin,
    ReservePlugin,
    PermitPlugin,
    BindPlugin,
):
    def pre_filter(self, state: CycleState, pod: Pod) -> None:
        pass

    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> None:
        pass

    def post_filter(self, state: CycleState, pod: Pod, codes: Mapping[str, int]) -> Status:
        return Status.success()

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> None:
        pass

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        return 0

    def reserve(self, state: CycleState, pod: Pod, node_name: str) -> None:
        pass

    unreserve = permit = bind = reserve


class Plugin(Empty):
    def __new__(cls, config: str, handle: Handle) -> Any:
        return {each.__name__: each for each in (SameName, PassState, Walk, Empty)}[config]()
