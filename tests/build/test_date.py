"""The author hears of a date or of random bytes that would be false, before deploying."""

import os
import random
import subprocess
import sys

import pytest

from kubesched._errors import PluginError
from kubesched_build.pipeline import build
from kubesched_scheduler.plugins import Plugin, open_guest
from support.command import kubesched
from support.shim import pod

pytestmark = pytest.mark.slow

DATED = """
    import random, time
    from kubesched import FilterPlugin, Status
    import library

    BUILT = time.time()  # kubesched: ignore
    TABLE = {"now": time.time}
    random.seed(3)

    class Plugin(FilterPlugin):
        def filter(self, state, pod, node_info):
            if node_info.name == "random":
                return Status.unschedulable(str(random.random()))
            return None if library.now() <= TABLE["now"]() else Status.error("backwards")
"""
TESTS = """
    from kubesched.testing import make_node, make_pod

    def test_it(plugin):
        assert plugin.schedule(make_pod(), [make_node("a")]).node == "a"
"""
LIBRARY = "import os, time\ndef now(): return time.time()\ndef token(): return os.urandom(8)"
SQL = "sqlite3.connect(':memory:').execute"
SAID = "plugin.py:6: time.time reads the date, which fails in the wasm scheduler"


@pytest.fixture
def dated(source, install):
    install({"library.py": LIBRARY})
    return source("", {"plugin.py": DATED, "test_plugin.py": TESTS}, "dated")


def test_each_command_names_the_line(dated):
    assert SAID in kubesched("build", dated.root).err
    (hazard,) = kubesched("inspect", dated.output, "-o", "json").json["hazards"]
    assert hazard == f"{SAID}; run the plugin with `kubesched serve`"
    deploy = "manifests", dated.output, "--image=plugin:1", "--wasm-scheduler=scheduler:1"
    for command in (("config", dated.output), (*deploy, "--kubernetes-version=1.34.3")):
        done = kubesched(*command)
        assert (done.status, done.err.count(hazard)) == (0, 1)
    assert SAID not in kubesched("config", dated.output, "--extender=http://127.0.0.1:8888").err


def test_pytest_names_the_line_that_only_a_run_shows(dated, tmp_path):
    command = [sys.executable, "-m", "pytest", "-q", "--wasm"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site-packages")}
    done = subprocess.run(command, cwd=dated.root, env=environment, capture_output=True, text=True)
    assert "1 passed" in done.stdout
    assert "plugin.py:13: this reads the date" in done.stdout


@pytest.mark.parametrize("form", ["core", "component"])
def test_a_seed_from_the_import_holds(dated, form):
    built = getattr(build(dated, warn=lambda _: None), form)
    with Plugin(open_guest(built, quick=True)) as plugin:
        answer = plugin.call("filter", pod=pod(), node="random").reason
    assert float(answer) == random.Random(3).random()


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ("import datetime\nTODAY = {0: datetime.date.today}[0]()", "reads the date"),
        ("import library\nSALT = library.token()", "asks for secure random bytes"),
        (f"import sqlite3\n{SQL}(\"select date('now')\").fetchall()", "reads the date"),
        (f"import sqlite3\n{SQL}('select randomblob(8)')", "asks for secure random bytes"),
        ("def later():\n    import stamped", "reads the date"),
    ],
)
def test_a_value_that_would_be_frozen_fails_the_build(source, install, code, problem):
    install({"library.py": LIBRARY, "stamped.py": "import time\nSTARTED = time.time()"})
    with pytest.raises(PluginError, match=f"(?s)plugin.py:2: this {problem} .*kubesched serve"):
        build(source(code))
