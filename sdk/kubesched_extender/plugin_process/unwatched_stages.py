"""The stages for a server that has no watch, whose cluster is the nodes of each request.

A guest holds the state of one cycle. Scoring goes on with that cycle only if the request just
before it filtered the same pod over the same nodes. At any other time, PreFilter and Filter are
replayed first. The replay covers all the nodes of the pod's /filter if those are still remembered,
since Filter may have written state for the nodes that it rejected.
"""

from collections.abc import Callable

from kubesched_extender.plugin_process.requests import Reader, Request
from kubesched_extender.plugin_process.served_cycle import ServedCycle
from kubesched_extender.plugin_process.stages import REMEMBERED_BYTES, REMEMBERED_PODS, PluginStages
from kubesched_extender.shared import protocol
from kubesched_extender.shared.protocol import Answer, Outcome, RequestFailed, Verb
from kubesched_extender.shared.recent import Recent
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cycle import CycleFailed
from kubesched_scheduler.plugins import Plugin

_Nodes = dict[str, ApiObject]


class UnwatchedStages(PluginStages):
    """`starting` is called with the pod's name once a request is read, when its time starts."""

    def __init__(self, plugin: Plugin, starting: Callable[[str], None] = lambda _: None) -> None:
        super().__init__(plugin, None)
        self._starting = starting
        self._reader = Reader()
        self._sent: Recent[bytes, _Nodes] = Recent(REMEMBERED_PODS, REMEMBERED_BYTES)

    def answer_unwatched(self, verb: Verb, body: bytes) -> Answer:
        pod = ""
        try:
            request = self._reader.read(protocol.parse_args(body))
            pod = request.pod.address
            self._starting(pod)
            answer = self._filter(request) if verb == "filter" else self._prioritize(request, verb)
        except RequestFailed as failure:
            return Answer.failure(failure.outcome, str(failure), pod)
        except CycleFailed as failure:
            return Answer.failure(Outcome.PLUGIN_ERROR, str(failure), pod)
        encoded = len(request.nodes) - request.cached
        return answer._replace(pod=pod, nodes_cached=request.cached, nodes_encoded=encoded)

    def _filter(self, request: Request) -> Answer:
        pod, nodes, raw_nodes, _ = request
        self._sent.forget(pod.data)
        cycle = self._start_over(pod, nodes)
        size = len(pod.data) + sum(len(node.data) for node in nodes.values())
        self._sent.put(pod.data, nodes, size)
        passing = map(raw_nodes.__getitem__, cycle.feasible)
        return Answer(protocol.filter_result(passing, cycle.refused))

    def _prioritize(self, request: Request, verb: Verb) -> Answer:
        pod, nodes, _, _ = request
        if not (nodes and self._needs.scores):
            return Answer(protocol.priority_list(dict.fromkeys(nodes, 0), verb))
        cycle, replayed = self._resume(pod.uid), False
        if not (cycle and cycle.pod == pod and nodes.items() <= self.cluster.nodes.items()):
            earlier = self._sent.get(pod.data) or {}
            again = earlier | nodes if nodes.keys() <= earlier.keys() else nodes
            cycle, replayed = self._start_over(pod, again), True
        self._current = None
        scores = self._scores(cycle, list(nodes))
        return Answer(protocol.priority_list(scores, verb), replayed=replayed)

    def _start_over(self, pod: ApiObject, nodes: _Nodes) -> ServedCycle:
        self.cluster.replace("v1", "Node", nodes.values())
        return self._start(pod, nodes)
