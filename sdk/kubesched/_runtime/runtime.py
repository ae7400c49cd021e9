"""One instance of a plugin, behind the exports of wit/world.wit.

No export raises: an exception that left one would kill the wasm instance, which the host would
go on using. Each therefore turns any failure into an Error status. A hook that the plugin lacks
does nothing, in the way that disturbs the scheduler least.
"""

import json
import sys
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from kubesched._objects.accelerate import accelerated
from kubesched._objects.status import MAX_NODE_SCORE, Code
from kubesched._objects.types import Pod
from kubesched._runtime import answers as _answers
from kubesched._runtime import config as _config
from kubesched._runtime import failure as _failure
from kubesched._runtime import hooks as _hooks
from kubesched._runtime import log as _log
from kubesched._runtime import results as _results
from kubesched._runtime import scoring as _scoring
from kubesched._runtime import warming as _warming
from kubesched._runtime.cycle import NODE_CACHE_BYTES, Cycle
from kubesched._runtime.handle import Handle
from kubesched._runtime.host import Host, encodable
from kubesched._runtime.keeping import Keeper
from kubesched._runtime.node_export import NodeExport
from kubesched._runtime.nodes import FeasibleNodes, NodeCodes, NodeInfo
from kubesched._runtime.results import AnyHook, pack
from kubesched._runtime.state import CycleState, ReadOnlyState
from kubesched._runtime.view import View
from kubesched._runtime.watches import watches_of

_ERROR, _UNSCHEDULABLE, _SKIP = int(Code.ERROR), int(Code.UNSCHEDULABLE), int(Code.SKIP)
_UNRESOLVABLE = int(Code.UNSCHEDULABLE_AND_UNRESOLVABLE)

_OUT_OF_TURN = {"postfilter", "unreserve", "prebind", "bind", "postbind"}
"""The hooks that the host may call for a pod whose cycle this instance did not start."""

_FILTER_ONLY = {"enqueue", "prefilter", "filter"}
"""With no other hook, a plugin meets each node once, and caching nodes would only slow it."""

_SPARE_BYTES = 2**18
"""Memory held back to report a MemoryError with."""


@accelerated
def _call_and_sign(runtime: "Runtime", hook: AnyHook, /, *args: object) -> object:
    """Call a hook so that state, once written, is known to be a certain pod's."""
    try:
        return hook(*args)
    finally:
        if runtime._cycle.state:
            runtime._cycle.pod._data  # noqa: B018 - Fetches the pod.


