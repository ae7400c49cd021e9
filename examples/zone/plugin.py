"""Keeps a pod in the zone that its `example.com/zone` annotation names."""

from kubesched import CycleState, FilterPlugin, NodeInfo, Pod, Status


class Plugin(FilterPlugin):
    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Status | None:
        wanted = pod.metadata.annotations.get("example.com/zone")
        if wanted and node_info.node.metadata.labels.get("topology.kubernetes.io/zone") != wanted:
            return Status.unschedulable(f"not in zone {wanted}")
        return None
