"""Makes Python's own date virtual while a plugin's code runs.

The shim reads the date from Python too, so a built plugin sees the same one.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime, timedelta, timezone
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    import time_machine

_EPOCH = datetime(1969, 12, 31, 23, tzinfo=timezone(timedelta(hours=-1)))
"""Not written in UTC, which time-machine would make the local time zone."""

REAL_TIME: AbstractContextManager[object] = nullcontext()


class StoppedAt:
    """A context, which may be entered many times, in which the date is this Unix time."""

    _held: ClassVar["time_machine.Traveller | None"] = None
    _held_at: ClassVar[timedelta] = timedelta()

    def __init__(self, now: float) -> None:
        # A float would fall a few nanoseconds short of some moments that a plugin asked for.
        self._at = timedelta(seconds=now)

    def __enter__(self) -> None:
        if StoppedAt._held is None:
            self._travel.start()
        elif StoppedAt._held_at is not self._at:
            StoppedAt._held.shift(self._at - StoppedAt._held_at)
            StoppedAt._held_at = self._at

    def __exit__(self, *_: object) -> None:
        if StoppedAt._held is None:
            self._travel.stop()

    @classmethod
    @contextmanager
    def held(cls) -> Iterator[None]:
        """Leave the date virtual between calls too, which makes each of them cheaper."""
        with _travel(cls._held_at) as cls._held:
            try:
                yield
            finally:
                cls._held = None

    @cached_property
    def _travel(self) -> "time_machine.travel":
        return _travel(self._at)


def _travel(at: timedelta) -> "time_machine.travel":
    import time_machine  # It imports pytest, which `serve` and `run` can spare.

    return time_machine.travel(_EPOCH + at, tick=False)
