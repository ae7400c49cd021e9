"""Routes klog, `print` and `logging` to the log of the plugin that is running."""

import io
import sys
from _thread import allocate_lock
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, TextIO

from kubesched._runtime import log as _log

if TYPE_CHECKING:
    import logging

    from kubesched._runtime.runtime import Runtime

_DEBUGGER_MODULES = ("bdb", "cmd", "pdb")


class _Stream(io.TextIOBase):
    """Stands in for a standard stream. Only what a plugin writes is diverted."""

    encoding = "utf-8"

    def __init__(self, name: str) -> None:
        self.name = name
        self.original: TextIO = getattr(sys, name)

    def write(self, text: str) -> int:
        log = _log.current.get()
        if log is None or sys._getframe(1).f_globals.get("__name__") in _DEBUGGER_MODULES:
            return self.original.write(text)
        log.print(self.name, text)
        return len(text)

    def writable(self) -> bool:
        return True

    def flush(self) -> None:
        if sys.platform != "wasi" and not self.original.closed:
            self.original.flush()


@cache
def _handler(logging_module: Any) -> "logging.Handler":
    """Return the handler. `logging` is passed in, to keep it out of guests that do not use it."""

    def emit(record: "logging.LogRecord") -> None:
        log = _log.current.get()
        if log is not None:
            level = min(max(record.levelno // 10 - 2, _log.INFO), _log.FATAL)
            log.write(level, handler.format(record), {"logger": record.name})
        elif logging_module.root.handlers == [handler] and record.levelno >= logging_module.WARNING:
            logging_module.lastResort.handle(record)

    handler: Any = logging_module.Handler()
    handler.emit = emit
    return handler  # type: ignore[no-any-return]


def _divert() -> Callable[[], None]:
    """Divert the process's streams and root logger, and return a function that undoes it."""
    streams = _Stream("stdout"), _Stream("stderr")
    for stream in streams:
        setattr(sys, stream.name, stream)
    logging_module = sys.modules.get("logging")
    if logging_module:
        root, level = logging_module.root, logging_module.root.level
        root.addHandler(_handler(logging_module))
        if level == logging_module.WARNING:  # The default. logSeverity decides instead.
            root.setLevel(logging_module.INFO)

    def restore() -> None:
        for stream in streams:
            if getattr(sys, stream.name) is stream:
                setattr(sys, stream.name, stream.original)
        if logging_module:
            root.removeHandler(_handler(logging_module))
            root.setLevel(level)

    return restore


def install(runtime: "Runtime") -> None:
    """Divert output for good. A guest has the process to itself."""
    _log.current.set(runtime.log)
    _divert()


_lock = allocate_lock()
_undo: list[Callable[[], None]] = []
"""One entry for each open `diverted` block; only the first has anything to undo."""


@contextmanager
def diverted() -> Iterator[None]:
    """Keep the diversion in place, which makes each `captured` inside the block cheaper."""
    with _lock:
        _undo.append((lambda: None) if _undo else _divert())
    try:
        yield
    finally:
        with _lock:
            _undo.pop()()


@contextmanager
def captured(runtime: "Runtime") -> Iterator[None]:
    """Send the output of this thread to the runtime's log, for a native call."""
    token = _log.current.set(runtime.log)
    try:
        with diverted():
            yield
    finally:
        _log.current.reset(token)
