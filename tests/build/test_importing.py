"""A plugin is imported by Python's own rules, once."""

import importlib
import sys

import pytest

from kubesched._errors import InputError, PluginError
from kubesched_build.source import PluginSource, load_plugin

CLASS = """
from kubesched import FilterPlugin

class Plugin(FilterPlugin):
    def filter(self, state, pod, node_info): ...

class Other(Plugin): ...
"""
MAIN = f"""
from importlib.resources import files
from . import DOMAIN
from .model import Tier
from tiers.model import TIERS

DATA = files(__package__).joinpath("data/tiers.yaml").read_text()
{CLASS}
"""
PACKAGE = {
    "tiers/__init__.py": "DOMAIN = 'example.com'",
    "tiers/model.py": "class Tier: ...\nTIERS = [Tier()]",
    "tiers/data/tiers.yaml": "gold",
    "tiers/plugin.py": MAIN,
}
SETTING = "[tool.pytest.ini_options]\nkubesched_plugin = '{}'"


def inside(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def module_of(path):
    return sys.modules[load_plugin(PluginSource.find(path)).__module__]


@pytest.mark.parametrize("layout", [".", "src"])
@pytest.mark.parametrize(
    "path", ["{}/tiers", "{}/tiers/plugin.py", "{}/tiers/plugin.py:Plugin", "tiers.plugin:Plugin"]
)
@pytest.mark.parametrize("project", [{}, {"pyproject.toml": ""}])
def test_a_package_runs_its_init_reads_its_data_and_has_one_of_each_module(
    write, monkeypatch, layout, path, project
):
    monkeypatch.chdir(write(inside(layout, PACKAGE) | project))
    module = module_of(path.format(layout))
    assert (module.__name__, module.DOMAIN, module.DATA) == ("tiers.plugin", "example.com", "gold")
    assert isinstance(module.TIERS[0], module.Tier)
    assert importlib.import_module("tiers.plugin") is module


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ("", "Plugin"),
        (SETTING.format("tiers.plugin:Other"), "Other"),
        (SETTING.format("src/tiers/plugin.py:Other"), "Other"),
        ("\ufeff" + SETTING.format("src/tiers").replace(".ini_options", ""), "Plugin"),
    ],
)
def test_a_project_names_its_plugin_or_has_only_one(write, settings, name):
    folder = write(inside("src", PACKAGE) | {"pyproject.toml": settings})
    source = PluginSource.find(folder)
    assert (load_plugin(source).__name__, source.output) == (name, folder / "main.wasm")


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        (SETTING.format("absent.plugin:Plugin"), "kubesched_plugin: absent.plugin: no such module"),
        (SETTING.format("absent.py"), "kubesched_plugin: .*absent.py: no such file"),
        (SETTING.format("."), "no plugin.py here"),
        (SETTING.replace("'{}'", "[1]"), "kubesched_plugin: not text"),
        ("[tool", "not valid TOML"),
    ],
)
def test_a_wrong_setting_names_its_file(write, settings, problem):
    with pytest.raises(InputError, match=f"pyproject.toml: .*{problem}"):
        PluginSource.find(write({"pyproject.toml": settings}))


def test_a_wrong_class_name_is_corrected(write):
    with pytest.raises(PluginError, match="Write :Plugin in place of :Plugn"):
        module_of(write(PACKAGE) / "tiers.plugin:Plugn")


def test_an_installed_package_is_found_by_name(install):
    install(PACKAGE)
    assert module_of("tiers.plugin:Other").DATA == "gold"


@pytest.mark.parametrize("imported", [False, True])
def test_the_source_wins_over_an_installed_copy(write, install, imported):
    install(PACKAGE)
    load_plugin(PluginSource.find(write({"plugin.py": CLASS}, "another")))
    if imported:
        importlib.import_module("tiers.plugin")
    edits = {"tiers/data/tiers.yaml": "silver", "tiers/plugin.py": f"{MAIN}EDITED = True"}
    module = module_of(write(inside("src", PACKAGE | edits)))
    assert (module.DATA, module.EDITED) == ("silver", True)


def test_an_editable_package_that_was_imported_before_does_not_run_again(write, monkeypatch):
    folder = write(inside("src", PACKAGE))
    load_plugin(PluginSource.find(write({"plugin.py": CLASS}, "another")))
    monkeypatch.syspath_prepend(folder / "src")
    before = importlib.import_module("tiers.plugin")
    assert module_of(folder) is before


def test_a_folder_reads_its_data_as_a_resource_and_runs_once(source):
    code = """
        from importlib.resources import files
        import counter, sys
        assert __package__ in sys.modules
        DATA = files(__package__).joinpath("data/tiers.yaml").read_text()
        counter.RUNS.append(1)
    """
    plugin = source(code, {"data/tiers.yaml": "gold", "counter.py": "RUNS = []"})
    assert load_plugin(plugin) is load_plugin(plugin)
    module = module_of(plugin.root)
    assert (module.DATA, module.counter.RUNS) == ("gold", [1])


def test_a_module_that_imports_the_plugin_back_gets_the_same_one(source):
    plugin = source("import helper", {"helper.py": "import plugin\nfrom . import plugin as again"})
    module = module_of(plugin.root)
    assert module.helper.plugin is module.helper.again is module


def test_a_package_may_import_its_siblings_as_a_folder_does(write):
    files = {"__init__.py": "", "helper.py": "", "plugin.py": "import helper" + CLASS}
    assert module_of(write(files, "rules")).helper is importlib.import_module("rules.helper")


def test_the_class_may_be_in_a_subpackage_or_in_init(write):
    files = {"top/__init__.py": "NAME = 1", "top/sub/__init__.py": "from .. import NAME" + CLASS}
    assert module_of(write(files) / "top.sub:Plugin").NAME == 1
