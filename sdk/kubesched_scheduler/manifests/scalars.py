"""Checks for each scalar type of the schema. Each returns the value as the API server shows it."""

import json
import math
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

from kubesched._internal import Quantity, round_up_to_milli
from kubesched_scheduler.manifests.problems import FieldError, FieldPath, wrong_type

_SURROGATE = re.compile("[\ud800-\udfff]")
# RFC 3339, and as PyYAML and strftime write it: a space for the T, no colon in the zone.
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:?\d\d)", re.ASCII)


def text(value: object, path: FieldPath) -> str:
    if isinstance(value, str):
        # Go reads a lone surrogate in JSON as the replacement character.
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, bool):
        fix = "put it in quotes (YAML reads yes, no, on, off, y and n as booleans too)"
    else:
        fix = "put it in quotes" if isinstance(value, int | float | dict | list) else ""
    raise wrong_type(path, "text", value, fix)


def as_mapping(value: object, path: FieldPath) -> Mapping[str, Any]:
    """Return `value` if it is a mapping; null is an empty one."""
    if type(value) is dict or isinstance(value, Mapping):
        return value
    if value is None:
        return {}
    raise wrong_type(path, "a mapping", value, 'write "key: value" entries')


def _boolean(value: object, path: FieldPath) -> bool:
    if isinstance(value, bool):
        return value
    fix = "remove the quotes" if value in ("true", "false", "True", "False") else ""
    raise wrong_type(path, "true or false", value, fix)


def _integer(least: int, most: int, value: object, path: FieldPath) -> int:
    number = int(value) if isinstance(value, float) and value.is_integer() else value
    if not isinstance(number, int) or isinstance(number, bool):
        quoted = isinstance(value, str) and value.removeprefix("-").isdecimal()
        raise wrong_type(path, "a whole number", value, "remove the quotes" if quoted else "")
    if not least <= number <= most:
        raise wrong_type(path, f"a whole number from {least} to {most}", value)
    return number


def _int_or_string(value: object, path: FieldPath) -> int | str:
    return text(value, path) if isinstance(value, str) else int(CHECKS["int32"](value, path))


def _quantity(to_milli: bool, value: object, path: FieldPath) -> str:
    try:
        if isinstance(value, str | int | Quantity) and not isinstance(value, bool):
            return _quantity_text(str(value).strip(), to_milli)
        if isinstance(value, float) and math.isfinite(value):
            # The notation in which kubectl passes an unquoted number on.
            plain = 1e-6 <= abs(value) < 1e21
            spelling = f"{Decimal(repr(value)).normalize():{'f' if plain else 'e'}}"
            return _quantity_text(spelling, to_milli)
    except ValueError:
        pass
    raise wrong_type(
        path,
        "a quantity",
        value,
        "write a number and at most one suffix (n u m k M G T P E, Ki Mi Gi Ti Pi Ei), "
        "as in 500m or 1.5Gi",
    )


@lru_cache(maxsize=4096)
def _quantity_text(spelling: str, to_milli: bool) -> str:
    quantity = Quantity(spelling)
    return str(round_up_to_milli(quantity) if to_milli else quantity)


def _time(value: object, path: FieldPath) -> str:
    try:
        if isinstance(value, str) and _TIME.fullmatch(value):
            return _utc(datetime.fromisoformat(value))
        if isinstance(value, datetime) and value.tzinfo:
            return _utc(value)
    except (ValueError, OverflowError):
        pass
    raise wrong_type(path, "a time with its zone, such as 2024-01-31T09:00:00Z", value)


def _utc(moment: datetime) -> str:
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def _json(value: object, path: FieldPath) -> Any:
    try:
        return json.loads(text(json.dumps(value, allow_nan=False, ensure_ascii=False), path))
    except (TypeError, ValueError, RecursionError) as error:
        raise FieldError(path, "expected values that JSON can hold") from error


Check = Callable[[object, FieldPath], Any]

CHECKS: dict[str, Check] = {
    "string": text,
    "bool": _boolean,
    "int32": partial(_integer, -(2**31), 2**31 - 1),
    "int64": partial(_integer, -(2**63), 2**63 - 1),
    "count": partial(_integer, 0, 2**31 - 1),
    "positive": partial(_integer, 1, 2**31 - 1),
    "percentage": partial(_integer, 0, 100),
    "mapping": as_mapping,
    "int-or-string": _int_or_string,
    "quantity": partial(_quantity, False),
    "time": _time,
    "json": _json,
}
rounded_quantity: Check = partial(_quantity, True)

# What a null in a list or a map stands for.
ZEROS: dict[str, object] = {"string": "", "int32": 0, "int64": 0, "quantity": "0"}
