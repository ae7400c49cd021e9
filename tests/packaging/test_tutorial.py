"""Follows docs/tutorial.md, block by block."""

import shlex

import pytest

from support import documents
from support.terminal import Terminal

pytestmark = pytest.mark.packaging


def type_in(terminal, command, shown, checkout):
    words = [word.replace("/path/to/kubesched", str(checkout)) for word in shlex.split(command)]
    if words[0] == "cd":
        terminal.cd(words[1])
    elif words[0] == ".":
        terminal.activate(words[1].removesuffix("/bin/activate"))
    else:
        printed = terminal.run(*words, status=int(any("failed" in line for line in shown)))
        for line in shown:
            assert line in printed


def test_the_tutorial(checkout, tmp_path):
    terminal = Terminal(tmp_path / "an empty folder")
    for block in documents.blocks("tutorial.md"):
        if block.language == "console":
            for entry in f"\n{block.text}".split("\n$ ")[1:]:
                command, *shown = entry.splitlines()
                type_in(terminal, command, shown, checkout)
        elif block.language == "diff":
            documents.patch(terminal.folder / block.title, block.text)
        else:
            (terminal.folder / block.title).write_text(block.text, encoding="utf-8")
    assert (terminal.folder / "main.wasm").read_bytes().startswith(b"\0asm")
