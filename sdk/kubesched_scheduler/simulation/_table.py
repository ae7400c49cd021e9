"""Reads the rows of a CSV file as spreadsheets save it, and names the place of a bad cell."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from kubesched._errors import InputError
from kubesched_scheduler.manifests.problems import quote
from kubesched_scheduler.manifests.text import Text

KEY_COLUMN = "name"
MAX_TITLE_LINES = 20

_SEPARATORS = ",;\t|"
# 1,500 and 1.500 are one and a half in some countries, and fifteen hundred in others.
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?!\d)")
_DECIMAL_COMMA = re.compile(r"(\d+),(\d+[A-Za-z]*)")


class Row(NamedTuple):
    line: int
    cells: list[str]
    """One for each column of the header, without the spaces around it."""


class Table:
    """A file's header, and then its rows. The header is the first line with a `name` column."""

    def __init__(self, text: Text) -> None:
        self.file = text.name
        self._lines = _lines(text)
        self._separator, self.header = self._find_header()

    def __iter__(self) -> Iterator[Row]:
        """Yield the rows that are not empty."""
        reader = csv.reader(
            self._lines, delimiter=self._separator, skipinitialspace=True, strict=True
        )
        titles, line = self.header.cells, self.header.line + 1
        needed = max(index for index, title in enumerate(titles) if title) + 1
        try:
            for cells in reader:
                row = Row(line, _cleaned(cells))
                line = self.header.line + reader.line_num + 1
                # Joining two files repeats the header, and copying from a page leaves a fence.
                if not any(row.cells) or row.cells in (titles, ["```"]):
                    continue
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
        grouped = _GROUPED.match(cell)
        # Spreadsheets separate cells with semicolons where a point separates thousands.
        if grouped and (grouped[1] == "," or self._separator == ";"):
            whole, fraction = grouped[0].split(grouped[1])
            raise ValueError(
                f"in {quote(cell)}, the {quote(grouped[1])} may separate thousands or decimals:"
                f" save numbers without a thousands separator, as {whole}{fraction}, or write"
                f" {whole}.{fraction}0"
            )
        decimal = _DECIMAL_COMMA.fullmatch(cell)
        return f"{decimal[1]}.{decimal[2]}" if decimal else cell

    def _find_header(self) -> tuple[str, Row]:
        for number, line in zip(range(1, MAX_TITLE_LINES + 2), self._lines, strict=False):
            for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
                reader = csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
                cells = _cleaned(next(reader, []))
                if KEY_COLUMN in map(str.lower, cells):
                    return separator, Row(number, cells)
        raise InputError(
            f"{self.file}:1: found no header with a column called {quote(KEY_COLUMN)}: start the"
            " file with a line such as name,arrival,duration,cpu,memory"
        )


def _cleaned(cells: list[str]) -> list[str]:
    return [unicodedata.normalize("NFKC", cell).strip() for cell in cells]


def _lines(text: Text) -> Iterator[str]:
    rest = ""
    while piece := text.read():
        *lines, rest = (rest + piece).split("\n")
        for line in lines:
            text.undivided = 0
            yield f"{line}\n"
    if rest:
        yield rest
