"""What a plugin is said to be made of, and its digest."""

import zoneinfo

import pytest

from kubesched_build.metadata import Contents
from kubesched_build.source import PluginSource
from kubesched_build.survey import survey
from kubesched_scheduler.plugins import identify

MAIN = """
import pathlib, helper, library
from kubesched import FilterPlugin

DATA = pathlib.Path(__file__).parent.joinpath("data/a.txt").read_text()

class Plugin(FilterPlugin):
    def filter(self, state, pod, node_info):
        import late
"""
FILES = {
    "plugin.py": MAIN,
    "helper.py": "A = 1\nB = 2\n",
    "late.py": "",
    "data/a.txt": "1",
    "pyproject.toml": "[project]\nversion = '2.1'",
}


def library(version):
    return {
        "library.py": "",
        "the_library-1.dist-info/METADATA": f"Name: The_Library\nVersion: {version}",
        "the_library-1.dist-info/top_level.txt": "library",
    }


@pytest.fixture
def surveyed(write, install):
    install(library("1.5"))
    return lambda files, folder: Contents.of(
        survey(PluginSource.find(write(files, folder))).contents
    )


def test_the_contents_and_a_digest_that_ignores_what_is_no_input(surveyed):
    found = surveyed(FILES, "one")
    modules = "helper.py", "late.py", "plugin.py"
    assert found == Contents("2.1", found.digest, modules, ("data/a.txt",), {"the-library": "1.5"})
    elsewhere = {"helper.py": b"A = 1\r\nB = 2\r\n", "test_plugin.py": "", "main.wasm": ""}
    assert surveyed(FILES | elsewhere, "another place") == found


def test_a_dependencys_version_is_an_input(surveyed, install):
    before = surveyed(FILES, "one").digest
    install(library("1.6"))
    assert surveyed(FILES, "one").digest != before


@pytest.mark.parametrize("code", ["import zoneinfo", "import dateutil.tz", "import zoned", ""])
def test_time_zone_data_is_an_input_of_a_plugin_that_reads_it(
    source, write, install, monkeypatch, code
):
    install({"zoned.py": "import os, zoneinfo"})
    plugin, built, served = source(code), [], []
    for edition in "ab":
        folder = write({"Area/City": f"TZif{edition}"}, edition)
        monkeypatch.setenv("PYTHONTZPATH", str(folder))
        built.append(survey(plugin).contents["digest"])
        zoneinfo.reset_tzpath()
        served.append(identify(plugin.root).digest)
    monkeypatch.delenv("PYTHONTZPATH")
    zoneinfo.reset_tzpath()
    assert built == served
    assert (built[0] != built[1]) == bool(code)


def test_each_own_file_is_an_input(write, install):
    install(library("1.5"))
    edits = [
        {},
        {"helper.py": ""},
        {"late.py": "1"},
        {"data/a.txt": "2"},
        {"plugin.py": f"{MAIN}#"},
    ]
    digests = {identify(write(FILES | edit, str(n))).digest for n, edit in enumerate(edits)}
    assert len(digests) == len(edits)


def test_source_that_is_served_has_the_digest_of_its_build(write):
    late = "import pathlib\npathlib.Path(__file__).parent.joinpath('data/late.txt').read_text()"
    files = FILES | {
        "plugin.py": MAIN.replace("library", "yaml"),
        "late.py": late,
        "data/late.txt": "",
    }
    folder = write(files)
    built = Contents.of(survey(PluginSource.find(folder)).contents)
    assert identify(folder) == ("2.1", built.digest)


def test_an_installed_package_has_the_digest_of_its_project(write, install):
    main = MAIN.replace(", helper, library", "").replace("import late", "from . import late")
    names = {"__init__.py": "", "plugin.py": main, "late.py": "", "data/a.txt": "1"}
    package = {f"tiers/{name}": content for name, content in names.items()}
    install(package)
    installed = identify("tiers.plugin:Plugin").digest
    assert identify(write(package, "project/src").parent).digest == installed


def test_the_version_may_be_an_attribute_or_absent(source):
    assert identify(source("__version__ = '3'", folder="one").root).version == "3"
    assert identify(source(folder="another").root).version == ""
