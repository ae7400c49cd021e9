"""One guest as the scheduling framework sees it: behind the real host's mask and instance pool."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from kubesched._errors import PluginError
from kubesched._runtime.hooks import HOOKS, points_of
from kubesched_host import stack
from kubesched_host.guests import Fault, Guest, Instance
from kubesched_host.host import Host
from kubesched_host.records import ERROR, INFO
from kubesched_scheduler.cluster import ApiObject, Cluster
from kubesched_scheduler.plugins._calls import Call, ExplainingHost
from kubesched_scheduler.plugins._files import open_guest
from kubesched_scheduler.plugins._pool import Pool

_NO_NODES = Cluster()
_CLOSE_PATIENCE = 1.0


class Plugin:
    """Starts one instance at once, and raises PluginError if that fails.

    Calls from several threads take turns. `explain` asks a guest of our SDK to report its
    scores before it normalizes them.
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
    ) -> None:
        self.guest = guest
        self.name = name or guest.name
        self.points = points_of(guest.exports)
        self.starts: list[Call] = []
        """The start of each instance that is or was in the pool."""
        self._exports = frozenset(guest.exports)
        self._is_wasm = guest.kind != "native"
        self._args = args
        self._host = (ExplainingHost if explain and guest.ours else Host)(
            _NO_NODES, config, severity
        )
        self._raw_scores: Mapping[str, int] = {}
        self._lock = threading.Lock()
        self._closed = False
        try:
            self._pool = stack.run(lambda: Pool(self._start), deep=self._is_wasm)
        except Fault as fault:
            raise PluginError(f'plugin "{self.name}" {fault}') from fault

    @property
    def instances(self) -> int:
        return len(self._pool)

    def call(
        self,
        export: str,
        cluster: Cluster = _NO_NODES,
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
        if export in self._exports:
            if self._is_wasm and not stack.is_deep():
                stack.run(lambda: self._run(call, cluster))
            else:
                self._run(call, cluster)
        elif (partner := HOOKS[export].partner) in self._exports:
            problem = f"the guest exports {partner} without it"
            _fail(call, f"{problem}, at which the real host panics")
        return call

    def register(self) -> Call:
        """Ask for the cluster events, as the scheduler does once, and stops if that traps."""
        call = self.call("enqueue")
        if call.fault:
            raise PluginError(f'plugin "{self.name}" failed to start: {call.reason}')
        return call

    def close(self) -> None:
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

    def _start(self) -> Instance:
        call = self._host.call = Call(self.name, "start")
        try:
            instance = self.guest.instantiate(self._host, self._args)
        except Fault as fault:
            raise Fault(f"failed to start: {fault}") from fault
        self.starts.append(call)
        return instance

    def _run(self, call: Call, cluster: Cluster) -> None:
        export, pool, host = call.export, self._pool, self._host
        uid = call.pod.uid if call.pod else ""
        instance = None
        with self._lock:
            if self._closed:
                raise PluginError(f'plugin "{self.name}" is closed')
            host.cluster = cluster
            try:
                binding = HOOKS[export].phase == "bind"
                instance = pool.for_binding(uid) if binding else pool.for_scheduling()
                host.call = call
                call.result = instance.call(export)
                if call.fault:
                    raise Fault(call.fault)
            except Fault as fault:
                _fail(call, str(fault))
                if instance is not None:
                    pool.discard(instance)
            else:
                _decode(call)
                if self._is_wasm and call.code == ERROR and call.reason.startswith("MemoryError"):
                    call.advice = self.guest.limits.over_memory
                if export == "prescore":
                    self._raw_scores = call.values or {}
                elif export == "score":
                    call.raw_score = self._raw_scores.get(call.node, call.value)
                elif export == "permit":
                    pool.for_binding(uid)
                elif export == "enqueue":
                    pool.end_scheduling()
            if export in ("unreserve", "postbind"):
                pool.end_binding(uid)


def start_problem(path: Path, config: str) -> str | None:
    """Return why the plugin does not start with this configuration, if it does not."""
    try:
        with Plugin(open_guest(path), config=config) as plugin:
            plugin.register()
    except PluginError as error:
        return str(error)
    return None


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
    elif HOOKS[call.export].result == "i64":
        call.code, call.value = low, high
    else:
        call.code = low


def _int32(bits: int) -> int:
    return (bits & 0xFFFFFFFF ^ 0x80000000) - 0x80000000
