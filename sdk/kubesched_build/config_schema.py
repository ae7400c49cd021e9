"""The JSON Schema of a plugin's configuration, as `kubesched._runtime.config` parses it.

It has no defaults: one could come from this machine's environment, and the schema is published.
"""

import re
import typing
from collections import abc
from datetime import timedelta
from enum import Enum
from types import NoneType
from typing import Any, Literal

from kubesched._internal import Quantity, config
from kubesched_build.source import PluginSource, load_plugin

Schema = dict[str, Any]

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
_QUANTITY = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?"
_SIMPLE: dict[Any, Schema] = {
    Any: {},
    object: {},
    NoneType: {"type": "null"},
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    float: {"type": "number"},
    str: {"type": "string"},
    Quantity: {"type": ["string", "number"], "pattern": f"^{_QUANTITY}$"},
    timedelta: {"type": "string", "pattern": f"^(?:{config.DURATION})$"},
}


def schema_of(source: PluginSource) -> Schema:
    try:
        return _schema(config.annotation(load_plugin(source)))
    except NameError as error:
        problem = f"the type of the constructor's config cannot be resolved: {error}"
        fix = "Define or import that name outside any function and `if TYPE_CHECKING`."
        raise source.error(source.file, None, f"{problem}\n{fix}") from None


def _schema(wanted: Any) -> Schema:
    if wanted is ...:
        return _DIALECT | {"description": "The plugin takes no configuration."}
    if wanted in (str, object, str | None):
        return _DIALECT | {"description": "The plugin takes any text, which need not be JSON."}
    writer = _Writer()
    schema = _DIALECT | writer.schema(wanted)
    return schema | ({"$defs": writer.definitions} if writer.definitions else {})


class _Writer:
    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        """The records, each of which may refer to itself."""
        self._names: dict[type, str] = {}

    def schema(self, wanted: Any) -> Schema:
        origin, arguments = typing.get_origin(wanted) or wanted, typing.get_args(wanted)
        if config.is_union(wanted):
            return {"anyOf": [self.schema(each) for each in arguments]}
        if origin in _SIMPLE:
            return _SIMPLE[origin]
        if origin is Literal:
            return _choice(arguments)
        if isinstance(origin, type) and issubclass(origin, Enum):
            return _choice(member.value for member in origin)
        if origin is tuple and arguments and arguments[-1] is not ...:
            items = [self.schema(each) for each in arguments]
            return {"type": "array", "prefixItems": items, "minItems": len(items), "items": False}
        if origin in config.ARRAYS:
            return {"type": "array", "items": self.schema(arguments[0] if arguments else Any)}
        if origin in (dict, abc.Mapping):
            key, item = map(self.schema, arguments or (str, Any))
            return {"type": "object", "propertyNames": key, "additionalProperties": item}
        if config.is_record(origin):
            return {"$ref": f"#/$defs/{self._defined(origin)}"}
        return {"not": {}}  # The parser refuses every value.

    def _defined(self, record: type) -> str:
        if record not in self._names:
            name = record.__name__
            name += f"-{len(self._names)}" if name in self.definitions else ""
            self._names[record], self.definitions[name] = name, {}
            self.definitions[name] = self._record(record)
        return self._names[record]

    def _record(self, record: type) -> Schema:
        properties: Schema = {}
        required, either = [], []
        for name, key in config.keys_of(record).items():
            camel = re.sub("_+(.)", lambda found: found[1].upper(), name)
            properties |= dict.fromkeys((name, camel), self.schema(key.wanted))
            if key.required and camel == name:
                required.append(name)
            elif key.required:
                either.append({"oneOf": [{"required": [name]}, {"required": [camel]}]})
        rules = {"required": required, "allOf": either}
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        return schema | {keyword: value for keyword, value in rules.items() if value}


def _choice(values: abc.Iterable[object]) -> Schema:
    return {"enum": [each for each in values if type(each) in (str, int, float, bool, NoneType)]}
