"""Checks a table of jobs as a whole, before any pod is made: its size, and its times' units."""

import re
from collections import deque
from collections.abc import Collection, Iterator
from datetime import datetime

from kubesched._internal import InputError
from kubesched_scheduler.manifests import limits
from kubesched_scheduler.manifests.problems import quote
from kubesched_scheduler.simulation._columns import Column, TraceRow
from kubesched_scheduler.simulation._table import Row, Table
from kubesched_scheduler.simulation._times import undivided_date

_PLAIN_NUMBER = re.compile(r"\d*[.,]?\d+(?:[eE][-+]?\d+)?")
# A spreadsheet counts time in days. These are its numbers for the years 2000 and 2050.
_FIRST_DAY, _LAST_DAY = 36_526, 54_789
_MOST_DAYS = 100


def checked_rows(table: Table, columns: list[Column]) -> Iterator[Row]:
    """Yield the table's rows, once all of them have been read."""
    by_field = {column.field: column for column in columns}
    needed = [each for each in columns if each.field in ("arrival", "duration", "replicas")]
    rows, pods, dated = deque[Row](), 0, False
    for row in table:
        job = TraceRow()
        for column in needed:
            column.read(table, row, job)
        # A row without replicas takes memory too.
        if (pods := pods + max(job.replicas, 1)) > limits.MAX_REPLICAS:
            raise InputError(
                f"{table.file}:{row.line}: the jobs have more than {limits.MAX_REPLICAS:,}"
                " pods, which is the limit: simulate a shorter period"
            )
        dated |= isinstance(job.arrival, datetime)
        rows.append(row)
    if "arrival" in by_field:
        _check_arrivals(table, rows, by_field["arrival"].index)
    if dated and "duration" in by_field:
        _check_durations_beside_dates(table, rows, by_field["duration"].index)
    while rows:
        yield rows.popleft()


def _check_arrivals(table: Table, rows: Collection[Row], index: int) -> None:
    numbers = _plain_numbers(rows, index)
    if not numbers or len(numbers) < sum(bool(row.cells[index]) for row in rows):
        return
    days = all(_FIRST_DAY <= number < _LAST_DAY for _, number in numbers)
    if days or all(undivided_date(row.cells[index]) for row, _ in numbers):
        row = numbers[0][0]
        cell = row.cells[index]
        raise table.error(
            row,
            index,
            f"{quote(cell)} may be a date or seconds, and so may every other arrival: write dates"
            f" such as {undivided_date(cell) or '2025-01-31 09:00:00'}, or add a unit, as in"
            f" {cell}s",
        )


def _check_durations_beside_dates(table: Table, rows: Collection[Row], index: int) -> None:
    numbers = _plain_numbers(rows, index)
    fractions = [row for row, number in numbers if not number.is_integer()]
    if fractions and all(number < _MOST_DAYS for _, number in numbers):
        cell = fractions[0].cells[index]
        raise table.error(
            fractions[0],
            index,
            f"beside dates, {quote(cell)} may be seconds or a spreadsheet's days: give every"
            f" duration a unit, as in {cell}s or {cell}d",
        )


def _plain_numbers(rows: Collection[Row], index: int) -> list[tuple[Row, float]]:
    """Return the cells of a column that are numbers without a unit."""
    return [
        (row, float(row.cells[index].replace(",", ".")))
        for row in rows
        if _PLAIN_NUMBER.fullmatch(row.cells[index])
    ]
