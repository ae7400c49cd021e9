"""Finds a plugin's source, and imports it natively."""

import ast
import re
import sys
import tomllib
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakSet

from kubesched._internal import InputError, PluginError, output
from kubesched_build import checks
from kubesched_build.guest import blame, loader
from kubesched_build.guest.loader import INIT, OwnModules

MAIN_FILE = "plugin.py"
PROJECT_FILE = "pyproject.toml"
SETTING = "kubesched_plugin"
FORMS = "a .py file, a plugin's folder or project, or pkg.module:Class"

_REFERENCE = re.compile(r"(?P<where>.+\.py|[^\W\d]\w*(\.\w+)*):(?P<attribute>[^\W\d]\w*)")


def is_source(path: str | Path) -> bool:
    """Return whether this is meant as source, and not as a built file."""
    path = Path(path)
    return path.is_dir() or path.suffix == ".py" or bool(_reference(path))


@dataclass(frozen=True)
class PluginSource:
    name: str
    root: Path
    """The folder of the plugin's own modules and data."""
    file: Path
    """The module that has the class."""
    shown_root: Path = Path()
    """`root`, as the user would write it."""
    package: str = ""
    """The name of the package that `root` is, if it is one."""
    attribute: str = "Plugin"
    output: Path = Path("main.wasm")
    """Where a build goes by default."""

    @classmethod
    def find(cls, path: str | Path) -> "PluginSource":
        """Take any of the `FORMS`. `folder/pkg.module:Class` looks in that folder first."""
        path = Path(path)
        if match := _reference(path):
            file = path.with_name(match["where"])
            if file.suffix == ".py" and file.exists():
                return replace(cls.find(file), attribute=match["attribute"])
            found = _of_module(match["where"], path.parent)
            return replace(found, attribute=match["attribute"], output=path.with_name("main.wasm"))
        if not path.exists():
            raise InputError(f"{path}: no such file or folder; give {FORMS}")
        if path.is_dir():
            return replace(_of_folder(path), output=path / "main.wasm")
        if path.suffix != ".py":
            raise InputError(f"{path}: not Python source; give {FORMS}")
        return _of_file(path)

    @property
    def main(self) -> str:
        """`file`, relative to the root."""
        return self.file.relative_to(self.root).as_posix()

    @property
    def modules(self) -> OwnModules:
        return loader.own_modules(str(self.root), self.package)

    def declared_version(self) -> str:
        """Return the version in the pyproject.toml of the plugin's own project, or nothing."""
        inside = self.package or self.root.name == "src"
        for folder in (self.root, self.root.parent) if inside else (self.root,):
            if (folder / PROJECT_FILE).is_file():
                return str(_project(folder, "project").get("version", ""))
        return ""

    def place(self, file: str | Path, line: int | None) -> str:
        """Name a line of `file`, which may be relative to the root."""
        path = self.root / file
        if path.is_relative_to(self.root):
            path = self.shown_root / path.relative_to(self.root)
        return f"{path}:{line}" if line else str(path)

    def error(self, file: str | Path, line: int | None, message: str) -> PluginError:
        return PluginError(f"{self.place(file, line)}: " + message.replace("\n", "\n  "))


def _reference(path: Path) -> re.Match[str] | None:
    match = _REFERENCE.fullmatch(path.name)
    return match if match and not path.exists() else None


def _project(folder: Path, *keys: str) -> dict[str, Any]:
    """Return a table of the folder's pyproject.toml, or an empty one."""
    path = folder / PROJECT_FILE
    try:
        table = tomllib.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML: {error}; correct it") from None
    for key in keys:
        table = table[key] if isinstance(table.get(key), dict) else {}
    return table


def setting_of(folder: Path) -> object:
    """Return the folder's `kubesched_plugin`, from either of pytest's tables, or None."""
    table = _project(folder, "tool", "pytest") | _project(folder, "tool", "pytest", "ini_options")
    return table.get(SETTING)


