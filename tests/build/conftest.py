import sys
import textwrap

import pytest

from kubesched_build.guest.loader import own_modules
from kubesched_build.source import PluginSource

_FILTER = """

from kubesched import FilterPlugin

class Plugin(FilterPlugin):
    def filter(self, state, pod, node_info):
        return None
"""


@pytest.fixture
def write(tmp_path):
    """Write files, given by relative path, under a folder of the test's own."""

    def write(files, folder="my plugin"):
        for name, content in files.items():
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = textwrap.dedent(content).lstrip("\n").encode()
            path.write_bytes(content)
        return tmp_path / folder

    return write


@pytest.fixture
def source(write):
    """Make a plugin whose `plugin.py` is `code` and then a filter that does nothing."""

    def source(code="", files=None, folder="my plugin"):
        main = textwrap.dedent(code) + _FILTER
        return PluginSource.find(write({"plugin.py": main, **(files or {})}, folder))

    return source


@pytest.fixture
def install(write, monkeypatch):
    """Put files on the import path, as pip would."""
    return lambda files: monkeypatch.syspath_prepend(write(files, "site-packages"))


@pytest.fixture(autouse=True)
def _forget_installed(tmp_path):
    """What a test has installed, the next must not find already imported."""
    yield
    own_modules(str(tmp_path / "no plugin")).activate()
    for name, module in sys.modules.copy().items():
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
