import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_pytest_finds_every_test_file():
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-m", ""]
    listed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    files = [path for top in ("tests", "examples") for path in (ROOT / top).rglob("test_*.py")]
    assert len(files) > 50
    names = [path.relative_to(ROOT).as_posix() for path in files]
    assert [name for name in names if f"{name}::" not in listed] == []
