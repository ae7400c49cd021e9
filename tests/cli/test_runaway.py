"""From source, `run` and pytest stop what the budget stops in wasm, and name the place."""

import json
import re
import subprocess
import sys

import pytest

from support import guests, stage
from support.command import kubesched

needs_timers = pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")


@pytest.fixture
def arguments(tmp_path):
    """Return the arguments of `run`, for a pod with these annotations and a good one after it."""

    def arguments(name="Filter", config="", nodes=1, **annotations):
        files = {
            "nodes": [stage.node(f"n{number}") for number in range(nodes)],
            "pods": [stage.pod("bad", annotations), stage.pod("good")],
        }
        for kind, items in files.items():
            (tmp_path / kind).write_text(json.dumps({"kind": "List", "items": items}))
        source = (guests.SOURCE.file.parent / "runaway.py").read_text("utf-8")
        (tmp_path / "runaway.py").write_text(source + CHOOSE.format(name), "utf-8")
        inputs = [f"--{kind}={tmp_path / kind}" for kind in files]
        flags = ["--guest-config", config] if config else []
        return ["run", str(tmp_path / "runaway.py"), *inputs, *flags, "--timeout=0.1"]

    return arguments


CHOOSE = """
class Plugin({}): pass
del Filter, Normalized
"""


@pytest.mark.parametrize(
    "runaway",
    [
        *("loop", "clock", "catch_exception", "catch_and_return"),
        *(
            pytest.param(name, marks=needs_timers)
            for name in ("regex", "power", "catch_everything")
        ),
    ],
)
def test_run_fails_the_pod_and_places_the_next(arguments, runaway):
    tracer = sys.gettrace()
    done = kubesched(*arguments(runaway=runaway), "-o", "json")
    bad, good = done.json["pods"]
    assert re.search(r"still running after 0.1 s.* \(at runaway.py:\d+\)", bad["status"]["reason"])
    assert (done.status, good["node"]) == (1, "n0")
    assert sys.gettrace() is tracer


@needs_timers
def test_the_constructor_is_stopped(arguments):
    done = kubesched(*arguments(config="regex"))
    assert done.status == 1
    assert "(at runaway.py:" in done.err


def test_each_score_inside_prescore_has_the_whole_time(arguments):
    done = kubesched(*arguments("Normalized", nodes=30, runaway="nap"), "--timeout=0.5")
    assert done.status == 0, done.out + done.err


@pytest.mark.parametrize(
    ("name", "annotations", "expected"),
    [
        ("Filter", {"runaway": "chained"}, ("filter", "n0")),
        ("Normalized", {"runaway": "chained"}, ("score", "n0")),
        ("Normalized", {"normalizing": ""}, ("normalize_score", None)),
    ],
)
def test_a_failure_names_the_hook_the_node_and_the_cause(arguments, name, annotations, expected):
    done = kubesched(*arguments(name, nodes=2, **annotations), "--timeout=0", "--explain", "-ojson")
    logs = (line for call in done.json["pods"][0]["calls"] for line in call.get("logs", ()))
    pairs = next(dict(line["pairs"]) for line in logs if "error" in dict(line["pairs"]))
    assert (pairs["hook"], pairs.get("node")) == expected
    assert re.search(r"caused by KeyError: 'price'\nrunaway.py:\d+ in chained", pairs["traceback"])


IN_PYTEST = """
import functools, pytest
from kubesched.testing import PluginFailure, make_node, make_pod
from kubesched_host.limits import Limits

@pytest.mark.parametrize("runaway", ["regex", "catch_everything", "loop_in_c"])
def test_it(plugin, runaway, monkeypatch):
    monkeypatch.setattr("kubesched_testing._harness.Limits", functools.partial(Limits, 0.1))
    with pytest.raises(PluginFailure, match="at runaway.py:"):
        plugin.filter(make_pod(annotations={"runaway": runaway}), make_node())
"""


@needs_timers
def test_pytest_fails_such_tests_and_is_ended_by_a_loop_in_c(arguments, tmp_path):
    arguments()
    (tmp_path / "pytest.ini").write_text("[pytest]\nkubesched_plugin = runaway.py")
    (tmp_path / "test_it.py").write_text(IN_PYTEST)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode != 0
    assert done.stdout == ".."
    assert re.search(r'first\):\n  File ".*runaway.py", line \d+ in loop_in_c', done.stderr)
