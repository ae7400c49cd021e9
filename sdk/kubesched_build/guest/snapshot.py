"""Loads the plugin inside componentize-py, and readies the interpreter to be snapshotted.

The build leaves its request beside the SDK, and reads the report that is written there.
"""

import gc
import io
import json
import linecache
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, NoReturn

from kubesched_build.guest import blame, late
from kubesched_build.guest.loader import OwnModules

REQUEST, REPORT = "kubesched-request.json", "kubesched-report.json"

# componentize-py numbers its mounts in the order of its -p flags.
_PLUGIN_MOUNT, _LIBRARY_MOUNT = "/0", "/1"


def prepare() -> type:
    """Return the plugin's class."""
    with open(f"{_LIBRARY_MOUNT}/{REQUEST}", encoding="utf-8") as file:  # noqa: PTH123
        request = json.load(file)
    # Only the loader may find own modules, or each could be imported twice.
    sys.path.remove(_PLUGIN_MOUNT)
    os.chdir(_PLUGIN_MOUNT)
    _disarm()
    own = OwnModules(request["name"], _PLUGIN_MOUNT, _relative)
    # componentize-py fails after 10 KB of output, and libc would keep handles of this host's.
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        plugin_class = _load(own, request)
        late.complete_standard_library(request["codecs"])
    _keep_sources(own)
    _report(modules=sorted(sys.modules), python=sys.version.partition(" ")[0])
    _seal()
    return plugin_class


def _relative(path: str) -> str:
    return "." + path.removeprefix(_PLUGIN_MOUNT)


def _disarm() -> None:
    """Replace the functions that would end the instance, which the host would go on calling."""

    def _exit(status: int) -> NoReturn:
        raise SystemExit(status)

    def abort() -> NoReturn:
        raise SystemExit("abort")

    for module in (os, sys.modules["posix"]):
        vars(module).update(_exit=_exit, abort=abort)


def _load(own: OwnModules, request: dict[str, Any]) -> type:
    place = None
    try:
        plugin_class: type = own.load(request["file"]).Plugin
        with own.aliased():
            for wanted in request["imports"]:
                place = wanted["file"], wanted["line"]
                try:
                    late.import_from(wanted["module"], wanted["names"])
                except Exception:
                    if wanted["required"]:
                        raise
    except BaseException as error:
        file, line = blame.place_of(error, own, request["file"])
        if line is None and place:
            file, line = place
        _report(file=file, line=line, error=blame.explain(error, own))
        raise
    return plugin_class


def _keep_sources(own: OwnModules) -> None:
    """Give tracebacks their source lines."""
    for name, module in own.loaded().items():
        sys.modules.setdefault(name.removeprefix(f"{own.package}."), module)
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
