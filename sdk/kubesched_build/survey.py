"""Learns what a plugin needs by importing it in a fresh process and watching.

A fresh process shows every module that the import loads, and keeps the plugin's side effects out
of the build. `survey` starts it, and `_Surveyor` runs in it.
"""

import json
import os
import pickle
import sys
import tempfile
from dataclasses import asdict, dataclass, field, replace
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from kubesched._internal import (
    KubeschedError,
    PluginError,
    RefreshPlugin,
    exports_for,
    implemented,
    watches_of,
)
from kubesched_build import contents, dependencies, differences, imports, process, zones
from kubesched_build.config_schema import Schema, schema_of
from kubesched_build.guest import blame, late, truth
from kubesched_build.guest.loader import FOLDER
from kubesched_build.source import PROJECT_FILE, PluginSource, parse
from kubesched_build.watching import Watcher

_REQUEST, _REPORT = "source.pickle", "report.json"
_REFRESHES = (
    "a RefreshPlugin cannot be built: wasm has no network, files or threads to refresh from\n"
    "Run it from source, with `kubesched serve`."
)
_COMPUTED = (
    "the build cannot tell which module this imports, so it cannot bundle it\n"
    "Import the modules outside any function and choose among them, or catch ImportError here."
)
_SECRET_SUFFIXES = (".env", ".key")
_DATA_FOLDER = "data"
_SECRETS = (
    "If the file holds a secret, run the plugin from source with `kubesched serve`, and read a"
    " mounted Secret. If it holds none, {}end the line with `" + truth.IGNORE + "`."
)


@dataclass
class Needs:
    exports: list[str] = field(default_factory=list)
    implemented: list[str] = field(default_factory=list)
    watches: list[Any] = field(default_factory=list)
    """The fields of each Watch."""
    own_files: list[str] = field(default_factory=list)
    """Modules and data, relative to the plugin's folder."""
    seen: list[str] = field(default_factory=list)
    """The files and folders there that it looks for or lists, and may not read."""
    library_files: dict[str, str] = field(default_factory=dict)
    """The path of each dependency's file, by its staged name."""
    imports: list[dict[str, Any]] = field(default_factory=list)
    """The imports inside functions, for the guest to make before the snapshot."""
    top_level: dict[str, str] = field(default_factory=dict)
    """The names that the plugin and its dependencies import, apart from Python's and the SDK's.

    Each has its file, relative to the plugin's folder, or "" if it is an installed package.
    """
    codecs: list[str] = field(default_factory=list)
    time_zones: bool = False
    contents: dict[str, Any] = field(default_factory=dict)
    """The fields of `metadata.Contents`."""
    warnings: list[str] = field(default_factory=list)
    needs_serve: list[str] = field(default_factory=list)
    config_schema: Schema | None = None
    """Those two are as in `metadata.Metadata`."""


def survey(source: PluginSource) -> Needs:
    search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    with tempfile.TemporaryDirectory(prefix="kubesched-") as folder:
        Path(folder, _REQUEST).write_bytes(pickle.dumps(source))
        report = Path(folder, _REPORT)
        finished = process.run_importer(
            source,
            ["-m", __name__, folder],
            scratch=Path(folder),
            cwd=source.root,
            env={"PYTHONPATH": search_path},
        )
        if not report.exists():
            last_line = finished.output.rpartition("\n")[2]
            problem = f"importing it ended Python with status {finished.status} {last_line}"
            fix = "Module-level code must not exit or crash."
            raise source.error(source.file, None, f"{problem.strip()}\n{fix}")
        fields = json.loads(report.read_bytes())
    if "error" in fields:
        raise PluginError(fields["error"])
    return Needs(**fields)


