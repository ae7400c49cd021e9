"""Runs the processes of a build, so that none of them, and none of their files, outlives it."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from kubesched_build import limits
from kubesched_build.source import PluginSource

_ENDING = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
_POLL_SECONDS = 0.1


class Finished(NamedTuple):
    status: int
    output: str


def run_importer(
    source: PluginSource,
    arguments: list[str],
    *,
    scratch: Path,
    cwd: Path,
    env: dict[str, str],
    begun: Path | None = None,
) -> Finished:
    """Run a Python process that imports the plugin, within the time allowed. `env` is added.

    Its temporary files go in `scratch`, for the caller to delete. A process that has slow work of
    its own to do first creates the file `begun` afterwards, and the time counts from then.
    """
    temporary, output = scratch / "temporary", scratch / "output"
    temporary.mkdir()
    with output.open("wb") as file:
        process = subprocess.Popen(
            [sys.executable, "-P", *arguments],
            cwd=cwd,
            env={**os.environ, "TMPDIR": str(temporary), **env},
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
        )
    try:
        while begun and not begun.exists() and process.poll() is None:
            time.sleep(_POLL_SECONDS)
        status = process.wait(limits.IMPORT_SECONDS)
    except subprocess.TimeoutExpired:
        raise source.error(
            source.file,
            None,
            f"importing it took over {limits.IMPORT_SECONDS} seconds\n"
            "Look for an endless loop in module-level code.",
        ) from None
    finally:
        if process.poll() is None:
            kill_children(process.pid)
            process.kill()
            process.wait()
    return Finished(status, output.read_text("utf-8", "replace").strip())


def kill_children(pid: int) -> None:
    """End what module-level code has started."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()


class _Ended(BaseException):
    pass


@contextmanager
def tidy_on_signal() -> Iterator[None]:
    """Let a signal that would end Python on the spot unwind the block first."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [each for each in _ENDING if is_main and signal.getsignal(each) == signal.SIG_DFL]
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise _Ended

    for number in numbers:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
