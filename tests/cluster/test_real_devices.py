"""One test of a plugin with devices passes offline and under `pytest --real-scheduler`."""

import shutil
import subprocess
import sys

import pytest

from support import documents, examples
from support.cluster import program

pytestmark = pytest.mark.cluster


def test_the_manuals_test_of_devices_passes_for_real(tmp_path):
    for name in ("etcd", "kube-apiserver", "kube-scheduler"):
        program(name)
    [block] = (each for each in documents.blocks("stock.md") if each.language == "python")
    shutil.copy(examples.FOLDER / "gang" / "plugin.py", tmp_path)
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / "test_devices.py").write_text(block.text, encoding="utf-8")
    for flags in [], ["--real-scheduler"]:
        command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'own'}", *flags]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert "1 passed" in done.stdout, done.stdout + done.stderr
