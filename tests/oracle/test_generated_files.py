import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.go

GENERATOR = Path(__file__).parents[2] / "sdk" / "schema" / "generate.py"


def test_schema_and_types_are_up_to_date(go):
    pytest.importorskip("ruff", reason="the generator needs ruff")
    result = subprocess.run([sys.executable, GENERATOR, "--check"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
