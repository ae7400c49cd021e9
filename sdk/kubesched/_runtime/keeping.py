"""Implements `keep_nodes`: the guest keeps decoded nodes, so the host need not send them again.

A kept node may be out of date. That may change which of the fitting nodes a pod gets. Three rules
make sure that it changes nothing else:

- At Reserve, the chosen node is fetched and filtered again.
- A cycle uses no kept node until one fresh node has passed `filter`. So if this plugin refuses a
  pod everywhere, it has judged only fresh nodes.
- If another plugin's filter then leaves no node, the kept nodes that this plugin refused are
  fetched again before any pod is evicted. Preemption calls `removepod` before it filters, so this
  rule holds wherever the profile puts this plugin's PostFilter.

Only `filter`, `pre_score` and `score` are given kept nodes. `handle.nodes` is always fresh.

With `handle.reuse_results`, what `filter` and `score` returned for a kept node is kept with it.
The first and last rules then call `filter` itself, so they hold even if the key is incomplete.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from kubesched._objects.status import Status
from kubesched._objects.types import Node, Pod
from kubesched._runtime import failure as _failure
from kubesched._runtime import results as _results
from kubesched._runtime.cycle import NODE_CACHE_BYTES, Cycle
from kubesched._runtime.events import ActionType, ClusterEvent, Resource
from kubesched._runtime.host import Host
from kubesched._runtime.node_export import NodeExport
from kubesched._runtime.nodes import NodeInfo
from kubesched._runtime.state import CycleState

MOST_NODES = 5000
MOST_KEYS, MOST_RESULTS = 64, 50_000
"""Past either limit, the results of the key that was least recently used are dropped."""
CYCLES_PER_SECOND = 20
"""The slowest that a scheduler with a backlog is taken to be. Creation times do not age then."""
ALWAYS_FRESH = "kubesched/always-fresh"
"""No node has this name. A host that answers to it wants nothing kept: ours all do."""

RETRY_EVENT = ClusterEvent(Resource.POD, ActionType.UPDATE_POD_OTHER)
"""PostFilter cannot ask for a retry, but the message that it puts in the pod's status is this."""

_SECOND = timedelta(seconds=1)


class Results(NamedTuple):
    """What the two hooks returned for pods with one key, by the node's name."""

    verdicts: dict[str, object]
    scores: dict[str, object]


class KeptNodes(dict[str, Node]):
    """Fetches a node that it lacks, and keeps it while there is room."""

    def __init__(self, host: Host) -> None:
        self._fetch = host.node
        self._room = NODE_CACHE_BYTES
        self._results: dict[str, Results] = {}

    def results_for(self, key: str) -> Results:
        """Return the results that pods with this key have had since the nodes were last dropped."""
        results = self._results
        if key in results:
            found = results[key] = results.pop(key)
            return found
        while len(results) >= MOST_KEYS or self._count_results() > MOST_RESULTS:
            del results[next(iter(results))]
        return results.setdefault(key, Results({}, {}))

    def _count_results(self) -> int:
        return sum(len(verdicts) + len(scores) for verdicts, scores in self._results.values())

    def __missing__(self, name: str) -> Node:
        data = self._fetch(name)
        node = Node(data)
        if 0 < len(data) <= self._room and len(self) < MOST_NODES:
            self._room -= len(data)
            self[name] = node
        return node

    def clear(self) -> None:
        super().clear()
        self._results.clear()
        self._room = NODE_CACHE_BYTES


