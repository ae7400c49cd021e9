"""Links the WAT adapters into a program, in place of the component's imports and exports.

An adapter's imports say what it needs:

    "guest" NAME     that symbol of libc, libpython or an earlier adapter
    "text" TEXT      a global: the address of TEXT as a C string
    "space" SIZE     a global: the address of SIZE zeroed bytes
    "lasting" SIZE   the same, but outside the image, so that healing leaves them alone
    "value" NAME     a global: that setting of the build
    "methods" NAME   a global: the address of a PyMethodDef array of all the `NAME#` exports
    anything else    an import of the finished module

An export with a plain name replaces the guest's function of that name.
"""

import math
import struct
from collections.abc import Sequence
from importlib.resources import files
from string import Template

import wasmtime

from kubesched._internal import ALL_HOOKS, Hook
from kubesched_build import wasm
from kubesched_build.lower import guards, image
from kubesched_build.lower.program import Function, Global, Instance, Item, Program
from kubesched_build.wasm import FormatError

_HOST_INTERFACE, _VIEW_INTERFACE = "kubesched:plugin/host", "kubesched:plugin/view"
_TRAP = b"\x00\x00\x0b"
"""A function body: no locals, `unreachable`, `end`."""

_METHOD = struct.Struct("<4I")
_METH_NOARGS, _METH_FASTCALL = 0x04, 0x80

_HOOK = Template("""
  (func $$$name (export "$name") $signature
    ($convert (call $$call_hook
      (global.get $$hook.$name) (global.get $$$turn) $needs (i64.const $failure))))
""")
_HOOK_NAME = Template("""
  (import "text" "$name" (global $$name.$name i32))
  (import "space" "4" (global $$hook.$name i32))
""")
_FIND_HOOK = Template("""
    (call $$find (local.get $$runtime) (global.get $$name.$name) (global.get $$hook.$name))
""")
_VIEW_IMPORT = Template(f"""
  (import "{_VIEW_INTERFACE}" "$name" (func $$$name (param i32 i32 i32 i32) (result i32)))
""")
# The host keeps an answer that did not fit, so asking again gives the same one.
_VIEW_EXPORT = Template("""
  (func (export "host#$method") (param i32) (param $$args i32) (param $$count i32) (result i32)
    (local $$key i32) (local $$size i32) (local $$bytes i32)
    (if (i32.eqz (local.tee $$key (call $$key (local.get $$args) (local.get $$count))))
      (then (return (i32.const 0))))
    (local.set $$size (call $$$name (local.get $$key) (i32.load (global.get $$key_size))
      (global.get $$buffer) (global.get $$buffer_size)))
    (if (i32.le_u (local.get $$size) (global.get $$buffer_size))
      (then (return (call $$PyBytes_FromStringAndSize (global.get $$buffer) (local.get $$size)))))
    (if (local.tee $$bytes (call $$PyBytes_FromStringAndSize (i32.const 0) (local.get $$size)))
      (then (drop (call $$$name (local.get $$key) (i32.load (global.get $$key_size))
        (call $$PyBytes_AsString (local.get $$bytes)) (local.get $$size)))))
    (local.get $$bytes))
""")
_CONVERSIONS = {None: "drop", "i32": "i32.wrap_i64", "i64": "return"}
_ERROR = 1
_MOST_TICKS = 10**9


def link(program: Program, hooks: Sequence[str], budget: float, mark: str) -> dict[str, Function]:
    """Bind every import of the component, and pack the image. Return the module's exports."""
    stack_top = _stack_top(program)
    wanted, program.unresolved = program.unresolved, []
    statics = _Statics(program)
    pages = Global("i32", False, 0)
    statics.values = {
        "stack top": Global("i32", False, stack_top),
        "pages": pages,
        "budget": Global("i32", False, min(math.ceil(budget * 1000), _MOST_TICKS)),
        "mark": Global("i32", False, statics.text(mark)),
    }
    link_guards(program)
    for name in ("image.wat", "allocator.wat"):
        _replace(program, statics.instantiate(name, _source(name)))
    wasi, host, _ = (
        statics.instantiate(n, _source(n)) for n in ("wasi.wat", "host.wat", "budget.wat")
    )
    if view := [each.name for each in wanted if each.imported_from == _VIEW_INTERFACE]:
        statics.instantiate("view.wat", _view_source(view))
    calls = statics.instantiate("calls.wat", _calls_source(hooks))
    program.image = image.pack(program.memory, stack_top)
    pages.value = statics.finish()
    for function in wanted:
        _bind(function, wasi, host)
    return {name: _function(calls, name) for name in ("_start", *hooks)}


def link_guards(program: Program) -> None:
    """Add the functions that a guarded bulk instruction calls when it has much to move."""
    module = wasm.Module(bytes(wasmtime.wat2wasm(_source("bulk.wat"))))
    program.instantiate(module, "bulk.wat", lambda _: Global("i32", False, guards.LONGEST_MOVE))


def _stack_top(program: Program) -> int:
    """Check too that the stack pointer is all that healing must reset outside memory."""
    pointer = program.stack_pointer
    mutable = {each for instance in program.instances for each in instance.globals if each.mutable}
    if pointer is None or mutable != {pointer}:
        raise FormatError("global section: the stack pointer should be the only mutable global")
    return pointer.value


