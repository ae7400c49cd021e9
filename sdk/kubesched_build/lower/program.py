"""Instantiates core modules on paper: one graph of functions over one memory and one table.

Every module must use memory 0 and table 0, and have no start function. componentize-py has
already run those, and its snapshot holds what they did.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from kubesched_build import wasm
from kubesched_build.wasm import FormatError, FunctionType, Kind, Reader, Section

_END, _GLOBAL_GET, _I32_CONST, _I64_CONST, _I32_ADD = 0x0B, 0x23, 0x41, 0x42, 0x6A
_MODULE_NAME, _FUNCTION_NAMES = 0, 1


@dataclass(eq=False)
class Function:
    """A function with a body, or an import that nothing in the program defines."""

    type: FunctionType
    name: str
    instance: "Instance | None" = None
    body: bytes = b""
    imported_from: str = ""


@dataclass(eq=False)
class Global:
    type: str
    mutable: bool
    value: int


Item = Function | Global | None
"""What a name resolves to. None is the memory, the table, or something from outside."""


@dataclass(eq=False)
class Instance:
    """The index spaces that a module's code refers to."""

    name: str
    types: list[FunctionType]
    functions: list[Function] = field(default_factory=list)
    globals: list[Global] = field(default_factory=list)
    exports: dict[str, Item] = field(default_factory=dict)


class Program:
    def __init__(self) -> None:
        self.instances: list[Instance] = []
        self.unresolved: list[Function] = []
        self.memory = bytearray()
        self.image = b""
        """The memory as the file holds it, once the adapters are linked."""
        self.table: list[Function | None] = []

    @property
    def stack_pointer(self) -> Global | None:
        """The global that C code keeps its stack in linear memory with."""
        item = self.instances[0].exports.get("__stack_pointer")
        return item if isinstance(item, Global) else None

    def symbol(self, name: str) -> Function | Global:
        """Return the export of that name. The main module comes last: it has stubs of some."""
        for instance in (*self.instances[1:], self.instances[0]):
            if (item := instance.exports.get(name)) is not None:
                return item
        raise FormatError(f"no module exports {name}")

    def function(self, name: str) -> Function:
        item = self.symbol(name)
        if not isinstance(item, Function):
            raise FormatError(f"{name} is not a function")
        return item

    def global_(self, name: str) -> Global:
        item = self.symbol(name)
        if not isinstance(item, Global):
            raise FormatError(f"{name} is not a global")
        return item

    def address(self, name: str) -> int:
        """Return the value of an exported global."""
        return self.global_(name).value

    def instantiate(
        self, module: wasm.Module, label: str, resolve: Callable[[wasm.Import], Item]
    ) -> Instance:
        """Add a module. `label` stands for it in errors, unless it names itself."""
        module_name, names = _names(module)
        instance = Instance(module_name or label, module.types)
        try:
            if Section.START in module.sections:
                raise FormatError("start section: not expected after the snapshot")
            self._import(module, instance, resolve)
            _define(module, instance, names)
            self._fill_table(module, instance)
            self._fill_memory(module, instance)
        except FormatError as error:
            raise FormatError(f"{instance.name}: {error}") from None
        self.instances.append(instance)
        return instance

    def _import(
        self, module: wasm.Module, instance: Instance, resolve: Callable[[wasm.Import], Item]
    ) -> None:
        for index, wanted in enumerate(module.imports):
            if wanted.kind in (Kind.MEMORY, Kind.TABLE):
                continue
            item = resolve(wanted)
            place = f"import section, entry {index} ({wanted.module} {wanted.name})"
            if wanted.type_index is None:
                if not isinstance(item, Global):
                    raise FormatError(f"{place}: no such global")
                if wanted.module.startswith("GOT."):
                    # Set once by the linker's start function, which has run.
                    item.mutable = False
                instance.globals.append(item)
                continue
            type_ = module.types[wanted.type_index]
            if item is None:
                item = Function(type_, wanted.name, imported_from=wanted.module)
                self.unresolved.append(item)
            if not isinstance(item, Function) or item.type != type_:
                raise FormatError(f"{place}: expected a function {type_}, found {item.type}")
            instance.functions.append(item)

    def _fill_table(self, module: wasm.Module, instance: Instance) -> None:
        for limits in module.entries(Section.TABLE, _table):
            if self.table:
                raise FormatError("table section: a second table")
            self.table = [None] * limits.minimum
        for offset, indexes in module.entries(Section.ELEMENT, lambda r: _element(r, instance)):
            if offset + len(indexes) > len(self.table):
                raise FormatError(f"element section: the segment at {offset} leaves the table")
            self.table[offset : offset + len(indexes)] = [instance.functions[i] for i in indexes]

    def _fill_memory(self, module: wasm.Module, instance: Instance) -> None:
        for limits in module.memories:
            if self.memory:
                raise FormatError("memory section: a second memory")
            self.memory = bytearray(limits.minimum * wasm.PAGE_SIZE)
        for offset, data in module.entries(Section.DATA, lambda r: _data(r, instance)):
            if offset + len(data) > len(self.memory):
                raise FormatError(f"data section: the segment at {offset} leaves the memory")
            self.memory[offset : offset + len(data)] = data


