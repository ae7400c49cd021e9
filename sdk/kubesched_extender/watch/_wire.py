"""The API server's lists and watch events, as protobuf and as JSON.

https://kubernetes.io/docs/reference/using-api/api-concepts/#protobuf-encoding
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from kubesched._objects.scanner import _varint
from kubesched_extender.needs import Source
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cluster.wire import DELIMITED, spliced

_MAGIC = b"k8s\0"
_METADATA, _ITEMS, _MANAGED_FIELDS = 1, 2, 17


class Page(NamedTuple):
    objects: list[ApiObject]
    version: str
    rest: str
    """The token of the next page, if there is one."""


class Frame(NamedTuple):
    type: str
    version: str = ""
    object: ApiObject | None = None
    problem: str = ""


class Protobuf:
    """For pods and nodes, whose bytes a plugin reads as they are."""

    accept = "application/vnd.kubernetes.protobuf"

    def __init__(self, source: Source) -> None:
        self._kind = source.kind

    def page(self, body: bytes) -> Page:
        listed = _unwrapped(body)
        metadata = _field(listed, _METADATA)
        objects = [self._object(data) for number, data in _fields(listed) if number == _ITEMS]
        return Page(objects, _field(metadata, 2).decode(), _field(metadata, 3).decode())

    def frames(self, buffer: bytearray) -> Iterator[Frame]:
        """Take each whole frame out of the buffer."""
        while len(buffer) >= (end := 4 + int.from_bytes(buffer[:4])):
            event = bytes(buffer[4:end])
            del buffer[:end]
            kind, wrapped = _field(event, 1).decode(), _field(_field(event, 2), 1)
            if kind == "ERROR":
                yield Frame(kind, problem=message_of(wrapped))
            else:
                data = _unwrapped(wrapped)
                yield Frame(kind, _field(_field(data, _METADATA), 6).decode(), self._object(data))

    def _object(self, data: bytes) -> ApiObject:
        metadata = spliced(_field(data, _METADATA), _MANAGED_FIELDS)
        return ApiObject.of(self._kind, spliced(data, _METADATA, metadata))


class Json:
    accept = "application/json"

    def __init__(self, source: Source) -> None:
        self._type = {"apiVersion": source.api_version, "kind": source.kind}

    def page(self, body: bytes) -> Page:
        listed = json.loads(body)
        objects = [self._object(item) for item in listed["items"] or ()]
        metadata = listed["metadata"]
        return Page(objects, metadata["resourceVersion"], metadata.get("continue", ""))

    def frames(self, buffer: bytearray) -> Iterator[Frame]:
        while end := buffer.find(b"\n") + 1:
            event = json.loads(buffer[:end])
            del buffer[:end]
            kind, item = event["type"], event["object"]
            if kind == "ERROR":
                yield Frame(kind, problem=item.get("message", ""))
            else:
                yield Frame(kind, item["metadata"]["resourceVersion"], self._object(item))

    def _object(self, item: dict[str, Any]) -> ApiObject:
        item["metadata"].pop("managedFields", None)
        return ApiObject.plain(self._type | item)


def message_of(status: bytes) -> str:
    """Return the message of a Status in either encoding, or nothing."""
    with suppress(ValueError, LookupError, TypeError):
        if status.startswith(_MAGIC):
            return _field(_unwrapped(status), 3).decode()
        return str(json.loads(status)["message"])
    return ""


def _unwrapped(envelope: bytes) -> bytes:
    if not envelope.startswith(_MAGIC):
        raise ValueError("it is not Kubernetes' protobuf")
    return _field(envelope, 2, len(_MAGIC))


def _fields(message: bytes, at: int = 0) -> Iterator[tuple[int, bytes]]:
    """Yield the length-delimited fields. These messages have none of fixed size."""
    while at < len(message):
        tag, at = _varint(message, at)
        size, at = _varint(message, at)
        if tag & 7 == DELIMITED:
            yield tag >> 3, message[at : at + size]
            at += size


def _field(message: bytes, wanted: int, at: int = 0) -> bytes:
    for number, value in _fields(message, at):
        if number == wanted:
            return value
    return b""
