"""Protobuf for checked manifests, byte for byte as k8s.io/api marshals it.

Go writes fields in order of number, map entries in order of key, and every field that is not a
pointer, list or map even when it is zero.
https://protobuf.dev/programming-guides/encoding/
"""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from kubesched_host import golang
from kubesched_scheduler.cluster.wire import DELIMITED, VARINT, sized, varint
from kubesched_scheduler.manifests.schema import MESSAGES, Field

Encoder = Callable[[Any], bytes]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ZERO_TIME = "0001-01-01T00:00:00Z"


def encode(message: str, manifest: Mapping[str, Any]) -> bytes:
    return _message_encoder(message)(manifest)


def _text_message(text: str) -> bytes:
    return b"\x0a" + sized(text.encode())


def _time(text: str) -> bytes:
    if text == _ZERO_TIME:
        return b""
    seconds = (datetime.fromisoformat(text) - _EPOCH) // timedelta(seconds=1)
    return b"\x08" + varint(seconds) + b"\x10\x00"


def _int_or_string(value: int | str) -> bytes:
    if isinstance(value, str):
        return b"\x08\x01\x10\x00\x1a" + sized(value.encode())
    return b"\x08\x00\x10" + varint(value) + b"\x1a\x00"


def _json(value: object) -> bytes:
    return b"\x0a" + sized(golang.marshal(value, sort_keys=True))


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
        tag = varint(number << 3 | VARINT)
        return lambda value: tag + varint(value), 0
    tag = varint(number << 3 | DELIMITED)
    body, zero = _DELIMITED_SCALARS.get(type_name) or (_message_encoder(type_name), {})
    return lambda value: tag + sized(body(value)), zero


def _field_encoder(field: Field) -> tuple[Encoder, bytes]:
    """Return the field's encoder, and what Go writes when the field is unset."""
    if field.shape == "map":
        tag = varint(field.number << 3 | DELIMITED)
        entry_value, _ = _value_encoder(2, field.type)

        def entries(mapping: Mapping[str, Any]) -> bytes:
            # Code points sort as their UTF-8 bytes do.
            return b"".join(
                [tag + sized(_text_message(k) + entry_value(mapping[k])) for k in sorted(mapping)]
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
