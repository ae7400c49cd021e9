"""Writes protobuf. https://protobuf.dev/programming-guides/encoding/"""

from collections.abc import Iterable

from kubesched._internal import _next, _varint

VARINT, DELIMITED = 0, 2
_EMPTY_LIST, _ITEMS = bytes.fromhex("0a06 0a00 1200 1a00"), 2
_ONE_BYTE = [bytes([number]) for number in range(128)]


def varint(number: int) -> bytes:
    if 0 <= number < 128:
        return _ONE_BYTE[number]
    number &= 2**64 - 1
    digits = []
    while number > 127:
        digits.append(number & 127 | 128)
        number >>= 7
    return bytes((*digits, number))


def sized(data: bytes) -> bytes:
    return varint(len(data)) + data


def spliced(message: bytes, number: int, *values: bytes) -> bytes:
    """Return `message` with these values for a length-delimited field, where Go would put them."""
    at = start = end = 0
    length = len(message)
    while at < length:
        tag = message[at]
        tag, at = (tag, at + 1) if tag < 0x80 else _varint(message, at)
        if tag >> 3 > number:
            break
        # Pods and nodes have no fields of fixed size.
        size = message[at]
        size, at = (size, at + 1) if size < 0x80 else _varint(message, at)
        end = at = at + size if tag & 7 == DELIMITED else at
        if tag >> 3 < number:
            start = end
    key, parts = varint(number << 3 | DELIMITED), [message[:start]]
    for value in values:
        parts += key, varint(len(value)), value
    parts.append(message[end:])
    return b"".join(parts)


def has_field(message: bytes, number: int) -> bool:
    return _next(message, 0, number, DELIMITED)[0] is not None


def listed(items: Iterable[bytes]) -> bytes:
    """Return a NodeList or a PodList."""
    return spliced(_EMPTY_LIST, _ITEMS, *items)
