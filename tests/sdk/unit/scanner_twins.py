"""One message with every shape and kind of field, declared for the C scanner and for its twin."""

from collections.abc import Mapping
from itertools import product

from kubesched._objects import message as _message
from kubesched._objects import scanner as _scanner
from kubesched._objects.scanner import MAPPING, ONE, OPTIONAL, POINTER, PROXY, REPEATED

KEYS = ("", "a", "b", "ab", "é")
FIELDS = [
    *product([(1,), (2,), (300,), (1, 2), (2, 1, 1)], (ONE, OPTIONAL, REPEATED, MAPPING), range(6)),
    ((1,), POINTER, PROXY),
]


@_message.message
class Child(_message.Message):
    pass


def _members(field_class):
    return {
        f"f{index}": field_class(path, shape, kind, Child if kind == PROXY else bytes.hex)
        for index, (path, shape, kind) in enumerate(FIELDS)
    }


class TwinChild:
    _present = False

    def __init__(self, data):
        self._data = data


Fast = _message.message(type("Fast", (_message.Message,), _members(_message.Field)))
Twin = type("Twin", (TwinChild,), _members(_scanner.Field))
for _field in vars(Twin).values():
    if getattr(_field, "_decode", None) is Child:
        _field._decode = TwinChild


def _attempt(read, *arguments):
    try:
        value = read(*arguments)
    except ValueError:
        return "corrupt"
    return _plain(value)


def _plain(value):
    if isinstance(value, Child | TwinChild):
        return "message", value._data, value._present
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        lookups = [(_attempt(value.get, k), _attempt(value.__contains__, k)) for k in KEYS]
        return lookups, _attempt(lambda: tuple(value.items()))
    return type(value), value


def read_with_both(data):
    assert _message.Field is not _scanner.Field, "the C scanner exists only in wasm"
    views = Fast(data), Twin(data)
    return [[_attempt(getattr, view, f"f{n}") for n in range(len(FIELDS))] for view in views]
