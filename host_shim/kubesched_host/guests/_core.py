"""A core module of any SDK, run on wasmtime through the real host's ABI.

Calls in both directions use wasmtime's unchecked C functions, because its Python wrappers look
up and box every type on every call. So a guest's signatures are checked when it is made.
"""

import ctypes
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import wasmtime
from wasmtime import _ffi as ffi

from kubesched_host.guests import _engine, _preview1
from kubesched_host.guests._base import Fault, Guest, Instance
from kubesched_host.guests._imports import IMPORTS, VIEW_IMPORTS, Imports
from kubesched_host.guests._memory import Memory
from kubesched_host.guests._system import System
from kubesched_host.host import Host, HostPanic

RESULTS: dict[str, str | None] = {
    **dict.fromkeys(("enqueue", "unreserve", "postbind")),
    **dict.fromkeys(("prefilter", "addpod", "removepod", "filter", "prescore"), "i32"),
    **dict.fromkeys(("normalizescore", "reserve", "prebind", "bind"), "i32"),
    **dict.fromkeys(("postfilter", "score", "permit"), "i64"),
    **dict.fromkeys(("preenqueue", "queuekey", "strictqueue", "group"), "i32"),
    **dict.fromkeys(("timelimit", "account", "evictable", "podreads", "halflife", "warm"), "i32"),
}
"""The hooks that the host calls. None has parameters."""

Signature = tuple[tuple[str, ...], tuple[str, ...]]
_IMPORTS = IMPORTS | VIEW_IMPORTS
_OFFERED = {key: entry.signature for key, entry in _IMPORTS.items()} | {
    (_preview1.MODULE, name): signature for name, signature in _preview1.SIGNATURES.items()
}

# A raw value is a 16-byte union. No import needs more of one than its first 32 bits.
_STRIDE = ctypes.sizeof(ffi.wasmtime_val_raw_t) // 4
_Callback = ctypes.CFUNCTYPE(
    ctypes.c_size_t,
    ctypes.c_void_p,
    ctypes.c_void_p,
    ctypes.POINTER(ctypes.c_uint32),
    ctypes.c_size_t,
)


def signature_problems(
    imports: Iterable[tuple[str, str, Signature | str]], exports: Mapping[str, Signature | str]
) -> Iterator[str]:
    """Yield why the host would refuse these. What is not a function has its kind for a type."""
    for module, name, wanted in imports:
        offered = _OFFERED.get((module, name))
        if offered is None or isinstance(wanted, str):
            kind = wanted if isinstance(wanted, str) else "function"
            yield f"it imports the {kind} {module} {name}, which the host does not have"
        elif wanted != offered:
            problem = f"as {_text(wanted)}, but the host's is {_text(offered)}"
            yield f"it imports {module} {name} {problem}"
    for name, result in RESULTS.items():
        right = (), (result,) if result else ()
        if not isinstance(actual := exports.get(name, right), str) and actual != right:
            yield f"it exports {name} as {_text(actual)}, which should be {_text(right)}"


def _text(signature: Signature) -> str:
    return " -> ".join(f"({', '.join(types)})" for types in signature)


def _type_of(item: object) -> Signature | str:
    if not isinstance(item, wasmtime.FuncType):
        return type(item).__name__
    return tuple(map(str, item.params)), tuple(map(str, item.results))


@dataclass(frozen=True)
class CoreGuest(Guest):
    kind = "core"

    module: wasmtime.Module
    engine: _engine.Kind = "core"
    """The engine that compiled `module`."""

    def __post_init__(self) -> None:
        imports = [(i.module, i.name or "", _type_of(i.type)) for i in self.module.imports]
        exports = {item.name: _type_of(item.type) for item in self.module.exports}
        for problem in signature_problems(imports, exports):
            raise Fault(problem)

    def instantiate(self, host: Host, args: Sequence[str] = ()) -> Instance:
        instance = _CoreInstance(self, host)
        try:
            instance.start(args)
        except Fault:
            instance.close()
            raise
        return instance