def _define(module: wasm.Module, instance: Instance, names: dict[int, str]) -> None:
    for index, body in enumerate(
        module.entries(Section.CODE, Reader.sized), len(instance.functions)
    ):
        name = names.get(index, f"{instance.name}[{index}]")
        instance.functions.append(Function(module.function_types[index], name, instance, body))
    instance.globals += module.entries(
        Section.GLOBAL, lambda r: Global(r.value_type(), bool(r.byte()), _constant(r, instance))
    )
    for export in module.exports:
        if export.kind is Kind.FUNCTION:
            instance.exports[export.name] = instance.functions[export.target]
        elif export.kind is Kind.GLOBAL:
            instance.exports[export.name] = instance.globals[export.target]


def _names(module: wasm.Module) -> tuple[str, dict[int, str]]:
    """Return the module's name and its functions' names, where it has them."""
    reader = Reader(wasm.custom_section(module.binary, "name") or b"")
    parts = {}
    while not reader.at_end():
        id_ = reader.byte()
        parts[id_] = reader.sized()
    functions = Reader(parts.get(_FUNCTION_NAMES, b"\0")).vector(lambda r: (r.unsigned(), r.name()))
    return Reader(parts.get(_MODULE_NAME, b"\0")).name(), dict(functions)


def _constant(reader: Reader, instance: Instance) -> int:
    """Evaluate a constant expression, including the extended form that wazero refuses."""
    stack = []
    while (opcode := reader.byte()) != _END:
        if opcode in (_I32_CONST, _I64_CONST):
            stack.append(reader.signed())
        elif opcode == _GLOBAL_GET:
            stack.append(instance.globals[reader.unsigned()].value)
        elif opcode == _I32_ADD:
            stack.append(stack.pop() + stack.pop())
        else:
            raise FormatError(f"unknown opcode {opcode:#x} in a constant expression")
    return stack.pop()


def _table(reader: Reader) -> wasm.Limits:
    reader.value_type()
    return reader.limits()


def _element(reader: Reader, instance: Instance) -> tuple[int, list[int]]:
    active, active_with_table = 0, 2
    form = reader.unsigned()
    if form not in (active, active_with_table) or (form and reader.unsigned()):
        raise FormatError(f"unknown form of segment {form}")
    offset = _constant(reader, instance)
    if form == active_with_table:
        reader.byte()
    return offset, reader.vector(Reader.unsigned)


def _data(reader: Reader, instance: Instance) -> tuple[int, bytes]:
    if form := reader.unsigned():
        raise FormatError(f"unknown form of segment {form}")
    return _constant(reader, instance), reader.sized()
