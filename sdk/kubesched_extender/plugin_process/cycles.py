"""Spreads a pod's scheduling cycle over its two requests, for a server that has no watch.

A guest holds the state of one cycle, and starts afresh at each PreFilter. So /prioritize goes on
with the guest's cycle only if the request just before it filtered the same pod. At any other time
it first replays PreFilter and Filter: over the nodes of that pod's /filter if those are still
remembered, since Filter may have written state for the nodes that it rejected.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kubesched_extender.plugin_process.requests import Reader, Request
from kubesched_extender.shared import log, protocol
from kubesched_extender.shared.ipc import over_time
from kubesched_extender.shared.protocol import Answer, Outcome, RequestFailed, Verb
from kubesched_extender.shared.recent import Recent
from kubesched_host.records import Event, Verdict
from kubesched_scheduler.cluster import ApiObject, Cluster
from kubesched_scheduler.cycle import Cycle, CycleFailed, Profile, filter_nodes, score_nodes
from kubesched_scheduler.plugins import Call, Plugin

REMEMBERED_PODS = 64
REMEMBERED_BYTES = 256 * 2**20
"""Counts a node once for each pod, although they share it."""


@dataclass
class ServedCycle(Cycle):
    timeout: float = 0.0
    deadline: float = math.inf
    send_event: Callable[[Event], None] | None = None

    def record(self, call: Call) -> Call:
        if call.logs or call.events:
            log.relay(call)
            for event in call.events:
                if self.send_event:
                    self.send_event(event)
        self._check_time(call.plugin, call.reason if call.fault else "")
        return super().record(call)

    def call_each(
        self, plugin: Plugin, export: str, names: Sequence[str]
    ) -> tuple[dict[str, int], dict[str, Verdict], Call | None]:
        results = super().call_each(plugin, export, names)
        self._check_time(plugin.name)
        return results

    def warn(self, call: Call, problem: str) -> None:
        log.warn_once(f'plugin "{call.plugin}" {problem}')

    def _check_time(self, plugin: str, fault: str = "") -> None:
        if time.monotonic() > self.deadline:
            problem = fault or over_time(self.timeout)
            raise RequestFailed(Outcome.TIMEOUT, f'plugin "{plugin}" timed out: {problem}')


class _Turn(NamedTuple):
    request: Request
    deadline: float


class Extender:
    """Answers one request at a time.

    `starting` is given the pod's name once a request is read, when its time starts.
    """

    def __init__(self, plugin: Plugin, starting: Callable[[str], None] = lambda _: None) -> None:
        self._plugin, self._starting = plugin, starting
        self._profile = Profile.of(plugin)
        self._timeout = plugin.guest.limits.timeout
        self._reader = Reader()
        self._cluster = Cluster()
        self._filtered: Recent[bytes, dict[str, ApiObject]] = Recent(
            REMEMBERED_PODS, REMEMBERED_BYTES
        )
        self._unscored: ServedCycle | None = None
        """The guest's cycle, if it has been filtered and no more."""

    def answer(self, verb: Verb, body: bytes) -> Answer:
        pod = ""
        try:
            request = self._reader.read(protocol.parse_args(body))
            pod = request.pod.address
            self._starting(pod)
            turn = _Turn(request, time.monotonic() + (self._timeout or math.inf))
            answer = self._filter(turn) if verb == "filter" else self._prioritize(turn, verb)
        except RequestFailed as failure:
            return Answer.failure(failure.outcome, str(failure), pod)
        except CycleFailed as failure:
            return Answer.failure(Outcome.PLUGIN_ERROR, str(failure), pod)
        encoded = len(request.nodes) - request.cached
        return answer._replace(pod=pod, nodes_cached=request.cached, nodes_encoded=encoded)

    def _filter(self, turn: _Turn) -> Answer:
        pod, nodes, raw_nodes, _ = turn.request
        self._filtered.forget(pod.data)
        cycle = self._unscored = self._start_cycle(turn, nodes)
        size = len(pod.data) + sum(len(node.data) for node in nodes.values())
        self._filtered.put(pod.data, nodes, size)
        return Answer(
            protocol.filter_result(map(raw_nodes.__getitem__, cycle.feasible), cycle.refused)
        )

    def _prioritize(self, turn: _Turn, verb: Verb) -> Answer:
        pod, nodes, _, _ = turn.request
        scores = dict.fromkeys(nodes, 0)
        if not nodes or "score" not in self._plugin.points:
            return Answer(protocol.priority_list(scores, verb))
        cycle, self._unscored = self._unscored, None
        replayed = False
        if not (cycle and cycle.pod == pod and nodes.items() <= cycle.cluster.nodes.items()):
            earlier = self._filtered.get(pod.data) or {}
            cycle = self._start_cycle(
                turn, earlier | nodes if nodes.keys() <= earlier.keys() else nodes
            )
            replayed = True
        cycle.deadline = turn.deadline
        # A PreFilter that turned the pod down may have left out state that Score relies on.
        if len(cycle.excluded) < len(cycle.cluster.nodes):
            scores = score_nodes(cycle, list(nodes))
        return Answer(protocol.priority_list(scores, verb), replayed=replayed)

    def _start_cycle(self, turn: _Turn, nodes: dict[str, ApiObject]) -> ServedCycle:
        self._unscored = None
        self._cluster.replace("v1", "Node", nodes.values())
        cycle = ServedCycle(
            self._profile,
            self._cluster,
            turn.request.pod,
            timeout=self._timeout,
            deadline=turn.deadline,
        )
        filter_nodes(cycle, nodes)
        return cycle
