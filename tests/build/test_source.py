"""Finding a plugin, loading it natively, and the errors for a malformed one."""

import re
import sys
import typing

import pytest

from kubesched._errors import InputError, PluginError
from kubesched_build.source import PluginSource, activator, load_plugin
from support.command import kubesched

IMPORTS = "import functools\nfrom kubesched import *; from datetime import timedelta\n"
FILTER = "def filter(self, state, pod, node_info): ..."


def test_a_plugin_is_named_after_its_folder_or_file(write, monkeypatch):
    folder = write({"plugin.py": "", "other.py": ""}, "zone")
    monkeypatch.chdir(folder)
    paths = folder, folder / "plugin.py", ".", "other.py"
    assert [PluginSource.find(path).name for path in paths] == ["zone", "zone", "zone", "other"]


@pytest.mark.parametrize(
    ("path", "problem"),
    [("absent", "no such file"), (".", "no plugin.py here"), ("a.yaml", "not Python source")],
)
def test_a_wrong_path_is_bad_input(write, path, problem):
    with pytest.raises(InputError, match=problem):
        PluginSource.find(write({"a.yaml": ""}) / path)


def test_plugins_with_the_same_file_names_stay_apart(source):
    code = """
        import dataclasses, helper
        def late():
            import tools.deep
            from tools import deep
            return tools.deep.NAME, deep.NAME
        class Inner: ...
        @dataclasses.dataclass
        class Config:
            inner: "Inner"
    """
    modules = {}
    for name in "ab":
        files = dict.fromkeys(["helper.py", "tools/deep.py"], f"NAME = {name!r}")
        modules[name] = sys.modules[load_plugin(source(code, files, f"{name}/same")).__module__]
    for name, module in modules.items():
        activator(module.Plugin)()
        assert (module.helper.NAME, module.late()) == (name, (name, name))
        assert typing.get_type_hints(module.Config) == {"inner": module.Inner}
    load_plugin(source())
    assert not {"helper", "tools"} & sys.modules.keys()


def test_every_way_to_import_a_sibling_gives_one_module(source):
    code = """
        import importlib, helper
        from . import helper as relative
        assert helper is relative is importlib.import_module("helper")
    """
    assert load_plugin(source(code, {"helper.py": ""})).__name__ == "Plugin"


