"""Converters for the API types that are messages on the wire and plain values in Python."""

from datetime import UTC, datetime, timedelta
from typing import Final

from kubesched._objects.message import INT, STRING, Message, message, one
from kubesched._objects.quantity import Quantity, TooLarge, parse

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LARGEST = Quantity("1e30")
_MOST_QUANTITIES = 2**14
"""A few for each node of the largest cluster, in about 3 MB."""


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


class _Quantities(dict[bytes, Quantity]):
    """Lives as long as the instance. A cluster repeats few amounts, and parsing is interpreted."""

    def __missing__(self, data: bytes) -> Quantity:
        if len(self) >= _MOST_QUANTITIES:
            self.clear()
        try:
            amount = self[data] = parse(_Text(data).text or "0")
        except TooLarge:
            # The API server accepts `1e2000`, and one such pod must not fail every other's cycle.
            amount = self[data] = _LARGEST
        return amount


# Half the cost of functools.lru_cache.
quantity = _Quantities().__getitem__


def timestamp(data: bytes) -> datetime | None:
    """Go writes an unset time as no bytes, and keeps whole seconds only."""
    return _EPOCH + timedelta(seconds=_Timestamp(data).seconds) if data else None


def int_or_string(data: bytes) -> int | str:
    value = _IntOrString(data)
    return value.text if value.is_text else value.number


def json_text(data: bytes) -> str:
    return _Text(data).text
