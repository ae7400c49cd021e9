"""The pytest plugin. pytest loads it in every project, so it imports the rest only on use."""

import argparse
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from kubesched_build.guest.loader import OwnModules
    from kubesched_deploy.control_plane import ControlPlane
    from kubesched_testing._cluster import Cluster
    from kubesched_testing._harness import Harness

_SETTING = "kubesched_plugin"
_HARNESSES = pytest.StashKey[dict[Path, "Harness | str"]]()
"""Each plugin's harness, or why it has none, for the whole run."""
_MODULES: "pytest.StashKey[OwnModules]" = pytest.StashKey()
"""On a test file: its plugin's modules."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        _SETTING, "the scheduler plugin: a .py file, a plugin's folder, or pkg.module:Class"
    )


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser
) -> Generator[None, None, None]:
    """Add the flags last, so that a project with a `--wasm` of its own keeps it."""
    if configured := _configured(early_config):
        _activate(configured)
    try:
        return (yield)
    finally:
        with suppress(ValueError, argparse.ArgumentError):
            parser.getgroup("kubesched").addoption(
                "--wasm", action="store_true", help="build scheduler plugins, and test them in wasm"
            )
        with suppress(ValueError, argparse.ArgumentError):
            parser.getgroup("kubesched").addoption(
                "--kubernetes-version",
                dest="kubesched_version",
                metavar="VERSION",
                help="the version of kube-scheduler whose rules apply, such as 1.36"
                " (default: the nodes' version, or else the newest known)",
            )
        with suppress(ValueError, argparse.ArgumentError):
            parser.getgroup("kubesched").addoption(
                "--real-scheduler",
                action="store_true",
                help="run the cluster fixture on a throwaway etcd, kube-apiserver and"
                " kube-scheduler, with kubesched serve",
            )


def pytest_configure() -> None:
    """Only now is standard error the real one, where a hook that cannot be stopped is reported."""
    from kubesched_scheduler.timers import kept_stderr

    kept_stderr()


def pytest_collectstart(collector: pytest.Collector) -> None:
    """Let a test file import its plugin's modules, and get the very ones that the plugin uses."""
    if isinstance(collector, pytest.Module):
        configured = _configured(collector.config)
        path = configured or _nearest(collector.path)
        # Projects that have nothing to do with kubesched have a plugin.py too.
        if path and (configured or path.is_dir() or b"kubesched" in path.read_bytes()):
            _activate(path, collector)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    file = item.getparent(pytest.Module)
    if file and _MODULES in file.stash:
        file.stash[_MODULES].activate()


def _activate(path: Path, file: pytest.Collector | None = None) -> None:
    from kubesched._internal import InputError
    from kubesched_build.source import PluginSource

    with suppress(InputError):  # The fixture says what is wrong.
        modules = PluginSource.find(path).modules
        modules.activate()
        if file:
            file.stash[_MODULES] = modules


def _configured(config: pytest.Config) -> Path | None:
    setting = config.getini(_SETTING)
    folder = config.inipath.parent if config.inipath else config.rootpath
    return Path(folder, setting) if setting else None


def _nearest(test: Path) -> Path | None:
    for folder in test.parents:
        project = folder / "pyproject.toml"
        is_project = project.is_file()
        if is_project and re.search(rb"(?m)^\s*kubesched_plugin\s*=", project.read_bytes()):
            return folder
        packaged = list(folder.glob("src/*/plugin.py")) if is_project else []
        for file in (folder / "plugin.py", *(packaged if len(packaged) == 1 else ())):
            if file.is_file():
                return file
        # Without a settings file, pytest's root may be the tests' own folder.
        if is_project or (folder / ".git").exists():
            break
    return None


# Module scope lets @given tests use these. A harness has no state to reset.
@pytest.fixture(scope="module")
def plugin_path(request: pytest.FixtureRequest) -> Path:
    """The scheduler plugin to test: `kubesched_plugin`, or else the nearest plugin.py upwards."""
    return (
        _configured(request.config)
        or _nearest(request.path)
        or pytest.fail(
            f"no plugin.py beside or above {request.path}; set {_SETTING} in pytest's settings to"
            " the plugin's path, or define a plugin_path fixture",
            pytrace=False,
        )
    )


@pytest.fixture(scope="module")
def plugin(request: pytest.FixtureRequest, plugin_path: Path) -> "Harness":
    """A `kubesched.testing.Harness` for the scheduler plugin: native, or in wasm with --wasm."""
    from kubesched_testing._failures import PluginFailure
    from kubesched_testing._harness import Harness

    harnesses, path = request.config.stash.setdefault(_HARNESSES, {}), Path(plugin_path).resolve()
    _activate(path, request.node)
    if path not in harnesses:
        wasm = bool(request.config.getoption("--wasm", False))
        version = request.config.getoption("kubesched_version", None)
        try:
            harnesses[path] = Harness(path, wasm=wasm, kubernetes_version=version)
        except PluginFailure as failure:
            harnesses[path] = str(failure)
        except ValueError as error:
            pytest.exit(f"--kubernetes-version: {error}", pytest.ExitCode.USAGE_ERROR)
    harness = harnesses[path]
    if isinstance(harness, str):
        pytest.fail(harness, pytrace=False)
    return harness


@pytest.fixture(scope="session")
def _kubesched_control_plane() -> "Iterator[ControlPlane]":
    """etcd and kube-apiserver, started when the first test needs them and kept for the run."""
    from kubesched_testing._real_cluster import control_plane, missing_programs

    if missing := missing_programs():
        pytest.exit(f"--real-scheduler {missing}", pytest.ExitCode.USAGE_ERROR)
    with control_plane() as plane:
        yield plane


@pytest.fixture
def cluster(request: pytest.FixtureRequest, plugin: "Harness") -> "Iterator[Cluster]":
    """An empty `kubesched.testing.Cluster`, whose scheduler has the stock profile and `plugin`.

    With --real-scheduler, the scheduler is kube-scheduler itself, and calls `kubesched serve`.
    """
    started: Cluster
    if request.config.getoption("--real-scheduler", False):
        from kubesched_testing._real_cluster import RealCluster

        started = RealCluster(plugin, request.getfixturevalue("_kubesched_control_plane"))
    else:
        from kubesched_testing import _cluster

        started = _cluster.Cluster(plugin)
    with started:
        yield started
