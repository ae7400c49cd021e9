"""Learns what a plugin needs by importing it in a fresh process and watching.

A fresh process shows every module that the import loads, and keeps the plugin's side effects out
of the build. `survey` starts it, and `_Surveyor` runs in it.
"""

import ast
import json
import os
import subprocess
import sys
import tempfile
import warnings
from dataclasses import asdict, dataclass, field
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from kubesched._errors import PluginError
from kubesched._runtime.hooks import exports_for, implemented
from kubesched_build import dependencies, imports, limits
from kubesched_build.guest import blame, late
from kubesched_build.source import PluginSource, load_plugin, own_modules

_SDK = {"kubesched", "kubesched_build"}
_COMPUTED = (
    "the build cannot tell which module this imports, so it cannot bundle it\n"
    "Import the modules outside any function and choose among them, or catch ImportError here."
)


@dataclass
class Needs:
    exports: list[str] = field(default_factory=list)
    implemented: list[str] = field(default_factory=list)
    own_files: list[str] = field(default_factory=list)
    """Modules and data, relative to the plugin's folder."""
    library_files: dict[str, str] = field(default_factory=dict)
    """The path of each dependency's file, by its staged name."""
    imports: list[dict[str, Any]] = field(default_factory=list)
    """The imports inside functions, for the guest to make before the snapshot."""
    codecs: list[str] = field(default_factory=list)


