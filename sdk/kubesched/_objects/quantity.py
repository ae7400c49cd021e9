"""Exact resource amounts, with the grammar and rounding of Kubernetes' resource.Quantity.

An amount is a whole number of billionths, the finest step Kubernetes keeps, so arithmetic is
integer arithmetic. The notation (1Gi, 1G or 1e9) matters only when printing.
"""

from __future__ import annotations

import re
from typing import Any

from kubesched._objects.accelerate import accelerated

_UNIT = 10**9
_MILLI = 10**6
# Kubernetes caps amounts with a binary suffix at the largest int64.
_MAX_BINARY = (2**63 - 1) * _UNIT
# Bounds both the text and its exponent, so that no input makes a huge integer.
MAX_DIGITS = 1000

_DECIMAL, _BINARY, _EXPONENT = range(3)
_POWERS_OF_TEN = {
    suffix: 3 * index - 9
    for index, suffix in enumerate(("n", "u", "m", "", "k", "M", "G", "T", "P", "E"))
}
_DECIMAL_SUFFIXES = {power: suffix for suffix, power in _POWERS_OF_TEN.items()}
_BINARY_SUFFIXES = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_LETTERS = "".join(_POWERS_OF_TEN) + "Ki"
_SCALES = {
    **{suffix: (10 ** (9 + power), _DECIMAL) for suffix, power in _POWERS_OF_TEN.items()},
    **{
        suffix: (_UNIT << 10 * step, _BINARY)
        for step, suffix in enumerate(_BINARY_SUFFIXES)
        if step
    },
}
_GRAMMAR = re.compile(r"([+-]?)([0-9]*)\.?([0-9]*)([KMGTPE]i|[eE][+-]?[0-9]+|[numkMGTPE]?)")


class TooLarge(ValueError):
    """The text or the exponent of a quantity is beyond `MAX_DIGITS`."""


