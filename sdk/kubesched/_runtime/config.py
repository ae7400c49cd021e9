"""Creates the plugin object, with its `guestConfig` parsed as its constructor's annotation asks."""

import dataclasses
import inspect
import json
import typing
from collections import abc
from enum import Enum
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, Literal, Union

from kubesched._objects.quantity import Quantity
from kubesched._runtime.handle import Handle

_SCALARS = {bool: "true or false", int: "an integer", str: "a string", NoneType: "null"}
_ARRAYS = {
    list: list,
    tuple: tuple,
    set: set,
    frozenset: frozenset,
    abc.Sequence: tuple,
    abc.Set: frozenset,
}


class ConfigError(Exception):
    """The `guestConfig` does not fit the plugin."""


class _MismatchError(ConfigError):
    def __init__(self, path: str, expected: str, value: object) -> None:
        shown = json.dumps(value)
        shown = shown if len(shown) <= 60 else f"{shown[:57]}..."
        super().__init__(f"{path}: expected {expected}, got {shown}")
        self.path, self.expected = path, expected


def constructor(plugin_class: type) -> Any:
    """Return the class's own `__init__` or `__new__`, or None."""
    for name in ("__init__", "__new__"):
        function = inspect.unwrap(getattr(plugin_class, name))
        if hasattr(function, "__code__"):
            return function
    return None


def construct(plugin_class: type, text: str, handle: Handle) -> object:
    function = constructor(plugin_class)
    if function is None or function.__code__.co_argcount == 1:
        return plugin_class()
    names = function.__code__.co_varnames[1 : function.__code__.co_argcount]
    # Only this annotation is resolved: the others may name types that exist only for a checker.
    annotation = function.__annotations__.get(names[0], str) if names else str
    holder = SimpleNamespace(__annotations__={"config": annotation})
    wanted = typing.get_type_hints(holder, function.__globals__)["config"]
    return plugin_class(parse(wanted, text), handle)


def parse(wanted: Any, text: str) -> object:
    if wanted in (str, object):
        return text
    text = text.removeprefix("\ufeff")
    if not text.strip():
        optional = wanted is NoneType or (_is_union(wanted) and NoneType in wanted.__args__)
        return None if optional else _convert(wanted, {}, "guestConfig")
    if wanted == str | None:
        return text
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"guestConfig is not valid JSON: {error}") from None
    return _convert(wanted, value, "guestConfig")


def _is_union(wanted: Any) -> bool:
    return typing.get_origin(wanted) in (Union, UnionType)


def _convert(wanted: Any, value: Any, path: str) -> object:
    origin, arguments = typing.get_origin(wanted) or wanted, typing.get_args(wanted)
    if wanted is Any or wanted is object:
        return value
    if _is_union(wanted):
        return _first_fit(arguments, value, path)
    if origin in _SCALARS:
        if type(value) is not origin:
            raise _MismatchError(path, _SCALARS[origin], value)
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
    if origin is Literal:
        return _choice([(choice, choice) for choice in arguments], value, path)
    if isinstance(origin, type) and issubclass(origin, Enum):
        return _choice([(member.value, member) for member in origin], value, path)
    if origin in _ARRAYS:
        return _array(origin, arguments, value, path)
    if origin in (dict, abc.Mapping) or dataclasses.is_dataclass(origin):
        if not isinstance(value, dict):
            raise _MismatchError(path, "an object", value)
        if dataclasses.is_dataclass(origin):
            return _dataclass(origin, value, path)
        key_type, item_type = arguments or (str, Any)
        return {
            _convert(key_type, key, path): _convert(item_type, item, f"{path}[{json.dumps(key)}]")
            for key, item in value.items()
        }
    raise ConfigError(
        f"{path}: cannot read {getattr(wanted, '__name__', wanted)} from JSON; annotate it with a"
        " dataclass, str, int, float, bool, Quantity, Enum, Literal, or a list or dict of those"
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
    return _ARRAYS[origin](
        _convert(arguments[index], item, f"{path}[{index}]") for index, item in enumerate(value)
    )


def _dataclass(wanted: Any, value: dict[str, object], path: str) -> object:
    """A key is a field's name, as it is or in camel case."""
    hints = typing.get_type_hints(wanted)
    fields = [field for field in dataclasses.fields(wanted) if field.init]
    names = {field.name.replace("_", "").lower(): field.name for field in fields}
    found: dict[str, object] = {}
    for key, item in value.items():
        name = key if key in names.values() else names.get(key.lower())
        if name is None:
            known = ", ".join(field.name for field in fields) or "none"
            raise ConfigError(f"{path}: unknown key {json.dumps(key)}; the keys are: {known}")
        if name in found:
            raise ConfigError(f"{path}.{key}: {name} is given twice; remove one")
        found[name] = _convert(hints[name], item, f"{path}.{key}")
    for field in fields:
        required = field.default is field.default_factory is dataclasses.MISSING
        if required and field.name not in found:
            kind = getattr(hints[field.name], "__name__", hints[field.name])
            raise ConfigError(f'{path}: the key "{field.name}" ({kind}) is missing')
    return wanted(**found)
