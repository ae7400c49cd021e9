"""Write a Kubernetes scheduler plugin in Python.

A plugin is a class named `Plugin` that inherits the interface of each extension point it wants.
`kubesched.v1` has the types inside pods and nodes, and `kubesched.helpers` has Kubernetes' rules
for requests, tolerations and selectors.
"""

from kubesched import klog
from kubesched._events import ActionType, ClusterEvent, Resource
from kubesched._handle import EventType, Handle
from kubesched._images import ImageState
from kubesched._interfaces import (
    BindPlugin,
    EnqueueExtensions,
    FilterPlugin,
    PermitPlugin,
    PostBindPlugin,
    PostFilterPlugin,
    PreBindPlugin,
    PreFilterExtensions,
    PreFilterPlugin,
    PreScorePlugin,
    ReservePlugin,
    ScoreExtensions,
    ScorePlugin,
)
from kubesched._nodes import NodeInfo
from kubesched._quantity import Quantity
from kubesched._state import CycleState
from kubesched._status import (
    MAX_NODE_SCORE,
    MIN_NODE_SCORE,
    Code,
    NominatingMode,
    PostFilterResult,
    PreFilterResult,
    Status,
)
from kubesched._types import Node, Pod

__all__ = [
    "MAX_NODE_SCORE",
    "MIN_NODE_SCORE",
    "ActionType",
    "BindPlugin",
    "ClusterEvent",
    "Code",
    "CycleState",
    "EnqueueExtensions",
    "EventType",
    "FilterPlugin",
    "Handle",
    "ImageState",
    "Node",
    "NodeInfo",
    "NominatingMode",
    "PermitPlugin",
    "Pod",
    "PostBindPlugin",
    "PostFilterPlugin",
    "PostFilterResult",
    "PreBindPlugin",
    "PreFilterExtensions",
    "PreFilterPlugin",
    "PreFilterResult",
    "PreScorePlugin",
    "Quantity",
    "ReservePlugin",
    "Resource",
    "ScoreExtensions",
    "ScorePlugin",
    "Status",
    "klog",
]
