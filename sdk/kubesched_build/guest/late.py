"""Imports, before the snapshot, the modules that would otherwise first be needed after it.

The guest has no files, so a module that is not in the snapshot does not exist.
"""

import codecs
import gc
import opcode
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from types import CodeType, FunctionType

_IMPORT_NAME, _EXTENDED_ARG = opcode.opmap["IMPORT_NAME"], opcode.EXTENDED_ARG

_IMPORTED_BY_C = {
    "builtins": ("_pylong", "copyreg", "unicodedata", "warnings"),
    "time": ("_strptime",),
    "encodings.idna": ("encodings.punycode",),
}
"""What C code imports late: for huge integers, copying, named characters, times and codecs."""

_CODECS = (
    *("ascii", "latin-1", "utf-8-sig", "unicode-escape", "raw-unicode-escape"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)

_NOT_FOLLOWED = {
    # Command lines, terminals and debugging.
    *("__main__", "argparse", "getopt", "optparse", "code", "doctest", "pdb", "pydoc", "test"),
    *("unittest", "tracemalloc", "readline", "rlcompleter", "_pyrepl", "webbrowser", "getpass"),
    # Processes, the network and archives, none of which the guest has.
    *("asyncio", "multiprocessing", "subprocess", "platform", "sysconfig", "socket", "ssl"),
    *("http", "ftplib", "smtplib", "netrc", "shutil", "tarfile", "tempfile", "zipfile"),
    *("plistlib", "py_compile", "importlib.metadata", "importlib.readers", "importlib.resources"),
    *("urllib.request", "urllib.error"),
}
"""Standard modules that serve nothing a plugin can do, and are large."""

_NOT_SCANNED = {"site", "zipimport", "_frozen_importlib_external", "importlib._bootstrap_external"}
"""Their late imports serve only start-up, or reading files."""

_SKIPPED_FUNCTIONS = ("main", "_main", "_test", "_warn_unawaited_coroutine")
"""Prefixes of those that run a module as a script, and one that would bring in `traceback`."""


def import_from(module: str, names: Sequence[str]) -> None:
    """Do what `from module import names` does, without binding anything."""
    __import__(module, fromlist=names)
    for name in names:
        if name != "*" and not hasattr(sys.modules[module], name):
            raise ImportError(f"cannot import name {name!r} from {module!r}")


def is_followed(module: str) -> bool:
    """Return whether a library's late import of this module is worth its room."""
    parts = module.split(".")
    return not {parts[0], ".".join(parts[:2])} & _NOT_FOLLOWED


def complete_standard_library(wanted_codecs: Iterable[str]) -> None:
    """Import what the loaded standard modules import inside functions, and so on."""
    for name in (*_CODECS, *wanted_codecs):
        with suppress(LookupError):
            codecs.lookup(name)
    scanned = set(_NOT_SCANNED)
    while pending := sys.modules.keys() - scanned:
        scanned |= pending
        standard = {name for name in pending if name.partition(".")[0] in sys.stdlib_module_names}
        for wanted, names in sorted(set(_late_imports(standard))):
            if is_followed(wanted):
                with suppress(Exception):  # Many are for other platforms.
                    __import__(wanted, fromlist=names)


def _late_imports(modules: set[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """Read the functions that exist. Compiling a large module again would grow memory for good."""
    for name in modules:
        for wanted in _IMPORTED_BY_C.get(name, ()):
            yield wanted, ()
    for function in gc.get_objects():
        spec = function.__globals__.get("__spec__") if type(function) is FunctionType else None
        if spec and spec.name in modules:
            for wanted, names, level in _imports(function.__code__):
                parent = [spec.parent.rsplit(".", level - 1)[0]] if level else []
                yield ".".join(filter(None, [*parent, wanted])), names


def _imports(code: CodeType) -> Iterator[tuple[str, Sequence[str], int]]:
    """Yield the name, from-list and level of each import in a function.

    This reads Python 3.14's bytecode, where two constants come before each IMPORT_NAME. `dis`
    would take seconds.
    """
    if code.co_name.startswith(_SKIPPED_FUNCTIONS):
        return
    # A code object keeps its `co_code` once asked, so the raw instructions get the first look.
    if _IMPORT_NAME in code._co_code_adaptive[::2]:  # type: ignore[attr-defined]
        arguments: list[int] = []
        argument = 0
        for operation, byte in zip(code.co_code[::2], code.co_code[1::2], strict=True):
            argument = argument << 8 | byte
            if operation == _IMPORT_NAME:
                level, names = arguments[-2:]
                yield code.co_names[argument], code.co_consts[names] or (), level
            if operation != _EXTENDED_ARG:
                arguments.append(argument)
                argument = 0
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _imports(constant)
