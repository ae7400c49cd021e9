"""Creates the plugin object, with its `guestConfig` parsed as its constructor's annotation asks."""

import dataclasses
import inspect
import json
import re
import typing
from collections import abc
from datetime import timedelta
from enum import Enum
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, Literal, NamedTuple, NotRequired, Required, Union

from kubesched._objects.quantity import Quantity
from kubesched._runtime.handle import Handle

SCALARS = {bool: "true or false", int: "an integer", str: "a string", NoneType: "null"}
ARRAYS = {
    list: list,
    tuple: tuple,
    set: set,
    frozenset: frozenset,
    abc.Sequence: tuple,
    abc.Set: frozenset,
}
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = rf"([0-9]{{1,9}}(?:\.[0-9]+)?)({'|'.join(_SECONDS)})"
DURATION = f"0|(?:{_PART}){{1,6}}"
"""As Kubernetes writes a duration."""
_KINDS: dict[type, str] = {str: "a string", list: "an array", dict: "an object"}
_LONGEST_SHOWN = 7
"""A longer value may be a secret, and the message goes to a log."""


class ConfigError(Exception):
    """The `guestConfig` does not fit the plugin."""


class _MismatchError(ConfigError):
    def __init__(self, path: str, expected: str, value: object) -> None:
        shown = json.dumps(value)
        if len(shown) > _LONGEST_SHOWN:
            kind = _KINDS.get(type(value), "a number")
            shown = f"{kind} of {len(value)} characters" if isinstance(value, str) else kind
        super().__init__(f"{path}: expected {expected}, got {shown}")
        self.path, self.expected = path, expected


def constructor(plugin_class: type) -> Any:
    """Return the class's own `__init__` or `__new__`, or None."""
    for name in ("__init__", "__new__"):
        function = inspect.unwrap(getattr(plugin_class, name))
        if hasattr(function, "__code__"):
            return function
    return None


def annotation(plugin_class: type) -> Any:
    """Return the type of the constructor's `config`, or `...` if the constructor takes none."""
    function = constructor(plugin_class)
    if function is None or function.__code__.co_argcount == 1:
        return ...
    names = function.__code__.co_varnames[1 : function.__code__.co_argcount]
    # Only this annotation is resolved: the others may name types that exist only for a checker.
    written = function.__annotations__.get(names[0], str) if names else str
    holder = SimpleNamespace(__annotations__={"config": written})
    return typing.get_type_hints(holder, function.__globals__)["config"]


def construct(plugin_class: type, text: str, handle: Handle) -> object:
    wanted = annotation(plugin_class)
    return plugin_class() if wanted is ... else plugin_class(parse(wanted, text), handle)


def parse(wanted: Any, text: str) -> object:
    if wanted in (str, object):
        return text
    text = text.removeprefix("\ufeff")
    if not text.strip():
        optional = wanted is NoneType or (is_union(wanted) and NoneType in wanted.__args__)
        return None if optional else _convert(wanted, {}, "guestConfig")
    if wanted == str | None:
        return text
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"guestConfig is not valid JSON: {error}") from None
    return _convert(wanted, value, "guestConfig")


def is_union(wanted: Any) -> bool:
    return typing.get_origin(wanted) in (Union, UnionType)