def survey(source: PluginSource) -> Needs:
    search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    with tempfile.TemporaryDirectory(prefix="kubesched-") as folder:
        report = Path(folder, "report.json")
        arguments = source.name, source.file, source.shown_root, report
        process = run_importer(
            source,
            ["-m", __name__, *map(str, arguments)],
            cwd=source.root,
            env={"PYTHONPATH": search_path},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        if not report.exists():
            last_line = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            problem = f"importing it ended Python with status {process.returncode} {last_line}"
            fix = "Module-level code must not exit or crash."
            raise source.error(source.file, None, f"{problem.strip()}\n{fix}")
        fields = json.loads(report.read_bytes())
    if "error" in fields:
        raise PluginError(fields["error"])
    return Needs(**fields)


def run_importer(
    source: PluginSource,
    arguments: list[str],
    *,
    cwd: Path,
    env: dict[str, str],
    stdout: int,
    stderr: int,
) -> subprocess.CompletedProcess[bytes]:
    """Run a Python process that imports the plugin, within the time allowed. `env` is added."""
    try:
        return subprocess.run(
            [sys.executable, "-P", *arguments],
            cwd=cwd,
            env={**os.environ, **env},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            timeout=limits.IMPORT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise source.error(
            source.file,
            None,
            f"importing it took over {limits.IMPORT_SECONDS} seconds\n"
            "Look for an endless loop in module-level code.",
        ) from None


class _Surveyor:
    def __init__(self, source: PluginSource) -> None:
        self._source = source
        self._own = own_modules(source)
        self._needs = Needs()
        self._opened: set[Path] = set()
        self._watching = True
        self._seen: set[str] = set()
        self._wanted: set[str] = set()
        """The top-level names that were imported, including any that were loaded before."""
        self._preloaded = set(sys.modules)

    def run(self) -> Needs:
        sys.meta_path.insert(0, dependencies.PurePythonOnly())
        sys.addaudithook(self._audit)
        needs = self._needs
        plugin = load_plugin(self._source, self._own)
        needs.exports, needs.implemented = list(exports_for(plugin)), sorted(implemented(plugin))
        with self._own.aliased():
            while pending := self._new_modules():
                for name, module in pending.items():
                    self._scan(name, module)
        for path in sorted(self._opened):
            self._add_opened(path)
        needs.codecs = sorted(set(needs.codecs))
        return needs

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self._watching:
            file, _, flags = arguments
            if not isinstance(file, int) and not flags & os.O_WRONLY:
                self._opened.add(Path(os.path.abspath(os.fsdecode(file))))  # noqa: PTH100

    def _add_opened(self, path: Path) -> None:
        """Bundle an own module or data file, or the metadata that a package's version is in."""
        root = self._source.root
        if not path.is_file() or "__pycache__" in path.parts:
            return
        if path.parent.suffix == ".dist-info":
            if path.name == "METADATA":
                self._needs.library_files[f"{path.parent.name}/{path.name}"] = str(path)
        elif path.is_relative_to(root) and not _is_installed(path, root):
            self._needs.own_files.append(path.relative_to(root).as_posix())

    def _new_modules(self) -> dict[str, ModuleType]:
        modules = {}
        for name, module in sorted(sys.modules.copy().items()):
            top = name.partition(".")[0]
            if name in self._seen or top in _SDK or top in sys.stdlib_module_names:
                continue
            is_alias = getattr(module, "__name__", None) != name
            if not is_alias and (name not in self._preloaded or top in self._wanted):
                self._seen.add(name)
                modules[name] = module
        return modules

    def _scan(self, name: str, module: ModuleType) -> None:
        is_own = self._own.contains(name)
        files = self._needs.library_files
        if not is_own and not files.keys() & _staged_names(name):
            files.update((staged, str(path)) for staged, path in dependencies.files(name, module))
        path = Path(getattr(module, "__file__", None) or "")
        if path.suffix != ".py":
            return
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(path.read_bytes())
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
                self._follow(self._own.resolve(wanted), found, path, required=not found.optional)
            elif self._serves(name, wanted, found):
                self._follow(wanted, found, path, required=False)

    def _serves(self, importer: str, wanted: str, found: imports.Found) -> bool:
        """Return whether a dependency's import is one that the plugin could come to need."""
        top = wanted.partition(".")[0]
        if not (found.late or found.optional):
            self._wanted.add(top)
            return False
        if "__main__" in (*wanted.split("."), *found.names) or not late.is_followed(wanted):
            return False
        self._watching = False  # This reads the metadata of every installed package.
        needed = dependencies.may_need(importer.partition(".")[0], top)
        self._watching = True
        return needed

    def _follow(self, wanted: str, found: imports.Found, path: Path, *, required: bool) -> None:
        top = wanted.partition(".")[0]
        self._wanted.add(top)
        if not (found.late or found.optional):
            return
        file = os.path.relpath(path, self._source.root) if required else ""
        if found.late:
            line = found.line if required else None
            self._needs.imports.append(
                dict(module=wanted, names=found.names, required=required, file=file, line=line)  # noqa: C408
            )
        if top in sys.stdlib_module_names:
            return  # The guest has a standard library of its own.
        try:
            late.import_from(wanted, found.names)
        except (Exception, SystemExit) as error:
            if required:
                place = blame.place_of(error, self._own, file)
                message = blame.explain(error, self._own)
                raise self._source.error(place[0], place[1] or found.line, message) from error


def _staged_names(module: str) -> set[str]:
    path = module.replace(".", "/")
    return {f"{path}.py", f"{path}/__init__.py"}


def _is_installed(path: Path, root: Path) -> bool:
    """Return whether the file is in a Python environment that lives inside the plugin's folder."""
    prefixes = (Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix))
    return "site-packages" in path.relative_to(root).parts or any(
        prefix != root and prefix.is_relative_to(root) and path.is_relative_to(prefix)
        for prefix in prefixes
    )


def _main(name: str, file: str, shown_root: str, report: str) -> None:
    source = PluginSource(name, Path(file).parent, Path(file), Path(shown_root))
    try:
        fields = asdict(_Surveyor(source).run())
    except PluginError as error:
        fields = {"error": str(error)}
    Path(report).write_text(json.dumps(fields), "utf-8")
    os._exit(0)  # Without waiting for any thread that the plugin started.


if __name__ == "__main__":
    _main(*sys.argv[1:])
