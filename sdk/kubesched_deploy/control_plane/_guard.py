"""Cleans up after this process, even if it is killed with SIGKILL.

A guard is a shell that reads from a pipe to which only this process can write. However this
process ends, the system closes the pipe, and the shell then runs its command. Windows has no such
shell, so there are no guards there.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# A process group that loses its parent while a member is suspended is sent SIGHUP.
_WAIT = 'trap "" HUP INT TERM; read _'


class Guard:
    """Runs a shell command when it is released or this process ends, in its own process group."""

    def __init__(self, command: str, *arguments: str) -> None:
        self._shell = None
        if os.name == "posix":
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", f"{_WAIT}; {command}", "kubesched-guard", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"PATH": os.defpath + os.pathsep + os.environ.get("PATH", "")},
                process_group=0,
            )

    @property
    def process_group(self) -> int | None:
        return self._shell.pid if self._shell else None

    def release(self) -> None:
        """Have the command run now, and wait for it."""
        if self._shell and self._shell.stdin:
            self._shell.stdin.close()
            self._shell.wait()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a new temporary folder, which is removed however this process ends."""
    with tempfile.TemporaryDirectory(prefix="kubesched-") as name:
        # The first attempt can fail while a program that is being killed still writes there.
        guard = Guard('rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }', name)
        try:
            yield Path(name)
        finally:
            guard.release()
