"""The fixture and the flag, in projects of their own."""

import os
import subprocess
import sys

import pytest

from kubesched import testing
from support import documents, examples

PLUGIN = (examples.FOLDER / "zone" / "plugin.py").read_text(encoding="utf-8")
TEST = """
from kubesched.testing import make_node, make_pod

def test_it(plugin):
    pod = make_pod(annotations={"example.com/zone": "a"})
    assert plugin.filter(pod, make_node()).status.reason == "not in zone a"
"""


def run_pytest(folder, *args, typed=""):
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *args],
        cwd=folder,
        env={**os.environ, "PYTHONIOENCODING": "utf-8"},
        input=typed,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )


@pytest.fixture
def project(tmp_path):
    def run(files, *args, **options):
        for name, text in {"pyproject.toml": "", **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        done = run_pytest(tmp_path, *args, **options)
        assert done.returncode in list(pytest.ExitCode), done.stdout + done.stderr
        return done.stdout

    return run


def test_the_nearest_plugin_is_found_or_its_absence_explained(project):
    override = (
        TEST + "import pytest\n@pytest.fixture(scope='module')\ndef plugin_path(): return 'a'"
    )
    out = project(
        {
            "a/plugin.py": PLUGIN,
            "a/test_beside.py": TEST,
            "a/tests/unit/test_below.py": TEST,
            "a/broken/plugin.py": "",
            "a/broken/test_broken.py": TEST,
            "test_chosen.py": override,
            "test_lost.py": TEST,
        }
    )
    assert "3 passed, 2 errors" in out
    assert "set kubesched_plugin" in out
    assert "Traceback" not in out


MOCKED = """
import prices
from kubesched import FilterPlugin, Status

class Plugin(FilterPlugin):
    def filter(self, state, pod, node_info):
        return Status.unschedulable(prices.fetch())
"""
MOCKING = """
import prices
from kubesched.testing import make_node, make_pod

def reason(plugin):
    return plugin.filter(make_pod(), make_node()).status.reason

def test_the_fake_is_called(plugin, monkeypatch):
    monkeypatch.setattr(prices, "fetch", lambda: "fake")
    assert reason(plugin) == "fake"

def test_by_name(plugin, monkeypatch):
    monkeypatch.setattr("plugin.prices.fetch", lambda: "named")
    assert reason(plugin) == "named"

def test_and_then_its_own_again(plugin):
    assert reason(plugin) == prices.fetch() == "{0}"
"""


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
def test_tests_patch_the_very_modules_of_their_own_plugin(project, mode):
    files = {}
    for name, tests in (("a", "a"), ("b", "b/tests"), ("c", "c")):
        files[f"{name}/plugin.py"] = MOCKED
        files[f"{name}/prices.py"] = f"def fetch(): return {name!r}"
        files[f"{tests}/test_{name}.py"] = MOCKING.format(name)
    out = project(files, f"--import-mode={mode}")
    assert "\n9 passed" in out, out


def test_a_configured_plugin_needs_no_hypothesis(project):
    contract = (
        "\ndef test_contract(plugin):\n    __import__('kubesched').testing.check_contract(plugin)"
    )
    files = {
        "pyproject.toml": "[tool.pytest.ini_options]\nkubesched_plugin = 'src/zone.py'",
        "conftest.py": "import sys; sys.modules['hypothesis'] = None",
        "src/zone.py": PLUGIN,
        "test_it.py": TEST + contract,
    }
    out = project(files, "-p", "no:hypothesispytest")
    assert "1 failed, 1 passed" in out
    assert "pip install hypothesis" in out


def test_another_project_keeps_its_flag_and_fixture_and_loads_nothing_heavy(project):
    conftest = """
import pytest
def pytest_addoption(parser): parser.addoption("--wasm")
@pytest.fixture
def plugin(request): return request.config.getoption("--wasm")
"""
    test = """
import sys
def test_it(plugin):
    assert plugin == "theirs"
    assert "kubesched_testing._pytest_plugin" in sys.modules
    assert not {"wasmtime", "yaml", "kubesched_host", "kubesched_build"} & sys.modules.keys()
"""
    assert "1 passed" in project({"conftest.py": conftest, "test_it.py": test}, "--wasm=theirs")


@pytest.mark.parametrize(("line", "flags"), [("breakpoint()", []), ("1 / 0", ["--pdb"])])
def test_a_debugger_stops_inside_the_hook(project, line, flags):
    plugin = PLUGIN.replace("        if wanted", f"        {line}\n        if wanted")
    typed = "p wanted * 9\ncontinue\n"
    assert "'aaaaaaaaa'" in project({"plugin.py": plugin, "test_it.py": TEST}, *flags, typed=typed)


def test_the_manuals_snippets_pass(project):
    snippets = [block for block in documents.blocks("testing.md") if block.language == "python"]
    tests = "\n".join(block.text for block in snippets)
    spot = (examples.FOLDER / "spot" / "plugin.py").read_text(encoding="utf-8")
    out = project({"plugin.py": spot, "test_it.py": tests})
    assert f"\n{tests.count('def test_')} passed" in out, out


def test_an_examples_cases_pass_in_wasm(tmp_path):
    folder = examples.FOLDER / "nodenumber"
    tests = (folder / "test_plugin.py").read_text(encoding="utf-8")
    tests += "\ndef test_it_is_wasm(plugin):\n    assert plugin.wasm\n"
    (tmp_path / "test_plugin.py").write_text(tests, encoding="utf-8")
    done = run_pytest(tmp_path, "--wasm", "-o", f"kubesched_plugin={folder}", "--hypothesis-seed=0")
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_public_name_is_there():
    assert [getattr(testing, name).__name__ for name in testing.__all__] == testing.__all__
    assert not hasattr(testing, "made")


def test_a_real_scheduler_that_is_not_installed_comes_with_the_command(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "plugin.py").write_text(PLUGIN, encoding="utf-8")
    (tmp_path / "test_a.py").write_text(f"{TEST}\ndef test_b(cluster): pass", encoding="utf-8")
    done = run_pytest(tmp_path, "--real-scheduler")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "1 passed" in done.stdout
    assert "--real-scheduler needs etcd, kube-apiserver, kube-scheduler on PATH" in done.stdout
    assert "kubesched servers VERSION" in done.stdout


def test_the_flag_chooses_the_version_of_the_stock_rules(project):
    test = """
from kubesched.testing import make_node, make_pod

def test_it(cluster):
    cluster.add(make_node("a"), make_pod("pod", spec={"hostNetwork": True, "hostUsers": False}))
    assert cluster.settle() == {"pod": "a"}
"""
    files = {"plugin.py": PLUGIN, "test_it.py": test}
    assert "1 passed" in project(files, "--kubernetes-version", "1.35")
    assert "1 failed" in project(files)
    assert '"new" is not a version of Kubernetes' in project(files, "--kubernetes-version=new")