class Keeper:
    """Decides when the exports may use kept nodes, and checks what they concluded from them.

    When an `objects_to_*` method returns True, it has dropped every kept node and has given the
    host a reason, and the pod must be tried again.
    """

    def __init__(
        self, age: timedelta, host: Host, filters: NodeExport | None, scores: NodeExport | None
    ) -> None:
        self.nodes = KeptNodes(host)
        self._host = host
        self._filters, self._scores = filters, scores
        self._filter = filters.hook if filters else None
        self._span = age - _SECOND  # Creation times are rounded down to seconds.
        self._most_cycles = age * CYCLES_PER_SECOND // _SECOND
        self._cycles_left = 0
        self._since = datetime.min
        """When the pod was created whose cycle began the keeping."""
        self._reserves = filters is None
        """Whether the profile is known to call Reserve, without which no verdict may be old."""
        self._pod = Pod()
        self._cycle: Cycle | None = None
        self._reusing = False
        """Whether this cycle may have been given the verdicts of an earlier pod."""
        self._changed = ""
        """A node that has changed since it was refused for `_pod`."""

    @cached_property
    def _wanted(self) -> bool:
        return not self._host.node(ALWAYS_FRESH)

    def events(self, own: object) -> object:
        """Add to what `events_to_register` returned. No events at all stands for every one."""
        if self._filters and self._wanted and isinstance(own, Iterable) and (own := list(own)):
            return [*own, RETRY_EVENT]
        return own

    def begin(self, cycle: Cycle) -> None:
        """Decide whether a new cycle may use kept nodes, and drop the nodes if they are too old."""
        self._cycles_left -= 1
        self._changed, self._reusing = "", False
        self._cycle, cycle.reuse = cycle, self._reuse
        self._use_fresh()
        if self._filters:
            self._filters.refused.clear()
        if not (self._reserves and self._wanted):
            return
        pod = self._pod = cycle.pod
        created = pod.metadata.creation_timestamp
        # A pod with a condition was gated or tried before, so it may be of any age.
        if created is None or pod.status.conditions:
            return
        if self._cycles_left <= 0 or abs(created - self._since) > self._span:
            self.nodes.clear()
            self._cycles_left, self._since = self._most_cycles, created
        cycle.kept = self.nodes
        if self._scores:
            self._scores.kept = self.nodes
        if self._filters:
            self._filters.hook = self._filter_until_one_passes

    def _reuse(self, key: str) -> None:
        if self._cycle and self._cycle.kept is not None:
            self._reusing, results = True, self.nodes.results_for(key)
            if self._filters:
                self._filters.known = results.verdicts
            if self._scores:
                self._scores.known = results.scores

    def objects_to_chosen(self, cycle: Cycle) -> bool:
        """Return whether `filter` refuses the host's current node, as it is now."""
        self._reserves = True
        if not (self._filters and self._filter) or self._filters.kept is None:
            return False
        self._use_fresh()
        info = NodeInfo(cycle)
        return not self._passes(cycle, info) and self._object(info.name)

    def objects_to_refusals(self) -> bool:
        """Return whether a node has changed since it was refused. From now on, all are fresh."""
        self._use_fresh()
        if self._filters and (refused := self._filters.refused):
            self._changed = next((old.name for old in refused if self._has_changed(old)), "")
            refused.clear()
        # PostFilter can run for a pod whose PreFilter an earlier plugin ended.
        return (
            bool(self._changed)
            and Pod(self._host.current_pod()).metadata.uid == self._pod.metadata.uid
            and self._object(self._changed)
        )

    def _has_changed(self, refused: NodeInfo) -> bool:
        name, node = refused.name, refused.node
        if self._host.node(name) != node._data:
            return True
        cycle = self._cycle
        return bool(self._reusing and cycle and self._passes(cycle, NodeInfo(cycle, name, node)))

    def _passes(self, cycle: Cycle, info: NodeInfo) -> bool:
        assert self._filter
        name = info.name
        try:
            result = self._filter(cycle.state, cycle.pod, info)
            return result is None or not _results.checked_status(self._filter, result).code
        except BaseException as error:
            _failure.blame(error, "filter", name)
            raise

    def _filter_until_one_passes(self, state: CycleState, pod: Pod, info: NodeInfo) -> object:
        assert self._filters
        assert self._filter
        result = self._filter(state, pod, info)
        if result is None or (isinstance(result, Status) and not result.code):
            self._filters.hook, self._filters.kept = self._filter, self.nodes
        return result

    def _use_fresh(self) -> None:
        if self._scores:
            self._scores.kept = self._scores.known = None
        if self._filters and self._filter:
            self._filters.hook = self._filter
            self._filters.kept = self._filters.known = None

    def _object(self, name: str) -> bool:
        self.nodes.clear()
        self._host.set_status_reason(
            f'keep_nodes: the node "{name}" has changed, so the pod will be tried again'
        )
        return True
