"""The filter that the pods-a-second benchmark runs, and its variants."""

from datetime import timedelta

from kubesched import (
    CycleState,
    FilterPlugin,
    Handle,
    NodeInfo,
    Pod,
    PreFilterPlugin,
    Quantity,
    Status,
)
from kubesched.helpers import untolerated_taints

LEAST_MEMORY = Quantity("29000200Ki")
"""A tenth of the benchmark's 500 nodes have less."""
ZONES = {"europe-north1-a", "europe-north1-b"}


class Plugin(FilterPlugin):
    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Status | None:
        node = node_info.node
        if untolerated_taints(pod, node):
            return Status.unschedulable("untolerated taint")
        if node.status.allocatable["memory"] < LEAST_MEMORY:
            return Status.unschedulable("too little memory")
        if node.metadata.labels.get("topology.kubernetes.io/zone") not in ZONES:
            return Status.unschedulable("wrong zone")
        return None


class Keeping(Plugin):
    keep_nodes = timedelta(seconds=5)


class Reusing(Keeping, PreFilterPlugin):
    """Lets pods with the same tolerations share their verdicts: `filter` reads no more of a pod."""

    def __init__(self, config: str, handle: Handle) -> None:
        self.handle = handle

    def pre_filter(self, state: CycleState, pod: Pod) -> None:
        tolerations = [(t.key, t.operator, t.value, t.effect) for t in pod.spec.tolerations]
        self.handle.reuse_results(repr(tolerations))


class Straying(Plugin, PreFilterPlugin):
    def pre_filter(self, state: CycleState, pod: Pod) -> None:
        while pod.metadata.name.startswith("bad-"):
            pass
