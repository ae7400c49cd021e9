import json
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def go():
    if path := shutil.which("go"):
        return path
    pytest.skip("needs the Go toolchain on PATH")


@pytest.fixture(scope="session")
def reference(go, tmp_path_factory):
    """Ask Kubernetes' Go modules: `reference(op, **args)` is the answer, or None for an error."""
    program = tmp_path_factory.mktemp("reference") / "reference.exe"
    subprocess.run(
        [go, "build", "-o", program], cwd=Path(__file__).parent / "reference", check=True
    )
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(op, **args):
            request = json.dumps({"op": op, "args": args}, separators=(",", ":"))
            process.stdin.write(request.encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline()).get("result")

        yield ask
