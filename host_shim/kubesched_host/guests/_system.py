"""An instance's clocks, randomness and output. The first two are this process's own."""

import os
import time

from kubesched_host.host import HostPanic

WALL_RESOLUTION, MONOTONIC_RESOLUTION = 1000, 1
ENVIRONMENT = ("KUBESCHED_REAL_SYSTEM=1",)
"""Tells a core module that it may trust the date and the random bytes. Upstream's are fake."""

_MAX_OUTPUT = 1 << 16


class System:
    def __init__(self, timeout: float = 0) -> None:
        self._timeout = timeout
        self.output = bytearray()
        """The start of what the current call wrote to standard output and standard error."""

    def wall_time(self) -> int:
        return time.time_ns()

    def monotonic_time(self) -> int:
        return time.monotonic_ns()

    def sleep(self, nanoseconds: int) -> None:
        """The time limit cannot stop a sleep, so one that would outlast it fails at once."""
        seconds, limit = max(nanoseconds, 0) / 10**9, self._timeout
        if 0 < limit < seconds:
            problem = f"would sleep for {round(seconds, 1):g} s, past the limit of {limit:g} s"
            raise HostPanic(f"{problem}; sleep less, or raise --timeout")
        time.sleep(seconds)

    def random(self, size: int) -> bytes:
        return os.urandom(size)

    def write(self, data: bytes) -> None:
        self.output += data[: _MAX_OUTPUT - len(self.output)]

    def with_output(self, problem: str) -> str:
        """Put the guest's last words before the problem, as the real host does."""
        output = self.output.decode(errors="replace").strip()
        return f"{output}\n{problem}" if output else problem
