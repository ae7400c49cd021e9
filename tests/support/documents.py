"""The code blocks of the pages under docs/, for the tests that run them."""

import re
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parents[2] / "docs"
_BLOCK = re.compile(r"^```(\w+)(?: title=\"(.+?)\")?\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    language: str
    title: str
    """The file that the block is the whole of, if any."""
    text: str


def blocks(page):
    return [Block(*found) for found in _BLOCK.findall((FOLDER / page).read_text(encoding="utf-8"))]


def patch(file, diff):
    before, after = (
        "".join(line[1:] for line in diff.splitlines(keepends=True) if line[0] != other)
        for other in "+-"
    )
    text = file.read_text(encoding="utf-8")
    assert text.count(before) == 1
    file.write_text(text.replace(before, after), encoding="utf-8")


def dump_command():
    """Return the manual's one command that saves a cluster, in the file named by `$dump`."""
    text = (FOLDER / "running.md").read_text(encoding="utf-8").replace("\n    ", "\n")
    return re.search(r'kubectl get nodes,[^`]*?> "\$dump"', text)[0]
