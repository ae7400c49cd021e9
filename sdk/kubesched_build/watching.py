"""Records what module-level code asks of the machine: files, variables, the network, processes."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, wraps
from pathlib import Path
from types import FrameType
from typing import Any, Literal, NamedTuple

from kubesched_build.guest.loader import OwnModules

Kind = Literal["read", "written", "listed", "probed", "relative", "variable", "network", "process"]

_EVENTS: dict[str, Kind] = {
    "os.listdir": "listed",
    "os.scandir": "listed",
    "sqlite3.connect": "read",
    "socket.connect": "network",
    "socket.getaddrinfo": "network",
    "socket.gethostbyname": "network",
    "os.system": "process",
    "subprocess.Popen": "process",
}
_PROBES = ("stat", "lstat", "access")
"""The functions of `os` that raise no audit event."""
_IMPORTS = ("importlib._bootstrap", "_frozen_importlib", "zipimport", "kubesched_build.")
_PLUMBING = ("linecache", "inspect", "sysconfig", "importlib.metadata", "zoneinfo", "dateutil.tz")
"""What these read is source, the interpreter's own, or bundled by other means."""
_NOWHERE = "", 0
_RESOLVING = ("realpath", "_joinrealpath", "resolve")
_ENVIRON = ("os", "collections.abc", "_collections_abc", "posixpath", "ntpath")
"""The standard modules that read a variable for their caller, and not for themselves."""


class Touch(NamedTuple):
    kind: Kind
    what: str
    """A path, which is absolute unless the kind says otherwise, or a variable's name."""
    file: str
    """With `line`, the innermost place in the plugin's own modules. Empty if there is none."""
    line: int
    direct: bool
    """Whether the plugin asked, and not one of its dependencies."""


@dataclass
class Watcher:
    """Its record grows over each `watching` block."""

    own: OwnModules
    touches: dict[Touch, None] = field(default_factory=dict)
    _assigned: set[str] = field(default_factory=set)
    _on_behalf_of: tuple[str, int] = _NOWHERE

    @contextmanager
    def watching(self, on_behalf_of: tuple[str, int] = _NOWHERE) -> Iterator[None]:
        """Record what the block touches.

        When the build makes an import in a hook's place, no code of the plugin is on the stack.
        `on_behalf_of` is then the file and line of that import, which the touches are put down to.
        """
        _listen()
        self._on_behalf_of = on_behalf_of
        environ = type(os.environ)
        with ExitStack() as stack:
            for name in _PROBES:
                stack.enter_context(_spied(os, name, self._probe))
            stack.enter_context(_spied(environ, "__getitem__", self._variable))
            stack.enter_context(_spied(environ, "__setitem__", self._assign))
            _watchers.append(self)
            stack.callback(_watchers.remove, self)
            yield

    def own_paths(self, *kinds: Kind) -> list[str]:
        """Return what exists, of what was touched in the plugin's folder, relative to that."""
        paths = {Path(touch.what) for touch in self.touches if touch.kind in kinds}
        if "listed" in kinds:
            folders = {Path(touch.what) for touch in self.touches if touch.kind == "listed"}
            for folder in filter(self.is_own, folders):
                entries = folder.iterdir() if folder.is_dir() else ()
                # An earlier build's output must not make each build differ from the last.
                paths.update(entry for entry in entries if entry.suffix != ".wasm")
        found = (path for path in paths if self.is_own(path) and path.exists())
        names = {path.relative_to(self.own.root).as_posix() for path in found}
        return sorted(names - {"."})

    def is_own(self, path: Path) -> bool:
        """A Python environment may live inside the plugin's folder, and is not the plugin's."""
        root = Path(self.own.root)
        if not path.is_relative_to(root):
            return False
        prefixes = (Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix))
        return not {"site-packages", "__pycache__"} & {*path.relative_to(root).parts} and not any(
            prefix != root and prefix.is_relative_to(root) and path.is_relative_to(prefix)
            for prefix in prefixes
        )

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._file("written" if arguments[2] & os.O_WRONLY else "read", arguments[0])
        elif (kind := _EVENTS[event]) in ("network", "process"):
            self._add(kind, "")
        elif event != "sqlite3.connect":
            self._file(kind, arguments[0] or ".")
        elif (name := _database(arguments[0])) not in ("", ":memory:"):
            self._file(kind, name)

    def _probe(self, path: object = None, *_: object, **__: object) -> None:
        self._file("probed", path)

    def _variable(self, _: object, name: str | bytes) -> None:
        if os.fsdecode(name) not in self._assigned:
            self._add("variable", os.fsdecode(name))

    def _assign(self, _: object, name: str | bytes, __: object) -> None:
        self._assigned.add(os.fsdecode(name))

    def _file(self, kind: Kind, path: object) -> None:
        if isinstance(path, str | bytes | os.PathLike):
            self._add(kind, os.path.abspath(name := os.fsdecode(path)))  # noqa: PTH100
            if not Path(name).is_absolute():
                self._add("relative", name)

    def _add(self, kind: Kind, what: str) -> None:
        if kind != "relative" and what.endswith(f".dist-info{os.sep}METADATA"):
            self.touches[Touch(kind, what, "", 0, direct=False)] = None
            return
        direct, frame = True, _caller()
        while frame and not self.own.contains(module := str(frame.f_globals.get("__name__"))):
            is_standard = module.partition(".")[0] in sys.stdlib_module_names
            if module.startswith(_IMPORTS):
                is_data = kind == "read" and not what.endswith((".py", ".pyc"))
                if direct and not is_data:
                    return
            elif module.startswith(_PLUMBING) or (
                is_standard and frame.f_code.co_name in _RESOLVING
            ):
                return
            elif not is_standard:
                direct = False
            elif direct and kind == "variable" and module not in _ENVIRON:
                return
            frame = frame.f_back
        file, line = (frame.f_code.co_filename, frame.f_lineno) if frame else self._on_behalf_of
        self.touches[Touch(kind, what, file, line, direct)] = None


def _database(name: Any) -> str:
    """Return the file that sqlite3 opens for a name, which may be a URI."""
    text = os.fsdecode(name) if isinstance(name, str | bytes | os.PathLike) else ""
    if not text.startswith("file:"):
        return text
    from urllib.parse import unquote, urlsplit

    return "" if "mode=memory" in text else unquote(urlsplit(text).path)


def _caller() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals is globals():
        frame = frame.f_back
    return frame


_watchers: list[Watcher] = []


@cache
def _listen() -> None:
    """An audit hook cannot be removed, so there is one for all watchers."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if _watchers and (event == "open" or event in _EVENTS):
            _watchers[-1]._audit(event, arguments)

    sys.addaudithook(audit)


@contextmanager
def _spied(owner: object, name: str, spy: Callable[..., None]) -> Iterator[None]:
    original, on = getattr(owner, name), True

    @wraps(original)
    def spied(*arguments: Any, **keywords: Any) -> Any:
        if on:  # `from os import stat` keeps this function for good.
            spy(*arguments, **keywords)
        return original(*arguments, **keywords)

    setattr(owner, name, spied)
    try:
        yield
    finally:
        on = False
        setattr(owner, name, original)
