import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_pytest_finds_every_test_file():
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-m", ""]
    listed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    files = [path for top in ("tests", "examples") for path in (ROOT / top).rglob("test_*.py")]
    assert len(files) > 50
    names = [path.relative_to(ROOT).as_posix() for path in files]
    assert [name for name in names if f"{name}::" not in listed] == []


@pytest.mark.parametrize(
    ("needs", "status"), [("Go", 1), ("a checkout of kube-scheduler-wasm-extension in $X", 0)]
)
def test_an_unexpected_skip_fails_ci(tmp_path, needs, status):
    shutil.copy(ROOT / "conftest.py", tmp_path)
    (tmp_path / "test_it.py").write_text(f"import pytest\ndef test(): pytest.skip('needs {needs}')")
    env = {**os.environ, "KUBESCHED_NO_SKIPS": "1"}
    done = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, env=env, capture_output=True
    )
    assert done.returncode == status
