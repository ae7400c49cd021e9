"""The interfaces that decide who waits, who goes first and who is evicted.

Each needs `watches = [Pod]`. `kubesched simulate`, `run`, `serve` and the testing kit call them.
Upstream's wasm host has no such extension points.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta

from kubesched._objects.status import Status
from kubesched._objects.types import Pod
from kubesched._runtime.nodes import NodeInfo
from kubesched._runtime.state import CycleState


@dataclass(frozen=True)
class Group:
    """Pods of one namespace that get their nodes together, such as the workers of one job."""

    name: str
    min_members: int
    """How many members must fit at once for the group to start."""
    _: KW_ONLY
    within: str | None = None
    """A node label whose value all members must share, such as the label of a rack."""
    near: Sequence[str] = ()
    """Node labels from narrowest to widest. The members are kept as close as room allows."""
    restart_after: timedelta | None = None
    """If a replacement finds no node for this long, the group is evicted to start elsewhere."""


class PreEnqueuePlugin(ABC):
    """Keeps pods out of the scheduling queue until they may start."""

    @abstractmethod
    def pre_enqueue(self, pod: Pod) -> Status | None:
        """Return `None` to queue the pod, or an unschedulable status to keep it out.

        A pod that is kept out takes no room and blocks no other pod. The hook is called again when
        the pod changes, or anything that the hook read through the handle.
        """


class QueueSortPlugin(ABC):
    """Orders the pods that wait for a node."""

    @abstractmethod
    def queue_key(self, pod: Pod) -> tuple[float | str, ...]:
        """Return a tuple of numbers and strings. Among pods of one priority, the least goes first.

        Pods with equal keys go in order of arrival.
        """

    def strict_queue(self, pod: Pod) -> str | None:
        """Return the name of a queue in which no pod overtakes another, or `None`.

        In a named queue, a pod that does not fit blocks the pods behind it, so that a large job
        cannot starve. By default, a pod that does not fit is skipped.
        """
        return None

    def time_limit(self, pod: Pod) -> timedelta | None:
        """Return the longest that the pod will run, or `None`. Running pods are asked about too.

        Limits turn on backfill: a pod may overtake the head of its strict queue if that does not
        delay the head. A pod that runs past its limit is not stopped.
        """
        return None

    def account(self, pod: Pod) -> str:
        """Return whose pod this is, for usage, metrics and reports: by default, its namespace."""
        return pod.metadata.namespace


class GroupPlugin(ABC):
    """Schedules gangs: either enough members of a group get nodes, or none does."""

    @abstractmethod
    def group(self, pod: Pod) -> Group | None:
        """Return the group that the pod belongs to, or `None`. Running pods are asked about too."""


class PreemptionPlugin(ABC):  # noqa: B024 - Inheriting it is enough.
    """Evicts pods to make room for a pod that fits nowhere, under this plugin's `filter` too."""

    def evictable(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Iterable[Pod]:
        """Return the pods of this node that may be evicted for `pod`, the most expendable first.

        By default these are the pods of lower priority: the lowest first, and then the youngest.
        Only as many are evicted as `pod` needs.
        """
        priority = pod.spec.priority or 0
        lower = [each for each in node_info.pods if (each.spec.priority or 0) < priority]
        return sorted(lower, key=_importance)


def half_life_of(plugin: object) -> timedelta | None:
    """Return `usage_half_life`, or raise ValueError with the problem and its fix."""
    value = getattr(plugin, "usage_half_life", None)
    if value is None or (isinstance(value, timedelta) and value > timedelta()):
        return value
    raise ValueError(
        f"usage_half_life is {value!r:.100}\nGive a positive timedelta, as in `timedelta(days=7)`."
    )


def _importance(pod: Pod) -> tuple[int, float]:
    started = pod.status.start_time
    return pod.spec.priority or 0, -started.timestamp() if started else -float("inf")
