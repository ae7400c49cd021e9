"""One started plugin, whose hooks a test calls in turn."""

from collections.abc import Iterable
from typing import Self

from kubesched import Code
from kubesched._runtime.hooks import HOOKS
from kubesched_scheduler.cluster import Cluster
from kubesched_scheduler.manifests import ApiObject, assume
from kubesched_scheduler.plugins import Plugin
from kubesched_testing._failures import check_call
from kubesched_testing._hooks import Hooks, Request
from kubesched_testing._results import Call, call_of

__tracebackhide__ = True

_FILTERED = ("prefilter", "filter")
_BEFORE = {
    **dict.fromkeys(("addpod", "removepod", "filter", "postfilter", "prescore"), ("prefilter",)),
    "score": (*_FILTERED, "prescore"),
    "reserve": _FILTERED,
    "unreserve": (*_FILTERED, "reserve"),
    "permit": (*_FILTERED, "reserve"),
    "prebind": (*_FILTERED, "reserve", "permit"),
    "bind": (*_FILTERED, "reserve", "permit", "prebind"),
    "postbind": (*_FILTERED, "reserve", "permit", "prebind"),
}
_FILTERING = {"addpod", "removepod", "filter"}
"""What Skip from `prefilter` skips."""
_BINDING = {"unreserve", "prebind", "bind", "postbind"}
"""What may follow another pod's scheduling cycle."""
_ASSUMED = {"reserve", "permit", *_BINDING}
_WITHOUT_NODE = {"enqueue", "prefilter", "postfilter", "prescore"}


class Session(Hooks):
    """From `Harness.start`. The plugin keeps its attributes and its cycle state between calls."""

    calls: list[Call]
    """Every call so far, from the constructor on."""

    def __init__(self, plugin: Plugin, nodes: Iterable[ApiObject]) -> None:
        self.calls = [call_of(call, {}) for call in plugin.starts]
        self._plugin = plugin
        self._cluster = Cluster(nodes)
        self._scheduling: ApiObject | None = None
        self._raw_scores: dict[str, int] = {}
        self._done: dict[ApiObject | None, dict[tuple[str, ApiObject | None], Call]] = {}
        """The calls of each pod's latest cycle, by export and node."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._plugin.close()

    def _call(self, request: Request) -> Call:
        export, pod = request.export, request.pod
        if export not in (self._plugin.guest.implemented or ()):
            hook = HOOKS[export]
            raise TypeError(
                f'plugin "{self._plugin.name}" has no {hook.method}: its class does not inherit'
                f" {hook.interface.__name__}"
            )
        changed = self._add_nodes(request.nodes)
        if export == "prefilter" or (
            export not in _BINDING and (changed or pod != self._scheduling)
        ):
            self._done.pop(pod, None)
        return self._prepare(request) or self._run(request)

    def _add_nodes(self, nodes: Iterable[ApiObject]) -> bool:
        """Return whether a known node changed, which never happens inside a cycle."""
        old = self._cluster
        new = {node.name: node for node in nodes if old.nodes.get(node.name) != node}
        if new:
            self._cluster = Cluster((old.nodes | new).values())
            self._cluster.waiting = old.waiting
        return not old.nodes.keys().isdisjoint(new)

    def _prepare(self, request: Request) -> Call | None:
        """Run the earlier hooks, and return the call of one that ends the way to this one."""
        wanted, skipped = request.export, set[str]()
        for export in _BEFORE.get(wanted, ()):
            if export in skipped or export not in self._plugin.guest.exports:
                continue
            key = export, None if export == "prefilter" else request.nodes[0]
            call = self._done.get(request.pod, {}).get(key)
            call = call or self._run(Request(export, request.pod, request.nodes))
            if export == "prefilter" and call.status.code == Code.SKIP and wanted not in _FILTERING:
                skipped = _FILTERING
            # These two hooks exist to follow a failure.
            elif call.status.code and (export, wanted) not in (
                ("prefilter", "postfilter"),
                ("reserve", "unreserve"),
            ):
                return call
        return None

    def _run(self, request: Request) -> Call:
        export, pod, nodes = request.export, request.pod, request.nodes
        node = "" if export in _WITHOUT_NODE else nodes[0].name
        passed = assume(pod, node) if pod and export in _ASSUMED else pod
        record = self._plugin.call(
            export,
            self._cluster,
            passed,
            node,
            target=request.target,
            nodes=[each.name for each in nodes],
            values=request.codes,
        )
        if export == "prescore":
            self._raw_scores = record.raw_scores or {}
        call = call_of(record, self._raw_scores)
        self.calls.append(call)
        self._note(request, passed, call)
        check_call(record, self._plugin.guest)
        return call

    def _note(self, request: Request, passed: ApiObject | None, call: Call) -> None:
        export, pod = request.export, request.pod
        done = self._done.setdefault(pod, {})
        if export == "prescore":  # It replaces the scores of any earlier one.
            for key in [key for key in done if key[0] == export]:
                del done[key]
        for node in [None] if export == "prefilter" else request.nodes:
            done[export, node] = call
        if export == "prefilter":
            self._scheduling = pod
        elif export in ("permit", "enqueue"):  # The pool sets that instance aside.
            self._scheduling = None
        if passed and export == "permit" and call.status.code == Code.WAIT:
            self._cluster.waiting[passed.uid] = passed
        elif passed and export in ("unreserve", "postbind"):
            self._cluster.waiting.pop(passed.uid, None)
            del self._done[pod]
