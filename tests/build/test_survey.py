"""What a build decides to bundle, and what it refuses before componentize-py runs."""

import ast
from importlib.machinery import EXTENSION_SUFFIXES

import pytest

from kubesched._errors import PluginError
from kubesched_build import imports, limits, stage
from kubesched_build.survey import survey

NATIVE = EXTENSION_SUFFIXES[0]


def staged(plugin):
    return stage.collect(plugin, survey(plugin))


def under(folder, files):
    return {name.removeprefix(folder) for name in files if name.startswith(folder)}


def distribution(name, *requirements):
    lines = [f"Name: {name}", "Version: 1.5", *(f"Requires-Dist: {r}" for r in requirements)]
    return {
        f"{name}-1.5.dist-info/METADATA": "\n".join(lines),
        f"{name}-1.5.dist-info/top_level.txt": name,
    }


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import a.b, c", [("a.b", False, False), ("c", False, False)]),
        ("def f():\n from ..a import b", [("..a", True, False)]),
        ("lambda: importlib.import_module('a')", [("a", True, False)]),
        ("import_module('.b', package='a')", [("a.b", False, False)]),
        ("import_module('.b', __package__)", [(".b", False, False)]),
        ("import_module(name='a')", [("a", False, False)]),
        ("import_module('.b', chosen)", [(None, False, False)]),
        ("lambda: __import__(f'a.{b}')", [(None, True, False)]),
        ("try: import a\nexcept ImportError: import b", [("a", False, True), ("b", False, True)]),
        ("try: import a\nexcept KeyError: pass", [("a", False, False)]),
        ("with suppress(ImportError): import a", [("a", False, True)]),
        ("if sys.version_info < (3, 12): import a", [("a", False, True)]),
        ("if typing.TYPE_CHECKING: import a\nelse: import b", [("b", False, False)]),
        ("if __name__ == '__main__': import a", []),
    ],
)
def test_imports_are_classified(code, expected):
    found = imports.find(ast.parse(code))
    assert [(each.module, each.late, each.optional) for each in found] == expected


def test_codecs_are_found_by_name():
    tree = ast.parse("x.encode('Shift-JIS'); y = 'cp1252', 'zone', 1")
    assert imports.codecs_named(tree) == {"shift_jis", "cp1252"}


def test_only_the_own_files_in_use_are_staged(source):
    code = """
        import pathlib, helper
        WEIGHTS = (pathlib.Path(__file__).parent / "data/weights.json").read_text()
        open("import.log", "w").close()
        def later():
            from tools import deep
    """
    used = {
        "helper.py": "",
        "tools/deep.py": "import other",
        "other.py": "",
        "data/weights.json": "",
    }
    files = staged(source(code, {**used, "test_plugin.py": "", "secret.env": "", "main.wasm": ""}))
    assert under("plugin/", files) == {"plugin.py", *used}
    assert "__init__.py" in under("library/kubesched/", files)
    assert not under("library/kubesched/testing", files)


def test_dependencies_are_staged_with_their_data_and_requirements(source, install):
    library = """
        import importlib.metadata, single, space.part
        VERSION = importlib.metadata.version("library")
        try:
            from . import fast
        except ImportError:
            from . import slow
        def feature():
            import needed, optional_extra
    """
    wanted = {
        "library/__init__.py": library,
        "library/slow.py": "",
        "library/data/table.txt": "",
        "single.py": "",
        "space/part/__init__.py": "",
        "needed.py": "",
    }
    unwanted = dict.fromkeys([f"library/fast{NATIVE}", "optional_extra.py", "space/other.py"], "")
    metadata = distribution("library", "Needed>=1", "optional_extra; extra == 'all'")
    install(wanted | unwanted | metadata | distribution("needed") | distribution("optional_extra"))
    needs = survey(source("import library"))
    assert set(needs.library_files) == {*wanted, "library-1.5.dist-info/METADATA"}
    assert [(each["module"], each["required"]) for each in needs.imports] == [("needed", False)]


