"""Tests from the manual and the examples pass under `pytest --real-scheduler` too."""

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


def test_a_pods_place_in_the_queue_is_read_from_its_condition(tmp_path):
    for name in ("etcd", "kube-apiserver", "kube-scheduler"):
        program(name)
    project = shutil.copytree(examples.FOLDER / "backfill", tmp_path / "project")
    (project / "pyproject.toml").touch()
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'own'}"]
    command += ["--real-scheduler", "-k", "waits_for_a_pod_without_a_limit"]
    done = subprocess.run(command, cwd=project, capture_output=True, encoding="utf-8")
    assert "1 passed" in done.stdout, done.stdout + done.stderr
