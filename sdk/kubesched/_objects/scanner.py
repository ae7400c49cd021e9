"""Reads one field of a protobuf message, and skips the rest.

This is the twin of sdk/scanner/message.c, for native runs; a property test holds the two
equal. Both stop at the first match, where protobuf would let the last one win, because Go writes
each singular field and each map key once. https://protobuf.dev/programming-guides/encoding/
"""

from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any

STRING, BYTES, BOOL, INT, MESSAGE, PROXY = range(6)
"""Kinds. MESSAGE passes its bytes to a function, and PROXY wraps them in a message class."""
ONE, OPTIONAL, POINTER, REPEATED, MAPPING = range(5)
"""Shapes."""

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_ENTRY_KEY, _ENTRY_VALUE = 1, 2
_KEY_TAG = _ENTRY_KEY << 3 | _DELIMITED
_ABSENT, _UNREAD = object(), object()
_MOST_FOUND = 256
"""A map that a plugin keeps may be asked for any number of keys that it lacks."""
_CORRUPT = "corrupt protobuf message"


def _varint(data: bytes, at: int) -> tuple[int, int]:
    if at + 1 < len(data):  # Nearly all have one or two bytes.
        if (first := data[at]) < 0x80:
            return first, at + 1
        if (second := data[at + 1]) < 0x80:
            return first & 0x7F | second << 7, at + 2
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value & 0xFFFF_FFFF_FFFF_FFFF, at + index + 1
    raise ValueError(_CORRUPT)


def _next(data: bytes, at: int, number: int, wire_type: int) -> tuple[Any, int]:
    """Return the integer or the bytes of the next field with this number, and where it ends.

    The value is None if there is no such field.
    """
    end = len(data)
    while at < end:
        tag = data[at]
        # Most fields are a one-byte tag, and then a one-byte length or integer.
        if not tag & 0x85 and at + 1 < end and (value := data[at + 1]) < 0x80:
            at += 2
        else:
            tag, at = (tag, at + 1) if tag < 0x80 else _varint(data, at)
            if tag & 7 in (_VARINT, _DELIMITED):
                value, at = _varint(data, at)
            elif tag & 7 in (_FIXED64, _FIXED32):
                at += 8 if tag & 7 == _FIXED64 else 4
            else:
                raise ValueError(_CORRUPT)
        if tag & 7 == _DELIMITED:
            at += value
        if tag >> 3 == number:
            if tag & 7 != wire_type or at > end:
                raise ValueError(_CORRUPT)
            return (value if wire_type == _VARINT else data[at - value : at]), at
    if at > end:
        raise ValueError(_CORRUPT)
    return None, at


def _values(data: bytes, number: int, wire_type: int) -> Iterator[Any]:
    """Yield the integer or the bytes of each field with this number."""
    value, at = _next(data, 0, number, wire_type)
    while value is not None:
        yield value
        value, at = _next(data, at, number, wire_type)


def _key(entry: bytes) -> bytes:
    # Nearly every entry of a map starts with a key of under 128 bytes.
    if (
        len(entry) > 1
        and entry[0] == _KEY_TAG
        and (size := entry[1]) < 0x80
        and size + 1 < len(entry)
    ):
        return entry[2 : 2 + size]
    return _next(entry, 0, _ENTRY_KEY, _DELIMITED)[0] or b""


_DECODERS: dict[int, Callable[[Any], Any]] = {
    STRING: lambda value: value.decode("utf-8", "replace"),
    BYTES: bytes,
    BOOL: bool,
    INT: lambda value: value - (value >> 63 << 64),
}


class Field:
    """Decodes a field of `message._data` on first use, and leaves the value on the message.

    `path` holds the numbers of any inlined messages, then the field's own.
    """

    def __init__(self, path: tuple[int, ...], shape: int, kind: int, convert: Any) -> None:
        *self._outer, self._number = path
        self._shape, self._decode = shape, _DECODERS.get(kind, convert)
        self._wire_type = _VARINT if kind in (BOOL, INT) else _DELIMITED
        self._zero = 0 if kind in (BOOL, INT) else b""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def is_read(self, message: Any, /) -> bool:
        return self._name in message.__dict__

    def __get__(self, message: Any, owner: type | None = None) -> Any:
        if message is None:
            return self
        data, shape = message._data, self._shape
        for number in self._outer:
            data = _next(data, 0, number, _DELIMITED)[0] or b""
        value: Any
        if shape == MAPPING:
            value = Map(self, data)
        elif shape == REPEATED:
            value = tuple(map(self._decode, _values(data, self._number, self._wire_type)))
        elif (found := _next(data, 0, self._number, self._wire_type)[0]) is None:
            value = None if shape == OPTIONAL else self._decode(self._zero)
        else:
            value = self._decode(found)
            if shape == POINTER:
                value.__dict__["_present"] = True
        message.__dict__[self._name] = value
        return value


