"""Reads lengths of time and dates as people write them.

A simulation counts in whole milliseconds, so that events at one instant compare equal.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

from kubesched_scheduler.manifests.problems import quote

ARRIVAL = "kubesched.io/arrival"
DURATION = "kubesched.io/duration"
CHECKPOINT_EVERY = "kubesched.io/checkpoint-every"
NEEDS_ALL_PODS = "kubesched.io/needs-all-pods"

SECOND = 1000
MAX_YEARS = 100

_UNITS = {"ms": 1, "s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND, "d": 86400 * SECOND}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)"
_SECONDS = re.compile(rf"{_NUMBER}(?:[eE][-+]?\d{{1,3}})?")
_PART = re.compile(rf"({_NUMBER}) ?(ms|[smhd]) ?")
# Spreadsheets write 26:30:00, and Slurm writes the same length as 1-02:30:00.
_CLOCK = re.compile(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
# Stricter than `fromisoformat`, which takes 09.30 for 09:00:00.3 and a day's +01:00 for its time.
_DATE = re.compile(
    r"(?P<year>\d{4})(?P<mark>[-/])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)"
    r"(?:[Tt ](?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?))?"
    r"(?: ?(?:Z|UTC)|(?(hour) ?(?P<offset>[-+]\d\d(?::?\d\d)?)))?"
)
_DIGITS_OF_A_DATE = re.compile(r"(19[7-9]\d|2[01]\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_LONGEST_TEXT = 64
_LENGTHS = "seconds such as 90, a length such as 90s, 1h30m or 2d, or h:mm:ss"


def parse_duration(text: str) -> int:
    """Return a length of time in milliseconds, or raise ValueError with advice for the user."""
    if (length := _length(text.strip())) is None:
        raise ValueError(f"{quote(text)} is not a length of time: write {_LENGTHS}")
    return length


def parse_interval(text: str) -> int:
    if not (length := parse_duration(text)):
        raise ValueError(f"{quote(text)} is no interval: write one such as 30m, or leave it out")
    return length


def parse_truth(text: str) -> bool:
    if (word := text.strip().lower()) not in ("true", "false", "yes", "no"):
        raise ValueError(f"{quote(text)} is neither true nor false: write one of the two")
    return word in ("true", "yes")


def parse_arrival(text: str) -> int | datetime:
    """Return milliseconds from the start of the run, or a date. A date without a zone is in UTC."""
    text = text.strip()
    if as_date := undivided_date(text):
        raise ValueError(f"{quote(text)} may be a date or seconds: write {as_date} or {text}s")
    if parts := _DATE.fullmatch(text):
        if not 1970 <= int(parts["year"]) < 2200:
            raise ValueError(f"{quote(text)} is out of range: use a year from 1970 to 2199")
        iso = "{year}-{month:0>2}-{day:0>2}T{hour:0>2}{rest}{offset}"
        with suppress(ValueError):
            date = datetime.fromisoformat(iso.format_map(parts.groupdict("")))
            return date if date.tzinfo else date.replace(tzinfo=UTC)
    elif (length := _length(text)) is not None:
        return length
    raise ValueError(
        f"{quote(text)} is not a time: write {_LENGTHS}; or a date such as 2025-01-31 09:00:00"
    )


def undivided_date(text: str) -> str | None:
    """Return 2025-03-04 for 20250304, and None for text that cannot be such a date."""
    parts = _DIGITS_OF_A_DATE.fullmatch(text)
    return "-".join(parts.groups()) if parts else None


def milliseconds(date: datetime) -> int:
    """Return a date as milliseconds of Unix time."""
    return round(date.timestamp() * SECOND)


def as_annotation(length: int) -> str:
    """Write a length of time in seconds, as in `90s`."""
    return f"{Decimal(length) / SECOND}s"


def _length(text: str) -> int | None:
    if len(text) > _LONGEST_TEXT:
        return None
    if _SECONDS.fullmatch(text):
        parts = [(text, "s")]
    elif clock := _CLOCK.fullmatch(text):
        parts = list(zip(clock.groups("0"), "dhms", strict=True))
    elif text and not _PART.sub("", text):
        parts = _PART.findall(text)
    else:
        return None
    length = sum(Decimal(number) * _UNITS[unit] for number, unit in parts)
    if length > MAX_YEARS * 366 * _UNITS["d"]:
        raise ValueError(
            f"{quote(text)} is more than {MAX_YEARS} years, which is the limit: a plain number"
            " counts seconds"
        )
    return round(length)
