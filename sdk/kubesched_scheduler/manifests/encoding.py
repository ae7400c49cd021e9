"""Protobuf for checked manifests, byte for byte as k8s.io/api marshals it.

Go writes fields in order of number, map entries in order of key, and every field that is not a
pointer, list or map even when it is zero.
https://protobuf.dev/programming-guides/encoding/
"""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from kubesched_build import wasm
from kubesched_host import golang
from kubesched_scheduler.manifests.schema import MESSAGES, Field

Encoder = Callable[[Any], bytes]

_VARINT, _DELIMITED = 0, 2
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ZERO_TIME = "0001-01-01T00:00:00Z"
_ONE_BYTE = [bytes([number]) for number in range(128)]


def encode(message: str, manifest: Mapping[str, Any]) -> bytes:
    return _message_encoder(message)(manifest)


def _varint(number: int) -> bytes:
    return _ONE_BYTE[number] if 0 <= number < 128 else wasm.unsigned(number & 2**64 - 1)


def _sized(data: bytes) -> bytes:
    size = len(data)
    return (_ONE_BYTE[size] if size < 128 else _varint(size)) + data


def _text_message(text: str) -> bytes:
    return b"\x0a" + _sized(text.encode())


def _time(text: str) -> bytes:
    if text == _ZERO_TIME:
        return b""
    seconds = (datetime.fromisoformat(text) - _EPOCH) // timedelta(seconds=1)
    return b"\x08" + _varint(seconds) + b"\x10\x00"


def _int_or_string(value: int | str) -> bytes:
    if isinstance(value, str):
        return b"\x08\x01\x10\x00\x1a" + _sized(value.encode())
    return b"\x08\x00\x10" + _varint(value) + b"\x1a\x00"


def _json(value: object) -> bytes:
    return b"\x0a" + _sized(golang.marshal(value, sort_keys=True))


# Scalar types that are length-delimited -> their encoder and their zero value.
_DELIMITED_SCALARS: dict[str, tuple[Encoder, object]] = {
    "string": (str.encode, ""),
    "quantity": (_text_message, "0"),
    "time": (_time, _ZERO_TIME),
    "int-or-string": (_int_or_string, 0),
    "json": (_json, None),
}


def _value_encoder(number: int, type_name: str) -> tuple[Encoder, object]:
    """Return an encoder that writes one tagged value, and the type's zero value."""
    if type_name in ("bool", "int32", "int64"):
        tag = _varint(number << 3 | _VARINT)
        return lambda value: tag + _varint(value), 0
    tag = _varint(number << 3 | _DELIMITED)
    body, zero = _DELIMITED_SCALARS.get(type_name) or (_message_encoder(type_name), {})
    return lambda value: tag + _sized(body(value)), zero


def _field_encoder(field: Field) -> tuple[Encoder, bytes]:
    """Return the field's encoder, and what Go writes when the field is unset."""
    if field.shape == "map":
        tag = _varint(field.number << 3 | _DELIMITED)
        entry_value, _ = _value_encoder(2, field.type)

        def entries(mapping: Mapping[str, Any]) -> bytes:
            # Code points sort as their UTF-8 bytes do.
            return b"".join(
                [tag + _sized(_text_message(k) + entry_value(mapping[k])) for k in sorted(mapping)]
            )

        return entries, b""
    one, zero = _value_encoder(field.number, field.type)
    if field.shape == "list":
        return lambda items: b"".join(map(one, items)), b""
    return one, b"" if field.shape == "pointer" else one(zero)


@cache
def _message_encoder(message: str) -> Encoder:
    plan = [(field.name, *_field_encoder(field)) for field in MESSAGES[message]]

    def encode_message(manifest: Mapping[str, Any]) -> bytes:
        # An inlined message has no name, and finds its keys in this same manifest.
        return b"".join(
            [
                write(manifest[name]) if name in manifest else unset if name else write(manifest)
                for name, write, unset in plan
            ]
        )

    return encode_message
