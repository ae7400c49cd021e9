"""Makes Python's own date virtual while a plugin's code runs, and at no other time.

The shim reads the date from Python too, so a built plugin sees the same one.
"""

from contextlib import AbstractContextManager, nullcontext
from datetime import datetime, timedelta, timezone

_EPOCH = datetime(1969, 12, 31, 23, tzinfo=timezone(timedelta(hours=-1)))
"""Not written in UTC, which time-machine would make the local time zone."""

REAL_TIME: AbstractContextManager[object] = nullcontext()


def stopped_at(now: float) -> AbstractContextManager[object]:
    """Return a context, which may be entered many times, in which the date is this Unix time."""
    import time_machine  # It imports pytest, which `serve` and `run` can spare.

    # A float would fall a few nanoseconds short of some moments that a plugin asked for.
    return time_machine.travel(_EPOCH + timedelta(seconds=now), tick=False)
