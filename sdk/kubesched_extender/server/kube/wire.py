"""The API server's lists and watch events, as protobuf and as JSON.

https://kubernetes.io/docs/reference/using-api/api-concepts/#protobuf-encoding
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from kubesched._internal import _values, _varint
from kubesched_extender.needs import PODS, Source
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cluster.wire import DELIMITED, sized

_MAGIC = b"k8s\0"
_METADATA, _SPEC, _ITEMS = 1, 2, 2
_NAME, _NAMESPACE, _UID, _VERSION, _DELETION, _MANAGED_FIELDS = 1, 3, 5, 6, 9, 17
_NODE_NAME = 10
_METADATA_TAG = bytes([_METADATA << 3 | DELIMITED])
_ABSENT = slice(0)


class Seen(NamedTuple):
    address: str
    uid: str
    version: str
    data: bytes
    """As `ApiObject` has it, without managedFields."""
    node: str = ""
    terminating: bool = False


class Page(NamedTuple):
    objects: list[Seen]
    version: str
    rest: str
    """The token of the next page, if there is one."""


class Frame(NamedTuple):
    type: str
    object: Seen | None = None
    problem: str = ""


class Protobuf:
    """For pods and nodes, whose bytes a plugin reads as they are."""

    accept = "application/vnd.kubernetes.protobuf"

    def __init__(self, source: Source) -> None:
        self._is_pod = source == PODS

    def page(self, body: bytes) -> Page:
        listed = _unwrapped(body)
        metadata = _field(listed, _METADATA)
        objects = [self._object(data) for data in _values(listed, _ITEMS, DELIMITED)]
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
                yield Frame(kind, self._object(_unwrapped(wrapped)))

    def _object(self, data: bytes) -> Seen:
        """Read it in one pass: views of a pod would double the time that a large list takes."""
        parts, _ = _places(data, slice(0, len(data)), _SPEC)
        whole = parts[_METADATA]
        # managedFields is the last field of the metadata.
        fields, end = _places(data, whole, _MANAGED_FIELDS - 1)
        name, namespace, uid, version = [
            data[fields.get(number, _ABSENT)].decode()
            for number in (_NAME, _NAMESPACE, _UID, _VERSION)
        ]
        node = ""
        if self._is_pod and _SPEC in parts:
            spec, _ = _places(data, parts[_SPEC], _NODE_NAME)
            node = data[spec.get(_NODE_NAME, _ABSENT)].decode()
        lean = b"".join((_METADATA_TAG, sized(data[whole.start : end]), data[whole.stop :]))
        address = f"{namespace}/{name}" if namespace else name
        return Seen(address, uid, version, lean, node, _DELETION in fields)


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
                yield Frame(kind, self._object(item))

    def _object(self, item: dict[str, Any]) -> Seen:
        item["metadata"].pop("managedFields", None)
        made = ApiObject.plain(self._type | item)
        return Seen(made.address, made.uid, item["metadata"].get("resourceVersion", ""), made.data)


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


def _places(data: bytes, message: slice, last: int) -> tuple[dict[int, slice], int]:
    """Return where the length-delimited fields up to number 10 are, and where `last` ends.

    Go writes fields in order, and these messages have none of fixed size.
    """
    places = {}
    at, end = message.start, message.stop
    while at < end:
        tag, start = data[at], at + 1
        if tag > 127:
            tag, start = _varint(data, at)
        if tag >> 3 > last:
            break
        size = data[start]
        if size < 128:
            at = start + 1
        elif data[start + 1] < 128:
            size, at = size & 127 | data[start + 1] << 7, start + 2
        else:
            size, at = _varint(data, start)
        if tag & 7 == DELIMITED:
            at += size
            if tag >> 3 <= _NODE_NAME:  # Later ones are labels and the like, which are many.
                places[tag >> 3] = slice(at - size, at)
    return places, at


def _field(message: bytes, number: int, at: int = 0) -> bytes:
    places, _ = _places(message, slice(at, len(message)), number)
    return message[places.get(number, _ABSENT)]