def _source(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _calls_source(hooks: Sequence[str]) -> str:
    """Return calls.wat, with the parts that repeat for each hook."""
    fields = [
        {
            "name": hook.export,
            "signature": f"(result {hook.result})" if hook.result else "",
            "convert": _CONVERSIONS[hook.result],
            "turn": _turn(hook),
            "needs": "(global.get $HAS_POD)" if "pod" in hook.parameters else "(i32.const 0)",
            "failure": _ERROR << 32 if hook.export == "permit" else _ERROR,
        }
        for hook in map(ALL_HOOKS.__getitem__, hooks)
    ]
    source = _source("calls.wat")
    for marker, template in {"names": _HOOK_NAME, "lookups": _FIND_HOOK, "exports": _HOOK}.items():
        source = source.replace(f"(;hook {marker};)", "".join(map(template.substitute, fields)))
    return source


def _view_source(names: Sequence[str]) -> str:
    fields = [{"name": name, "method": name.replace("-", "_")} for name in names]
    source = _source("view.wat")
    for marker, template in {"imports": _VIEW_IMPORT, "exports": _VIEW_EXPORT}.items():
        source = source.replace(f"(;view {marker};)", "".join(map(template.substitute, fields)))
    return source


def _turn(hook: Hook) -> str:
    if hook.export == "prefilter":
        return "BEGINS"
    # The host may call `postfilter` for a pod whose `prefilter` it did not.
    in_cycle = hook.result and "state" in hook.parameters and hook.export != "postfilter"
    return "CONTINUES" if in_cycle else "APART"


def _function(adapter: Instance, name: str) -> Function:
    item = adapter.exports.get(name)
    if not isinstance(item, Function):
        raise FormatError(f"{adapter.name}: export section: no function {name}")
    return item


def _replace(program: Program, adapter: Instance) -> None:
    """Give the guest's functions the bodies of the adapter's exports of the same names."""
    for name in filter(str.isidentifier, adapter.exports):
        function, faster = program.symbol(name), _function(adapter, name)
        if not isinstance(function, Function) or function.type != faster.type:
            raise FormatError(f"{name}: expected a function {faster.type}, found {function.type}")
        function.instance, function.body = adapter, faster.body


def _bind(function: Function, wasi: Instance, host: Instance) -> None:
    """Give one of the component's imports a body."""
    interface = function.imported_from.partition("@")[0]
    name = f"{interface}#{function.name}"
    function.name, function.instance, function.body = name, wasi, _TRAP
    if interface == _HOST_INTERFACE:
        # Python calls the adapter's version directly, so this one only has to exist.
        _function(host, name.replace(_HOST_INTERFACE, "host").replace("-", "_"))
    elif interface == _VIEW_INTERFACE:
        pass  # view.wat has a version of each.
    elif "#[resource-drop]" in name:
        function.body = _function(wasi, "drop").body
    elif name in wasi.exports:
        adapted = _function(wasi, name)
        if adapted.type != function.type:
            raise FormatError(f"import {name}: expected {adapted.type}, found {function.type}")
        function.body = adapted.body
    elif "#[method]" not in name and name not in _BUILD_TIME_ONLY:
        # A method needs a file or a socket, and the adapter never gives one out.
        raise FormatError(f"import {name}: no adapter provides it")


_BUILD_TIME_ONLY = {
    "wasi_snapshot_preview1#reset_adapter_state",
    "wasi:filesystem/types#filesystem-error-code",
}


class _Statics:
    """The adapters' data, in pages after the snapshot. malloc only uses pages that it grew."""

    def __init__(self, program: Program) -> None:
        self.values: dict[str, Global] = {}
        self._program = program
        self._lasting: list[tuple[Global, int]] = []

    def instantiate(self, name: str, source: str) -> Instance:
        module = wasm.Module(bytes(wasmtime.wat2wasm(source)))
        return self._program.instantiate(module, name, self._resolve)

    def text(self, text: str) -> int:
        return self._place(text.encode() + b"\0")

    def finish(self) -> int:
        """Add what comes after the image, and return the number of pages."""
        self._place(bytes(image.OVERRUN))
        for address, size in self._lasting:
            address.value = self._place(bytes(size))
        memory = self._program.memory
        memory += bytes(-len(memory) % wasm.PAGE_SIZE)
        return len(memory) // wasm.PAGE_SIZE

    def _resolve(self, wanted: wasm.Import) -> Item:
        match wanted.module:
            case "guest":
                return self._program.symbol(wanted.name)
            case "text":
                return Global("i32", False, self.text(wanted.name))
            case "space":
                return Global("i32", False, self._place(bytes(int(wanted.name))))
            case "lasting":
                self._lasting.append((Global("i32", False, 0), int(wanted.name)))
                return self._lasting[-1][0]
            case "value":
                return self.values[wanted.name]
            case "methods":
                return Global("i32", False, self._methods(f"{wanted.name}#"))
        for function in self._program.unresolved:
            if (function.imported_from, function.name) == (wanted.module, wanted.name):
                return function
        return None

    def _methods(self, prefix: str) -> int:
        table, entries = self._program.table, b""
        for adapter in self._program.instances:
            for name in (name for name in adapter.exports if name.startswith(prefix)):
                function = _function(adapter, name)
                flags = _METH_NOARGS if len(function.type.params) == 2 else _METH_FASTCALL
                entries += _METHOD.pack(self.text(name.removeprefix(prefix)), len(table), flags, 0)
                table.append(function)
        return self._place(entries + bytes(_METHOD.size))

    def _place(self, data: bytes) -> int:
        memory = self._program.memory
        address = len(memory)
        memory += data + bytes(-len(data) % 8)
        return address
