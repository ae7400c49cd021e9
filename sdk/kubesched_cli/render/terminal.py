"""Text for a terminal. Names, reasons and log lines come from users and plugins: escape them."""

import sys
from collections.abc import Iterator, Sequence


def plain(text: str) -> str:
    """Return `text` on one line, with nothing that a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def tell(progress: str) -> None:
    print(plain(progress), file=sys.stderr, flush=True)


def say(level: str, message: str) -> None:
    """Write a warning or an error. Further lines are indented, so none passes for a message."""
    lines = "\n  ".join(map(plain, message.split("\n")))
    print(f"{level}: {lines}", file=sys.stderr, flush=True)


def columns(rows: Sequence[Sequence[str]], indent: str = "") -> Iterator[str]:
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield (indent + "  ".join(map(str.ljust, row[:-1], widths)) + "  " + row[-1]).rstrip()


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
