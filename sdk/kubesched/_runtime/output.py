"""Routes klog, `print` and `logging` to the log of the plugin that is running.

A plugin's module-level code already sees the diverted streams, so a handler that it makes there
keeps working in its hooks. Each record is logged once, however many handlers it passes.
"""

import io
import sys
from _thread import allocate_lock
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, TextIO

from kubesched._runtime import log as _log

if TYPE_CHECKING:
    import logging

    from kubesched._runtime.runtime import Runtime

_DEBUGGER_MODULES = ("bdb", "cmd", "pdb")
_LOGGED = "_kubesched_logged"

_importing = ContextVar("kubesched.importing", default=False)


class _Stream(io.TextIOBase):
    """Stands in for a standard stream. Only what a plugin writes is diverted."""

    encoding = "utf-8"

    def __init__(self, name: str) -> None:
        self.name = name
        self.original: TextIO = getattr(sys, name)
        self._errors = sys.stderr
        """For what cannot be logged. Standard output is the command's, and may be JSON."""

    def write(self, text: str) -> int:
        log, caller = _log.current.get(), sys._getframe(1)
        module = caller.f_globals.get("__name__")
        if log is None and sys.platform == "wasi":
            pass  # This is the build, and componentize-py fails after 10 KB of output.
        elif module in _DEBUGGER_MODULES:
            self.original.write(text)
        elif log is None:
            (self._errors if _importing.get() else self.original).write(text)
        elif module == "logging" and caller.f_code.co_name == "emit":
            _write_record(log, caller.f_locals["record"], text.removesuffix("\n"))
        else:
            log.print(self.name, text)
        return len(text)

    def writable(self) -> bool:
        return True

    def flush(self) -> None:
        if sys.platform != "wasi" and not self.original.closed:
            self.original.flush()

    def fileno(self) -> int:
        return self._errors.fileno()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._errors, name)  # Such as `buffer` and `reconfigure`.


def _write_record(log: _log.Log, record: "logging.LogRecord", text: str) -> None:
    if _LOGGED not in record.__dict__:
        record.__dict__[_LOGGED] = True
        level = min(max(record.levelno // 10 - 2, _log.INFO), _log.FATAL)
        log.write(level, text, {"logger": record.name})


@cache
def _handler(logging: Any) -> "logging.Handler":
    """Return the handler. `logging` is passed in, to keep it out of guests that do not use it."""

    def emit(record: Any) -> None:
        log = _log.current.get()
        if log is None:
            if logging.root.handlers == [handler] and record.levelno >= logging.WARNING:
                logging.lastResort.handle(record)
        elif _LOGGED not in record.__dict__:
            _write_record(log, record, handler.format(record))

    handler: Any = logging.Handler()
    handler.emit = emit
    configure = logging.basicConfig

    @wraps(configure)
    def basic_config(**settings: object) -> None:
        """It does nothing once there is a handler, so it is shown only the plugin's own."""
        root = logging.root
        in_plugin = _importing.get() or _log.current.get() is not None
        hidden = [each for each in root.handlers if in_plugin and each in _root.others]
        root.handlers = [each for each in root.handlers if each not in hidden]
        try:
            configure(**settings)
        finally:
            root.handlers += hidden

    logging.basicConfig = basic_config
    return handler  # type: ignore[no-any-return]


class RootLogger:
    """What one plugin has made of the root logger. Natively it shares that with other code."""

    def __init__(self) -> None:
        self.others: list[logging.Handler] = []
        """While attached: the handlers that are not the plugin's."""
        self._handlers: list[logging.Handler] = []
        self._level: int | None = None
        self._levels: tuple[int, int] | None = None
        """While attached: the level that was found, and the one that was set."""

    def attach(self) -> None:
        module = sys.modules.get("logging")
        if module is None or self._levels:
            return
        root, level = module.root, self._level
        if level is None:  # In place of Python's default, logSeverity decides.
            level = module.INFO if root.level == module.WARNING else root.level
        self._levels = root.level, level
        self.others = [*root.handlers, _handler(module)]
        root.handlers = [*self._handlers, *self.others]
        root.setLevel(level)

    def detach(self) -> None:
        if self._levels is None:
            return
        root, (found, level) = sys.modules["logging"].root, self._levels
        if root.level != level:
            self._level = root.level
        self._handlers = [each for each in root.handlers if each not in self.others]
        root.handlers, self.others, self._levels = self.others[:-1], [], None
        root.setLevel(found)


_root = RootLogger()
_lock = allocate_lock()
_undo: list[Callable[[], object]] = []
"""One entry for each open `diverted` block; only the first has anything to undo."""


def use(root: RootLogger) -> None:
    """Make this the root logger of plugin code, from now on."""
    global _root
    if root is not _root:
        with _lock:
            _root.detach()
            _root = root
            if _undo:
                root.attach()


def _divert() -> Callable[[], None]:
    """Divert the process's streams and root logger, and return a function that undoes it."""
    streams = _Stream("stdout"), _Stream("stderr")
    for stream in streams:
        setattr(sys, stream.name, stream)
    _root.attach()

    def restore() -> None:
        for stream in streams:
            if getattr(sys, stream.name) is stream:
                setattr(sys, stream.name, stream.original)
        _root.detach()

    return restore


def install(runtime: "Runtime") -> None:
    """Divert output for good. A guest has the process to itself."""
    _log.current.set(runtime.log)
    _divert()


# These two are classes because every call of a hook enters them, and a generator costs much more.
class diverted:
    """Keep the diversion in place, which makes each `captured` inside the block cheaper."""

    anywhere: Sized = _undo
    """Is true while a block is open, on any thread."""

    def __enter__(self) -> None:
        with _lock:
            _undo.append(bool if _undo else _divert())

    def __exit__(self, *_: object) -> None:
        with _lock:
            _undo.pop()()


class captured(diverted):
    """Send the output of this thread to a log, for a native call."""

    def __init__(self, log: _log.Log) -> None:
        self._log = log

    def __enter__(self) -> None:
        diverted.__enter__(self)
        self._token = _log.current.set(self._log)

    def __exit__(self, *_: object) -> None:
        _log.current.reset(self._token)
        diverted.__exit__(self)


@contextmanager
def importing() -> Iterator[None]:
    """Run module-level code. There is no log yet, so its output goes to standard error."""
    if sys.platform != "wasi":  # A guest attaches to it if the plugin imports it.
        import logging  # noqa: F401
    token = _importing.set(True)
    try:
        with diverted():
            yield
    finally:
        _importing.reset(token)
