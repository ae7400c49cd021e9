"""New, test, build and run, outside the checkout and in paths with spaces."""

import copy
import json

import pytest

from support.terminal import Terminal, installed

pytestmark = pytest.mark.packaging


def test_from_the_wheel(from_wheel, wheel):
    terminal = copy.copy(from_wheel)
    assert 'pip install -e ".[dev]"' in terminal.run("kubesched", "new", "mine")
    terminal.cd("mine")
    assert wheel.as_uri() in (terminal.folder / "pyproject.toml").read_text(encoding="utf-8")

    terminal.run("kubesched", "build", ".")
    built = terminal.run("kubesched", "run", "main.wasm")
    assert "default/web -> large" in built
    assert terminal.run("kubesched", "run") in built

    terminal.run("pip", "install", "-e", ".[dev]")
    assert "4 passed" in terminal.run("pytest")
    assert "4 passed" in terminal.run("pytest", "--wasm")
    terminal.run("ruff", "check")
    terminal.run("ruff", "format", "--check")
    assert "3 source files" in terminal.run("mypy", "--strict", ".")


def test_from_git_with_the_projects_own_sessions(checkout, tmp_path):
    commit = Terminal(checkout).run("git", "rev-parse", "HEAD").strip()
    terminal = installed(tmp_path / "my work", f"git+{checkout.as_uri()}")
    terminal.run("kubesched", "new", "mine")
    terminal.cd("mine")
    terminal.run("pip", "install", "nox")

    assert "4 passed" in terminal.run("nox", "-s", "tests", "build-guest")
    assert "default/web -> large" in terminal.run("kubesched", "run", "main.wasm")
    records = terminal.folder.glob(".nox/**/kubesched-*.dist-info/direct_url.json")
    assert {json.loads(path.read_bytes())["vcs_info"]["commit_id"] for path in records} == {commit}
