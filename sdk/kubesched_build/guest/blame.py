"""Describes a failure to import a plugin: the place in the author's files, and the fix."""

import os
import sys

from kubesched_build.guest.loader import FOLDER, OwnModules
from kubesched_build.guest.truth import NeedsServe

_OR_SERVE = "do without it, or run the plugin with `kubesched serve`."


class UnbundledError(ModuleNotFoundError):
    """The module exists here, but cannot go into the guest. The message says why.

    Leave `name` unset, or `from package import module` replaces this error with its own.
    """


def place_of(error: BaseException, own: OwnModules, main_file: str) -> tuple[str, int | None]:
    """Return the innermost of the plugin's files, relative to its folder, and the line."""
    file, line = os.path.join(own.root, main_file), None  # noqa: PTH118
    entry = error.__traceback__
    while entry is not None:
        names = entry.tb_frame.f_globals
        if own.contains(str(names.get("__name__"))):
            file, line = names.get("__file__", file), entry.tb_lineno
        entry = entry.tb_next
    if isinstance(error, SyntaxError) and error.filename and "site-packages" not in error.filename:
        path = os.path.abspath(error.filename)  # noqa: PTH100
        if path.startswith(os.path.join(own.root, "")):  # noqa: PTH118
            file, line = path, error.lineno
    return os.path.relpath(file, own.root), line


def explain(error: BaseException) -> str:
    """Return what went wrong and, on a second line, what to do."""
    if isinstance(error, NeedsServe):
        return str(error)
    cause: BaseException | None = error
    while isinstance(cause, ImportError):
        if isinstance(cause, UnbundledError):
            return str(cause)
        cause = cause.__cause__ or cause.__context__
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    problem = f"{type(error).__name__}: {text}".removesuffix(": ").replace(f"{FOLDER}.", "")
    return f"{problem}\n{_fix(error)}"


def _fix(error: BaseException) -> str:
    in_guest = sys.platform == "wasi"
    if isinstance(error, SyntaxError):
        return "Correct the syntax."
    if isinstance(error, ModuleNotFoundError):
        if in_guest and str(error.name).partition(".")[0] in sys.stdlib_module_names:
            return f"That part of the standard library does not exist in wasm; {_OR_SERVE}"
        if not in_guest:
            return "Install it in the environment that runs kubesched, or correct the name."
    if not in_guest:
        return "Correct that line: module-level code runs when the plugin is loaded or built."
    if isinstance(error, OSError):
        return "A build can read only files in the plugin's folder, by a path from __file__."
    return (
        "This works natively but not in the guest, which is Python 3.14 on wasm with no network,"
        f" threads or environment variables; {_OR_SERVE}"
    )
