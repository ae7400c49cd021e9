"""Writes protobuf. https://protobuf.dev/programming-guides/encoding/"""

from collections.abc import Iterable

from kubesched._objects.scanner import _varint

VARINT, DELIMITED = 0, 2
_EMPTY_LIST, _ITEMS = bytes.fromhex("0a06 0a00 1200 1a00"), 2
_ONE_BYTE = [bytes([number]) for number in range(128)]


def varint(number: int) -> bytes:
    if 0 <= number < 128:
        return _ONE_BYTE[number]
    return bytes([number & 127 | 128]) + varint((number & 2**64 - 1) >> 7)


def sized(data: bytes) -> bytes:
    size = len(data)
    return (_ONE_BYTE[size] if size < 128 else varint(size)) + data


def spliced(message: bytes, number: int, *values: bytes) -> bytes:
    """Return `message` with these values for a length-delimited field, where Go would put them."""
    at = start = end = 0
    while at < len(message):
        tag, at = (message[at], at + 1) if message[at] < 0x80 else _varint(message, at)
        if tag >> 3 > number:
            break
        # Pods and nodes have no fields of fixed size.
        size, at = (message[at], at + 1) if message[at] < 0x80 else _varint(message, at)
        end = at = at + size * (tag & 7 == DELIMITED)
        if tag >> 3 < number:
            start = end
    key = varint(number << 3 | DELIMITED)
    return b"".join([message[:start], *(key + sized(value) for value in values), message[end:]])


def listed(items: Iterable[bytes]) -> bytes:
    """Return a NodeList or a PodList."""
    return spliced(_EMPTY_LIST, _ITEMS, *items)
