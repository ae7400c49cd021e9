"""The pytest plugin. pytest loads it in every project, so it imports the rest only on use."""

import argparse
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from kubesched_testing._harness import Harness

_SETTING = "kubesched_plugin"
_HARNESSES = pytest.StashKey[dict[Path, "Harness | str"]]()
"""Each plugin's harness, or why it has none, for the whole run."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(_SETTING, "the scheduler plugin to test: a .py file, or a folder with plugin.py")


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser) -> Generator[None, None, None]:
    """Add the flag last, so that a project with a `--wasm` of its own keeps it."""
    try:
        return (yield)
    finally:
        with suppress(ValueError, argparse.ArgumentError):
            parser.getgroup("kubesched").addoption(
                "--wasm", action="store_true", help="build scheduler plugins, and test them in wasm"
            )


# Module scope lets @given tests use these. A harness has no state to reset.
@pytest.fixture(scope="module")
def plugin_path(request: pytest.FixtureRequest) -> Path:
    """The scheduler plugin to test: `kubesched_plugin`, or else the nearest plugin.py upwards."""
    config = request.config
    if configured := config.getini(_SETTING):
        return Path(config.inipath.parent if config.inipath else config.rootpath, configured)
    for folder in request.path.parents:
        if (folder / "plugin.py").is_file():
            return folder / "plugin.py"
        # Without a settings file, pytest's root may be the tests' own folder.
        if (folder / ".git").exists() or (folder / "pyproject.toml").exists():
            break
    pytest.fail(
        f"no plugin.py beside or above {request.path}; set {_SETTING} in pytest's settings to the"
        " plugin's path, or define a plugin_path fixture",
        pytrace=False,
    )


@pytest.fixture(scope="module")
def plugin(request: pytest.FixtureRequest, plugin_path: Path) -> "Harness":
    """A `kubesched.testing.Harness` for the scheduler plugin: native, or in wasm with --wasm."""
    from kubesched_testing._failures import PluginFailure
    from kubesched_testing._harness import Harness

    harnesses, path = request.config.stash.setdefault(_HARNESSES, {}), Path(plugin_path).resolve()
    if path not in harnesses:
        wasm = bool(request.config.getoption("--wasm", False))
        try:
            harnesses[path] = Harness(path, wasm=wasm)
        except PluginFailure as failure:
            harnesses[path] = str(failure)
    harness = harnesses[path]
    if isinstance(harness, str):
        pytest.fail(harness, pytrace=False)
    return harness
