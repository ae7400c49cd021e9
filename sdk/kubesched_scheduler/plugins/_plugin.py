"""One guest as the scheduling framework sees it: behind the real host's mask and instance pool."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Self

from kubesched._internal import ALL_HOOKS, PluginError, diverted, points_of
from kubesched_host import stack
from kubesched_host.guests import Fault, Guest, Instance
from kubesched_host.records import ERROR, INFO, REJECTIONS, SUCCESS, Verdict
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.plugins._calls import Call
from kubesched_scheduler.plugins._clock import REAL_TIME, StoppedAt
from kubesched_scheduler.plugins._files import open_guest
from kubesched_scheduler.plugins._kept import Kept
from kubesched_scheduler.plugins._native import NativeInstance
from kubesched_scheduler.plugins._pool import Pool, SharedPool
from kubesched_scheduler.plugins._view import ViewHost
from kubesched_scheduler.plugins._watchdog import timer_held

_NO_NODES = Store()
_CLOSE_PATIENCE = 1.0
_SLOW_SHARE = 0.3
_NOTHING = nullcontext()


class Plugin:
    """Starts one instance at once, and raises PluginError if that fails.

    Calls from several threads take turns. `explain` asks a guest of our SDK to report its
    scores before it normalizes them. With that, `warn` is told when a built plugin does what
    would fail in upstream's host. With `now`, the plugin's date is that Unix time until `move_to`.
    """

    def __init__(
        self,
        guest: Guest,
        *,
        name: str | None = None,
        config: str = "",
        severity: int = INFO,
        args: Sequence[str] = (),
        explain: bool = False,
        warn: Callable[[str], object] | None = None,
        now: float | None = None,
    ) -> None:
        self.guest = guest
        self.name = name or guest.name
        self.points = points_of(guest.exports)
        self.starts: list[Call] = []
        """The start of each instance that is or was in the pool, and its first `refresh`."""
        self.replaced = 0
        """How many instances were dropped, after a trap or a limit."""
        self.around: AbstractContextManager[object] = _NOTHING
        """Is entered for the guest's calls, as a profiler needs."""
        self.seconds: defaultdict[str, float] = defaultdict(float)
        """The time that each export has taken in all."""
        self.next_refresh = math.inf
        """When `move_to` will next call `refresh`."""
        self._date = REAL_TIME
        if now is not None:
            self.move_to(now)
        self._exports = frozenset(guest.exports)
        self._is_wasm = guest.kind != "native"
        self._args = args
        self._new_host = partial(ViewHost, _NO_NODES, config, severity)
        self._host = self._new_host()
        self._host.explain = explain and guest.ours
        self._host.warn = None if guest.watches else warn  # That host cannot load it anyway.
        self.kept = Kept(guest.watches)
        self._host.watch(guest.watches, self.kept)
        self.kinds_read = self._host.kinds_read
        """The kinds that any hook has ever read. "Pod" is for the list of pods, not a node's."""
        self._newest: Instance | None = None
        self.closing: Call | None = None
        """The call of a RefreshPlugin's `close`."""
        self._raw_scores: Mapping[str, int] = {}
        self._lock = threading.Lock()
        self._closed = False
        pool = SharedPool if guest.watches or guest.refresh_interval else Pool
        try:
            self._pool = stack.run(lambda: pool(self._start), deep=self._is_wasm)
        except Fault as fault:
            raise PluginError(f'plugin "{self.name}" {fault}') from fault
        self.usage_half_life: float | None = None
        """In seconds. The constructor may have replaced the class's value."""
        if "halflife" in self._exports:
            call = self.call("halflife")
            if call.code != SUCCESS:
                self.close()
                raise PluginError(f'plugin "{self.name}" failed to start: {call.reason}')
            self.usage_half_life = call.answer
            self.read_usage_from(lambda account: {})

    @property
    def instances(self) -> int:
        return len(self._pool)

    def call(
        self,
        export: str,
        cluster: Store = _NO_NODES,
        pod: ApiObject | None = None,
        node: str = "",
        *,
        target: ApiObject | None = None,
        nodes: Sequence[str] = (),
        values: Mapping[str, int] | None = None,
    ) -> Call:
        """Call one hook. One that the guest does not export answers Success, as upstream's does.

        Nothing that the guest does raises: a trap or a limit gives an Error with `fault` set.
        Wrap many calls of a wasm guest in one `stack.run` to save a thread for each.
        """
        call = Call(self.name, export, pod, node, target, nodes, values)
        if export == "prefilter":
            self.kept.key, self.kept.unfiltered = None, set()
        elif export in ("addpod", "removepod"):
            self.kept.key = None  # The key does not tell of what these hooks do to the state.
        elif export in ("reserve", "permit") and pod:
            self._filter_after_all(cluster, pod, [node])
        if export in self._exports:
            if self._is_wasm and not stack.is_deep():
                stack.run(lambda: self._run(call, cluster))
            else:
                self._run(call, cluster)
        elif (partner := ALL_HOOKS[export].partner) in self._exports:
            problem = f"the guest exports {partner} without it"
            _fail(call, f"{problem}, at which the real host panics")
        return call

    def call_each(
        self,
        export: str,
        cluster: Store,
        pod: ApiObject,
        names: Sequence[str],
        hear: Callable[[Call], object],
    ) -> tuple[dict[str, int], dict[str, Verdict], Call | None]:
        """Call `filter` or `score` for each node, far more cheaply than `call` does.

        Return the successes' values, the rejections, and the call that ended the run by failing.
        Only that call, and those that log or send an event, are made records for `hear`.
        """
        values: dict[str, int] = {}
        rejections: dict[str, Verdict] = {}
        if export not in self._exports or not names:
            return dict.fromkeys(names, 0), rejections, None
        if export == "score":
            self._filter_after_all(cluster, pod, names)
        host, call = self._host, Call(self.name, export, pod)
        going_on = REJECTIONS if export == "filter" else ()

        def each(run: Callable[[str], int | None]) -> int:
            nonlocal call
            for name in names:
                call.node = name
                result = run(name) or 0
                code = result & 0xFFFFFFFF
                if not code:
                    values[name] = result >> 32
                elif code in going_on:
                    rejections[name] = Verdict(code, call.reason, self.name)
                    call.reason = ""
                else:
                    return result
                if call.logs or call.events or call.dropped_events or call.fault:
                    if call.fault:
                        break
                    heard.append(call)
                    call = host.call = Call(self.name, export, pod)
            return SUCCESS

        def work(instance: Instance) -> int:
            if isinstance(instance, NativeInstance):
                return instance.call_each(export, each, lambda: call.node)
            return each(lambda _: instance.call(export))

        heard: list[Call] = []
        last = stack.run(lambda: self._run(call, cluster, work), deep=self._is_wasm)
        failed = last if last.code else None
        for record in (*heard, last) if failed else heard:
            hear(record)
        if failed:
            values.pop(failed.node, None)
            rejections.pop(failed.node, None)
        return values, rejections, failed

    def move_to(self, now: float) -> Call | None:
        """Stop the plugin's date at this Unix time. Call `refresh` if it is due, and return that.

        However many intervals have passed, one call makes up for them.
        """
        self._date = StoppedAt(now)
        due, interval = self.next_refresh, self.guest.refresh_interval
        if interval and due == math.inf:
            self.next_refresh = now + interval
        elif interval and due <= now:
            self.next_refresh += ((now - due) // interval + 1) * interval
            return self.refresh()
        return None

    def read_usage_from(self, ledger: Callable[[str], Mapping[str, float]]) -> None:
        """Answer `handle.usage` by this function of an account, if the plugin has a half-life."""
        self._host.ledger = ledger if self.usage_half_life else None

    def take_retry(self) -> float | None:
        """Return the earliest Unix time that a hook gave `handle.retry_at` since the last take."""
        moment, self._host.earliest_retry = self._host.earliest_retry, None
        return moment

    def refresh(self) -> Call:
        """Call a RefreshPlugin's `refresh`, from any thread, while hooks go on.

        The start of an instance has done so once. A failure is the call's `unheard_failure`.
        """
        call = self._aside("refresh")
        self.kept.refreshes += 1
        return call

    def register(self) -> Call:
        """Ask for the cluster events, as the scheduler does once, and stops if that traps."""
        call = self.call("enqueue")
        if call.fault:
            raise PluginError(f'plugin "{self.name}" failed to start: {call.reason}')
        return call

    def close(self) -> None:
        if self.guest.refresh_interval and not self._closed:
            self.closing = self._aside("close")
        self._closed = True
        # After Ctrl-C a call may still be running, and its store must outlive it.
        if self._lock.acquire(timeout=_CLOSE_PATIENCE):
            try:
                self._pool.close()
            finally:
                self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _filter_after_all(self, cluster: Store, pod: ApiObject, names: Sequence[str]) -> None:
        """Call `filter` where a kept verdict stood in for it, for the state that it may write."""
        if self.kept.unfiltered and (skipped := self.kept.unfiltered.intersection(names)):
            self.kept.unfiltered -= skipped
            self.call_each("filter", cluster, pod, sorted(skipped), bool)

    def _start(self) -> Instance:
        call = self._host.call = Call(self.name, "start")
        try:
            with self._date:
                instance = self.guest.instantiate(self._host, self._args)
        except Fault as fault:
            raise Fault(f"failed to start: {fault}") from fault
        self.starts.append(call)
        self._newest = instance
        if self.guest.refresh_interval:
            self.starts.append(self.refresh())
        return instance

    def _aside(self, method: str) -> Call:
        host = self._new_host()
        call = host.call = Call(self.name, method)
        assert isinstance(self._newest, NativeInstance)
        with self._date:
            self._newest.aside(method, host)
        return call

    def _run(
        self, call: Call, cluster: Store, work: Callable[[Instance], int] | None = None
    ) -> Call:
        """Return the call, or the last of those that `work` made."""
        export, pool, host, pod = call.export, self._pool, self._host, call.pod
        uid = pod.uid if pod else ""
        hidden = pod and self.guest.watches and uid in cluster.pods
        instance = None
        with self._lock, cluster.suppose(removed=[pod]) if pod and hidden else _NOTHING:
            if self._closed:
                raise PluginError(f'plugin "{self.name}" is closed')
            host.cluster = cluster
            try:
                binding = ALL_HOOKS[export].phase == "bind"
                instance = pool.for_binding(uid) if binding else pool.for_scheduling()
                host.call, began = call, perf_counter()
                try:
                    with self._date, self.around:
                        result = work(instance) if work else instance.call(export)
                finally:
                    call = host.call
                    call.seconds = perf_counter() - began
                    self.seconds[export] += call.seconds
                call.result = result
                if call.fault:
                    raise Fault(call.fault)
            except Fault as fault:
                _fail(call, str(fault))
                self._drop(instance)
            else:
                _decode(call)
                if (call.code == ERROR or call.logs) and _filled_memory(call):
                    call.advice = self.guest.limits.over_memory if self._is_wasm else None
                    self._drop(instance)
                elif export == "prescore":
                    self._raw_scores = call.values or {}
                elif export == "score":
                    call.raw_score = self._raw_scores.get(call.node, call.value)
                elif export == "permit":
                    pool.for_binding(uid)
                elif export == "enqueue":
                    pool.end_scheduling()
            if export in ("unreserve", "postbind"):
                pool.end_binding(uid)
        return call

    def _drop(self, instance: Instance | None) -> None:
        if instance is not None:
            if self.guest.refresh_interval:
                self._aside("close")
            self._pool.discard(instance)
            self.replaced += 1


@contextmanager
def undisturbed() -> Iterator[None]:
    """Make each call cheaper, in a process that runs nothing else until the block ends.

    Output stays diverted between calls, and the date stays as the last call saw it.
    """
    with diverted(), StoppedAt.held(), timer_held():
        yield


def start_problem(path: Path, config: str) -> str | None:
    """Return why the plugin does not start with this configuration, if it does not."""
    try:
        with Plugin(open_guest(path, quick=True), config=config) as plugin:
            plugin.register()
    except PluginError as error:
        return str(error)
    return None


def slow_hook(plugins: Iterable[Plugin], elapsed: float) -> str | None:
    """Name the hook that has taken the most of these seconds, if its share is large."""
    spent = [(seconds, x.name, export) for x in plugins for export, seconds in x.seconds.items()]
    seconds, name, export = max(spent, default=(0, "", ""))
    if seconds <= _SLOW_SHARE * elapsed:
        return None
    hook = ALL_HOOKS[export].method
    return f'{hook} of plugin "{name}" takes {seconds / elapsed:.0%} of the time'


def _filled_memory(call: Call) -> bool:
    if ALL_HOOKS[call.export].result:
        return call.code == ERROR and call.reason.startswith("MemoryError")
    return f"{call.export}: MemoryError" in (call.unheard_failure or "")


def _fail(call: Call, fault: str) -> None:
    call.fault = fault
    call.code, call.reason = ERROR, f"{call.export}: {fault}"


def _decode(call: Call) -> None:
    result = call.result
    if not result:
        return
    low, high = _int32(result), _int32(result >> 32)
    if call.export == "permit":
        call.code, call.value = high, result & 0xFFFFFFFF
    elif ALL_HOOKS[call.export].result == "i64":
        call.code, call.value = low, high
    else:
        call.code = low


def _int32(bits: int) -> int:
    return (bits & 0xFFFFFFFF ^ 0x80000000) - 0x80000000
