"""Compiles the scanner for the guest. Its output is committed, so users need no compiler."""

import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).with_name("module.c")
COMMITTED = SOURCE.parents[1] / "kubesched_build" / "_kubesched_scanner.cpython-314-wasm32-wasi.so"

_COMPILE = (
    "cc -target wasm32-freestanding -mcpu=mvp+mutable_globals+sign_ext+bulk_memory"
    " -O2 -g0 -fPIC -fvisibility=default -nostdlib -Wall -Werror -c"
)
_LINK = "wasm-ld --shared --experimental-pic --unresolved-symbols=import-dynamic --strip-debug"


def zig(command: str, source: Path, output: Path) -> None:
    arguments = [*command.split(), str(source), "-o", str(output)]
    subprocess.run([sys.executable, "-m", "ziglang", *arguments], check=True)


def compile_for_guest() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        compiled, linked = Path(folder, "scanner.o"), Path(folder, COMMITTED.name)
        zig(_COMPILE, SOURCE, compiled)
        zig(_LINK, compiled, linked)
        return linked.read_bytes()


if __name__ == "__main__":
    COMMITTED.write_bytes(compile_for_guest())
