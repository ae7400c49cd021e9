"""A method for each hook, for both the harness and its sessions."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict, Unpack

from kubesched import Code, Node, Pod
from kubesched_scheduler.cluster import ApiObject
from kubesched_testing._objects import api_objects, made, surroundings
from kubesched_testing._results import Call

__tracebackhide__ = True


class Around(TypedDict, total=False):
    """As for `Harness.start`."""

    existing: Iterable[Pod]
    objects: Iterable[Mapping[str, Any]]


class Hooks(ABC):
    """Calls one hook, after those that come before it in the pod's cycle and have not yet run.

    If an earlier hook keeps the scheduler from reaching this one, its call is returned instead.
    Each method raises PluginFailure if the plugin raises, and TypeError if it lacks the hook.
    """

    @abstractmethod
    def _call(
        self,
        export: str,
        pod: ApiObject | None,
        nodes: Sequence[ApiObject],
        *given: object,
        around: Sequence[ApiObject] = (),
    ) -> Call: ...

    def events_to_register(self) -> Call:
        """Ask for the plugin's events, which are in the call's `cluster_events`."""
        return self._call("enqueue", None, ())

    def pre_filter(self, pod: Pod, nodes: Iterable[Node] = (), **cluster: Unpack[Around]) -> Call:
        """Start the pod's cycle. `nodes` are for `handle.nodes`."""
        return self._ask("prefilter", pod, nodes, **cluster)

    def add_pod(self, pod: Pod, pod_to_add: Pod, node: Node) -> Call:
        """Tell the plugin to count another pod as on the node, as preemption does."""
        return self._ask("addpod", pod, [node], made(pod_to_add, "Pod")._object)

    def remove_pod(self, pod: Pod, pod_to_remove: Pod, node: Node) -> Call:
        """Tell the plugin to count another pod as gone from the node, as preemption does."""
        return self._ask("removepod", pod, [node], made(pod_to_remove, "Pod")._object)

    def filter(self, pod: Pod, node: Node, **cluster: Unpack[Around]) -> Call:
        """Ask whether the pod fits the node, after `pre_filter`. The call's `status` says."""
        return self._ask("filter", pod, [node], **cluster)

    def post_filter(
        self, pod: Pod, nodes: Iterable[Node], codes: Mapping[str, int] | None = None
    ) -> Call:
        """Say that no node fits. `codes` is by node name; one left out is Unschedulable."""
        listed = api_objects(nodes, "Node")
        usual = {node.name: Code.UNSCHEDULABLE for node in listed}
        numbers = {name: int(code) for name, code in {**usual, **(codes or {})}.items()}
        return self._call("postfilter", made(pod, "Pod")._object, listed, numbers)

    def pre_score(self, pod: Pod, nodes: Iterable[Node], **cluster: Unpack[Around]) -> Call:
        """Prepare to score these nodes, which are taken as feasible, after `pre_filter`."""
        return self._ask("prescore", pod, nodes, **cluster)

    def score(self, pod: Pod, node: Node, **cluster: Unpack[Around]) -> Call:
        """Rate the node, after `filter` and `pre_score`. The call's `score` is not normalized."""
        return self._ask("score", pod, [node], **cluster)

    def reserve(self, pod: Pod, node: Node, **cluster: Unpack[Around]) -> Call:
        """Choose the node for the pod, after `filter`."""
        return self._ask("reserve", pod, [node], **cluster)

    def unreserve(self, pod: Pod, node: Node) -> Call:
        """Give the node up again, after `reserve`, whatever that answered."""
        return self._ask("unreserve", pod, [node])

    def permit(self, pod: Pod, node: Node, **cluster: Unpack[Around]) -> Call:
        """Ask whether the pod may be bound, after `reserve`. `Status.wait` leaves it waiting."""
        return self._ask("permit", pod, [node], **cluster)

    def pre_bind(self, pod: Pod, node: Node) -> Call:
        """Make the last check, after `permit`."""
        return self._ask("prebind", pod, [node])

    def bind(self, pod: Pod, node: Node) -> Call:
        """Offer the plugin the binding, after `pre_bind`."""
        return self._ask("bind", pod, [node])

    def post_bind(self, pod: Pod, node: Node) -> Call:
        """Say that the pod was bound, after `pre_bind`. That ends its cycle."""
        return self._ask("postbind", pod, [node])

    def _ask(
        self,
        export: str,
        pod: Pod,
        nodes: Iterable[Node],
        *given: object,
        **cluster: Unpack[Around],
    ) -> Call:
        subject, listed = made(pod, "Pod")._object, api_objects(nodes, "Node")
        return self._call(export, subject, listed, *given, around=surroundings(**cluster))
