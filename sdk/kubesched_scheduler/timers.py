"""Timers for a native call that keeps the GIL, when no other Python thread can run.

They count processor time, so neither a suspended process nor a breakpoint sets one off. Windows
has none, and a signal that a profiler has taken is left to it.
"""

import atexit
import faulthandler
import os
import signal
import sys
import threading
from collections.abc import Callable
from functools import cache
from types import FrameType

_NUDGE_SECONDS = 0.02


@cache
def kept_stderr() -> int:
    """Return a copy of standard error as it was at the first call, before anything captured it."""
    return os.dup(2)


class Nudge:
    """Runs a function on the main thread, again and again until it returns False.

    A regex match and long arithmetic run signal handlers, and any Python code hands on the GIL.
    """

    def __init__(self, function: Callable[[FrameType | None], bool]) -> None:
        self._function = function
        self._installed = self._pending = False

    def start(self) -> None:
        if sys.platform != "win32" and not self._pending and (self._installed or self._install()):
            self._pending = True
            signal.setitimer(signal.ITIMER_VIRTUAL, _NUDGE_SECONDS, _NUDGE_SECONDS)

    if sys.platform != "win32":

        def _install(self) -> bool:
            on_main = threading.current_thread() is threading.main_thread()
            if on_main and signal.getsignal(signal.SIGVTALRM) == signal.SIG_DFL:
                signal.signal(signal.SIGVTALRM, self._handle)
                signal.siginterrupt(signal.SIGVTALRM, False)
                # Python drops its handlers as it exits, and the signal would then be fatal.
                atexit.register(signal.setitimer, signal.ITIMER_VIRTUAL, 0)
                os.register_at_fork(after_in_child=lambda: setattr(self, "_pending", False))
                self._installed = True
            return self._installed

        def _handle(self, _number: int, frame: FrameType | None) -> None:
            if not self._function(frame):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
                self._pending = False


def end_process_after(seconds: float) -> None:
    """Print the stack and end the process, unless called again in time. 0 is never."""
    if sys.platform != "win32" and _prints_at_the_end():
        signal.setitimer(signal.ITIMER_PROF, seconds)


if sys.platform != "win32":

    @cache
    def _prints_at_the_end() -> bool:
        free = signal.getsignal(signal.SIGPROF) == signal.SIG_DFL
        if free:
            faulthandler.register(signal.SIGPROF, kept_stderr(), all_threads=False, chain=True)
        return free
