"""Child processes that log to a file, know of no other cluster, and leave nothing running."""

import os
import shutil
import socket
import subprocess
import sys
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self, TypeVar

import psutil

from kubesched._internal import InputError, KubeschedError
from kubesched_deploy.control_plane._guard import Guard

T = TypeVar("T")

LOOPBACK = "127.0.0.1"
PATIENCE = 180
"""Seconds to wait for anything. A wasm scheduler compiles each guest before it starts."""

_INSTALL = (
    "For etcd, run: conda install -c conda-forge etcd\n"
    'For the rest, with your cluster\'s VERSION: export PATH="$(kubesched servers VERSION):$PATH"'
)
_FOREIGN = ("KUBECONFIG", "KUBERNETES_", "ETCD_")
_LOG_END = 6000


class Exited(KubeschedError):
    """A process ended, or never got there, while it was awaited. Has the end of its log."""


def require(*programs: str) -> None:
    if missing := [name for name in programs if shutil.which(name) is None]:
        raise InputError(f"needs {', '.join(missing)} on PATH\n{_INSTALL}")


def reserve_port(owner: object) -> int:
    """Return a loopback port for a program to listen on, and keep it while `owner` lives.

    A port that is merely free may go to any new connection while the program starts or restarts.
    Linux hands out no port to which a socket is bound, yet lets one listener share it.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((LOOPBACK, 0))
    port: int = holder.getsockname()[1]
    release = weakref.finalize(owner, holder.close)
    if sys.platform != "linux":
        release()
    return port


class Process:
    """Killed, with its own children, when its `with` block ends or this process does."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        name: str = "",
        cwd: Path | None = None,
        **variables: str,
    ) -> None:
        self._name = name or Path(command[0]).name
        self._log = log
        env = {key: value for key, value in os.environ.items() if not key.startswith(_FOREIGN)}
        env = variables | env
        # What is killed cannot tidy up, so its state and temporary files go beside the log.
        env["TMPDIR"] = env["XDG_STATE_HOME"] = str(log.parent)
        for key in ("NO_PROXY", "no_proxy"):
            env[key] = ",".join(filter(None, (LOOPBACK, env.get(key) or env.get(key.swapcase()))))
        # The program joins the guard's process group, all of which the guard kills.
        self._guard = Guard("kill -s KILL 0")
        with ExitStack() as on_failure, log.open("ab") as output:
            on_failure.callback(self._guard.release)
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=env,
                cwd=cwd,
                process_group=self._guard.process_group,
            )
            on_failure.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def pid(self) -> int:
        return self._child.pid

    def kill(self) -> None:
        if self._child.poll() is None:
            descendants = psutil.Process(self.pid).children(recursive=True)
            self._child.kill()
            for descendant in descendants:
                with suppress(psutil.NoSuchProcess):
                    descendant.kill()
            self._child.wait()
        self._guard.release()

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Keep the program from running for the length of a `with` block."""
        self.check()
        process = psutil.Process(self.pid)
        process.suspend()
        try:
            yield
        finally:
            process.resume()

    def output(self) -> str:
        return self._log.read_text(encoding="utf-8", errors="replace")

    def check(self) -> None:
        if self._child.poll() is not None:
            raise self._failure("stopped")

    def wait_for(self, condition: Callable[[], T | None], what: str) -> T:
        """Return the first true value of `condition()`, provided that the process stays up."""
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            self.check()
            if time.monotonic() > deadline:
                raise self._failure(f"runs, but {PATIENCE} s passed in waiting for {what}")
            time.sleep(0.1)
        return value

    def _failure(self, problem: str) -> Exited:
        return Exited(f"{self._name} {problem}. Its log ends:\n{self.output()[-_LOG_END:].strip()}")
