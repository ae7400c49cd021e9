"""Ends a native call that passes its limits, on any thread and any system.

One thread looks at the running calls a few times a second, and raises an exception inside one
that is over a limit. Python delivers the exception between bytecodes, so C code needs more:

- If it keeps the GIL and runs signal handlers, as a regex does, a timer's handler lets it in.
- If it waits, the call is reported through `Limits.on_stuck`.
- If it keeps the GIL and runs nothing, another timer prints the stack and ends the process.
"""

import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any, TypeVar

import psutil

from kubesched._internal import scoring
from kubesched_host.guests._base import Fault
from kubesched_host.limits import Limits
from kubesched_scheduler import timers
from kubesched_scheduler.collector import collector_paused

T = TypeVar("T")

_TICK = 0.02
_LONGEST = 10**8
"""The most seconds that every system's timer takes."""
_STUBBORN_AFTER = 0.1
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
    renewals = 0
    tracer: tuple[Any] | None = None
    """The thread's own trace function, once ours has taken its place."""

    def __init__(self, limits: Limits, progress: Callable[[], object]) -> None:
        self.limits, self.progress = limits, progress

    def passed_limit(self, seconds: float, memory: int) -> str | None:
        """Count one tick, and return the message of a limit that the call is now over."""
        reached = self.progress(), self.renewals
        if self.memory is None or reached != self.reached:
            self.memory, self.elapsed, self.reached = memory, 0.0, reached
            return None
        self.elapsed += seconds
        if memory - self.memory > self.limits.memory:
            return self.limits.over_memory
        return self.limits.over_time if 0 < self.limits.timeout <= self.elapsed else None


_running: dict[int, _Watch] = {}
_lock = threading.Lock()


class _End:
    """The timer that ends the process."""

    is_set = False
    is_held = False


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
            with _lock:
                _running[thread] = watch
                if not (_End.is_held and _End.is_set):
                    _put_off_the_end(watch)
            _nudge.start()
            result = work()
        finally:
            _leave(thread)
    except BaseException:
        # The interruption may have landed in the first attempt to leave.
        _leave(thread)
        if watch.breach is None:
            raise
    if watch.breach is not None:
        if watch.tracer:
            sys.settrace(*watch.tracer)
        raise Fault(watch.breach)
    return result


def _leave(thread: int) -> None:
    with _lock:
        _running.pop(thread, None)
        if not _End.is_held:
            _call_off_the_end()


@contextmanager
def timer_held() -> Iterator[None]:
    """Leave it to the patrol to stop the timer, which saves two system calls for each hook."""
    _End.is_held = True
    try:
        yield
    finally:
        _End.is_held = False
        _leave(threading.get_ident())


def _call_off_the_end() -> None:
    if _End.is_set and not (_running and any(x.limits.timeout for x in _running.values())):
        _End.is_set = False
        timers.end_process_after(0)


def _put_off_the_end(watch: _Watch) -> None:
    # pydevd stops the patrol too at a breakpoint, and uses the processor while it waits.
    if watch.limits.timeout and "pydevd" not in sys.modules:
        _End.is_set = True
        timers.end_process_after(min(watch.limits.timeout, _LONGEST) + _STUCK_AFTER + 1)


def _renew() -> None:
    if watch := _running.get(threading.get_ident()):
        watch.renewals += 1


scoring.renew = _renew


def _on_main_thread(running: FrameType | None) -> bool:
    """Have a call that catches its interruption raise another as it enters the handler."""
    watch = _running.get(threading.get_ident())
    if watch and running and watch.ignored >= _STUBBORN_AFTER:
        watch.tracer = watch.tracer or (sys.gettrace(),)
        for frame, _ in traceback.walk_stack(running):
            if frame.f_code is watched.__code__:
                break
            if _is_authors(frame):
                frame.f_trace = _await_exception
        sys.settrace(lambda *_: None)
    return bool(_running)


def _await_exception(_frame: FrameType, event: str, _argument: object) -> Any:
    return _interrupt if event == "exception" else _await_exception


def _interrupt(_frame: FrameType, event: str, _argument: object) -> None:
    if event == "line":
        raise Interrupted


_nudge = timers.Nudge(_on_main_thread)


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
        with _lock:
            _call_off_the_end()
        for thread, watch in _running.copy().items():
            _check(thread, watch, passed, process.memory_info().rss)


def _check(thread: int, watch: _Watch, passed: float, memory: int) -> None:
    breach = watch.breach or watch.passed_limit(passed, memory)
    if breach is None or watch.debugged:
        with _lock:
            if _running.get(thread) is watch:
                _put_off_the_end(watch)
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


def _is_authors(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package not in _OUR_PACKAGES and package not in sys.stdlib_module_names


def _place(frames: list[FrameType]) -> str:
    """Name the innermost line that is neither ours nor the standard library's."""
    for frame in filter(_is_authors, frames):
        return f" (at {Path(frame.f_code.co_filename).name}:{frame.f_lineno})"
    return ""
