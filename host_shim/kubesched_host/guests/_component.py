"""A component of the world in wit/, run on wasmtime."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import wasmtime
from wasmtime import _ffi as ffi
from wasmtime import component

from kubesched_host.guests import _engine, _preview2
from kubesched_host.guests._base import Fault, Guest, Instance
from kubesched_host.guests._imports import IMPORTS, VIEW, VIEW_IMPORTS
from kubesched_host.guests._preview1 import Exit
from kubesched_host.guests._system import System
from kubesched_host.host import Host, HostPanic

_HOST, _HOOKS = "kubesched:plugin/host", "kubesched:plugin/hooks"
_SHAPES = {
    entry.method.replace("_", "-"): entry.shape for entry in (IMPORTS | VIEW_IMPORTS).values()
}
_GETTERS = ("get", "get_by_name", "get_waiting")

_BYTE = bytes(ffi.wasmtime_component_val_t(kind=ffi.WASMTIME_COMPONENT_U8))
_BYTE_OFFSET = ffi.wasmtime_component_val_t.of.offset

Imports = dict[str, dict[str, bool]]
"""For each imported interface, its functions (True) and resources (False)."""


def imports_of(compiled: component.Component) -> Imports:
    engine = _engine.engine("component")
    imports: Imports = {}
    for interface, imported in compiled.type.imports(engine).items():
        kind = imported.ty
        items = kind.exports(engine) if isinstance(kind, component.ComponentInstanceType) else {}
        imports[interface] = {
            name: isinstance(item.ty, component.FuncType)
            for name, item in items.items()
            if isinstance(item.ty, component.FuncType | component.ResourceType)
        }
    return imports


def interface_problems(compiled: component.Component, imports: Imports) -> Iterator[str]:
    if compiled.get_export_index(_HOOKS) is None:
        yield f"it does not export {_HOOKS}, so it is not a scheduler plugin"
    for interface, items in imports.items():
        if interface in (_HOST, VIEW):
            for name in items.keys() - _SHAPES.keys():
                yield f"it imports {interface} {name}, which the host does not have"
        elif not interface.startswith("wasi:"):
            yield f"it imports {interface}, which the host does not have"


@dataclass(frozen=True)
class ComponentGuest(Guest):
    kind = "component"

    compiled: component.Component
    imports: Imports

    def instantiate(self, host: Host, args: Sequence[str] = ()) -> Instance:
        instance = _ComponentInstance(self)
        try:
            instance.start(host)
        except Fault:
            instance.close()
            raise
        return instance


class _ComponentInstance:
    def __init__(self, guest: ComponentGuest) -> None:
        self._guest = guest
        self._store = _engine.new_store("component", guest.limits)
        self._system = System(guest.limits.timeout)
        self._callbacks: list[object] = []
        self._functions: dict[str, component.Func] = {}
        self._raised: BaseException | None = None

    def start(self, host: Host) -> None:
        compiled = self._guest.compiled
        hooks = compiled.get_export_index(_HOOKS)
        try:
            with component.Linker(self._store.engine) as linker:
                self._link(linker, host)
                instance = linker.instantiate(self._store, compiled)
        except wasmtime.WasmtimeError as error:
            raise self._fault(error) from error
        for name in ("start", *self._guest.exports):
            index = compiled.get_export_index(name, hooks)
            function = index and instance.get_func(self._store, index)
            if not function:
                raise Fault(f"{_HOOKS} has no function {name}")
            self._functions[name] = function
        failure = self.call("start")
        if failure is not None:
            raise Fault(failure)

    def call(self, export: str, /) -> Any:
        self._system.output.clear()
        self._store.set_epoch_deadline(_engine.deadline(self._guest.limits))
        function = self._functions[export]
        try:
            result = function(self._store)
            function.post_return(self._store)
        except wasmtime.WasmtimeError as error:
            raise self._fault(error) from error
        return result

    def close(self) -> None:
        self._functions.clear()
        self._store.close()
        self._callbacks.clear()

    def _link(self, linker: component.Linker, host: Host) -> None:
        wasi = _preview2.functions(self._system)
        with linker.root() as root:
            for interface, items in self._guest.imports.items():
                with root.add_instance(interface) as into:
                    for name, is_function in items.items():
                        if not is_function:
                            into.add_resource(name, _preview2.RESOURCE_TYPE, lambda *_: None)
                        elif interface in (_HOST, VIEW):
                            self._add_host(into, name, getattr(host, name.replace("-", "_")))
                        else:
                            key = f"{interface.removeprefix('wasi:').partition('@')[0]}#{name}"
                            function = partial(_preview2.call, key, wasi.get(key))
                            into.add_func(name, partial(self._guarded, function))

    def _guarded(self, function: Callable[..., Any], *args: object) -> Any:
        """Keep an exception here: wasmtime would keep it in a global that threads share."""
        try:
            return function(*args)
        except BaseException as error:
            self._raised = error
            raise wasmtime.WasmtimeError("in the host") from error

    def _add_host(
        self, into: component.LinkerInstance, name: str, method: Callable[..., Any]
    ) -> None:
        if _SHAPES[name] not in _GETTERS:
            into.add_func(name, lambda _store, *args: self._guarded(method, *args))
            return

        # wasmtime's wrapper would convert the bytes one Python call at a time.
        def enter(
            _data: int, _store: Any, _type: Any, args: Any, count: int, results: Any, _: int
        ) -> int:
            try:
                key = [ffi.to_str(args[0].of.string)] if count else []
                _set_bytes(results[0], self._guarded(method, *key))
            except wasmtime.WasmtimeError as error:
                return ctypes.addressof(error._consume().contents)
            return 0

        callback = ffi.wasmtime_component_func_callback_t(enter)
        self._callbacks.append(callback)
        encoded = name.encode()
        if error := ffi.wasmtime_component_linker_instance_add_func(
            into.ptr(), encoded, len(encoded), callback, None, _engine.NO_FINALIZER
        ):
            raise wasmtime.WasmtimeError._from_ptr(error)

    def _fault(self, error: Exception) -> Fault:
        raised, self._raised = self._raised, None
        if raised and not isinstance(raised, HostPanic | Exit):
            raise raised
        problem = str(raised) if raised else _engine.describe(error, self._guest.limits)
        return Fault(self._system.with_output(problem))


def _set_bytes(value: Any, data: bytes) -> None:
    """Make `value` a list<u8>, which in the C API is an array of tagged values."""
    items = bytearray(_BYTE) * len(data)
    items[_BYTE_OFFSET :: len(_BYTE)] = data
    value.kind = ffi.WASMTIME_COMPONENT_LIST
    ffi.wasmtime_component_vallist_new_uninit(value.of.list, len(data))
    if data:
        source = (ctypes.c_char * len(items)).from_buffer(items)
        ctypes.memmove(value.of.list.data, source, len(items))