class Map(Mapping[str, Any]):
    """A map field. A key's first lookup scans the bytes; iterating decodes every entry, once."""

    __slots__ = ("_all", "_data", "_dict", "_field", "_found")

    def __init__(self, field: Field, data: bytes) -> None:
        self._field, self._data = field, data
        self._all: tuple[tuple[str, Any], ...] | None = None
        self._dict: dict[str, Any] | None = None
        self._found: dict[str, Any] = {}
        """The value of each key that has been looked up, or _ABSENT."""

    def get(self, key: object, default: Any = None, /) -> Any:
        value = self._found.get(key, _UNREAD) if type(key) is str else _UNREAD
        if value is _UNREAD:
            value = self._find(key)
        return default if value is _ABSENT else value

    def __getitem__(self, key: str) -> Any:
        try:
            value = self._found[key]
        except (KeyError, TypeError):
            value = self._find(key)
        if value is _ABSENT:
            raise KeyError(key)
        return value

    def __contains__(self, key: object) -> bool:
        try:
            return self.get(key, _ABSENT) is not _ABSENT
        except ValueError:  # A key is there even if its value cannot be read.
            return self._entry(key) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._decoded())

    def __len__(self) -> int:
        return len(self._decoded())

    def keys(self) -> KeysView[str]:
        return self._decoded().keys()

    def values(self) -> ValuesView[Any]:
        return self._decoded().values()

    def items(self) -> ItemsView[str, Any]:
        return Items(self)

    def __repr__(self) -> str:
        return repr(self._decoded())

    def __reduce__(self) -> tuple[object, ...]:
        return dict, (self._decoded(),)

    def _decoded(self) -> dict[str, Any]:
        if self._dict is None:
            decoded: dict[str, Any] = {}
            for key, value in self._pairs():
                decoded.setdefault(key, value)
            self._dict = decoded
        return self._dict

    def _pairs(self) -> tuple[tuple[str, Any], ...]:
        if self._all is None:
            entries = _values(self._data, self._field._number, _DELIMITED)
            self._all = tuple(
                [(_key(each).decode("utf-8", "replace"), self._value(each)) for each in entries]
            )
        return self._all

    def _asked(self) -> tuple[str, ...] | None:
        """Return the keys that have been looked up, or None if more may have been read."""
        return None if self._all is not None or len(self._found) >= _MOST_FOUND else (*self._found,)

    def _entry(self, key: Any) -> bytes | None:
        try:
            wanted = str.encode(key)
        except (TypeError, UnicodeError):  # Not text, so not a key.
            return None
        data, number = self._data, self._field._number
        entry, at = _next(data, 0, number, _DELIMITED)
        while entry is not None and _key(entry) != wanted:
            entry, at = _next(data, at, number, _DELIMITED)
        return entry  # type: ignore[no-any-return]

    def _find(self, key: object) -> Any:
        entry = self._entry(key)
        value = _ABSENT if entry is None else self._value(entry)
        if isinstance(key, str) and len(self._found) < _MOST_FOUND:
            self._found[str.__str__(key)] = value
        return value

    def _value(self, entry: bytes) -> Any:
        field = self._field
        return field._decode(_next(entry, 0, _ENTRY_VALUE, field._wire_type)[0] or field._zero)


class Items(ItemsView[str, Any]):
    """A map's pairs. A loop over them needs no dict, which would cost more than the loop."""

    __slots__ = ()

    _mapping: Map

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return iter(self._mapping._pairs())

    def __reversed__(self) -> Iterator[tuple[str, Any]]:
        return iter(self._mapping._pairs()[::-1])

    def __repr__(self) -> str:
        return repr(self._mapping._decoded().items())