def test_a_requirement_with_extra_in_its_name_is_no_optional_extra(source, install):
    files = {"library.py": "def f():\n    import extractor", "extractor.py": ""}
    install(files | distribution("library", "extractor>=1") | distribution("extractor"))
    assert set(survey(source("import library")).library_files) == set(files)


def test_a_computed_import_at_module_level_is_bundled(source):
    code = "import importlib\nRULES = [importlib.import_module(f'rules.{n}') for n in 'ab']"
    needs = survey(source(code, {"rules/a.py": "", "rules/b.py": "", "rules/c.py": ""}))
    assert needs.own_files == ["plugin.py", "rules/a.py", "rules/b.py"]


def test_an_editable_dependency_behind_an_import_hook_is_staged(source, install, write):
    checkout = write({"__init__.py": "", "data.txt": ""}, "checkout")
    hook = f"""
        import importlib.util, sys
        class Finder:
            def find_spec(self, name, path, target=None):
                if name == "editable":
                    location = {str(checkout / "__init__.py")!r}
                    return importlib.util.spec_from_file_location(name, location)
        sys.meta_path.append(Finder())
    """
    install({"sitecustomize.py": hook})
    needs = survey(source("import editable"))
    assert set(needs.library_files) == {"editable/__init__.py", "editable/data.txt"}


def test_source_beside_compiled_code_is_used(source, install):
    install({"compiled.py": "", f"compiled{NATIVE}": ""})
    assert set(survey(source("import compiled")).library_files) == {"compiled.py"}


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        (
            "import os\nimport numeric",
            "numeric has native code .*\n  Use a pure-Python.*kubesched serve",
        ),
        ("def f():\n    import numeric", "numeric has native code"),
        ("def f():\n    import not_installed", "No module named 'not_installed'\n  Install it"),
        ("def f():\n    from kubesched import Nothing", "cannot import name 'Nothing'"),
        ("def f(name):\n    __import__(name)", "cannot tell which module.*\n  Import the modules"),
        ("import os\nimport kubesched.testing", "kubesched.testing is for tests"),
    ],
)
def test_an_import_that_cannot_be_bundled_is_refused_at_its_line(source, install, code, problem):
    wrapped = "try:\n    from . import core\nexcept ImportError:\n    raise ImportError('broken')"
    install({"numeric/__init__.py": wrapped, f"numeric/core{NATIVE}": ""})
    with pytest.raises(PluginError, match=rf"helper\.py:2: .*{problem}"):
        survey(source("import helper", {"helper.py": code}))


def test_guarded_imports_do_not_fail_a_build(source, install):
    install({f"numeric{NATIVE}": ""})
    code = """
        import typing
        if typing.TYPE_CHECKING:
            import numeric
        def f():
            try:
                import numeric, not_installed
                __import__(f.__name__)
            except ImportError:
                pass
    """
    needs = survey(source(code))
    assert not needs.library_files
    assert not any(each["required"] for each in needs.imports)


def test_a_change_to_any_input_changes_what_is_staged(source, install):
    code = "import helper, library\nopen('data/a.txt').close()"
    install({"library.py": ""})
    plugin = source(code, {"helper.py": "", "data/a.txt": ""})
    seen = [staged(plugin)]
    (plugin.root / "notes.txt").write_text("unrelated")
    assert staged(plugin) == seen[0]
    for name in ("helper.py", "data/a.txt", "../site-packages/library.py"):
        (plugin.root / name).write_text("1")
        seen.append(staged(plugin))
        assert seen[-1] != seen[-2]


def test_a_plugin_that_kills_the_process_is_reported(source):
    with pytest.raises(PluginError, match="ended Python with status 7"):
        survey(source("import os\nos._exit(7)"))


def test_an_endless_import_is_stopped(source, monkeypatch):
    monkeypatch.setattr(limits, "IMPORT_SECONDS", 0.5)
    with pytest.raises(PluginError, match="Look for an endless loop"):
        survey(source("import time\nwhile True: time.sleep(1)"))
