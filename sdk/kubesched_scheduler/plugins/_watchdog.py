"""Ends a native call that passes its limits, on any thread and any system.

One thread looks at the running calls a few times a second, and raises an exception inside one
that is over a limit. A call costs only an entry in a dictionary. Python delivers the exception
between bytecodes, so a call blocked in C is reported through `Limits.on_stuck` instead.
"""

import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FrameType
from typing import TypeVar

import psutil

from kubesched_host.guests._base import Fault
from kubesched_host.limits import Limits
from kubesched_scheduler.collector import collector_paused

T = TypeVar("T")

_TICK = 0.02
_STUCK_AFTER = 2.0
_DEBUGGERS = frozenset({"bdb", "pdb"})
_OUR_PACKAGES = frozenset({"kubesched", "kubesched_host", "kubesched_scheduler"})


class Interrupted(BaseException):
    """Not an Exception, so that a plugin's `except Exception` lets it through."""


class _Watch:
    # Class attributes, so that a call that no tick sees pays for none of them.
    elapsed = 0.0
    memory: int | None = None
    breach: str | None = None
    ignored = 0.0
    debugged = False
    reached: object = None

    def __init__(self, limits: Limits, progress: Callable[[], object]) -> None:
        self.limits, self.progress = limits, progress

    def passed_limit(self, seconds: float, memory: int) -> str | None:
        """Count one tick, and return the message of a limit that the call is now over."""
        reached = self.progress()
        if self.memory is None or reached != self.reached:
            self.memory, self.elapsed, self.reached = memory, 0.0, reached
            return None
        self.elapsed += seconds
        if memory - self.memory > self.limits.memory:
            return self.limits.over_memory
        return self.limits.over_time if 0 < self.limits.timeout <= self.elapsed else None


_running: dict[int, _Watch] = {}
_lock = threading.Lock()


def watched(
    work: Callable[[], T], limits: Limits, progress: Callable[[], object] = lambda: None
) -> T:
    """Return `work()`, or raise Fault if it passed a limit.

    The limits begin anew whenever `progress()`, which another thread calls, has changed.
    """
    _start_patrol()
    thread, watch = threading.get_ident(), _Watch(limits, progress)
    try:
        try:
            _running[thread] = watch
            result = work()
        finally:
            _leave(thread)
    except BaseException:
        # The interruption may have landed in the first attempt to leave.
        _leave(thread)
        if watch.breach is None:
            raise
    if watch.breach is not None:
        raise Fault(watch.breach)
    return result


def _leave(thread: int) -> None:
    with _lock:
        _running.pop(thread, None)


@cache
def _start_patrol() -> None:
    threading.Thread(target=_patrol, name="kubesched-watchdog", daemon=True).start()


def _patrol() -> None:
    process = psutil.Process()
    while True:
        before = time.monotonic()
        time.sleep(_TICK)
        # A longer gap means that the process was suspended.
        passed = min(time.monotonic() - before, 1.0)
        for thread, watch in _running.copy().items():
            _check(thread, watch, passed, process.memory_info().rss)


def _check(thread: int, watch: _Watch, passed: float, memory: int) -> None:
    breach = watch.breach or watch.passed_limit(passed, memory)
    if breach is None or watch.debugged:
        return
    if watch.breach is None:
        frames = _frames_of(thread)
        watch.debugged = _debugging(frames)
        if watch.debugged:
            return
        breach += _place(frames)
    with _lock:
        if _running.get(thread) is not watch:
            return
        watch.breach = breach
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread), ctypes.py_object(Interrupted)
        )
    watch.ignored += passed
    on_stuck = watch.limits.on_stuck
    if on_stuck and watch.ignored - passed < _STUCK_AFTER <= watch.ignored:
        on_stuck(breach)


@collector_paused()
def _frames_of(thread: int) -> list[FrameType]:
    """Return another thread's frames, innermost first. Only a call over its limit is read.

    In Python 3.11, making a frame object can start a collection, whose callbacks let that thread
    run on and free the frame, and then the process crashes.
    """
    frame = sys._current_frames().get(thread)
    return [frame for frame, _ in traceback.walk_stack(frame)] if frame else []


def _debugging(frames: list[FrameType]) -> bool:
    """Tell a debugger from coverage, which also traces. pydevd serves PyCharm and VS Code."""
    if "pydevd" in sys.modules:
        return True
    if sys.version_info >= (3, 12) and sys.monitoring.get_tool(sys.monitoring.DEBUGGER_ID):
        return True
    return any(
        frame.f_globals.get("__name__") in _DEBUGGERS
        or getattr(frame.f_trace, "__module__", None) in _DEBUGGERS
        for frame in frames
    )


def _place(frames: list[FrameType]) -> str:
    """Name the innermost line that is neither ours nor the standard library's."""
    for frame in frames:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in _OUR_PACKAGES and package not in sys.stdlib_module_names:
            return f" (at {Path(frame.f_code.co_filename).name}:{frame.f_lineno})"
    return ""
