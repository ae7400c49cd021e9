"""The hook parameters that describe nodes. Each fetches its data when it is first read."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import TypeVar, overload

from kubesched._objects.accelerate import accelerated
from kubesched._objects.images import ImageState, ImageStates
from kubesched._objects.quantity import Quantity
from kubesched._objects.status import known_code
from kubesched._objects.types import Node, Pod
from kubesched._runtime.cycle import Cycle

T = TypeVar("T")

_MOST_CACHED = 16


@accelerated
class NodeInfo:
    """A node as the scheduler sees it. Each property is fetched when it is first read."""

    __slots__ = ("__weakref__", "_cycle", "_fetched", "_images", "_node")

    def __init__(self, cycle: Cycle, name: str | None = None, node: Node | None = None) -> None:
        self._cycle = cycle
        self._fetched = name
        self._node = node
        self._images: ImageStates | None = None

    def _fetch(self) -> str:
        name = self._cycle.get_node_name().decode("utf-8", "replace")
        self._fetched = name
        return name

    @property
    def name(self) -> str:
        """The node's name. It is much cheaper than `node`, because no node is fetched."""
        name = self._fetched
        return self._fetch() if name is None else name

    @property
    def node(self) -> Node:
        """The Node object. It is empty and falsy if the scheduler no longer has the node."""
        node = self._node
        if node is None:
            node = self._node = self._cycle.view.node(self.name, self._cycle.node(self.name))
        return node

    @property
    def image_states(self) -> Mapping[str, ImageState]:
        """The container images on the node. An image appears under each of its names."""
        images = self._images
        if images is None:
            images = self._images = ImageStates(self._cycle.image_states(self.name))
        return images

    @property
    def pods(self) -> Sequence[Pod]:
        """The pods on the node, including assumed pods, which are placed but not yet bound.

        Finished pods and the pod being scheduled are left out. Needs `watches = [Pod]`.
        """
        return self._cycle.view.pods(self.name)

    @property
    def nominated_pods(self) -> Sequence[Pod]:
        """The pending pods for which room is kept on the node, while their victims leave.

        The pod being scheduled is left out. Needs `watches = [Pod]`.
        """
        return self._cycle.view.nominated(self.name)

    @property
    def requested(self) -> Mapping[str, Quantity]:
        """The summed requests of `pods` by resource name, as the scheduler counts them.

        Resizes in progress are included. `requested[name]` is zero for a resource that no pod
        requests. For the number of pods, use `len(node_info.pods)`. Needs `watches = [Pod]`.
        """
        return self._cycle.view.requested(self.name)

    def cached(self, function: "Callable[[NodeInfo], T]") -> T:
        """Return `function(node_info)`, computed again only when the node or its pods change.

        Pass the same function each time, not a new `lambda`, and let it read nothing but its
        argument. Each node keeps the results of its last 16 functions. Needs `watches`.
        """
        memo = self._cycle.view.memo(self._fetched or self.name)
        value: T = memo.get(function, memo)
        if value is memo:
            # This one's `node` may be an older one.
            value = self._cycle.view.compute(memo, function, NodeInfo(self._cycle, self.name))
            if len(memo) > _MOST_CACHED:
                del memo[next(iter(memo))]
        return value

    def __repr__(self) -> str:
        return f"NodeInfo({self.name!r})"


class FeasibleNodes(Sequence[NodeInfo]):
    """The nodes that passed filtering. Only names are held, so a long list stays small."""

    __slots__ = ("__weakref__", "_cycle", "_fetched")

    def __init__(self, cycle: Cycle) -> None:
        self._cycle = cycle
        self._fetched: list[str] | None = None

    def _fetch(self) -> list[str]:
        if self._fetched is None:
            self._fetched = json.loads(self._cycle.host.filtered_node_list() or b"null") or []
        return self._fetched

    def __len__(self) -> int:
        return len(self._fetch())

    def __iter__(self) -> Iterator[NodeInfo]:
        return self._infos(self._fetch())

    def _infos(self, names: list[str]) -> Iterator[NodeInfo]:
        cycles, kept = repeat(self._cycle), self._cycle.kept
        if kept is None:
            return map(NodeInfo, cycles, names)
        return map(NodeInfo, cycles, names, map(kept.__getitem__, names))

    def __contains__(self, value: object) -> bool:
        return isinstance(value, NodeInfo) and value.name in self._fetch()

    @overload
    def __getitem__(self, index: int) -> NodeInfo: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[NodeInfo]: ...
    def __getitem__(self, index: int | slice) -> NodeInfo | Sequence[NodeInfo]:
        if isinstance(index, slice):
            return list(self._infos(self._fetch()[index]))
        return next(self._infos([self._fetch()[index]]))

    def __repr__(self) -> str:
        return repr(list(self))


class NodeCodes(Mapping[str, int]):
    """The status code that filtering gave each node."""

    __slots__ = ("__weakref__", "_cycle", "_fetched")

    def __init__(self, cycle: Cycle) -> None:
        self._cycle = cycle
        self._fetched: dict[str, int] | None = None

    def _fetch(self) -> dict[str, int]:
        if self._fetched is None:
            self._fetched = json.loads(self._cycle.host.node_to_status_map() or b"null") or {}
        return self._fetched

    def __len__(self) -> int:
        return len(self._fetch())

    def __iter__(self) -> Iterator[str]:
        return iter(self._fetch())

    def __getitem__(self, name: str) -> int:
        return known_code(self._fetch()[name])

    def __repr__(self) -> str:
        return repr(dict(self))
