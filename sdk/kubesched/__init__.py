"""Write a Kubernetes scheduler plugin in Python.

A plugin is a class named `Plugin`. For each extension point that it wants, the class inherits an
interface, such as `FilterPlugin`, and implements that interface's method, which is called a hook.

`kubesched.v1` has the types inside pods and nodes. `kubesched.helpers` has Kubernetes' rules for
requests, tolerations and selectors. `kubesched.testing` runs a plugin in tests.
"""

from kubesched import klog
from kubesched._objects.images import ImageState
from kubesched._objects.quantity import Quantity
from kubesched._objects.status import (
    MAX_NODE_SCORE,
    MIN_NODE_SCORE,
    Code,
    NominatingMode,
    PostFilterResult,
    PreFilterResult,
    Status,
)
from kubesched._objects.types import Node, Pod
from kubesched._runtime.events import ActionType, ClusterEvent, Resource
from kubesched._runtime.handle import EventType, Handle
from kubesched._runtime.interfaces import (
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
    RefreshPlugin,
    ReservePlugin,
    ScoreExtensions,
    ScorePlugin,
)
from kubesched._runtime.nodes import NodeInfo
from kubesched._runtime.planning import (
    Group,
    GroupPlugin,
    PreemptionPlugin,
    PreEnqueuePlugin,
    QueueSortPlugin,
)
from kubesched._runtime.state import CycleState, StateKey
from kubesched._runtime.watches import Watch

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
    "Group",
    "GroupPlugin",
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
    "PreEnqueuePlugin",
    "PreFilterExtensions",
    "PreFilterPlugin",
    "PreFilterResult",
    "PreScorePlugin",
    "PreemptionPlugin",
    "Quantity",
    "QueueSortPlugin",
    "RefreshPlugin",
    "ReservePlugin",
    "Resource",
    "ScoreExtensions",
    "ScorePlugin",
    "StateKey",
    "Status",
    "Watch",
    "klog",
]
