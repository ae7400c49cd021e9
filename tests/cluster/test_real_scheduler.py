"""`pytest --real-scheduler`, as a plugin's author runs it, on the project in `twin/`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.cluster import program

pytestmark = pytest.mark.cluster

TWIN = Path(__file__).parent / "twin"


@pytest.mark.parametrize("flags", [[], ["--real-scheduler"]], ids=["offline", "real"])
def test_the_same_tests_pass_offline_and_for_real(tmp_path, flags):
    for name in ("etcd", "kube-apiserver", "kube-scheduler"):
        program(name)
    project = shutil.copytree(TWIN, tmp_path / "project")
    (project / "pyproject.toml").touch()
    (scratch := tmp_path / "scratch").mkdir()
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            f"--basetemp={tmp_path / 'own'}",
            "checks.py",
            *flags,
        ],
        cwd=project,
        env=os.environ | {"TMPDIR": str(scratch)},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert bool(re.search(r"\d+ skipped", done.stdout)) == (not flags)
    assert list(scratch.iterdir()) == []
