"""The scheduling framework's interfaces. A plugin runs at every point whose interface it inherits.

A hook succeeds by returning `None`. Any hook that can return a status may return `Status.error`.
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
    """Tells the scheduler when to retry a pod that this plugin has rejected."""

    @abstractmethod
    def events_to_register(self) -> Iterable[ClusterEvent]:
        """Return the changes to the cluster that could make a rejected pod schedulable."""


class PreFilterPlugin(ABC):
    """Looks at each pod once, before any node is filtered."""

    @abstractmethod
    def pre_filter(self, state: CycleState, pod: Pod) -> PreFilterResult | Status | None:
        """Prepare to filter nodes for the pod. Store in `state` what later hooks need.

        Return `None` to go on, a `PreFilterResult` to try only some nodes, an unschedulable status
        to reject the pod, or `Status.skip()` if this plugin's `filter` need not run for the pod.
        """


class PreFilterExtensions(ABC):
    """Tells the plugin when the scheduler supposes that a pod joins or leaves a node.

    The scheduler does that to try out preemption, and to count nominated pods. In these hooks
    `state` is read-only, and the other pod must be read before the hook returns.
    """

    @abstractmethod
    def add_pod(
        self, state: CycleState, pod: Pod, pod_to_add: Pod, node_info: NodeInfo
    ) -> Status | None:
        """Count `pod_to_add` as running on the node when `filter` is next called for `pod`."""

    @abstractmethod
    def remove_pod(
        self, state: CycleState, pod: Pod, pod_to_remove: Pod, node_info: NodeInfo
    ) -> Status | None:
        """Count `pod_to_remove` as gone from the node when `filter` is next called for `pod`."""


class FilterPlugin(ABC):
    """Rules out the nodes on which a pod must not run."""

    @abstractmethod
    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Status | None:
        """Return `None` if the pod may run on the node, or else an unschedulable status."""


class PostFilterPlugin(ABC):
    """Reacts when a pod fits on no node."""

    @abstractmethod
    def post_filter(
        self, state: CycleState, pod: Pod, codes: Mapping[str, int]
    ) -> PostFilterResult | Status:
        """Nominate a node for a pod that fits nowhere, or leave the pod to the next plugin.

        `codes` maps each node's name to the `Code` that filtering gave it. Return a
        `PostFilterResult` to nominate a node, or `Status.unschedulable()` to let the next plugin,
        such as preemption, try. Unlike other hooks, this one must not return `None`.
        """


class PreScorePlugin(ABC):
    """Looks at each pod once, before any node is scored."""

    @abstractmethod
    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> Status | None:
        """Prepare to score `nodes`, which are the nodes that passed every filter.

        Return `None` to go on, or `Status.skip()` if this plugin's `score` need not run for the
        pod.
        """


class ScorePlugin(ABC):
    """Ranks the nodes that passed every filter. If only one node passed, nothing is scored."""

    @abstractmethod
    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int | Status:
        """Return an integer from 0 to 100 for the node. A higher score is better.

        A final score outside that range fails the pod's attempt. With `normalize_score`, this hook
        may return any integer.
        """


class ScoreExtensions(ABC):
    """Rescales a plugin's scores once every node has been scored."""

    @abstractmethod
    def normalize_score(self, state: CycleState, pod: Pod, scores: dict[str, int]) -> Status | None:
        """Change `scores`, a dict by node name, in place, so that each score is from 0 to 100."""


class ReservePlugin(ABC):
    """Learns which node a pod has been given, before the pod is bound.

    From here on, use the `node_name` parameter, because `pod.spec.node_name` may still be empty.
    """

    def reserve(self, state: CycleState, pod: Pod, node_name: str) -> Status | None:
        """Note that the pod is about to be bound to the node. By default, do nothing.

        Return an unschedulable status to refuse the node after all.
        """
        return None

    @abstractmethod
    def unreserve(self, state: CycleState, pod: Pod, node_name: str) -> None:
        """Undo `reserve`, because the pod will not be bound to the node.

        In the wasm scheduler, a call that follows `permit` runs on another instance of the plugin,
        with an empty `state`.
        """


class PermitPlugin(ABC):
    """Approves, rejects or delays the binding of a pod."""

    @abstractmethod
    def permit(self, state: CycleState, pod: Pod, node_name: str) -> Status | None:
        """Return `None` to bind the pod, an unschedulable status to reject it, or `Status.wait`."""


class PreBindPlugin(ABC):
    """Makes a last check just before a pod is bound."""

    @abstractmethod
    def pre_bind(self, state: CycleState, pod: Pod, node_name: str) -> Status | None:
        """Return `None` to let the binding go ahead, or `Status.error` to stop it."""


class BindPlugin(ABC):
    """Is offered each binding. It exists to match the Go framework, and few plugins need it."""

    @abstractmethod
    def bind(self, state: CycleState, pod: Pod, node_name: str) -> Status | None:
        """Return `Status.skip()`, so that the scheduler's own binder binds the pod.

        A plugin has no API client, so returning success would leave the pod unbound.
        """


class PostBindPlugin(ABC):
    """Learns that a pod has been bound."""

    @abstractmethod
    def post_bind(self, state: CycleState, pod: Pod, node_name: str) -> None:
        """Note that the pod was bound to the node. This ends the pod's cycle."""


class RefreshPlugin(ABC):
    """Keeps data from outside the cluster, such as prices, up to date.

    Such a plugin runs only from source, as one instance, because wasm has no network.
    """

    refresh_interval: timedelta = timedelta(minutes=1)
    """How often `refresh` is called. Set it on the class."""

    @abstractmethod
    def refresh(self) -> None:
        """Fetch the data, and store it on `self`.

        This runs once before the first pod. `kubesched serve` then calls it at each interval, on a
        thread beside the hooks. Store the result with one assignment at the end, so that a failure
        keeps the old data. The call has no time limit, so give each request a timeout. In
        `simulate` and the kit's `cluster`, the intervals are those of the virtual clock.
        """

    def close(self) -> None:  # noqa: B027 - Optional.
        """Release whatever `refresh` has opened. This optional method runs as the plugin stops."""
