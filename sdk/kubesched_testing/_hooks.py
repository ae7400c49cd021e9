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
    """The rest of the cluster: the running pods, and the manifests of other objects."""

    existing: Iterable[Pod]
    objects: Iterable[Mapping[str, Any]]


class Hooks(ABC):
    """A method for each hook, which calls that hook and returns a `Call`.

    Earlier hooks of the pod's cycle run first, unless they have already run, so `state` is ready.
    If an earlier hook keeps the scheduler from reaching the one that you asked for, as a skip from
    `pre_filter` does for `filter`, the earlier hook's call is returned.

    Each method raises `PluginFailure` if the plugin raises an exception, and `TypeError` if the
    plugin lacks the hook.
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
        """Call `events_to_register`. The events are in the returned call's `cluster_events`."""
        return self._call("enqueue", None, ())

    def pre_filter(self, pod: Pod, nodes: Iterable[Node] = (), **cluster: Unpack[Around]) -> Call:
        """Call `pre_filter`, which starts the pod's cycle. `nodes` appear in `handle.nodes`."""
        return self._ask("prefilter", pod, nodes, **cluster)

    def add_pod(self, pod: Pod, pod_to_add: Pod, node: Node) -> Call:
        """Put another pod on the node, and call `add_pod`, as preemption does."""
        return self._ask("addpod", pod, [node], made(pod_to_add, "Pod")._object)

    def remove_pod(self, pod: Pod, pod_to_remove: Pod, node: Node) -> Call:
        """Take another pod off the node, and call `remove_pod`, as preemption does."""
        return self._ask("removepod", pod, [node], made(pod_to_remove, "Pod")._object)

    def filter(self, pod: Pod, node: Node, **cluster: Unpack[Around]) -> Call:
        """Call `filter`, after `pre_filter`. The verdict is the returned call's `status`."""
        return self._ask("filter", pod, [node], **cluster)

    def post_filter(
        self, pod: Pod, nodes: Iterable[Node], codes: Mapping[str, int] | None = None
    ) -> Call:
        """Call `post_filter`, as if the pod fitted none of these nodes.

        `codes` maps node names to filter codes. A node that is left out is `Code.UNSCHEDULABLE`.
        """
        listed = api_objects(nodes, "Node")
        usual = {node.name: Code.UNSCHEDULABLE for node in listed}
        numbers = {name: int(code) for name, code in {**usual, **(codes or {})}.items()}
        return self._call("postfilter", made(pod, "Pod")._object, listed, numbers)

    def pre_score(self, pod: Pod, nodes: Iterable[Node], **cluster: Unpack[Around]) -> Call:
        """Call `pre_score`, after `pre_filter`, as if all of these nodes were feasible."""
        return self._ask("prescore", pod, nodes, **cluster)

    def score(self, pod: Pod, node: Node, **cluster: Unpack[Around]) -> Call:
        """Call `score`, after `filter` and `pre_score`.

        The returned call's `score` is not normalized. To test `normalize_score`, use `schedule`.
        """
        return self._ask("score", pod, [node], **cluster)

    def reserve(self, pod: Pod, node: Node, **cluster: Unpack[Around]) -> Call:
        """Call `reserve`, after `filter`, as if the scheduler had chosen this node."""
        return self._ask("reserve", pod, [node], **cluster)

    def unreserve(self, pod: Pod, node: Node) -> Call:
        """Call `unreserve`, after `reserve`, whatever `reserve` returned."""
        return self._ask("unreserve", pod, [node])

    def permit(self, pod: Pod, node: Node, **cluster: Unpack[Around]) -> Call:
        """Call `permit`, after `reserve`. If it returns `Status.wait`, the pod is left waiting."""
        return self._ask("permit", pod, [node], **cluster)

    def pre_bind(self, pod: Pod, node: Node) -> Call:
        """Call `pre_bind`, after `permit`."""
        return self._ask("prebind", pod, [node])

    def bind(self, pod: Pod, node: Node) -> Call:
        """Call `bind`, after `pre_bind`."""
        return self._ask("bind", pod, [node])

    def post_bind(self, pod: Pod, node: Node) -> Call:
        """Call `post_bind`, after `pre_bind`, as if the pod had been bound. This ends its cycle."""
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
