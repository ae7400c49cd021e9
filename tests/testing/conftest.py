import tempfile
import textwrap

import pytest

from kubesched.testing import Harness

HEADER = "import sys\nfrom datetime import timedelta\nfrom kubesched import *\n"


@pytest.fixture
def harness(tmp_path, monkeypatch):
    """Return a function that saves a plugin's source and loads it."""
    folder = tmp_path / "my plugins" / "seeded"
    folder.mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(folder.parent))

    def load(source, **options):
        (folder / "plugin.py").write_text(HEADER + textwrap.dedent(source), encoding="utf-8")
        return Harness(folder, **options)

    return load
