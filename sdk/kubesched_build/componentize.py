"""Runs componentize-py on staged files."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from kubesched._internal import ToolchainError
from kubesched_build import stage
from kubesched_build.guest import snapshot
from kubesched_build.process import Finished, run_importer
from kubesched_build.source import PluginSource

_RUN = "import sys, componentize_py; sys.exit(componentize_py.script())"
_OUTPUT = "component.wasm"
_ARGUMENTS = (
    *("--wit-path", stage.WIT, "componentize"),
    *("--python-path", stage.PLUGIN, "--python-path", stage.LIBRARY),
    *("--output", _OUTPUT, "kubesched_build.guest.entry"),
)
_LINES_SHOWN = 12


class Snapshot(NamedTuple):
    component: bytes
    modules: tuple[str, ...]
    python: str


def componentize(source: PluginSource, files: stage.Files, *, watching: bool = False) -> Snapshot:
    with tempfile.TemporaryDirectory(prefix="kubesched-") as name:
        folder = Path(name)
        stage.write(files, folder)
        process = _run(source, folder, "watching-plugin" if watching else "plugin")
        report_file = folder / stage.LIBRARY / snapshot.REPORT
        report = json.loads(report_file.read_bytes()) if report_file.exists() else {}
        if "error" in report:
            raise source.error(report["file"], report["line"], report["error"])
        if process.status or not report:
            lines = process.output.splitlines()[-_LINES_SHOWN:]
            title = f"componentize-py failed on {source.name} (status {process.status}):"
            raise ToolchainError("\n  ".join([title, *lines]))
        return Snapshot((folder / _OUTPUT).read_bytes(), tuple(report["modules"]), report["python"])


def _run(source: PluginSource, folder: Path, world: str) -> Finished:
    # It mounts the active environment's site-packages, so it is shown an empty one.
    environment = folder / "environment"
    (environment / "lib" / "site-packages").mkdir(parents=True)
    return run_importer(
        source,
        ["-c", _RUN, "--world", world, *_ARGUMENTS],
        scratch=folder,
        cwd=folder,
        env={"VIRTUAL_ENV": str(environment), "RUST_BACKTRACE": "0"},
        # componentize-py first compiles CPython, which takes minutes on a busy machine.
        begun=folder / stage.LIBRARY / snapshot.REPORT,
    )