def _convert(wanted: Any, value: Any, path: str) -> object:
    origin, arguments = typing.get_origin(wanted) or wanted, typing.get_args(wanted)
    if wanted is Any or wanted is object:
        return value
    if is_union(wanted):
        return _first_fit(arguments, value, path)
    if origin in SCALARS:
        if type(value) is not origin:
            raise _MismatchError(path, SCALARS[origin], value)
        return value
    if origin is float:
        if type(value) not in (int, float) or not abs(value) < 1e308:
            raise _MismatchError(path, "a number", value)
        return float(value)
    if origin is Quantity:
        try:
            return Quantity(value if isinstance(value, str) else json.dumps(value))
        except ValueError:
            raise _MismatchError(path, 'a quantity such as "500m" or "2Gi"', value) from None
    if origin is timedelta:
        if not (isinstance(value, str) and re.fullmatch(DURATION, value)):
            raise _MismatchError(path, 'a duration such as "90s" or "1h30m"', value)
        return timedelta(seconds=sum(float(n) * _SECONDS[u] for n, u in re.findall(_PART, value)))
    if origin is Literal:
        return _choice([(choice, choice) for choice in arguments], value, path)
    if isinstance(origin, type) and issubclass(origin, Enum):
        return _choice([(member.value, member) for member in origin], value, path)
    if origin in ARRAYS:
        return _array(origin, arguments, value, path)
    if origin in (dict, abc.Mapping) or is_record(origin):
        if not isinstance(value, dict):
            raise _MismatchError(path, "an object", value)
        if is_record(origin):
            return _record(origin, value, path)
        key_type, item_type = arguments or (str, Any)
        return {
            _convert(key_type, key, path): _convert(item_type, item, f"{path}[{json.dumps(key)}]")
            for key, item in value.items()
        }
    raise ConfigError(
        f"{path}: cannot read {getattr(wanted, '__name__', wanted)} from JSON; annotate it with a"
        " dataclass, TypedDict, str, int, float, bool, Quantity, timedelta, Enum, Literal, or a"
        " list or dict of those"
    )


def _first_fit(choices: tuple[Any, ...], value: object, path: str) -> object:
    expected, deeper = [], None
    for choice in choices:
        try:
            return _convert(choice, value, path)
        except ConfigError as error:
            if isinstance(error, _MismatchError) and error.path == path:
                expected.append(error.expected)
            else:  # The value has the right shape, so this says more.
                deeper = deeper or error
    raise deeper or _MismatchError(path, " or ".join(expected), value)


def _choice(choices: list[tuple[object, object]], value: object, path: str) -> object:
    for written, result in choices:
        if type(written) is type(value) and written == value:
            return result
    raise _MismatchError(path, f"one of {', '.join(repr(each) for each, _ in choices)}", value)


def _array(origin: Any, arguments: tuple[Any, ...], value: object, path: str) -> object:
    if not isinstance(value, list):
        raise _MismatchError(path, "an array", value)
    if origin is not tuple or not arguments or arguments[-1] is ...:
        arguments = (arguments[0] if arguments else Any,) * len(value)
    if len(arguments) != len(value):
        raise _MismatchError(path, f"an array of {len(arguments)} items", value)
    return ARRAYS[origin](
        _convert(arguments[index], item, f"{path}[{index}]") for index, item in enumerate(value)
    )


class Key(NamedTuple):
    wanted: Any
    required: bool


def is_record(wanted: Any) -> bool:
    """`typing.is_typeddict` does not know the TypedDict of typing_extensions."""
    return dataclasses.is_dataclass(wanted) or hasattr(wanted, "__required_keys__")


def keys_of(record: Any) -> dict[str, Key]:
    """Return the keys of a dataclass or a TypedDict."""
    hints = typing.get_type_hints(record)
    if dataclasses.is_dataclass(record):
        return {
            f.name: Key(hints[f.name], f.default is f.default_factory is dataclasses.MISSING)
            for f in dataclasses.fields(record)
            if f.init
        }
    # `__required_keys__` cannot see a mark inside an annotation that is a string.
    marks, keys = {Required: True, NotRequired: False}, {}
    for name, hint in typing.get_type_hints(record, include_extras=True).items():
        required = marks.get(typing.get_origin(hint), name in record.__required_keys__)
        keys[name] = Key(hints[name], required)
    return keys


def _record(wanted: Any, value: dict[str, object], path: str) -> object:
    """A key is a field's name, as it is or in camel case."""
    keys = keys_of(wanted)
    names = {name.replace("_", "").lower(): name for name in keys}
    found: dict[str, object] = {}
    for key, item in value.items():
        name = key if key in keys else names.get(key.lower())
        if name is None:
            known = ", ".join(keys) or "none"
            raise ConfigError(f"{path}: unknown key {json.dumps(key)}; the keys are: {known}")
        if name in found:
            raise ConfigError(f"{path}.{key}: {name} is given twice; remove one")
        found[name] = _convert(keys[name].wanted, item, f"{path}.{key}")
    for name, (hint, required) in keys.items():
        if required and name not in found:
            kind = getattr(hint, "__name__", hint)
            raise ConfigError(f'{path}: the key "{name}" ({kind}) is missing')
    return wanted(**found)
