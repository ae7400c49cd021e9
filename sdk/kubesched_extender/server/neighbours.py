"""What this host's servers of one plugin and one cluster tell each other, and their successors.

Each server keeps a small file that says when a scheduler last called it. The Lease cannot say that:
it names the leader's host, and not which of the host's schedulers leads.
"""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec
import platformdirs
import psutil

from kubesched_extender.shared import log

_KEPT_SECONDS = 24 * 3600
"""A stopped server's scheduler may still win an election, so its record outlasts it."""
_RENEW_SECONDS = 3600


class Program(msgspec.Struct, frozen=True):
    """A process of this host. Its start tells it from a later one with the same id."""

    pid: int
    started: float

    @classmethod
    def of(cls, pid: int) -> Self | None:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                # Since the boot, which unlike the date stays the same when the clock is set.
                return cls(pid, process.create_time() - psutil.boot_time())
        return None

    @classmethod
    def connected_from(cls, peer: tuple[str, int]) -> Self | None:
        """Return the process at the other end of a connection, if this user can see it."""
        with suppress(psutil.Error, OSError):
            for each in psutil.net_connections("tcp"):
                if each.pid and tuple(each.laddr) == peer:
                    return cls.of(each.pid)
        return None

    @property
    def running(self) -> bool:
        now = self.of(self.pid)
        return now is not None and abs(now.started - self.started) < 1


class Calls(msgspec.Struct, frozen=True):
    """What one server knows of its scheduler."""

    port: int = 0
    server: Program | None = None
    names: frozenset[str] = frozenset()
    """The scheduler's profiles."""
    last: float = 0
    """When the scheduler last called, in Unix time."""
    scheduler: Program | None = None

    @property
    def serving(self) -> bool:
        return bool(self.server and self.server.running)


class Neighbours:
    def __init__(self, cluster: str, plugin: str) -> None:
        self._folder = platformdirs.user_state_path("kubesched") / "servers"
        self._prefix = hashlib.sha256(f"{cluster} {plugin}".encode()).hexdigest()[:16]
        self._written: Calls | None = None
        self._renew_at = 0.0
        with suppress(OSError):
            for path in self._folder.iterdir():
                if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    calls = _read(path)
                    if not (calls and calls.serving):
                        path.unlink()

    def read(self) -> list[Calls]:
        """Return the record of each port, whether or not its server still runs."""
        with suppress(OSError):
            return list(filter(None, map(_read, self._folder.glob(f"{self._prefix}-*.json"))))
        return []

    def write(self, calls: Calls) -> None:
        if calls == self._written and time.time() < self._renew_at:
            return
        self._renew_at = time.time() + _RENEW_SECONDS
        path = self._folder / f"{self._prefix}-{calls.port}.json"
        draft, self._written = path.with_suffix(f".{os.getpid()}"), calls
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(msgspec.json.encode(calls))
            draft.replace(path)
        except OSError as error:
            log.warn_once(
                f"{self._folder}: {error.strerror}; after a restart the server will wait for its"
                " scheduler to call again. Set XDG_STATE_HOME to a folder that it may write to"
            )


def _read(path: Path) -> Calls | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=Calls)
    return None