def test_loading_again_sees_an_edit_and_leaves_no_litter(source, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    for value in (1, 2):
        plugin = source("from helper import VALUE", {"helper.py": f"VALUE = {value}"})
        assert value == sys.modules[load_plugin(plugin).__module__].VALUE
    assert sorted(path.name for path in plugin.root.iterdir()) == ["helper.py", "plugin.py"]


def test_the_standard_library_and_installed_packages_win_over_lookalikes(source):
    files = {"random.py": "raise AssertionError", "yaml/nodes.yaml": ""}
    plugin = load_plugin(source("from random import choice\nfrom yaml import safe_load", files))
    assert sys.modules[plugin.__module__].safe_load("1") == 1


@pytest.mark.parametrize("name", ["my-plugin.v2.py", "random.py", "zoné.py"])
def test_any_file_name_loads_with_a_bom_and_crlf(write, name):
    code = f"\ufeff{IMPORTS}class Plugin(FilterPlugin):\n  {FILTER}\n".replace("\n", "\r\n")
    plugin = load_plugin(PluginSource.find(write({name: code.encode()}) / name))
    assert plugin.filter.__code__.co_firstlineno == 4


def load(write, code):
    return load_plugin(PluginSource.find(write({"plugin.py": IMPORTS + code})))


def filter_with(member, bases="FilterPlugin"):
    """Return a class whose filter is on line 4, and `member` on line 5."""
    return f"class Plugin({bases}):\n  {FILTER}\n  {member}"


def only(member, bases="FilterPlugin"):
    return f"class Plugin({bases}):\n  {member}"


MISTAKES = [
    ("", None, "no class named Plugin", "Define one"),
    (only(FILTER).replace("class Plugin", "class Zone"), 3, "no class named", "Rename Zone"),
    ("def Plugin(): ...", 3, "Plugin is not a class", "class Plugin(FilterPlugin)"),
    ("class Plugin: ...", 3, "inherits no interface", "Inherit one"),
    (only("pass"), 3, "has no filter method", "Add `def filter(self, state, pod, node_info)`"),
    (only(FILTER.replace("filter", "fitler")), 4, "has no filter", "Rename fitler to filter"),
    (only("def PreScore(s): ...", "PreScorePlugin"), 4, "no pre_score", "Rename PreScore"),
    (only("def reserve(s, a, b, c): ...", "ReservePlugin"), 3, "no unreserve", "Add `def unre"),
    (only("def filter(self, pod): ..."), 4, "takes (self, pod)", "(self, state, pod, node_info)"),
    (only("def filter(state, pod, node_info): ..."), 4, "takes (state,", "Write `def filter(self"),
    (only("def filter(self, pod, state, n): ..."), 4, "pod in the place of state", "Write"),
    (only("def filter(self, a, b, c, *, d): ..."), 4, "takes (self, a, b, c, d)", "Write"),
    (only(f"async {FILTER}"), 4, "is async", "Write `def filter"),
    (only(FILTER.replace("...", "yield")), 4, "is a generator", "Use return"),
    (only("filter = 3"), 3, "is not a method", "Write"),
    (filter_with("def score(s, a, b, c): ..."), 5, "not inherit ScorePlugin", "Inherit Score"),
    (filter_with("def prefilter(s): ..."), 5, "PreFilterPlugin", "rename prefilter to pre_filter"),
    (filter_with("def pre_filtr(self, state, pod): ..."), 5, "PreFilterPlugin", "rename pre_filtr"),
    (only("def normalize_score(s, a, b, c): ...", "ScoreExtensions"), 3, "not ScorePlugin", "too"),
    (filter_with("def __init__(self, config): ..."), 5, "takes (self, config)", "config, handle"),
    (filter_with("def __init__(self, handle, config): ..."), 5, "__init__ takes", "config, handle"),
    (filter_with("keep_node = timedelta(seconds=5)"), 3, "Plugin.keep_node", "mean keep_nodes?"),
    (filter_with("keepNodes = 5"), 3, "would ignore Plugin.keepNodes", "Did you mean keep_nodes?"),
    (filter_with("watch = [Pod]"), 3, "would ignore Plugin.watch", "Did you mean watches?"),
    (only(FILTER.replace("...", "Status.unschedulable()")), 4, "is dropped", "Put `return`"),
    (filter_with("def f(a): Status(2) if a else None"), 5, "Status(...) is dropped", "`return`"),
    (filter_with("def f(a): a and PreFilterResult(a)"), 5, "PreFilterResult(...)", "`return`"),
    ("x = (1,\ny = 2 +", 3, "SyntaxError", "Correct the syntax"),
    ("\n{}['key']", 4, "KeyError: 'key'", "module-level code runs"),
    ("raise SystemExit(3)", 3, "SystemExit: 3", "module-level code runs"),
    ("import not_installed", 3, "No module named 'not_installed'", "Install it"),
    ("from kubesched import Filter", 3, "cannot import name 'Filter'", "Correct that line"),
]


@pytest.mark.parametrize(("code", "line", "problem", "fix"), MISTAKES)
def test_a_mistake_is_reported_with_file_line_and_fix(write, code, line, problem, fix):
    with pytest.raises(PluginError) as caught:
        load(write, code)
    first, second = str(caught.value).split("\n")
    assert re.search(rf"my plugin.plugin\.py{f':{line}' if line else ''}: ", first)
    assert problem in first
    assert fix in second


@pytest.mark.parametrize("content", ["\ndef (", "\n1 / 0", b"\n'\xff'"])
def test_a_mistake_in_a_sibling_is_reported_there(source, content):
    with pytest.raises(PluginError, match=r"helper\.py:[12]: "):
        load_plugin(source("import helper", {"helper.py": content}))


@pytest.mark.parametrize(
    "code",
    [
        only("def filter(self, _state, _pod, node): ..."),
        only("def filter(self, *args): ..."),
        only("def filter(self, state, pod, node_info, extra=1): ..."),
        only("@staticmethod\n  def filter(state, pod, node_info): ..."),
        only(f"@classmethod\n  {FILTER}"),
        only(f"@functools.cache\n  {FILTER}"),
        only("def events_to_register(self): yield", "EnqueueExtensions"),
        filter_with("def __init__(self): ..."),
        filter_with("def __init__(self, config, handle): ..."),
        filter_with("def _score(self): ...\n  def scores(self): ...\n  score_weight = 1"),
        filter_with("matches = ['a']\n  keep_for = timedelta(1)\n  _keep_node = timedelta(1)"),
        filter_with("def f(a):\n    try: Status.wait(a)\n    except TypeError: pass"),
        filter_with("def f(a): Status.skip()  # kubesched: ignore"),
        f"class Base(FilterPlugin):\n  {FILTER}\nPlugin = Base",
    ],
)
def test_an_unusual_but_correct_class_is_accepted(write, code):
    assert not load(write, code).__abstractmethods__


def test_a_dropped_status_in_a_module_that_a_hook_imports_fails_the_build(source):
    files = {"late.py": "import kubesched\ndef f():\n    kubesched.Status.error('no')"}
    done = kubesched("build", source("def f():\n    import late", files).root)
    assert done.status == 1
    assert "late.py:3: the result of kubesched.Status.error(...) is dropped" in done.err
