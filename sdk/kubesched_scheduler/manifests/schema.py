"""The generated facts about Pod, Node and the messages inside them."""

import json
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Field:
    number: int
    # The name of a message, or of a scalar type such as "int32" or "quantity".
    type: str
    # The JSON key. An inlined message has none: its keys are its parent's.
    name: str = ""
    shape: Literal["value", "pointer", "list", "map", "inline"] = "value"


Schema = dict[str, dict[str, Field]]


def _by_key(message: str) -> dict[str, Field]:
    fields: dict[str, Field] = {}
    for field in MESSAGES[message]:
        fields |= _by_key(field.type) if field.shape == "inline" else {field.name: field}
    return fields


_schema = json.loads((files("kubesched_scheduler.manifests") / "schema.json").read_bytes())

# Each message's fields as protobuf has them, in order of number.
MESSAGES: dict[str, list[Field]] = {
    name: [Field(**field) for field in fields] for name, fields in _schema["messages"].items()
}
# Each message's fields as JSON has them.
FIELDS_BY_KEY = {name: _by_key(name) for name in MESSAGES}


def declare(**messages: dict[str, str]) -> Schema:
    """Add messages that are checked but never encoded. A field reads "bool" or "list Taint"."""

    def field(key: str, text: str) -> Field:
        shape: Any = text.rpartition(" ")[0] or "value"
        return Field(0, text.split()[-1], key, shape)

    added = {name: {k: field(k, v) for k, v in fields.items()} for name, fields in messages.items()}
    return FIELDS_BY_KEY | added