@accelerated
class Quantity:
    """An exact, immutable amount such as `Quantity("500m")`, `Quantity("1.5Gi")` or `Quantity(2)`.

    Make a quantity from text in Kubernetes' grammar or from an `int`, never from a `float`.
    Malformed text, such as `"1GB"`, raises `ValueError`. You can compare, add and subtract
    quantities and integers. Dividing one quantity by another gives a number. Comparing a quantity
    with text or a `float` raises `TypeError`, even for `==`: write `memory == Quantity("4Gi")`.

    As in Go, an amount rounds up to `1n`, and an amount with a binary suffix stops at 2^63 - 1.
    Unlike in Go, `value` and `milli_value` never overflow, `1000E` prints as `1e21`, and text is
    refused if it is longer than 1,000 characters or has an exponent above 1,000.
    """

    __slots__ = ("_nanos", "_notation", "_source")

    _nanos: int
    _notation: int
    _source: str

    def __new__(cls, amount: str | int | Quantity = 0) -> Quantity:
        if isinstance(amount, str):
            return parse(amount)
        if isinstance(amount, Quantity):
            return amount
        if isinstance(amount, int) and not isinstance(amount, bool):
            return _make(amount * _UNIT, _DECIMAL)
        raise TypeError(
            f'a Quantity is made from text such as "500m" or from an int, '
            f"not from {type(amount).__name__}"
        )

    @property
    def value(self) -> int:
        """The amount in whole units (bytes, cores), rounded away from zero."""
        nanos = self._nanos  # As `_divide_up`, without the call: policies read this for each pod.
        return -(-nanos // _UNIT) if nanos > 0 else nanos // _UNIT

    @property
    def milli_value(self) -> int:
        """The amount in thousandths (millicores), rounded away from zero."""
        return _divide_up(self._nanos, _MILLI)

    def __str__(self) -> str:
        if self._source and _keeps_spelling(self._source):
            return self._source
        return _canonical(self._nanos, self._notation)

    def __repr__(self) -> str:
        return f"Quantity({str(self)!r})"

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    def __reduce__(self) -> tuple[object, tuple[int, int, str]]:
        return _make, (self._nanos, self._notation, self._source)

    def __bool__(self) -> bool:
        return self._nanos != 0

    def __hash__(self) -> int:
        whole, rest = divmod(self._nanos, _UNIT)
        return hash((whole, rest) if rest else whole)

    def __eq__(self, other: object) -> bool:
        nanos = _nanos_of(other)
        return self._not_comparable(other) if nanos is None else self._nanos == nanos

    def _not_comparable(self, other: object) -> Any:
        """Refuse what looks like an amount, to which Python would answer "not equal"."""
        if isinstance(other, str) or hasattr(other, "as_integer_ratio"):
            raise TypeError(
                f"cannot compare a Quantity with {type(other).__name__};"
                f" write Quantity({str(other)!r})"
            )
        return NotImplemented

    def __lt__(self, other: Quantity | int) -> bool:
        nanos = _nanos_of(other)
        return NotImplemented if nanos is None else self._nanos < nanos

    def __le__(self, other: Quantity | int) -> bool:
        nanos = _nanos_of(other)
        return NotImplemented if nanos is None else self._nanos <= nanos

    def __gt__(self, other: Quantity | int) -> bool:
        nanos = _nanos_of(other)
        return NotImplemented if nanos is None else self._nanos > nanos

    def __ge__(self, other: Quantity | int) -> bool:
        nanos = _nanos_of(other)
        return NotImplemented if nanos is None else self._nanos >= nanos

    def __add__(self, other: Quantity | int) -> Quantity:
        nanos = _nanos_of(other)
        if nanos is None:
            return NotImplemented
        # A sum prints like its first term, unless that is zero.
        like = other if not self._nanos and isinstance(other, Quantity) else self
        return _make(self._nanos + nanos, like._notation)

    __radd__ = __add__

    def __sub__(self, other: Quantity | int) -> Quantity:
        return NotImplemented if _nanos_of(other) is None else self + -other

    def __rsub__(self, other: int) -> Quantity:
        return (-self).__add__(other)

    def __neg__(self) -> Quantity:
        return _make(-self._nanos, self._notation)

    def __abs__(self) -> Quantity:
        return _make(abs(self._nanos), self._notation)

    def __mul__(self, factor: int) -> Quantity:
        if not isinstance(factor, int):
            return NotImplemented
        return _make(self._nanos * factor, self._notation)

    __rmul__ = __mul__

    def __floordiv__(self, other: Quantity) -> int:
        """How many times `other` fits: `used * 100 // capacity` is an exact percentage."""
        return self._nanos // other._nanos if isinstance(other, Quantity) else NotImplemented

    def __truediv__(self, other: Quantity) -> float:
        return self._nanos / other._nanos if isinstance(other, Quantity) else NotImplemented


def round_up_to_milli(quantity: Quantity) -> Quantity:
    """Round as the API server does when it stores a resource list."""
    if quantity._nanos % _MILLI == 0:
        return quantity
    return _make(quantity.milli_value * _MILLI, quantity._notation)


def _make(nanos: int, notation: int, source: str = "") -> Quantity:
    quantity = object.__new__(Quantity)
    quantity._nanos = nanos
    quantity._notation = notation
    quantity._source = source
    return quantity


def _nanos_of(other: object) -> int | None:
    if isinstance(other, Quantity):
        return other._nanos
    return other * _UNIT if isinstance(other, int) else None


def _divide_up(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor) if dividend > 0 else dividend // divisor


def _split(text: str) -> tuple[str, str, str, int, int]:
    """Return the sign, the digits on either side of the point, the notation and its power."""
    if len(text) > MAX_DIGITS:
        raise TooLarge(f"a quantity may have {MAX_DIGITS} characters; this has {len(text)}")
    match = _GRAMMAR.fullmatch(text) if text else None
    if match is None:
        raise _malformed(text)
    sign, whole, fraction, suffix = match.groups()
    if suffix in _POWERS_OF_TEN:
        return sign, whole, fraction, _DECIMAL, _POWERS_OF_TEN[suffix]
    if suffix[-1] == "i":
        return sign, whole, fraction, _BINARY, 10 * _BINARY_SUFFIXES.index(suffix)
    return sign, whole, fraction, _EXPONENT, int(suffix[1:])


def _malformed(text: str) -> ValueError:
    return ValueError(
        f"{text!r} is not a quantity: write a number and at most one of the suffixes "
        "n u m k M G T P E, Ki Mi Gi Ti Pi Ei, as in 500m or 1.5Gi"
    )


def parse(text: str) -> Quantity:
    """Nearly every amount in a cluster is a few digits and a suffix, which needs no rounding."""
    digits = text.rstrip(_LETTERS)
    scale = _SCALES.get(text[len(digits) :])
    if scale and digits.isdigit() and digits.isascii() and len(digits) < 19:
        nanos = int(digits) * scale[0]
        if nanos <= _MAX_BINARY:
            return _make(nanos, scale[1], text)
    return _parse_any(text)


def _parse_any(text: str) -> Quantity:
    sign, whole, fraction, notation, power = _split(text)
    digits = whole + fraction
    # Kubernetes reads a bare suffix as zero, but only where it would use int64 arithmetic.
    if not digits and (power < -9 or (notation == _BINARY and power > 40)):
        raise _malformed(text)
    nanos = int(digits or "0")
    scale = 9 - len(fraction)
    if notation == _BINARY:
        nanos <<= power
    elif nanos:
        if power > MAX_DIGITS:
            raise TooLarge(f"{text!r} is too large: the exponent may be at most {MAX_DIGITS}")
        # Below this, any digits that fit in the text round up to 1n all the same.
        scale += max(power, -2 * MAX_DIGITS)
    nanos = nanos * 10**scale if scale >= 0 else _divide_up(nanos, 10**-scale)
    if notation == _BINARY:
        if nanos > _MAX_BINARY:
            nanos = _MAX_BINARY
        elif 0 < nanos < _UNIT:
            notation = _DECIMAL
    return _make(-nanos if sign == "-" else nanos, notation, text)


def _keeps_spelling(text: str) -> bool:
    """Whether Kubernetes prints `text` as written. Its test passes 1E3, +1 and 1.125 too."""
    _, whole, fraction, notation, power = _split(text)
    whole = whole.lstrip("0") or "0"
    if notation == _BINARY:
        return not fraction and len(whole) + power * 3 // 10 <= 14 and int(whole) % 8 != 0
    digits, scale = whole + fraction, power - len(fraction)
    return (
        len(digits) <= 18
        and scale >= -9
        and scale % 3 == 0
        and whole != "0"
        and not digits.endswith("000")
    )


def _canonical(nanos: int, notation: int) -> str:
    """Print with no fraction and the largest suffix that loses nothing."""
    if not nanos:
        return "0"
    if notation == _BINARY and nanos % _UNIT == 0 and abs(nanos) >= 1024 * _UNIT:
        amount, index = nanos // _UNIT, 0
        while amount % 1024 == 0 and index < len(_BINARY_SUFFIXES) - 1:
            amount, index = amount // 1024, index + 1
        return f"{amount}{_BINARY_SUFFIXES[index]}"
    amount, power = nanos, -9
    while amount % 1000 == 0:
        amount, power = amount // 1000, power + 3
    if power and (notation == _EXPONENT or power not in _DECIMAL_SUFFIXES):
        return f"{amount}e{power}"
    return f"{amount}{_DECIMAL_SUFFIXES[power]}"
