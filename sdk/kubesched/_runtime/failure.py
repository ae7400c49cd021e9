"""Describes a plugin's exception, in the same words natively and in wasm.

The `traceback` module is not used: it imports much of the standard library late, and its text
differs between Python versions.
"""

import linecache
import sys
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from kubesched._runtime.hooks import Hook

_LONGEST_MESSAGE = 1000
_MOST_FRAMES = 20
_MOST_CAUSES = 5
_OURS = ("kubesched.", "kubesched_build.", "kubesched_scheduler.")
_BLAMED = "_kubesched_blamed"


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
    """Return the folder that holds the plugin's own code, with a final slash."""
    module = sys.modules.get(plugin_class.__module__)
    root = getattr(getattr(module, "__loader__", None), "plugin_root", None)
    file = f"{root}/" if root else getattr(module, "__file__", None)
    for base in () if file else plugin_class.__mro__:
        # A loader may have taken the module out of sys.modules again.
        for member in vars(base).values():
            file = file or getattr(getattr(member, "__code__", None), "co_filename", None)
    return (file or "").replace("\\", "/").rpartition("/")[0] + "/"


def _frames(error: BaseException, folder: str, running: FrameType | None = None) -> list[_Frame]:
    """Return the frames that are not ours, innermost last."""
    places: list[tuple[FrameType, int]] = []
    while running is not None:
        places.insert(0, (running, running.f_lineno))
        running = running.f_back
    entry = error.__traceback__
    while entry is not None:
        places.append((entry.tb_frame, entry.tb_lineno))
        entry = entry.tb_next
    frames = []
    for frame, line in places:
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        if not module.startswith(_OURS):
            path = code.co_filename.replace("\\", "/")
            own = path.startswith(folder) and "site-packages/" not in path[len(folder) :]
            shown = path[len(folder) :] if own else f"<{module}>"
            frames.append(_Frame(code.co_filename, line, code.co_name, shown, own))
    return frames


def _text(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        message = "(its __str__ failed)"
    if len(message) > _LONGEST_MESSAGE:
        message = f"{message[:_LONGEST_MESSAGE]}..."
    if isinstance(error, ContractError):
        return message
    if isinstance(error, AttributeError) and (meant := _meant(error)):
        message += f". Did you mean {meant}?"
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def _meant(error: AttributeError) -> str | None:
    """Return the name in Python for a name as a manifest spells it, such as `nodeSelector`."""
    names = {name.replace("_", ""): name for name in dir(type(error.obj)) if name[0] != "_"}
    meant = names.get((error.name or "").replace("_", "").lower())
    return None if meant == error.name else meant


def reason(error: BaseException, folder: str, running: FrameType | None = None) -> str:
    """Return the exception, and the innermost line of the plugin's that led to it.

    For one that is yet to be raised, `running` is the frame that it will be raised in.
    """
    frames = [] if isinstance(error, ContractError) else _frames(error, folder, running)
    for frame in reversed([frame for frame in frames if frame.own] or frames):
        return f"{_text(error)} ({frame.shown_path}:{frame.line} in {frame.function})"
    return _text(error)


def place(folder: str, running: FrameType) -> tuple[str, int]:
    """Return the file and line of the plugin's that led to a frame, or else the frame's own."""
    for frame in reversed(_frames(BaseException(), folder, running)):
        if frame.own:
            return frame.path, frame.line
    return running.f_code.co_filename, running.f_lineno


def traceback(error: BaseException, folder: str) -> str:
    """Return the innermost frames, with the plugin's source lines, and then those of each cause."""
    lines, seen = [], {id(error)}
    while True:
        for frame in _frames(error, folder)[-_MOST_FRAMES:]:
            lines.append(f"{frame.shown_path}:{frame.line} in {frame.function}")
            if frame.own and (source := linecache.getline(frame.path, frame.line).strip()):
                lines.append(f"    {source}")
        cause, link = error.__cause__, "caused by"
        if cause is None and not error.__suppress_context__:
            cause, link = error.__context__, "while handling"
        if cause is None or id(cause) in seen or len(seen) > _MOST_CAUSES:
            return "\n".join(lines)
        lines.append(f"{link} {_text(cause)}")
        seen.add(id(cause))
        error = cause


def blame(error: BaseException, method: str, node: str = "") -> None:
    """Note the hook that failed, when it ran inside another's export."""
    vars(error)[_BLAMED] = method, node


def pairs(
    error: BaseException, hook: "Hook", reason: str, folder: str, node_name: Callable[[], str]
) -> dict[str, str]:
    """Return the pairs of the log line about a failure in this hook's export."""
    on_node = hook.parameters[-1:] in (("node_info",), ("node_name",))
    method, node = vars(error).pop(_BLAMED, None) or (hook.method, node_name() if on_node else "")
    found = {"hook": method, "node": node, "error": reason, "traceback": traceback(error, folder)}
    return {key: value for key, value in found.items() if value}


def release_frames(error: BaseException) -> None:
    """Drop the local variables of the frames that failed, which may hold all the memory."""
    entry = error.__traceback__
    while entry is not None:
        try:  # noqa: SIM105 - contextlib.suppress would allocate.
            entry.tb_frame.clear()
        except (RuntimeError, MemoryError):  # The frame is still running.
            pass
        entry = entry.tb_next
