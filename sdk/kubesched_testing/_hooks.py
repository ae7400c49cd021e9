"""A method for each hook, for both the harness and its sessions."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from kubesched import Code, Node, Pod
from kubesched_scheduler.manifests import ApiObject
from kubesched_testing._objects import api_objects, made
from kubesched_testing._results import Call

__tracebackhide__ = True


class Request(NamedTuple):
    export: str
    pod: ApiObject | None = None
    nodes: Sequence[ApiObject] = ()
    """The hook's one node, or all those of `pre_score` and `post_filter`."""
    target: ApiObject | None = None
    codes: Mapping[str, int] | None = None


class Hooks(ABC):
    """Calls one hook, after those that come before it in the pod's cycle and have not yet run.

    If an earlier hook keeps the scheduler from reaching this one, its call is returned instead.
    """

    @abstractmethod
    def _call(self, request: Request) -> Call: ...

    def events_to_register(self) -> Call:
        return self._call(Request("enqueue"))

    def pre_filter(self, pod: Pod, nodes: Iterable[Node] = ()) -> Call:
        """`nodes` are for `handle.nodes`."""
        return self._call(_request("prefilter", pod, nodes))

    def add_pod(self, pod: Pod, pod_to_add: Pod, node: Node) -> Call:
        target = made(pod_to_add, "Pod")._object
        return self._call(_request("addpod", pod, [node])._replace(target=target))

    def remove_pod(self, pod: Pod, pod_to_remove: Pod, node: Node) -> Call:
        target = made(pod_to_remove, "Pod")._object
        return self._call(_request("removepod", pod, [node])._replace(target=target))

    def filter(self, pod: Pod, node: Node) -> Call:
        return self._call(_request("filter", pod, [node]))

    def post_filter(
        self, pod: Pod, nodes: Iterable[Node], codes: Mapping[str, int] | None = None
    ) -> Call:
        """`codes` is by node name. A node that it leaves out is Unschedulable."""
        request = _request("postfilter", pod, nodes)
        usual = {node.name: Code.UNSCHEDULABLE for node in request.nodes}
        numbers = {name: int(code) for name, code in {**usual, **(codes or {})}.items()}
        return self._call(request._replace(codes=numbers))

    def pre_score(self, pod: Pod, nodes: Iterable[Node]) -> Call:
        return self._call(_request("prescore", pod, nodes))

    def score(self, pod: Pod, node: Node) -> Call:
        return self._call(_request("score", pod, [node]))

    def reserve(self, pod: Pod, node: Node) -> Call:
        return self._call(_request("reserve", pod, [node]))

    def unreserve(self, pod: Pod, node: Node) -> Call:
        return self._call(_request("unreserve", pod, [node]))

    def permit(self, pod: Pod, node: Node) -> Call:
        return self._call(_request("permit", pod, [node]))

    def pre_bind(self, pod: Pod, node: Node) -> Call:
        return self._call(_request("prebind", pod, [node]))

    def bind(self, pod: Pod, node: Node) -> Call:
        return self._call(_request("bind", pod, [node]))

    def post_bind(self, pod: Pod, node: Node) -> Call:
        return self._call(_request("postbind", pod, [node]))


def _request(export: str, pod: Pod, nodes: Iterable[Node]) -> Request:
    return Request(export, made(pod, "Pod")._object, api_objects(nodes, "Node"))
