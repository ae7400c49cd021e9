"""Writes a program as one core module, with only the functions that can be reached."""

from collections.abc import Iterator, Mapping
from itertools import groupby

from kubesched_build import wasm
from kubesched_build.lower import code
from kubesched_build.lower.meter import Meter
from kubesched_build.lower.program import Function, Global, Program
from kubesched_build.wasm import FunctionType, Kind, Section, section, unsigned, vector

_FUNCREF, _PASSIVE = b"\x70", b"\x01"
_FUNCTION_NAMES = 1
_MUTABLE_GLOBAL = {"i32": b"\x7f\x01", "i64": b"\x7e\x01"}


def emit(
    program: Program,
    exports: Mapping[str, Function],
    maximum_pages: int,
    meter: Meter | None = None,
) -> bytes:
    """Return the module. What is still unresolved in `program` becomes its imports."""
    numbering = _Numbering(program.unresolved)
    export_entries = [_export("memory", Kind.MEMORY, 0)]
    export_entries += [_export(n, Kind.FUNCTION, numbering.function(f)) for n, f in exports.items()]
    elements = list(_elements(program.table, numbering))
    bodies, defined_types = [], []
    for function in numbering.order:  # The list grows as calls are found.
        if function.instance:
            body = code.rewrite(function, function.instance, numbering, program, meter)
            bodies.append(wasm.sized(body))
            defined_types.append(unsigned(numbering.type(function.type)))
    imports = [_import(function, numbering) for function in program.unresolved]
    pages = len(program.memory) // wasm.PAGE_SIZE
    # Names make a trap's stack readable.
    names = vector(unsigned(i) + wasm.name(f.name) for i, f in enumerate(numbering.order))
    contents = {
        Section.TYPE: vector(type_.encode() for type_ in numbering.types),
        Section.IMPORT: vector(imports),
        Section.FUNCTION: vector(defined_types),
        Section.TABLE: vector([_FUNCREF + _limits(len(program.table), len(program.table))]),
        Section.MEMORY: vector([_limits(pages, maximum_pages)]),
        Section.GLOBAL: vector(map(_global, numbering.globals)),
        Section.EXPORT: vector(export_entries),
        Section.ELEMENT: vector(elements),
        Section.DATA_COUNT: unsigned(1),
        Section.CODE: vector(bodies),
        Section.DATA: vector([_PASSIVE + wasm.sized(program.image)]),
        Section.CUSTOM: wasm.name("name") + section(_FUNCTION_NAMES, names),
    }
    return wasm.MODULE_HEADER + b"".join(section(*item) for item in contents.items())


class _Numbering:
    """Gives each function, global and type its index when it is first asked for."""

    def __init__(self, imports: list[Function]) -> None:
        self.order = list(imports)
        self.functions = {function: index for index, function in enumerate(imports)}
        self.globals: dict[Global, int] = {}
        self.types: dict[FunctionType, int] = {}

    def function(self, function: Function) -> int:
        if function not in self.functions:
            self.functions[function] = len(self.order)
            self.order.append(function)
        return self.functions[function]

    def global_(self, global_: Global) -> int:
        return self.globals.setdefault(global_, len(self.globals))

    def type(self, type_: FunctionType) -> int:
        return self.types.setdefault(type_, len(self.types))


def _import(function: Function, numbering: _Numbering) -> bytes:
    names = wasm.name(function.imported_from) + wasm.name(function.name)
    return names + bytes([Kind.FUNCTION]) + unsigned(numbering.type(function.type))


def _export(name: str, kind: Kind, index: int) -> bytes:
    return wasm.name(name) + bytes([kind]) + unsigned(index)


def _limits(minimum: int, maximum: int) -> bytes:
    return b"\x01" + unsigned(minimum) + unsigned(maximum)


def _global(global_: Global) -> bytes:
    return _MUTABLE_GLOBAL[global_.type] + code.constant(global_.type, global_.value) + code.END


def _active_segment(offset: int) -> bytes:
    return b"\0" + code.constant("i32", offset) + code.END


def _elements(table: list[Function | None], numbering: _Numbering) -> Iterator[bytes]:
    offset = 0
    for _, group in groupby(table, bool):
        run = list(group)
        if indexes := [unsigned(numbering.function(function)) for function in run if function]:
            yield _active_segment(offset) + vector(indexes)
        offset += len(run)