def _of_folder(folder: Path) -> PluginSource:
    if setting := setting_of(folder):
        place = f"{folder / PROJECT_FILE}: {SETTING}"
        if not isinstance(setting, str):
            raise InputError(f"{place}: not text; give {FORMS}")
        try:
            named = folder / setting
            return _in_folder(named) if named.is_dir() else PluginSource.find(named)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    return _in_folder(folder)


def _in_folder(folder: Path) -> PluginSource:
    for name in (MAIN_FILE, INIT):
        if (folder / name).is_file():
            return _of_file(folder / name)
    files = sorted(folder.glob(f"src/*/{MAIN_FILE}"))
    if len(files) != 1:
        raise InputError(
            f"{folder}: no {MAIN_FILE} here; add one, give the plugin's .py file, or set"
            f' {SETTING} = "pkg.module:Class" under [tool.pytest.ini_options] in {PROJECT_FILE}'
        )
    return _of_file(files[0])


def _of_file(given: Path, depth: int = 0) -> PluginSource:
    """`depth` is how many packages the file is known to be in. More are found by `__init__.py`."""
    file = given.parent.resolve() / given.name
    for parent in file.parents[depth:]:
        if not (parent / INIT).is_file() or (depth and not parent.name.isidentifier()):
            break
        depth += 1
        if not (parent.name.isidentifier() and loader.is_importable(parent.name)):
            break
    root, package = file.parents[depth], ""
    if depth:
        top = file.parents[depth - 1]
        # In a project, the package's neighbours are the plugin's too; in site-packages, not.
        in_project = root.name == "src" or (root / PROJECT_FILE).is_file()
        if (top / INIT).is_file() and not (in_project and loader.is_importable(top.name)):
            root, package = top, loader.private_name(top.name)
        elif not in_project:
            root, package = top, top.name
    shown = given.parent
    for _ in file.parent.relative_to(root).parts:
        shown = shown.parent if shown.name not in ("", "..") else shown / ".."
    is_main = given.name in (MAIN_FILE, INIT)
    name, stem = (file.parent.name, "main") if is_main else (given.stem, given.stem)
    return PluginSource(name, root, file, shown, package, output=given.with_name(f"{stem}.wasm"))


def _of_module(module: str, base: Path) -> PluginSource:
    """Look in the folder, in its `src`, and then among the installed packages. Run nothing."""
    top, *rest = module.split(".")
    folders = [base / top, base / "src" / top]
    # Not through the plugins' own finder, which would offer the modules of whichever is active.
    for finder in sys.meta_path[sys.meta_path.index(PathFinder) :]:
        if spec := finder.find_spec(top, None):
            places = spec.submodule_search_locations or [str(spec.origin).removesuffix(".py")]
            folders += map(Path, places)
    for folder in folders:
        path = folder.joinpath(*rest)
        for file, depth in ((path / INIT, len(rest) + 1), (Path(f"{path}.py"), len(rest))):
            if file.is_file():
                return _of_file(file, depth)
    raise InputError(
        f"{module}: no such module in {base.resolve()}, its src folder or the installed packages;"
        " correct the name, or install the package"
    )


_owners: dict[type, OwnModules] = {}
_checked: WeakSet[ModuleType] = WeakSet()


def parse(path: Path) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(path.read_bytes())


def load_plugin(source: PluginSource) -> type:
    """Import the plugin, unless that has been done, and return its checked class."""
    own = source.modules
    try:
        module = own.load(source.main)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        place = blame.place_of(error, own, source.main)
        raise source.error(*place, blame.explain(error)) from error
    try:
        plugin = checks.plugin_class(module, source.attribute)
        for each in own.loaded().values():
            if each not in _checked and str(each.__file__).endswith(".py"):
                checks.check_answers(each, parse(Path(str(each.__file__))))
                _checked.add(each)
    except checks.MistakeError as mistake:
        raise source.error(mistake.file or source.file, mistake.line, str(mistake)) from None
    _owners[plugin] = own
    return plugin


def activator(plugin: type) -> Callable[[], None]:
    """Return what to call before running a class natively, in case another plugin ran last."""
    own = _owners.get(plugin)
    return own.activate if own else partial(output.use, output.RootLogger())