class _CoreInstance:
    def __init__(self, guest: CoreGuest, host: Host) -> None:
        self._guest = guest
        self._store = _engine.new_store(guest.engine, guest.limits)
        self._context = self._store._context()
        self._deadline = _engine.deadline(guest.limits)
        self._memory = Memory(self._store)
        self._system = System(guest.limits.timeout)
        self._imports = Imports(host, self._memory)
        self._callbacks: list[object] = []
        self._functions: dict[str, tuple[Any, str | None]] = {}
        self._raised: BaseException | None = None
        self._result = ffi.wasmtime_val_raw_t()
        self._trap = ctypes.POINTER(ffi.wasm_trap_t)()

    def start(self, args: Sequence[str]) -> None:
        wasi = _preview1.Preview1(self._system, self._memory, args)
        imports = []
        for wanted in self._guest.module.imports:
            name, signature = wanted.name or "", wanted.type
            assert isinstance(signature, wasmtime.FuncType)
            entry = _IMPORTS.get((wanted.module, name))
            function = self._imports.bind(entry) if entry else wasi.bind(name)
            imports.append(self._define(signature, function))
        try:
            instance = wasmtime.Instance(self._store, self._guest.module, imports)
            exports = instance.exports(self._store)
            self._attach(exports["memory"])
            for name in self._guest.exports:
                hook = exports[name]
                assert isinstance(hook, wasmtime.Func)
                self._functions[name] = ctypes.byref(hook._func), RESULTS[name]
            if isinstance(start := exports.get("_start"), wasmtime.Func):
                start(self._store)
        except (wasmtime.Trap, wasmtime.WasmtimeError) as error:
            raise self._fault(error) from error

    def call(self, export: str, /) -> int | None:
        function, result = self._functions[export]
        self._imports.too_big = None
        self._system.output.clear()
        ffi.wasmtime_context_set_epoch_deadline(self._context, self._deadline)
        error = ffi.wasmtime_func_call_unchecked(
            self._context, function, self._result, 1 if result else 0, self._trap
        )
        if error:
            raise self._fault(wasmtime.WasmtimeError._from_ptr(error))
        if self._trap:
            trap, self._trap = self._trap, ctypes.POINTER(ffi.wasm_trap_t)()
            raise self._fault(wasmtime.Trap._from_ptr(trap))
        return self._result.i32 if result == "i32" else self._result.i64 if result else None

    def close(self) -> None:
        self._functions.clear()
        self._store.close()
        self._callbacks.clear()

    def _attach(self, exported: object) -> None:
        assert isinstance(exported, wasmtime.Memory)
        self._memory.exported = exported

    def _define(
        self, signature: wasmtime.FuncType, function: Callable[..., int | None]
    ) -> wasmtime.Func:
        end, returns = len(signature.params) * _STRIDE, bool(signature.results)
        memory = self._memory

        def enter(_data: int, caller: int, values: Any, _count: int) -> int:
            try:
                if memory.exported is None:  # A start section runs during instantiation.
                    pointer = ctypes.cast(caller, ctypes.POINTER(ffi.wasmtime_caller_t))
                    self._attach(wasmtime.Caller(pointer)["memory"])
                result = function(*values[:end][::_STRIDE])
                if returns:
                    values[0] = result
            except BaseException as error:
                self._raised = error
                return ctypes.addressof(wasmtime.Trap("in the host")._consume().contents)
            return 0

        callback = ctypes.cast(_Callback(enter), ffi.wasmtime_func_unchecked_callback_t)
        self._callbacks.append(callback)
        raw = ffi.wasmtime_func_t()
        ffi.wasmtime_func_new_unchecked(
            self._context, signature.ptr(), callback, None, _engine.NO_FINALIZER, raw
        )
        return wasmtime.Func._from_raw(raw)

    def _fault(self, error: Exception) -> Fault:
        raised, self._raised = self._raised, None
        if isinstance(raised, _preview1.Exit) and not raised.status:
            problem = f"{raised}, which closes it; build it as a WASI reactor, not a command"
        elif isinstance(raised, HostPanic | _preview1.Exit):
            problem = str(raised)
        elif raised:
            raise raised
        else:
            problem = _engine.describe(error, self._guest.limits, self._memory.size)
        return Fault(self._system.with_output(problem))
