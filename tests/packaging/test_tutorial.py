"""Follows docs/tutorial.md block by block: with pip, and with uv on the newest Python."""

import re
import shlex
import shutil
import tomllib

import pytest

from support import documents
from support.terminal import Terminal

pytestmark = pytest.mark.packaging

MISTYPED = """\
from kubesched import CycleState, StateKey

COUNT = StateKey[int]("count")


def hook(state: CycleState) -> str:
    state[COUNT] = state.get(COUNT, 0) + state["anything"]
    state["anything"] = COUNT in state
    state[COUNT] = "one"
    return state[COUNT]
"""


def type_in(terminal, command, shown, checkout):
    url = checkout.as_uri().replace("file://", "file://localhost")  # pip 23 needs a host.
    words = [word.replace("URL", url) for word in shlex.split(command)]
    if words[0] == "cd":
        terminal.cd(words[1])
    elif words[0] == ".":
        terminal.activate(words[1].removesuffix("/bin/activate"))
    else:
        printed = terminal.run(*words, status=int(any("failed" in line for line in shown)))
        for line in shown:
            assert line in printed


def follow(terminal, checkout, left_out):
    """`left_out` starts the block that installs in the other way."""
    for block in documents.blocks("tutorial.md"):
        if block.language == "diff":
            documents.patch(terminal.folder / block.title, block.text)
        elif block.language != "console":
            (terminal.folder / block.title).write_text(block.text, encoding="utf-8")
        elif not block.text.startswith(left_out):
            for entry in f"\n{block.text}".split("\n$ ")[1:]:
                command, *shown = entry.splitlines()
                type_in(terminal, command, shown, checkout)
    commit = Terminal(checkout).run("git", "rev-parse", "HEAD").strip()
    project = tomllib.loads((terminal.folder / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["dependencies"][0].endswith(f"@{commit}")
    assert "matches" in terminal.run("kubesched", "inspect", "main.wasm", "--source", ".")


def test_with_pip(checkout, tmp_path):
    follow(Terminal(tmp_path / "an empty folder"), checkout, "$ uvx")


@pytest.mark.skipif(not shutil.which("python3.14"), reason="needs python3.14 on PATH")
def test_with_uv(checkout, tmp_path):
    terminal = Terminal(tmp_path / "an empty folder")
    terminal.env["UV_PYTHON"] = shutil.which("python3.14")
    follow(terminal, checkout, "$ python3")
    assert terminal.run("python", "--version").startswith("Python 3.14")
    terminal.run("pip", "wheel", "--wheel-dir", "wheels", ".")
    assert any(terminal.folder.glob("wheels/kubesched-*.whl"))

    # The checkers are this environment's, and read kubesched as the author has it installed.
    python, checker = terminal.program("python"), Terminal(terminal.folder)
    (terminal.folder / "mistyped.py").write_text(MISTYPED, "utf-8")
    for tool, flag in (("mypy", "--python-executable"), ("pyright", "--pythonpath")):
        files = "plugin.py", "test_plugin.py", "mistyped.py"
        printed = checker.run("python", "-m", tool, flag, python, *files, status=1)
        places = re.findall(r"(\w+\.py:\d+)\S* (?:- )?error", printed)
        assert set(places) == {"mistyped.py:9", "mistyped.py:10"}, printed
