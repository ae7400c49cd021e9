"""Whole builds of plugins of their own."""

import sys

import pytest

from kubesched._errors import PluginError
from kubesched_build import metadata, pipeline
from kubesched_build.source import PluginSource
from kubesched_scheduler.plugins import Plugin, open_guest

pytestmark = pytest.mark.slow

PLUGIN = """
    import importlib.resources, os, pathlib, pickle, sqlite3, sys
    from xml.etree import ElementTree
    import library, yaml
    from kubesched import FilterPlugin
    from kubesched import Status

    print("noise" * 10_000)
    sys.__stdout__.write("past the redirection")
    WEIGHT = (pathlib.Path(__file__).parent / "data" / "weight.txt").read_text()
    TABLE = importlib.resources.files(library).joinpath("table.txt").read_text()
    LEFT_OPEN = open(__file__, "rb", buffering=0)

    class Plugin(FilterPlugin):
        def filter(self, state, pod, node_info):
            from tools import late
            if node_info.name == "stale file":
                LEFT_OPEN.read()
            os.write(1, b"raw")
            return Status.unschedulable(repr([
                WEIGHT, TABLE, late.VALUE, library.feature(), yaml.safe_load("a: [1]"),
                "日本".encode("shift_jis").hex(), pickle.loads(pickle.dumps({1})),
                ElementTree.fromstring("<a>b</a>").text,
                sqlite3.connect(":memory:").execute("select 6 * 7").fetchone(),
            ]))
"""


def test_a_plugin_with_modules_data_and_dependencies_runs_as_it_does_natively(write, install):
    feature = "def feature():\n    from . import lazy\n    return lazy.VALUE"
    install({"library/__init__.py": feature, "library/lazy.py": "VALUE = 4"})
    install({"library/table.txt": "2"})
    folder = write({"plugin.py": PLUGIN, "data/weight.txt": "1", "tools/late.py": "VALUE = 3"})
    built = pipeline.build(PluginSource.find(folder))
    assert "asyncio" not in metadata.read(built.core.read_bytes()).modules
    expected = ["1", "2", 3, 4, {"a": [1]}, "93fa967b", {1}, "b", (42,)]
    for path in (built.core, built.component):
        with Plugin(open_guest(path)) as plugin:
            assert plugin.call("filter", node="stale file").reason.startswith("OSError")
            assert plugin.call("filter", node="n").reason == repr(expected)


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ("def f():\n    import ssl", "No module named '_ssl'\n  That part of the standard library"),
        ("import os\nopen(os.path.dirname(__file__) + '/../outside.txt')", "\n  A build can read"),
    ],
)
def test_what_fails_only_in_wasm_fails_the_build_at_its_line(source, write, code, problem):
    write({"outside.txt": ""}, ".")
    with pytest.raises(PluginError, match=rf"my plugin.helper\.py:2: .*{problem}"):
        pipeline.build(source("import helper", {"helper.py": code}))


@pytest.mark.parametrize("code", ["import compression", "def f():\n    from . import compression"])
def test_a_module_that_the_guests_python_would_hide_fails_the_build(source, code):
    plugin = source(code, {"compression.py": "LEVEL = 1"})
    if "compression" in sys.stdlib_module_names:  # Then the standard module wins natively too.
        assert "compression.py" not in pipeline.build(plugin).contents.modules
        return
    problem = r"my plugin.compression\.py: .* standard module named compression, .*\n  Rename it"
    with pytest.raises(PluginError, match=problem):
        pipeline.build(plugin)
