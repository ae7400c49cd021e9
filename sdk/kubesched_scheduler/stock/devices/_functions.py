"""Kubernetes' CEL functions for quantities and semantic versions.

The CEL library takes no types of ours. So each value is bytes: a letter for its type, and then a
text that is the same for equal values.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from kubesched import Quantity

_NANO = Quantity("1n")
_UNIT = 10**9
_NUMBER = r"0|[1-9]\d*"
_WORD = rf"(?:{_NUMBER}|\d*[A-Za-z-][0-9A-Za-z-]*)"
_SEMVER = re.compile(
    rf"((?:{_NUMBER})\.(?:{_NUMBER})\.(?:{_NUMBER})(?:-{_WORD}(?:\.{_WORD})*)?)"
    r"(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?",
    re.ASCII,
)


def quantity(text: str) -> bytes:
    return b"q%d" % (Quantity(text) // _NANO)


def semver(text: str, normalize: bool = False) -> bytes:
    """`normalize` allows a leading `v`, leading zeros, and a missing minor or patch number."""
    if normalize:
        parts = [re.sub(r"^0+(?=\d)", "", x) for x in text.removeprefix("v").split(".", 2)]
        text = ".".join([*parts, "0", "0"][:3])
    if not (found := _SEMVER.fullmatch(text)):
        raise ValueError(f"{text!r} is not a semantic version")
    return b"v" + found[1].encode()


def overloads() -> Iterator[tuple[str, str, Callable[..., Any]]]:
    """Yield each function's signature, the type of its result, and its code."""
    yield "quantity(string)", "bytes", quantity
    yield "isQuantity(string)", "bool", _accepts(quantity)
    for parameters in "string", "string,bool":
        yield f"semver({parameters})", "bytes", semver
        yield f"isSemver({parameters})", "bool", _accepts(semver)
    yield "bytes.compareTo(bytes)", "int", _compare
    yield "bytes.isGreaterThan(bytes)", "bool", lambda a, b: _compare(a, b) > 0
    yield "bytes.isLessThan(bytes)", "bool", lambda a, b: _compare(a, b) < 0
    yield "sign(bytes)", "int", lambda a: _compare(a, b"q0")
    yield "bytes.isInteger()", "bool", _accepts(_integer)
    yield "bytes.asInteger()", "int", _integer
    # Kubernetes compares a double with an int, which this library allows only for a `dyn`.
    yield "bytes.asApproximateFloat()", "dyn", lambda a: _nanos(a) / _UNIT
    yield "bytes.add(bytes)", "bytes", lambda a, b: b"q%d" % (_nanos(a) + _nanos(b))
    yield "bytes.add(int)", "bytes", lambda a, b: b"q%d" % (_nanos(a) + b * _UNIT)
    yield "bytes.sub(bytes)", "bytes", lambda a, b: b"q%d" % (_nanos(a) - _nanos(b))
    yield "bytes.sub(int)", "bytes", lambda a, b: b"q%d" % (_nanos(a) - b * _UNIT)
    yield "bytes.major()", "int", lambda a: _precedence(a)[0]
    yield "bytes.minor()", "int", lambda a: _precedence(a)[1]
    yield "bytes.patch()", "int", lambda a: _precedence(a)[2]


def _accepts(parse: Callable[..., object]) -> Callable[..., bool]:
    def accepts(*given: object) -> bool:
        try:
            parse(*given)
        except ValueError:
            return False
        return True

    return accepts


def _nanos(value: bytes) -> int:
    if value[:1] != b"q":
        raise ValueError("no such overload: expected a quantity")
    return int(value[1:])


def _integer(value: bytes) -> int:
    whole, rest = divmod(_nanos(value), _UNIT)
    if rest or not -(2**63) <= whole < 2**63:
        raise ValueError("cannot convert value to integer")
    return whole


def _precedence(value: bytes) -> tuple[Any, ...]:
    """A release comes after its pre-releases, among whose words numbers come first."""
    if value[:1] != b"v":
        raise ValueError("no such overload: expected a semantic version")
    numbers, _, before = value[1:].decode().partition("-")
    words = [(0, int(x)) if x.isdigit() else (1, x) for x in before.split(".")]
    return *map(int, numbers.split(".")), not before, words


def _compare(left: bytes, right: bytes) -> int:
    key: Callable[[bytes], Any] = _nanos if left[:1] == b"q" else _precedence
    a, b = key(left), key(right)
    return int(a > b) - int(a < b)
