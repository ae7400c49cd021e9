"""Prefers nodes whose name ends in the same digit as the pod's, as upstream's NodeNumber does.

With the configuration `{"reverse": true}`, it prefers nodes whose name ends in any other way.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from kubesched import (
    ActionType,
    ClusterEvent,
    CycleState,
    EnqueueExtensions,
    EventType,
    Handle,
    NodeInfo,
    Pod,
    PreScorePlugin,
    Resource,
    ScorePlugin,
    klog,
)

DIGITS = frozenset("0123456789")


@dataclass
class Config:
    reverse: bool = False


class Plugin(EnqueueExtensions, PreScorePlugin, ScorePlugin):
    def __init__(self, config: Config | None, handle: Handle) -> None:
        if config is not None:
            klog.info("NodeNumberArgs is successfully applied")
        self.reverse = config is not None and config.reverse
        self.handle = handle

    def events_to_register(self) -> list[ClusterEvent]:
        return [ClusterEvent(Resource.NODE, ActionType.ADD)]

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> None:
        klog.info("execute PreScore on NodeNumber plugin", pod=pod)
        last = pod.metadata.name[-1:]
        if last in DIGITS:
            state["digit"] = last
            self.handle.record_event(pod, EventType.NORMAL, "match lastNumber", "Continue")
        else:
            self.handle.record_event(pod, EventType.NORMAL, "not match lastNumber", "Skip")

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        klog.info("execute Score on NodeNumber plugin", pod=pod)
        # A pod with no final digit matches every node.
        match = "digit" not in state or node_info.name.endswith(state["digit"])
        return 10 if match != self.reverse else 0
