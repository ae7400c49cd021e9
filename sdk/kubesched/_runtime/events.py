"""Cluster events: the changes after which a rejected pod is worth trying again."""

from dataclasses import dataclass
from enum import IntEnum, IntFlag


class Resource(IntEnum):
    """The kind of object that a `ClusterEvent` is about.

    The numbers are the wasm host's. Its 4 and 5 are left out, because they match nothing in
    Kubernetes 1.33.
    """

    POD = 0
    NODE = 1
    PERSISTENT_VOLUME = 2
    PERSISTENT_VOLUME_CLAIM = 3
    STORAGE_CLASS = 6
    CSI_NODE = 7
    CSI_DRIVER = 8
    CSI_STORAGE_CAPACITY = 9
    ANY = 10


class ActionType(IntFlag):
    """The kind of change that a `ClusterEvent` is about. Combine several with `|`.

    The bits are those of Kubernetes 1.33, and the wasm host passes them on unchanged.
    """

    ADD = 1 << 0
    DELETE = 1 << 1
    UPDATE_NODE_ALLOCATABLE = 1 << 2
    UPDATE_NODE_LABEL = 1 << 3
    UPDATE_NODE_TAINT = 1 << 4
    UPDATE_NODE_CONDITION = 1 << 5
    UPDATE_NODE_ANNOTATION = 1 << 6
    UPDATE_POD_LABEL = 1 << 7
    UPDATE_POD_SCALE_DOWN = 1 << 8
    UPDATE_POD_TOLERATION = 1 << 9
    UPDATE_POD_SCHEDULING_GATES_ELIMINATED = 1 << 10
    UPDATE_POD_GENERATED_RESOURCE_CLAIM = 1 << 11
    UPDATE_POD_OTHER = 1 << 12
    ALL = (1 << 13) - 1
    UPDATE = ALL & ~(ADD | DELETE)


@dataclass(frozen=True)
class ClusterEvent:
    """A change to the cluster after which the scheduler retries the pods that a plugin rejected.

    For example, `ClusterEvent(Resource.NODE, ActionType.ADD)` stands for a new node.
    """

    resource: Resource
    action: ActionType

    def __post_init__(self) -> None:
        if not isinstance(self.resource, Resource):
            raise TypeError(f"resource is a Resource, not {self.resource!r}")
        if not isinstance(self.action, ActionType) or not 0 < self.action <= ActionType.ALL:
            raise TypeError(f"action is one or more ActionType flags, not {self.action!r}")
