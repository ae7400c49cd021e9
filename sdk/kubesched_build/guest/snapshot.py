"""Loads the plugin inside componentize-py, and readies the interpreter to be snapshotted.

The build leaves its request beside the SDK, and reads the report that is written there.
"""

import gc
import json
import linecache
import os
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, ModuleType
from typing import Any, NoReturn

from kubesched._runtime import output
from kubesched_build.guest import blame, clock, late, sql, truth
from kubesched_build.guest.loader import OwnModules, own_modules

REQUEST, REPORT = "kubesched-request.json", "kubesched-report.json"
ZONES = "kubesched-zones.json"

# componentize-py numbers its mounts in the order of its -p flags.
_PLUGIN_MOUNT, _LIBRARY_MOUNT = "/0", "/1"

_refusals: list[tuple[str, int | None, BaseException]] = []
"""Each read that would be frozen, with its file and line. SQLite swallows the exception."""


def prepare() -> type:
    """Return the plugin's class."""
    with open(f"{_LIBRARY_MOUNT}/{REQUEST}", encoding="utf-8") as file:  # noqa: PTH123
        request = json.load(file)
    _report()  # An empty report tells the build that the plugin's time has begun.
    # Only the loader may find own modules, or each could be imported twice.
    sys.path.remove(_PLUGIN_MOUNT)
    os.chdir(_PLUGIN_MOUNT)
    _refuse_standard_names(request)
    _disarm()
    sys.breakpointhook = _no_debugger
    own = own_modules(_PLUGIN_MOUNT, request["package"], _relative)
    clock.complete_strftime()
    truth.install()
    with output.importing():
        sys.meta_path.insert(0, _AfterImport("logging", own.logger.attach))
        sys.meta_path.insert(0, _AfterImport("sqlite3", sql.install))
        if os.path.exists(zones := f"{_LIBRARY_MOUNT}/{ZONES}"):  # noqa: PTH110
            from kubesched_build.guest import zone_files

            zone_files.install(zones)
        plugin_class = _load(own, request)
        truth.watch(None)
        late.complete_standard_library(request["codecs"])
    _keep_sources(own)
    _report(modules=sorted(sys.modules), python=sys.version.partition(" ")[0])
    truth.seal()
    _seal()
    return plugin_class


def _refuse_standard_names(request: dict[str, Any]) -> None:
    """Fail if the guest's Python, which may be newer than the author's, would hide a module."""
    for name in sorted(sys.stdlib_module_names.intersection(request["top_level"])):
        file = request["top_level"][name]
        python = "Python {}.{}".format(*sys.version_info)
        problem = (
            f"the guest runs {python}, which has a standard module named {name}, so `import {name}`"
            f" would not find {'this file' if file else 'the installed package'} there"
        )
        fix = "Rename it." if file else "Do without it, or run the plugin with `kubesched serve`."
        _report(file=file or request["file"], line=None, error=f"{problem}\n{fix}")
        raise ImportError(problem)


def _relative(path: str) -> str:
    return "." + path.removeprefix(_PLUGIN_MOUNT)


class _AfterImport:
    """Calls a function once a standard module has run, without importing it for every plugin."""

    def __init__(self, name: str, then: Callable[[], None]) -> None:
        self._name, self._then = name, then

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == self._name else None
        if spec and spec.loader:
            run = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                run(module)
                self._then()

            vars(spec.loader)["exec_module"] = exec_module
        return spec


def _disarm() -> None:
    """Replace the functions that would end the instance, which the host would go on calling."""

    def _exit(status: int) -> NoReturn:
        raise SystemExit(status)

    def abort() -> NoReturn:
        raise SystemExit("abort")

    for module in (os, sys.modules["posix"]):
        vars(module).update(_exit=_exit, abort=abort)


def _no_debugger(*_: object, **__: object) -> None:
    print("breakpoint() does nothing in wasm; to debug, run pytest without --wasm", file=sys.stderr)


def _load(own: OwnModules, request: dict[str, Any]) -> type:
    place = None
    try:
        truth.watch(partial(_refuse_frozen, own, None))
        plugin_class: type = getattr(own.load(request["file"]), request["attribute"])
        for wanted in request["imports"]:
            place = wanted["file"], wanted["line"]
            truth.watch(partial(_refuse_frozen, own, place))
            try:
                late.import_from(wanted["module"], wanted["names"])
            except Exception:
                if wanted["required"]:
                    raise
        for _, _, refusal in _refusals:
            raise refusal
    except BaseException as error:
        file, line = blame.place_of(error, own, request["file"])
        if line is None and place:
            file, line = place
        file, line, cause = _refusals[0] if _refusals else (file, line, error)
        _report(file=file, line=line, error=blame.explain(cause))
        raise
    return plugin_class


def _refuse_frozen(
    own: OwnModules, importer: tuple[str, int | None] | None, asked: str, frame: FrameType
) -> None:
    """Fail unless a line of the plugin's that led here accepts a value that never changes.

    `importer` is the file and line of an import inside a function, which the build makes early.
    """
    if frame.f_code.co_qualname == "parserinfo.__init__":
        return  # dateutil keeps the year only to guess the century of a year with two digits.
    places: list[tuple[str, int]] = []
    caller: FrameType | None = frame
    while caller:
        if own.contains(str(caller.f_globals.get("__name__"))):
            places.append((caller.f_globals["__file__"], caller.f_lineno))
        caller = caller.f_back
    if importer and importer[1]:
        places.append((f"{own.root}/{importer[0]}", importer[1]))
    if places and not any(truth.is_accepted(*place) for place in places):
        refusal = truth.NeedsServe(
            f"this {asked} in the build, so every instance would keep the build's value\n"
            "Move it into a hook or the constructor, and run the plugin with `kubesched serve`."
            f" If the value may be frozen in the file, end the line with `{truth.IGNORE}`."
        )
        _refusals.append((os.path.relpath(places[0][0], own.root), places[0][1], refusal))
        raise refusal


def _keep_sources(own: OwnModules) -> None:
    """Give tracebacks their source lines."""
    own.sources.clear()
    for module in own.loaded().values():
        if path := getattr(module, "__file__", None):
            module.__file__ = shown = _relative(path)
            # With no time of modification, the entry is never checked against a file.
            linecache.cache[shown] = (0, None, linecache.getlines(path), shown)
            linecache.cache.pop(path, None)


def _report(**fields: object) -> None:
    with open(f"{_LIBRARY_MOUNT}/{REPORT}", "w", encoding="utf-8") as file:  # noqa: PTH123
        json.dump(fields, file)


class _Sealed:
    """Refuses every new module. The lowering relies on that to drop unused built-in ones."""

    def find_spec(self, name: str, path: object, target: object = None) -> NoReturn:
        raise ModuleNotFoundError(
            f"No module named {name!r} was bundled; import it at the top of a file", name=name
        )


def _seal() -> None:
    sys.meta_path[:] = [_Sealed()]
    sys.path_importer_cache.clear()
    gc.collect()
    # Collections then skip everything that exists now.
    gc.freeze()
