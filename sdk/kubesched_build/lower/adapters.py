"""Links the WAT adapters into a program, in place of the component's imports and exports.

An adapter's imports say what it needs:

    "guest" NAME     that symbol of libc or libpython
    "text" TEXT      a global: the address of TEXT as a C string
    "space" SIZE     a global: the address of SIZE zeroed bytes
    "methods" ...    a global: the address of a PyMethodDef array of its `host#` exports
    anything else    an import of the finished module
"""

import struct
from collections.abc import Sequence
from importlib.resources import files
from string import Template

import wasmtime

from kubesched._runtime.hooks import HOOKS
from kubesched_build import wasm
from kubesched_build.lower.program import Function, Global, Instance, Item, Program
from kubesched_build.wasm import FormatError

_HOST_INTERFACE = "kubesched:plugin/host"
_TRAP = b"\x00\x00\x0b"
"""A function body: no locals, `unreachable`, `end`."""

_METHOD = struct.Struct("<4I")
_METH_NOARGS, _METH_FASTCALL = 0x04, 0x80
_MOST_METHODS = 32

_HOOK = Template("""
  (global $$hook.$name (mut i32) (i32.const 0))
  (func $$$name (export "$name") $signature
    ($convert (call $$call_hook (global.get $$hook.$name) (i64.const $failure))))
""")
_HOOK_NAME = Template("""
  (import "text" "$name" (global $$name.$name i32))
""")
_FIND_HOOK = Template("""
    (global.set $$hook.$name (call $$attribute (local.get 0) (global.get $$name.$name)))
""")
_CONVERSIONS = {None: "drop", "i32": "i32.wrap_i64", "i64": "return"}
_ERROR = 1


def link(program: Program, hooks: Sequence[str]) -> dict[str, Function]:
    """Bind every import of the component. Return the module's exports."""
    wanted, program.unresolved = program.unresolved, []
    statics = _Statics(program)
    wasi = statics.instantiate("wasi.wat", _source("wasi.wat"))
    host = statics.instantiate("host.wat", _host_source(hooks))
    _replace(program, statics.instantiate("allocator.wat", _source("allocator.wat")))
    statics.finish(host)
    for function in wanted:
        _bind(function, wasi, host)
    return {name: _function(host, name) for name in ("_start", *hooks)}


def _source(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _host_source(hooks: Sequence[str]) -> str:
    """Return host.wat, with the parts that repeat for each hook."""
    fields = [
        {
            "name": hook.export,
            "signature": f"(result {hook.result})" if hook.result else "",
            "convert": _CONVERSIONS[hook.result],
            "failure": _ERROR << 32 if hook.export == "permit" else _ERROR,
        }
        for hook in map(HOOKS.__getitem__, hooks)
    ]
    source = _source("host.wat")
    for marker, template in {"names": _HOOK_NAME, "lookups": _FIND_HOOK, "exports": _HOOK}.items():
        source = source.replace(f"(;hook {marker};)", "".join(map(template.substitute, fields)))
    return source


def _function(adapter: Instance, name: str) -> Function:
    item = adapter.exports.get(name)
    if not isinstance(item, Function):
        raise FormatError(f"{adapter.name}: export section: no function {name}")
    return item


def _replace(program: Program, adapter: Instance) -> None:
    """Give the guest's functions the bodies of the adapter's exports of the same names."""
    for name in adapter.exports:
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
        self._program = program
        self._methods = self._place(bytes(_METHOD.size * (_MOST_METHODS + 1)))

    def instantiate(self, name: str, source: str) -> Instance:
        module = wasm.Module(bytes(wasmtime.wat2wasm(source)))
        return self._program.instantiate(module, name, self._resolve)

    def finish(self, host: Instance) -> None:
        program = self._program
        names = [name for name in host.exports if name.startswith("host#")]
        if len(names) > _MOST_METHODS:
            raise FormatError(f"{host.name}: more than {_MOST_METHODS} host functions")
        for index, name in enumerate(names):
            function = _function(host, name)
            flags = _METH_NOARGS if len(function.type.params) == 2 else _METH_FASTCALL
            entry = self._text(name.removeprefix("host#")), len(program.table), flags, 0
            _METHOD.pack_into(program.memory, self._methods + index * _METHOD.size, *entry)
            program.table.append(function)
        program.memory += bytes(-len(program.memory) % wasm.PAGE_SIZE)

    def _resolve(self, wanted: wasm.Import) -> Item:
        match wanted.module:
            case "guest":
                return self._program.symbol(wanted.name)
            case "text":
                return Global("i32", False, self._text(wanted.name))
            case "space":
                return Global("i32", False, self._place(bytes(int(wanted.name))))
            case "methods":
                return Global("i32", False, self._methods)
        for function in self._program.unresolved:
            if (function.imported_from, function.name) == (wanted.module, wanted.name):
                return function
        return None

    def _text(self, text: str) -> int:
        return self._place(text.encode() + b"\0")

    def _place(self, data: bytes) -> int:
        memory = self._program.memory
        address = len(memory)
        memory += data + bytes(-len(data) % 8)
        return address
