"""A filter that keeps its nodes for as long as any test runs."""

from datetime import timedelta

from kubesched import (
    ActionType,
    ClusterEvent,
    EnqueueExtensions,
    FilterPlugin,
    Resource,
    Status,
)


class Open(EnqueueExtensions, FilterPlugin):
    """Refuses a node with the label `closed`."""

    keep_nodes = timedelta(hours=1)

    def events_to_register(self):
        return [ClusterEvent(Resource.NODE, ActionType.ADD)]

    def filter(self, state, pod, node_info):
        closed = "closed" in node_info.node.metadata.labels
        return Status.unschedulable("closed") if closed else None