class _Surveyor:
    def __init__(self, source: PluginSource) -> None:
        self._source = source
        self._own = source.modules
        self._needs = Needs()
        self._watcher = contents.watcher_of(self._own)
        self._seen: set[str] = set()
        self._wanted: set[str] = set()
        """The top-level names that were imported, including any that were loaded before."""
        self._preloaded = set(sys.modules)

    def run(self) -> Needs:
        pure = dependencies.PurePythonOnly()
        sys.meta_path.insert(0, pure)
        source, needs, watcher = self._source, self._needs, self._watcher
        plugin = contents.load_watched(source)
        needs.exports, needs.implemented = list(exports_for(plugin)), sorted(implemented(plugin))
        needs.watches = list(watches_of(plugin))
        if issubclass(plugin, RefreshPlugin):
            raise source.error(source.file, None, _REFRESHES)
        while pending := self._new_modules():
            for name, module in pending.items():
                self._scan(name, module)
        sys.meta_path.remove(pure)
        needs.top_level = self._top_level()
        needs.codecs = sorted(set(needs.codecs))
        needs.time_zones = bool(zones.READERS & self._wanted)
        described = contents.describe(source, time_zones=needs.time_zones)
        needs.contents = asdict(replace(described, dependencies=self._bundled()))
        needs.own_files = sorted([*described.modules, *described.data])
        needs.seen = watcher.own_paths("listed", "probed")
        for path in (Path(touch.what) for touch in watcher.touches if touch.kind == "read"):
            if path.parent.suffix == ".dist-info" and path.name == "METADATA" and path.is_file():
                needs.library_files[f"{path.parent.name}/{path.name}"] = str(path)
        _refuse_secrets(source, watcher)
        needs.config_schema = schema_of(source)
        needs.warnings, needs.needs_serve = differences.find(
            source, watcher, plugin, needs.library_files.values()
        )
        return needs

    def _top_level(self) -> dict[str, str]:
        root, found = self._source.root, {}
        # The main module is imported by a name that the loader chooses, and so is never hidden.
        for top in sorted(self._wanted - {self._source.package}):
            if dependencies.is_foreign(top) and (module := sys.modules.get(top)):
                path = getattr(module, "__file__", None) or root / top
                found[top] = os.path.relpath(path, root) if self._own.contains(top) else ""
        return found

    def _bundled(self) -> dict[str, str]:
        """Return the version of each dependency that has a file in the build."""
        tops = {name.partition("/")[0].removesuffix(".py") for name in self._needs.library_files}
        found: dict[str, str] = {}
        for top in tops:
            found |= dependencies.versions([top]) or {top: ""}
        return dict(sorted(found.items()))

    def _new_modules(self) -> dict[str, ModuleType]:
        modules = {}
        for name, module in sorted(sys.modules.copy().items()):
            top = name.partition(".")[0]
            if name in self._seen or not dependencies.is_foreign(top):
                continue
            is_alias = getattr(module, "__name__", None) != name
            is_new = name not in self._preloaded or top in self._wanted or self._own.contains(name)
            if is_new and not is_alias:
                self._seen.add(name)
                modules[name] = module
        return modules

    def _scan(self, name: str, module: ModuleType) -> None:
        is_own = self._own.contains(name)
        files, file = self._needs.library_files, getattr(module, "__file__", None)
        if not is_own and not files.keys() & _staged_names(name):
            files.update((staged, str(path)) for staged, path in dependencies.files(name, file))
        path = Path(file or "")
        if path.suffix != ".py":
            return
        tree = parse(path)
        self._needs.codecs += imports.codecs_named(tree)
        for found in imports.find(tree):
            if found.module is None:
                if is_own and found.late and not found.optional:
                    raise self._source.error(path, found.line, _COMPUTED)
                continue
            try:
                wanted = resolve_name(found.module, module.__package__)
            except ImportError:
                continue
            if is_own:
                self._follow(wanted, found, path, is_own=True)
            elif self._serves(name, wanted, found):
                self._follow(wanted, found, path, is_own=False)

    def _serves(self, importer: str, wanted: str, found: imports.Found) -> bool:
        """Return whether a dependency's import is one that the plugin could come to need."""
        top = wanted.partition(".")[0]
        if not (found.late or found.optional):
            self._wanted.add(top)
            return False
        if "__main__" in (*wanted.split("."), *found.names) or not late.is_followed(wanted):
            return False
        return dependencies.may_need(importer.partition(".")[0], top)

    def _follow(self, wanted: str, found: imports.Found, path: Path, *, is_own: bool) -> None:
        top, required = wanted.partition(".")[0], is_own and not found.optional
        self._wanted.add(top)
        if top == FOLDER:  # A relative import of a module in the plugin's folder.
            self._wanted.update(wanted.split(".")[1:2] or found.names)
        if not (found.late or found.optional):
            return
        file = os.path.relpath(path, self._source.root) if is_own else ""
        if found.late:
            line = found.line if is_own else None
            self._needs.imports.append(
                dict(module=wanted, names=found.names, required=required, file=file, line=line)  # noqa: C408
            )
        if top in sys.stdlib_module_names:
            return  # The guest has a standard library of its own.
        try:
            with self._watcher.watching((str(path), found.line) if is_own else ("", 0)):
                late.import_from(wanted, found.names)
        except (Exception, SystemExit) as error:
            if required:
                place = blame.place_of(error, self._own, file)
                message = blame.explain(error)
                raise self._source.error(place[0], place[1] or found.line, message) from error


def _refuse_secrets(source: PluginSource, watcher: Watcher) -> None:
    """Fail if the build would bundle a file that the author has not set out for that."""
    for touch in watcher.touches:
        path = Path(touch.what)
        if touch.kind != "read" or not (watcher.is_own(path) and path.is_file()):
            continue
        name, other_fix = path.relative_to(source.root).as_posix(), ""
        if not path.resolve().is_relative_to(source.root):
            name = f"{name}, a link to {path.resolve()} outside the plugin's folder"
        elif "/." not in f"/{name}" and path.suffix not in _SECRET_SUFFIXES:
            if _is_meant_to_ship(path, source.root):
                continue
            other_fix = f"move it into a folder named {_DATA_FOLDER}, or "
        if not truth.is_accepted(touch.file, touch.line):
            problem = f"this would bundle {name}, for anyone who has the wasm file to read"
            fix = _SECRETS.format(other_fix)
            raise source.error(touch.file or source.file, touch.line, f"{problem}\n{fix}")


def _is_meant_to_ship(path: Path, root: Path) -> bool:
    """These are the files that a new project's image takes, and those of an installed package."""
    return (
        path.suffix == ".py"
        or path.name == PROJECT_FILE
        or _DATA_FOLDER in path.relative_to(root).parts[:-1]
        or "site-packages" in root.parts
    )


def _staged_names(module: str) -> set[str]:
    path = module.replace(".", "/")
    return {f"{path}.py", f"{path}/__init__.py"}


def _main(folder: Path) -> None:
    try:
        fields = asdict(_Surveyor(pickle.loads((folder / _REQUEST).read_bytes())).run())
    except KubeschedError as error:
        fields = {"error": str(error)}
    (folder / _REPORT).write_text(json.dumps(fields), "utf-8")
    process.kill_children(os.getpid())
    os._exit(0)  # Without waiting for any thread that the plugin started.


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
