"""The scheduling framework's interfaces. A plugin runs at every point whose interface it inherits.

A hook that returns `None` succeeds.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

from kubesched._objects.status import PostFilterResult, PreFilterResult, Status
from kubesched._objects.types import Pod
from kubesched._runtime.events import ClusterEvent
from kubesched._runtime.nodes import NodeInfo
from kubesched._runtime.state import CycleState


class EnqueueExtensions(ABC):
    @abstractmethod
    def events_to_register(self) -> Iterable[ClusterEvent]:
        """Return the changes that could make a pod this plugin rejected schedulable."""


class PreFilterPlugin(ABC):
    @abstractmethod
    def pre_filter(self, state: CycleState, pod: Pod) -> PreFilterResult | Status | None:
        """Start a pod's cycle. Narrow the nodes, reject the pod, or skip `filter` for it."""


class PreFilterExtensions(ABC):
    """Called while the scheduler tries out preemption. The state is read-only here."""

    @abstractmethod
    def add_pod(
        self, state: CycleState, pod: Pod, pod_to_add: Pod, node_info: NodeInfo
    ) -> Status | None:
        """Consider `pod_to_add` as running on the node."""

    @abstractmethod
    def remove_pod(
        self, state: CycleState, pod: Pod, pod_to_remove: Pod, node_info: NodeInfo
    ) -> Status | None:
        """Consider `pod_to_remove` as gone from the node."""


class FilterPlugin(ABC):
    @abstractmethod
    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Status | None:
        """Return `None` if the pod may run on the node, or an unschedulable status."""


class PostFilterPlugin(ABC):
    @abstractmethod
    def post_filter(
        self, state: CycleState, pod: Pod, codes: Mapping[str, int]
    ) -> PostFilterResult | Status:
        """React to a pod that fits nowhere. `codes` has the `Code` of each filtered node.

        Return `Status.unschedulable()` to let the next plugin, such as preemption, try.
        """


class PreScorePlugin(ABC):
    @abstractmethod
    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> Status | None:
        """Prepare to score the feasible nodes, or skip `score` for this pod."""


class ScorePlugin(ABC):
    @abstractmethod
    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int | Status:
        """Rate a feasible node from 0 to 100, or on any scale that `normalize_score` maps there."""


class ScoreExtensions(ABC):
    @abstractmethod
    def normalize_score(self, state: CycleState, pod: Pod, scores: dict[str, int]) -> Status | None:
        """Change `scores`, which are by node name, in place so that each is from 0 to 100."""


class ReservePlugin(ABC):
    def reserve(self, state: CycleState, pod: Pod, node_name: str) -> Status | None:
        """Note that the pod is about to be bound to the node. By default, do nothing."""
        return None

    @abstractmethod
    def unreserve(self, state: CycleState, pod: Pod, node_name: str) -> None:
        """Note that it will not be. After `permit`, this runs on another instance."""


class PermitPlugin(ABC):
    @abstractmethod
    def permit(self, state: CycleState, pod: Pod, node_name: str) -> Status | None:
        """Let the pod be bound, reject it, or hold it with `Status.wait`."""


class PreBindPlugin(ABC):
    @abstractmethod
    def pre_bind(self, state: CycleState, pod: Pod, node_name: str) -> Status | None:
        """Make a last check before the pod is bound."""


class BindPlugin(ABC):
    @abstractmethod
    def bind(self, state: CycleState, pod: Pod, node_name: str) -> Status | None:
        """Return `Status.skip()`. A guest cannot bind, so success leaves the pod unbound."""


class PostBindPlugin(ABC):
    @abstractmethod
    def post_bind(self, state: CycleState, pod: Pod, node_name: str) -> None:
        """Note that the pod was bound."""


class RefreshPlugin(ABC):
    """Keeps data from outside the cluster fresh. Such a plugin runs from source, under `serve`."""

    refresh_interval: timedelta = timedelta(minutes=1)
    """Set it on the class."""

    @abstractmethod
    def refresh(self) -> None:
        """Fetch the data, before the first pod and then on a thread beside the hooks.

        Store it with one assignment, at the end, so that a failure keeps the old data.
        """

    def close(self) -> None:  # noqa: B027 - Optional.
        """Release what `refresh` holds, as the plugin stops."""
