"""Reads and writes the WebAssembly binary format. Works on bytes, and does no I/O.

https://webassembly.github.io/spec/core/binary/
"""

from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple, TypeVar

from kubesched._internal import ToolchainError

T = TypeVar("T")

MODULE_HEADER = b"\0asm\x01\0\0\0"
COMPONENT_HEADER = b"\0asm\x0d\0\x01\0"
PAGE_SIZE = 65536

VALUE_TYPES = {
    0x7F: "i32",
    0x7E: "i64",
    0x7D: "f32",
    0x7C: "f64",
    0x7B: "v128",
    0x70: "funcref",
    0x6F: "externref",
}
_VALUE_CODES = {name: code for code, name in VALUE_TYPES.items()}
_FUNCTION_TYPE = 0x60
_LONGEST_INTEGER = 10


class FormatError(ToolchainError):
    """The bytes are not WebAssembly, or use a feature that this reader does not know."""


class Section(IntEnum):
    CUSTOM = 0
    TYPE = 1
    IMPORT = 2
    FUNCTION = 3
    TABLE = 4
    MEMORY = 5
    GLOBAL = 6
    EXPORT = 7
    START = 8
    ELEMENT = 9
    CODE = 10
    DATA = 11
    DATA_COUNT = 12


class Kind(IntEnum):
    FUNCTION = 0
    TABLE = 1
    MEMORY = 2
    GLOBAL = 3


class FunctionType(NamedTuple):
    params: tuple[str, ...]
    results: tuple[str, ...]

    def __str__(self) -> str:
        return f"({', '.join(self.params)}) -> ({', '.join(self.results)})"

    def encode(self) -> bytes:
        lists = (vector(map(value_type, types)) for types in self)
        return bytes([_FUNCTION_TYPE]) + b"".join(lists)


class Limits(NamedTuple):
    minimum: int
    maximum: int | None


class Import(NamedTuple):
    module: str
    name: str
    kind: Kind
    type_index: int | None
    """Set for functions."""


class Export(NamedTuple):
    name: str
    kind: Kind
    target: int
    """An index into the functions, tables, memories or globals, imported ones first."""


class Reader:
    """A position in some bytes. Every method raises FormatError rather than read past the end."""

    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data = data
        self.position = position

    def at_end(self) -> bool:
        return self.position >= len(self.data)

    def byte(self) -> int:
        try:
            value = self.data[self.position]
        except IndexError:
            raise FormatError(f"ends early, at byte {self.position}") from None
        self.position += 1
        return value

    def take(self, size: int) -> bytes:
        start = self.position
        if start + size > len(self.data):
            raise FormatError(f"ends early: {size} bytes are needed at byte {start}")
        self.position += size
        return self.data[start : self.position]

    def unsigned(self) -> int:
        value = 0
        for shift in range(0, 7 * _LONGEST_INTEGER, 7):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise FormatError(f"an integer is too long, at byte {self.position}")

    def signed(self) -> int:
        start = self.position
        value = self.unsigned()
        bits = 7 * (self.position - start)
        return value - (1 << bits) if value >> (bits - 1) else value

    def sized(self) -> bytes:
        return self.take(self.unsigned())

    def name(self) -> str:
        try:
            return self.sized().decode()
        except UnicodeDecodeError:
            raise FormatError(f"a name is not UTF-8, before byte {self.position}") from None

    def vector(self, item: Callable[["Reader"], T], what: str = "item") -> list[T]:
        items = []
        for index in range(self.unsigned()):
            try:
                items.append(item(self))
            except FormatError as error:
                raise FormatError(f"{what} {index}: {error}") from None
        return items

    def value_type(self) -> str:
        code = self.byte()
        if code not in VALUE_TYPES:
            raise FormatError(f"unknown value type {code:#x}")
        return VALUE_TYPES[code]

    def kind(self) -> Kind:
        code = self.byte()
        if code > max(Kind):
            raise FormatError(f"unknown kind {code:#x}")
        return Kind(code)

    def limits(self) -> Limits:
        has_maximum = self.byte() & 1
        return Limits(self.unsigned(), self.unsigned() if has_maximum else None)


def sections(binary: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the id and content of each section of a core module or a component."""
    if binary[:8] not in (MODULE_HEADER, COMPONENT_HEADER):
        raise FormatError("not a WebAssembly module or component")
    reader = Reader(binary, 8)
    while not reader.at_end():
        yield reader.byte(), reader.sized()


def custom_section(binary: bytes, wanted: str) -> bytes | None:
    """Return the content of the custom section of that name."""
    for id_, content in sections(binary):
        reader = Reader(content)
        if id_ == Section.CUSTOM and reader.name() == wanted:
            return content[reader.position :]
    return None


class Module:
    """A core module's interface. Other sections are left as bytes, for `entries` to parse."""

    def __init__(self, binary: bytes) -> None:
        if binary[:8] != MODULE_HEADER:
            raise FormatError("not a WebAssembly core module")
        self.binary = binary
        self.sections = dict(sections(binary))
        self.types = self.entries(Section.TYPE, _function_type)
        self.imports = self.entries(Section.IMPORT, _import)
        self.exports = self.entries(Section.EXPORT, _export)
        self.memories = self.entries(Section.MEMORY, Reader.limits)
        indexes = [item.type_index for item in self.imports if item.type_index is not None]
        indexes += self.entries(Section.FUNCTION, Reader.unsigned)
        if max(indexes, default=-1) >= len(self.types):
            raise FormatError(f"a function has the type {max(indexes)}, which does not exist")
        self.function_types = [self.types[index] for index in indexes]
        """The type of every function, imported ones first."""

    def entries(self, section: Section, entry: Callable[[Reader], T]) -> list[T]:
        reader = Reader(self.sections.get(section, b"\0"))
        return reader.vector(entry, f"{section.name.lower()} section, entry")

    def exported_functions(self) -> dict[str, FunctionType]:
        functions = [export for export in self.exports if export.kind is Kind.FUNCTION]
        for export in functions:
            if export.target >= len(self.function_types):
                raise FormatError(f"export section, {export.name}: no function {export.target}")
        return {export.name: self.function_types[export.target] for export in functions}


def _function_type(reader: Reader) -> FunctionType:
    if (form := reader.byte()) != _FUNCTION_TYPE:
        raise FormatError(f"unknown form of type {form:#x}")
    params = reader.vector(Reader.value_type, "parameter")
    return FunctionType(tuple(params), tuple(reader.vector(Reader.value_type, "result")))


def _import(reader: Reader) -> Import:
    module, name, kind = reader.name(), reader.name(), reader.kind()
    if kind is Kind.FUNCTION:
        return Import(module, name, kind, reader.unsigned())
    if kind is not Kind.MEMORY:
        reader.value_type()
    if kind is Kind.GLOBAL:
        reader.byte()
    else:
        reader.limits()
    return Import(module, name, kind, None)


def _export(reader: Reader) -> Export:
    return Export(reader.name(), reader.kind(), reader.unsigned())


def unsigned(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def signed(value: int) -> bytes:
    encoded = bytearray()
    while not -0x40 <= value < 0x40:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value & 0x7F)
    return bytes(encoded)


def value_type(type_: str) -> bytes:
    return bytes([_VALUE_CODES[type_]])


def sized(content: bytes) -> bytes:
    return unsigned(len(content)) + content


def name(text: str) -> bytes:
    return sized(text.encode())


def vector(items: Iterable[bytes]) -> bytes:
    listed = list(items)
    return unsigned(len(listed)) + b"".join(listed)


def section(id_: int, content: bytes) -> bytes:
    return bytes([id_]) + sized(content)
