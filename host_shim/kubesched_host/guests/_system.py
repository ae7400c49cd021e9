"""The clock, randomness and output that wazero gives each instance by default."""

from collections import deque
from functools import cache
from importlib import resources

_EPOCH = 1_640_995_200 * 10**9
_STEP = 10**6
WALL_RESOLUTION, MONOTONIC_RESOLUTION = 1000, 1

# Go's math/rand is the lagged Fibonacci generator x[n] = x[n-607] + x[n-273], and its Read takes
# the low 7 bytes of each x. So the stream's first 607 words determine the rest.
_LONG_LAG, _SHORT_LAG, _WORD = 607, 273, 7

_MAX_OUTPUT = 1 << 16


@cache
def _first_random_bytes() -> bytes:
    lines = resources.files(__package__).joinpath("random_stream.txt").read_text("ascii")
    return bytes.fromhex("".join(line for line in lines.splitlines() if line[0] != "#"))


class System:
    """Each clock advances 1 ms when read, and at no other time: sleeping returns at once."""

    def __init__(self) -> None:
        self._wall = _EPOCH - _STEP
        self._monotonic = -_STEP
        self._words: deque[int] = deque(maxlen=_LONG_LAG)
        self._unread = bytearray()
        self.output = bytearray()
        """The start of what the current call wrote to standard output and standard error."""

    def wall_time(self) -> int:
        self._wall += _STEP
        return self._wall

    def monotonic_time(self) -> int:
        self._monotonic += _STEP
        return self._monotonic

    def random(self, size: int) -> bytes:
        words, unread = self._words, self._unread
        if not words:
            unread += _first_random_bytes()
            starts = range(0, len(unread), _WORD)
            words.extend(int.from_bytes(unread[at : at + _WORD], "little") for at in starts)
        while len(unread) < size:
            words.append((words[0] + words[-_SHORT_LAG]) % (1 << 8 * _WORD))
            unread += words[-1].to_bytes(_WORD, "little")
        taken = bytes(unread[:size])
        del unread[:size]
        return taken

    def write(self, data: bytes) -> None:
        self.output += data[: _MAX_OUTPUT - len(self.output)]

    def with_output(self, problem: str) -> str:
        """Put the guest's last words before the problem, as the real host does."""
        output = self.output.decode(errors="replace").strip()
        return f"{output}\n{problem}" if output else problem
