"""Describes a plugin's exception, in the same words natively and in wasm.

The `traceback` module is not used: it imports much of the standard library late, and its text
differs between Python versions.
"""

import linecache
import sys
from typing import NamedTuple

_LONGEST_MESSAGE = 1000
_MOST_FRAMES = 20


class ContractError(Exception):
    """A hook returned what it may not. The message is the whole reason."""


class _Frame(NamedTuple):
    path: str
    line: int
    function: str
    shown_path: str
    own: bool
    """Whether the file is the plugin's, and not a library's."""


def folder_of(plugin_class: type) -> str:
    """Return the folder of the class's module, with a final slash."""
    file = getattr(sys.modules.get(plugin_class.__module__), "__file__", None)
    for base in () if file else plugin_class.__mro__:
        # A loader may have taken the module out of sys.modules again.
        for member in vars(base).values():
            file = file or getattr(getattr(member, "__code__", None), "co_filename", None)
    return (file or "").replace("\\", "/").rpartition("/")[0] + "/"


def _frames(error: BaseException, folder: str) -> list[_Frame]:
    frames = []
    entry = error.__traceback__
    while entry is not None:
        code, module = entry.tb_frame.f_code, str(entry.tb_frame.f_globals.get("__name__"))
        if not module.startswith("kubesched."):
            path = code.co_filename.replace("\\", "/")
            own = path.startswith(folder) and "site-packages/" not in path[len(folder) :]
            shown = path[len(folder) :] if own else f"<{module}>"
            frames.append(_Frame(code.co_filename, entry.tb_lineno, code.co_name, shown, own))
        entry = entry.tb_next
    return frames


def reason(error: BaseException, folder: str) -> str:
    """Return the exception, and the innermost line of the plugin's that led to it."""
    try:
        message = str(error)
    except Exception:
        message = "(its __str__ failed)"
    if len(message) > _LONGEST_MESSAGE:
        message = f"{message[:_LONGEST_MESSAGE]}..."
    if isinstance(error, ContractError):
        return message
    text = f"{type(error).__name__}: {message}" if message else type(error).__name__
    frames = _frames(error, folder)
    for frame in reversed([frame for frame in frames if frame.own] or frames):
        return f"{text} ({frame.shown_path}:{frame.line} in {frame.function})"
    return text


def traceback(error: BaseException, folder: str) -> str:
    """Return the innermost frames, with the source line of those that are the plugin's."""
    lines = []
    for frame in _frames(error, folder)[-_MOST_FRAMES:]:
        lines.append(f"{frame.shown_path}:{frame.line} in {frame.function}")
        if frame.own and (source := linecache.getline(frame.path, frame.line).strip()):
            lines.append(f"    {source}")
    return "\n".join(lines)


def release_frames(error: BaseException) -> None:
    """Drop the local variables of the frames that failed, which may hold all the memory."""
    entry = error.__traceback__
    while entry is not None:
        try:  # noqa: SIM105 - contextlib.suppress would allocate.
            entry.tb_frame.clear()
        except (RuntimeError, MemoryError):  # The frame is still running.
            pass
        entry = entry.tb_next
