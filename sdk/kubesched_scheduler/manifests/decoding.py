"""Turns the protobuf of a pod or a node back into a manifest. The store keeps only the bytes."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from kubesched._internal import _varint, scalars
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests.schema import MESSAGES


def to_manifest(api_object: ApiObject) -> dict[str, Any]:
    """Return new plain values, without the fields that are zero either way."""
    if api_object.kind not in ("Pod", "Node") or api_object.data.startswith(b"{"):
        return dict(json.loads(api_object.data))
    fields = _message(api_object.kind, api_object.data)
    return {"apiVersion": "v1", "kind": api_object.kind, **fields}


def _fields(data: bytes) -> Iterator[tuple[int, Any]]:
    """Yield each field's number, and its integer or its bytes."""
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        value, at = _varint(data, at)
        if tag & 7:
            yield tag >> 3, data[at : (at := at + value)]
        else:
            yield tag >> 3, value - (value >> 63 << 64)


def _time(data: bytes) -> str | None:
    moment = scalars.timestamp(data)
    return moment.isoformat().replace("+00:00", "Z") if moment else None


_SCALARS: dict[str, Callable[[Any], Any]] = {
    "string": bytes.decode,
    "bool": bool,
    "int32": int,
    "int64": int,
    "int-or-string": scalars.int_or_string,
    "quantity": scalars.json_text,
    "time": _time,
    "json": lambda data: json.loads(scalars.json_text(data)),
}


def _value(type_name: str, data: Any) -> Any:
    return _SCALARS[type_name](data) if type_name in _SCALARS else _message(type_name, data)


def _message(name: str, data: bytes) -> dict[str, Any]:
    known = {field.number: field for field in MESSAGES[name]}
    manifest: dict[str, Any] = {}
    for number, raw in _fields(data):
        field = known[number]
        if field.shape == "map":
            (_, key), (_, item) = _fields(raw)
            manifest.setdefault(field.name, {})[key.decode()] = _value(field.type, item)
            continue
        value = _value(field.type, raw)
        if field.shape == "list":
            manifest.setdefault(field.name, []).append(value)
        elif field.shape == "inline":
            manifest |= value
        elif field.shape == "pointer" or (value and (field.type, value) != ("quantity", "0")):
            manifest[field.name] = value
    return manifest
