"""Converters for the API types that are messages on the wire and plain values in Python."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Final

from kubesched._message import INT, STRING, Message, message, one
from kubesched._quantity import Quantity, parse

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@message
class _Text(Message):
    text: Final[str] = one(1, STRING)


@message
class _Timestamp(Message):
    seconds: Final[int] = one(1, INT)


@message
class _IntOrString(Message):
    is_text: Final[int] = one(1, INT)
    number: Final[int] = one(2, INT)
    text: Final[str] = one(3, STRING)


# Lives as long as the instance. A cluster repeats few amounts, and parsing is interpreted.
@lru_cache(maxsize=4096)
def quantity(data: bytes) -> Quantity:
    return parse(_Text(data).text or "0")


def timestamp(data: bytes) -> datetime | None:
    """Go writes an unset time as no bytes, and keeps whole seconds only."""
    return _EPOCH + timedelta(seconds=_Timestamp(data).seconds) if data else None


def int_or_string(data: bytes) -> int | str:
    value = _IntOrString(data)
    return value.text if value.is_text else value.number


def json_text(data: bytes) -> str:
    return _Text(data).text
