"""Reads the rows of a CSV file as spreadsheets save it, and names the place of a bad cell."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from kubesched._internal import InputError
from kubesched_scheduler.manifests.problems import quote
from kubesched_scheduler.manifests.text import Text

KEY_COLUMN = "name"
MAX_TITLE_LINES = 20

_SEPARATORS = ",;\t|"
# 1,500 and 1.500 are one and a half in some countries, and fifteen hundred in others.
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?![\deE])")
_DECIMAL_COMMA = re.compile(r"(\d+),(\d+(?:[eE][-+]?\d+)? ?[A-Za-z]*)")


class Row(NamedTuple):
    line: int
    cells: list[str]
    """One for each column of the header, without the spaces around it."""


class Table:
    """A file's header, and then its rows.

    The header is the first line with a `name` column, or else it is that of `sacct -P`.
    """

    def __init__(self, text: Text) -> None:
        self.file, self.is_sacct = text.name, False
        self._lines = _lines(text)
        self._separator, self.header = self._find_header()
        self._decimal_comma = self._doubtful_point = ""
        """The first cell such as 0,5 and the first such as 3.600, which no table may mix."""

    def __iter__(self) -> Iterator[Row]:
        """Yield the rows that are not empty."""
        reader = csv.reader(
            self._lines,
            delimiter=self._separator,
            skipinitialspace=True,
            strict=True,
            quoting=csv.QUOTE_NONE if self.is_sacct else csv.QUOTE_MINIMAL,
        )
        titles, line = self.header.cells, self.header.line + 1
        needed = _width(titles)
        try:
            for cells in reader:
                row = Row(line, _cleaned(cells))
                line = self.header.line + reader.line_num + 1
                # Joining two files repeats the header, and copying from a page leaves a fence.
                if not any(row.cells) or row.cells in (titles, ["```"]):
                    continue
                if row.cells[0].startswith("#"):
                    raise self.error(
                        row, 0, "this row may be a comment or a job: remove the row, or its #"
                    )
                if len(cells) < needed or any(row.cells[len(titles) :]):
                    raise InputError(
                        f"{self.file}:{row.line}: column {min(len(cells), len(titles)) + 1}: this"
                        f" row has {len(cells)} cells and the header has {len(titles)}: give every"
                        f" column a cell, and quote any cell that has a {quote(self._separator)}"
                    )
                yield row
        except csv.Error as error:
            raise InputError(
                f"{self.file}:{line}: cannot read this row ({error}): check that each quote is"
                " closed, and write a quote inside a cell twice"
            ) from error

    def error(self, row: Row, column: int, problem: str) -> InputError:
        title = quote(self.header.cells[column])
        return InputError(f"{self.file}:{row.line}: column {column + 1} ({title}): {problem}")

    def number(self, cell: str) -> str:
        """Return a cell with a decimal point for its decimal comma. Refuse an ambiguous one."""
        if grouped := _GROUPED.match(cell):
            # Only commas between the cells suggest that a point stands before decimals.
            if grouped[1] == "," or self._separator != ",":
                whole, fraction = grouped[0].split(grouped[1])
                raise ValueError(
                    f"in {quote(cell)}, the {quote(grouped[1])} may separate thousands or decimals:"
                    f" save numbers without a thousands separator, as {whole}{fraction}, or write"
                    f" {whole}.{fraction}0"
                )
            self._doubtful_point = self._doubtful_point or cell
        if decimal := _DECIMAL_COMMA.fullmatch(cell):
            self._decimal_comma = self._decimal_comma or cell
        if self._doubtful_point and self._decimal_comma:
            raise ValueError(
                f"beside {quote(self._decimal_comma)}, the point in {quote(self._doubtful_point)}"
                " may separate thousands or decimals: save numbers without a thousands separator,"
                " and with one decimal mark"
            )
        return f"{decimal[1]}.{decimal[2]}" if decimal else cell

    def _find_header(self) -> tuple[str, Row]:
        above: list[str] = []
        for line in islice(self._lines, MAX_TITLE_LINES + 1):
            if is_sacct_header(line):
                self.is_sacct = True
                return "|", Row(len(above) + 1, _split(line, "|"))
            readings = {
                separator: cells
                for separator in _SEPARATORS
                if KEY_COLUMN in map(str.lower, cells := _split(line, separator))
            }
            # A header of one column reads the same with every separator.
            fitting = [each for each in readings if len(readings[each]) > 1] or [*readings][:1]
            if len(fitting) > 1:
                raise InputError(
                    f"{self.file}:{len(above) + 1}: the cells may be separated by"
                    f" {' or '.join(map(quote, fitting))}: use one separator in the header"
                )
            if fitting:
                (separator,) = fitting
                self._refuse_rows_among(above, separator, _width(readings[separator]))
                return separator, Row(len(above) + 1, readings[separator])
            above.append(line)
        raise InputError(
            f"{self.file}:1: found no header with a column called {quote(KEY_COLUMN)}: start the"
            " file with a line such as name,arrival,duration,cpu,memory"
        )

    def _refuse_rows_among(self, titles: list[str], separator: str, width: int) -> None:
        """Sorting a table can put jobs above its header, where they would be lost."""
        for number, line in enumerate(titles, 1):
            cells = _split(line, separator)
            if len(cells) >= width and sum(map(bool, cells)) > 1:
                raise InputError(
                    f"{self.file}:{number}: this line may be a title or a job: remove it, or move"
                    f" the header from line {len(titles) + 1} to the top"
                )


def is_sacct_header(line: str) -> bool:
    titles = line.strip().split("|")
    return len(titles) > 1 and not {"JobID", "JobIDRaw"}.isdisjoint(titles) and "name" not in titles


def _split(line: str, separator: str) -> list[str]:
    reader = csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
    return _cleaned(next(reader, []))


def _width(titles: list[str]) -> int:
    """The number of columns up to the last that has a title."""
    return max(index for index, title in enumerate(titles) if title) + 1


def _cleaned(cells: list[str]) -> list[str]:
    return [(cell if cell.isascii() else _normalized(cell)).strip() for cell in cells]


def _normalized(cell: str) -> str:
    """Return a cell with plain spaces, letters and digits, unless that would turn 10³ into 103."""
    if any(unicodedata.category(character) == "No" for character in cell):
        return cell
    return unicodedata.normalize("NFKC", cell)


def _lines(text: Text) -> Iterator[str]:
    rest = ""
    while piece := text.read():
        *lines, rest = (rest + piece).split("\n")
        for line in lines:
            text.undivided = 0
            yield f"{line}\n"
    if rest:
        yield rest
