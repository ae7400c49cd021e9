"""One pod's cycle: its state, and the objects fetched from the host during it.

Every cache here lives until the next `prefilter`. A lazy parameter that outlives its hook or its
cycle either keeps the right value or raises; it never reads another pod's or node's.
"""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar
from weakref import ref

from kubesched._objects.accelerate import accelerated
from kubesched._objects.types import Node, Pod
from kubesched._runtime.host import Host
from kubesched._runtime.state import CycleState
from kubesched._runtime.view import ItemList, View

NODE_CACHE_BYTES = 24 * 2**20
"""Room for 5,000 typical nodes. Past it, a node is fetched each time that a hook reads it."""

_NO_VIEW = View(None)


class Lazy(Protocol):
    """A parameter that the host can supply only while its hook runs."""

    _fetched: Any
    """None until `_fetch` has run."""

    def _fetch(self) -> object: ...


L = TypeVar("L", bound=Lazy)


@accelerated
class Cycle:
    kept: Mapping[str, Node] | None = None
    """The nodes for `pre_score` and `score`, if `keep_nodes` lets them be older than the cycle."""
    reuse: Callable[[str], None] | None = None
    """What `handle.reuse_results` calls, if the plugin has `keep_nodes`."""
    filtered = False
    """Whether filtering is over."""
    permitted = False
    """Whether the host has set this instance aside for the pod."""
    _list: tuple[bytes, ...] | None = None
    _names: list[str] | None = None

    def __init__(self, host: Host, room: int = NODE_CACHE_BYTES) -> None:
        self.host = host
        self.view = _NO_VIEW
        self.scores: dict[str, int] | None = None
        """Normalized scores, worked out in `prescore`."""
        self.get_node_name, self._get_node = host.current_node_name, host.node
        self.state = CycleState()
        self.pod = Pod._deferred(self._fetch_pod)
        self.live = True
        """Whether the host's current pod is this cycle's."""
        self.nodes_readable = True
        self._nodes: dict[str, bytes] = {}
        self._room = room

    def successor(self, room: int) -> "Cycle":
        """Close this cycle, and return the next."""
        following = Cycle(self.host, room)
        following.view = self.view
        self.close()
        return following

    def close(self) -> None:
        self.live, self.kept = False, None
        # The state and the pod refer back to the cycle, which the garbage collector cannot see.
        del self.state, self.pod
        if self._nodes or self._list:
            self.forget_nodes()

    def forget_nodes(self) -> None:
        self._nodes.clear()
        self._list = self._names = None

    def lend(
        self, hook: Callable[[CycleState, Pod, L], object], make: "Callable[[Cycle], L]"
    ) -> Any:
        """Call a hook with a lazy parameter, and fetch that in time if the hook kept it unread."""
        parameter = make(self)
        try:
            return hook(self.state, self.pod, parameter)
        finally:
            if parameter._fetched is None:
                watch = ref(parameter)
                del parameter
                if (kept := watch()) is not None:
                    kept._fetch()

    def node(self, name: str) -> bytes:
        self._require_nodes()
        data = self._nodes.get(name)
        if data is None:
            data = self._get_node(name)
            if self._room > 0:
                self._room -= len(data) + len(name)
                self._nodes[name] = data
        return data

    def node_names(self) -> list[str]:
        """Return the name of every node in the cluster, and cache the nodes as they come along."""
        nodes = self._listed()
        if self._names is None:
            self._names = [Node(data).metadata.name for data in nodes]
            self._nodes.update(zip(self._names, nodes, strict=True))
        return self._names

    def node_count(self) -> int:
        return len(self._listed())

    def image_states(self, name: str) -> bytes:
        self._require_nodes()
        self.view.image_reads += 1
        return self.host.node_image_states(name)

    def _listed(self) -> tuple[bytes, ...]:
        self._require_nodes()
        if self._list is None:
            # The list is held twice while it is split, and it has every cached node anyway.
            self._nodes = {}
            self._list = ItemList(self.host.node_list()).items
        return self._list

    def _fetch_pod(self) -> bytes:
        if not self.live:
            raise RuntimeError(
                "this pod was kept, unread, after its cycle ended; keep the values you need instead"
            )
        return self.host.current_pod()

    def _require_nodes(self) -> None:
        if not self.live:
            raise RuntimeError(
                "this node was kept, unread, after its cycle ended; keep its name and use"
                " handle.nodes[name] instead"
            )
        if not self.nodes_readable:
            raise RuntimeError(
                "nodes can be read only from pre_filter to permit: at other times the scheduler may"
                " be rewriting them. Read what you need earlier, and keep it in the cycle state"
            )