class Runtime:
    def __init__(self, plugin_class: type, host: Host) -> None:
        self.log = _log.Log(host)
        self._class = plugin_class
        self._host = host
        self._queued = Pod()
        self._folder = _failure.folder_of(plugin_class)
        self._hooks: dict[str, AnyHook] = {}
        self._node_exports: list[NodeExport] = []
        self._skip_filter = self._normalize_early = False
        self._spare: bytes | None = None
        self._room = NODE_CACHE_BYTES
        self._cycle = Cycle(host)
        self._keeper: Keeper | None = None
        self._cached: list[_warming.Cached] | None = None
        self._reserved: dict[str, CycleState] | None = None
        """In an instance that all pods share: the state of each from `reserve` on, by UID."""
        self.plugin: Any = None

    def start(self) -> str | None:
        self._cycle.nodes_readable = False
        try:
            if _hooks.is_shared(self._class):
                self._cycle.view = View(self._host, watches_of(self._class), self._in_hook)
                self._cycle.view.normalizes = "normalizescore" in _hooks.implemented(self._class)
                self._reserved, self._room = {}, 0
            self._spare = bytes(_SPARE_BYTES)
            text = self._host.config().decode("utf-8", "replace")
            handle = Handle(self._host, lambda: self._cycle)
            self._adopt(_config.construct(self._class, text, handle))
        except _config.ConfigError as error:
            return encodable(str(error))
        except BaseException as error:
            return self._reason(error)
        self._cycle.nodes_readable = True
        return None

    def _adopt(self, plugin: object) -> None:
        self.plugin = plugin
        own = _hooks.implemented(type(plugin))
        self._hooks = {name: getattr(plugin, _hooks.ALL_HOOKS[name].method) for name in own}
        if own & _OUT_OF_TURN:
            self._hooks = {
                name: wraps(hook)(partial(_call_and_sign, self, hook))
                for name, hook in self._hooks.items()
            }
        if own <= _FILTER_ONLY:
            self._room = 0
        padded = "filter" in _hooks.exports_for(type(plugin)) and "filter" not in own
        self._skip_filter = padded and "addpod" not in own
        self._normalize_early = "normalizescore" in own and not _hooks.host_normalizes(type(plugin))
        exports = {}
        for name in own & {"filter", "score"}:
            fail, scores = partial(self._fail, export=name), name == "score"
            hook = _scoring.unseen if scores and self._normalize_early else self._hooks[name]
            exports[name] = NodeExport(hook, self._cycle, fail, scores=scores)
            setattr(self, name, exports[name].run)
        self._node_exports = list(exports.values())
        if age := _hooks.keeps_nodes(type(plugin)):
            self._keeper = Keeper(age, self._host, exports.get("filter"), exports.get("score"))

    def _in_hook(self) -> bool:
        return self.plugin is not None and _log.current.get() is self.log

    # For a native host

    def by_name(self, export: str) -> Callable[[str], int]:
        """Return `filter` or `score` for this cycle, for a host that passes each node's name."""
        scores, hook = export == "score", self._hooks.get(export)
        if hook is None or (scores and self._normalize_early):
            whole = getattr(self, export)
            return lambda name: whole()
        cycle, encode = self._cycle, _results.score if scores else _results.status
        state, pod = cycle.state, cycle.pod

        def run(name: str) -> int:
            try:
                result = hook(state, pod, NodeInfo(cycle, name))
                if not scores:
                    return 0 if result is None else encode(self._host, hook, result)
                if type(result) is int and 0 <= result <= MAX_NODE_SCORE:
                    return result << 32
                return encode(self._host, hook, result)
            except BaseException as error:
                return self._fail(error, export)

        return run

    def aside(self, method: str, log: _log.Log) -> None:
        """Call a method that is no hook. It may run beside one, so it has a log of its own."""
        try:
            getattr(self.plugin, method)()
        except (Exception, SystemExit) as error:
            pairs = {"hook": method, "error": self._reason(error)}
            pairs["traceback"] = _failure.traceback(error, self._folder)
            log.write(_log.ERROR, _log.FAILURE, pairs)

    # The scheduling cycle

    def enqueue(self) -> None:
        try:
            if hook := self._hooks.get("enqueue"):
                self._cycle.nodes_readable = False
                events = self._keeper.events(hook()) if self._keeper else hook()
                _results.cluster_events(self._host, hook, events)
        except BaseException as error:
            self._fail(error, "enqueue")
        finally:
            self._cycle.nodes_readable = True

    def prefilter(self) -> int:
        try:
            cycle = self._new_cycle()
            if self._keeper:
                self._keeper.begin(cycle)
            hook = self._hooks.get("prefilter")
            if hook is None:
                return _SKIP if self._skip_filter else 0
            result = hook(cycle.state, cycle.pod)
            return 0 if result is None else _results.pre_filter(self._host, hook, result)
        except BaseException as error:
            return self._fail(error, "prefilter")

    def addpod(self) -> int:
        return self._try_pod("addpod")

    def removepod(self) -> int:
        return self._try_pod("removepod")

    def filter(self) -> int:
        return 0  # `_adopt` replaces this if the plugin filters.

    def postfilter(self) -> int:
        try:
            if self._keeper and self._keeper.objects_to_refusals():
                return _UNRESOLVABLE
            hook = self._hooks.get("postfilter")
            if hook is None:
                return _UNSCHEDULABLE
            cycle = self._cycle
            # An earlier plugin may have ended PreFilter before our `prefilter` ran.
            if cycle.filtered or not self._is_current_pod(cycle):
                cycle = self._new_cycle()
            cycle.filtered = True
            return _results.post_filter(self._host, hook, cycle.lend(hook, NodeCodes))
        except BaseException as error:
            return self._fail(error, "postfilter")

    def prescore(self) -> int:
        try:
            cycle, hook = self._cycle, self._hooks.get("prescore")
            cycle.filtered = True
            if self._normalize_early:
                return int(cycle.lend(self._score_all, FeasibleNodes))
            if hook is None:
                return 0 if "score" in self._hooks else _SKIP
            result = cycle.lend(hook, FeasibleNodes)
            return 0 if result is None else _results.status(self._host, hook, result)
        except BaseException as error:
            return self._fail(error, "prescore")

    def score(self) -> int:
        return 0  # `_adopt` replaces this if the plugin scores.

    def normalizescore(self) -> int:
        try:
            hook = self._hooks.get("normalizescore")
            if hook is None or self._normalize_early:
                return 0
            scores = json.loads(self._host.node_score_list() or b"null") or {}
            names = list(scores)
            result = hook(self._cycle.state, self._cycle.pod, scores)
            checked = _results.normalized(hook, names, scores)
            self._host.set_normalized_score_list(json.dumps(checked, separators=(",", ":")))
            return _results.status(self._host, hook, result)
        except BaseException as error:
            return self._fail(error, "normalizescore")

    def reserve(self) -> int:
        try:
            self._cycle.filtered = True
            if self._keeper and self._keeper.objects_to_chosen(self._cycle):
                return _ERROR  # The only answer after which a pod is tried again by itself.
            return self._on_chosen_node("reserve", _results.status)
        except BaseException as error:
            return self._fail(error, "reserve")

    def permit(self) -> int:
        try:
            self._cycle.filtered = self._cycle.permitted = True
            return self._on_chosen_node("permit", _results.permit)
        except BaseException as error:
            return pack(self._fail(error, "permit"), 0)

    # The queue and preemption

    def preenqueue(self) -> int:
        return self._about_pod("preenqueue", _results.status)

    def queuekey(self) -> int:
        return self._about_pod("queuekey", _answers.queue_key)

    def strictqueue(self) -> int:
        return self._about_pod("strictqueue", _answers.strict_queue)

    def timelimit(self) -> int:
        return self._about_pod("timelimit", _answers.time_limit)

    def account(self) -> int:
        return self._about_pod("account", _answers.account)

    def group(self) -> int:
        return self._about_pod("group", _answers.group)

    def evictable(self) -> int:
        """Answer Skip for the default rule, which the host applies without decoding any pod."""
        try:
            hook = self._hooks.get("evictable")
            if not hook or not _hooks.overrides(type(self.plugin), _hooks.ALL_HOOKS["evictable"]):
                return _SKIP
            return _answers.evictable(self._host, hook, self._cycle.lend(hook, NodeInfo))
        except BaseException as error:
            return self._fail(error, "evictable")

    def podreads(self) -> int:
        try:
            return _answers.pod_reads(self._host, self._cycle.pod)
        except BaseException as error:
            return self._fail(error, "podreads")

    def halflife(self) -> int:
        try:
            return _answers.half_life(self._host, self.plugin)
        except BaseException as error:
            return self._fail(error, "halflife")

    def warm(self) -> int:
        """Fill the current node's cache, in a cycle of its own."""
        cycle = Cycle(self._host, 0)
        try:
            cycle.view = self._cycle.view
            if self._cached is None:
                self._cached = _warming.cached_functions(self.plugin)
            _warming.fill(NodeInfo(cycle), self._cached)
            return 0
        except BaseException as error:
            return self._fail(error, "warm")
        finally:
            cycle.close()

    # The binding cycle

    def prebind(self) -> int:
        return self._binding("prebind", _results.status)

    def bind(self) -> int:
        return self._binding("bind", _results.status) if "bind" in self._hooks else _SKIP

    def postbind(self) -> None:
        self._binding("postbind", _results.nothing)

    def unreserve(self) -> None:
        self._binding("unreserve", _results.nothing)

    # Calling hooks

    def _new_cycle(self) -> Cycle:
        cycle = self._cycle = self._cycle.successor(self._room)
        for export in self._node_exports:
            export.cycle = cycle
        if self._spare is None:
            self._spare = bytes(_SPARE_BYTES)
        return cycle

    def _about_pod(self, export: str, encode: Callable[[Any, AnyHook, Any], int]) -> int:
        """Call a hook that belongs to no cycle, and leave the current cycle as it is."""
        try:
            hook = self._hooks.get(export)
            if hook is None:
                return 0
            # The queue asks several hooks about one pod in a row, so they share what is decoded.
            if (data := self._host.current_pod()) != self._queued._data:
                self._queued = Pod(data)
            return encode(self._host, hook, hook(self._queued))
        except BaseException as error:
            return self._fail(error, export)

    def _is_current_pod(self, cycle: Cycle) -> bool:
        """Return whether the cycle has state, and that state is the host's current pod's."""
        return bool(cycle.state) and (
            cycle.pod.metadata.uid == Pod(self._host.current_pod()).metadata.uid
        )

    def _score_all(self, state: CycleState, pod: Pod, nodes: FeasibleNodes) -> int:
        hooks, cycle = self._hooks, self._cycle
        cycle.scores = None
        hook = hooks.get("prescore")
        code = _results.status(self._host, hook, hook(state, pod, nodes)) if hook else 0
        if code == 0:
            score, normalize = hooks["score"], hooks["normalizescore"]
            cycle.scores = _scoring.score_all(cycle, nodes, score, normalize, self.log)
        return code

    def _try_pod(self, export: str) -> int:
        running = True

        def fetch() -> bytes:
            if not running:
                raise RuntimeError("this pod was kept, unread, after its hook returned")
            return self._host.target_pod()

        def call(state: CycleState, pod: Pod, node_info: NodeInfo) -> object:
            return self._hooks[export](ReadOnlyState(state), pod, Pod._deferred(fetch), node_info)

        try:
            if self._keeper and export == "removepod" and self._keeper.objects_to_refusals():
                return _ERROR
            hook = self._hooks.get(export)
            return (
                _results.status(self._host, hook, self._cycle.lend(call, NodeInfo)) if hook else 0
            )
        except BaseException as error:
            return self._fail(error, export)
        finally:
            running = False

    def _on_chosen_node(self, export: str, encode: Callable[[Host, AnyHook, Any], int]) -> int:
        state, pod = self._cycle.state, self._cycle.pod
        if self._reserved is not None:
            pod = Pod(self._host.current_pod())
            if export != "reserve":
                state = self._reserved.pop(pod.metadata.uid, CycleState())
            if export not in ("postbind", "unreserve"):
                self._reserved[pod.metadata.uid] = state
        hook = self._hooks.get(export)
        if hook is None:
            return 0
        result = hook(state, pod, self._host.current_node_name().decode("utf-8", "replace"))
        return 0 if result is None else encode(self._host, hook, result)

    def _binding(self, export: str, encode: Callable[[Host, AnyHook, Any], int]) -> int:
        if export not in self._hooks and self._reserved is None:
            return 0
        own = self._cycle
        try:
            if self._reserved is not None:
                return self._on_chosen_node(export, encode)
            # `unreserve` runs on whichever instance is scheduling, even after `permit`.
            set_aside = own.permitted and export != "unreserve"
            if not (set_aside or self._is_current_pod(own)):
                self._cycle, own.live = Cycle(self._host), False
            self._cycle.nodes_readable = False
            return self._on_chosen_node(export, encode)
        except BaseException as error:
            return self._fail(error, export)
        finally:
            own.nodes_readable = True
            if self._cycle is not own:
                self._cycle.close()
                self._cycle, own.live = own, True

    def _node_name(self) -> str:
        return self._host.current_node_name().decode("utf-8", "replace")

    # Failing

    def _reason(self, error: BaseException) -> str:
        if isinstance(error, KeyboardInterrupt) and sys.platform != "wasi":
            raise error
        try:
            if isinstance(error, MemoryError):
                self._spare = None
                _failure.release_frames(error)
                self._cycle.forget_nodes()
                if self._keeper:
                    self._keeper.nodes.clear()
            return encodable(_failure.reason(error, self._folder))
        except BaseException:
            return "the plugin failed, and so did describing its exception"

    def _fail(self, error: BaseException, export: str) -> int:
        """Report an exception to the host, and return the Error code."""
        reason = self._reason(error)
        try:
            hook = _hooks.ALL_HOOKS[export]
            if hook.result:
                self._host.set_status_reason(reason)
            pairs = _failure.pairs(error, hook, reason, self._folder, self._node_name)
            self.log.write(_log.ERROR, _log.FAILURE, pairs)
        except Exception:  # No memory is left even for that; the code still says it.
            pass
        return _ERROR
