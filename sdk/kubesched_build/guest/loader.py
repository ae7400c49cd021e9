"""Imports a plugin's own modules, in the same way natively and in the guest.

They are ordinary modules: each has its own name in `sys.modules` and runs once, whoever imports
it. Their folder comes after the standard library and the SDK, and before installed packages.

Two plugins can both have a `plugin.py` and a `helpers.py`, so one plugin at a time is active, and
activating another swaps their modules.
"""

# pathlib would add to every snapshot.
# ruff: noqa: PTH113, PTH118, PTH119, PTH120, PTH123, PTH208

import importlib
import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType

from kubesched._runtime import output

FOLDER = "plugin_folder"
"""Stands for a folder that is no package, so that `from . import helper` works in it too."""
INIT = "__init__.py"


def is_importable(name: str) -> bool:
    """Return whether a plugin may have a top-level module of this name."""
    reserved = name in sys.stdlib_module_names or name in ("kubesched", "kubesched_build", FOLDER)
    return not (reserved or "." in name or name.startswith("__"))


def private_name(name: str) -> str:
    """Return a module's name for a file or folder whose own cannot be imported."""
    return name if is_importable(name) else "plugin_" + re.sub(r"\W", "_", name)


class OwnModules:
    """The modules under `root`, which is the package `package`, or else like an entry of sys.path.

    `rename` gives the name of a file in tracebacks.
    """

    def __init__(self, root: str, package: str = "", rename: Callable[[str], str] = str) -> None:
        self.root = root
        self.package = package
        self.rename = rename
        self.logger = output.RootLogger()
        self.sources: dict[str, bytes] = {}
        """What each file held when it ran."""
        self._tops: dict[str, str] = {}
        """The file of each top-level module or regular package."""
        self._siblings = ("", "")
        """The package of the main module, and its folder."""
        self._running = False
        """Whether the plugin has been loaded. Until then, only its tests import from here."""
        self._found: set[str] = set()
        self._shelved: dict[str, ModuleType] = {}
        """Own modules while another plugin is active, and else the modules that they hide."""
        self._list()

    def load(self, file: str) -> ModuleType:
        """Import the main file, given relative to the root. After an edit, all run again."""
        self._leave()
        if any(_read(path) != source for path, source in self.sources.items()):
            self.sources, self._shelved, self.logger = {}, {}, output.RootLogger()
        self._list()
        parts = file.removesuffix(".py").removesuffix("__init__").rstrip("/").split("/")
        name = ".".join(filter(None, [self.package, *parts]))
        if "/" not in file and not self.package:
            name = private_name(name)
            self._tops[name] = self._path(file)
        elif "." in parts[-1]:  # No import could name this file.
            name = private_name(parts[-1])
            self._tops[name] = self._path(file)
        else:
            parent = name if file.endswith(INIT) else name.rpartition(".")[0]
            self._siblings = parent, os.path.dirname(self._path(file))
        self._running = True
        self.activate()
        return importlib.import_module(name)

    def activate(self) -> None:
        """Give the names of this plugin's modules to them."""
        output.use(self.logger)
        if _finder.active is self:
            return
        if _finder.active:
            _finder.active._leave()
        own, self._shelved = self._shelved, {}
        for top in self._tops.keys() & sys.modules.keys():
            file = getattr(sys.modules[top], "__file__", None) or ""
            if not _is_same(file, self._tops[top]) and self._wins_over(file):
                names = [name for name in list(sys.modules) if name.partition(".")[0] == top]
                self._shelved |= {name: sys.modules.pop(name) for name in names}
        sys.modules.update(own)
        _finder.active = self
        if _finder not in sys.meta_path:
            sys.meta_path.insert(sys.meta_path.index(PathFinder), _finder)

    def _leave(self) -> None:
        if _finder.active is self:
            own = {name: sys.modules.pop(name) for name in self._found if name in sys.modules}
            sys.modules.update(self._shelved)
            self._shelved, _finder.active = own, None

    def loaded(self) -> dict[str, ModuleType]:
        """Return the modules that have a file, without their second names."""
        return {
            name: module
            for name, module in sys.modules.copy().items()
            if self.contains(name) and getattr(module, "__name__", None) == name
            if getattr(module, "__file__", None)
        }

    def contains(self, name: str) -> bool:
        return name in self._found or name.partition(".")[0] in self._tops

    def real_name(self, name: str) -> str:
        """Return the module that `import name` gives. Two kinds have a second name."""
        top, _, rest = name.partition(".")
        if top == FOLDER:
            return rest or name
        # Inside a package, `import helper` finds a sibling if it finds nothing else.
        package, folder = self._siblings
        if package and is_importable(top) and top not in self._tops:
            sibling = PathFinder.find_spec(top, [folder])
            other = sibling and _find_elsewhere(top)
            if sibling and (not other or _is_same(other.origin or "", sibling.origin or "")):
                return f"{package}.{name}"
        return name

    def file_of(self, name: str) -> str | None:
        """Return the file of an own module, without running anything."""
        top, *rest = self.real_name(name).split(".")
        spec = self._find_top(top)
        for part in rest:
            folders = list(spec.submodule_search_locations or ()) if spec else []
            spec = PathFinder.find_spec(part, folders)
        return spec.origin if spec and self._is_source(spec) else None

    def find(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        spec: ModuleSpec | None
        if name == FOLDER:
            spec = ModuleSpec(name, _FolderLoader(name, self._path(INIT)), is_package=True)
            spec.submodule_search_locations = [self.root]
        elif (real := self.real_name(name)) != name:
            exists = path is None or PathFinder.find_spec(name, path)
            spec = ModuleSpec(name, _Alias(real)) if exists else None  # type: ignore[arg-type]
        elif path is None:
            spec = self._find_top(name)
        elif self.contains(name.partition(".")[0]):
            spec = PathFinder.find_spec(name, path)
            if spec and spec.origin and not spec.origin.startswith(self._path("")):
                return None  # An installed part of a namespace package.
        else:
            return None
        if spec is None:
            return None
        self._found.add(name)
        return self._adopt(spec) if self._is_source(spec) else spec

    def _find_top(self, name: str) -> ModuleSpec | None:
        if file := self._tops.get(name):
            other = None if self._running else PathFinder.find_spec(name)
            if other and other.origin and not self._wins_over(other.origin):
                return None
            spec = ModuleSpec(name, SourceFileLoader(name, file), origin=file)
            if os.path.basename(file) == INIT:
                spec.submodule_search_locations = [os.path.dirname(file)]
            return spec
        found = PathFinder.find_spec(name, self._search()) if is_importable(name) else None
        if found is None or found.has_location:
            return found
        # A folder with no __init__.py may hold only data, so an installed package wins over it.
        other = _find_elsewhere(name)
        if other and other.has_location:
            return None
        folders = [os.path.join(folder, name) for folder in self._search()]
        folders += other.submodule_search_locations or () if other else ()
        spec = ModuleSpec(name, _FolderLoader(name, os.path.join(folders[0], INIT)))
        spec.submodule_search_locations = list(filter(os.path.isdir, dict.fromkeys(folders)))
        return spec

    def _adopt(self, found: ModuleSpec) -> ModuleSpec:
        name, file = found.name, str(found.origin)
        depth = name.count(".") + (found.submodule_search_locations is not None)
        reaches_root = rb"(?m)^\s*from\s+\.{%d}" % (depth + 1)
        in_folder = not self.package and (not depth or re.search(reaches_root, _read(file) or b""))
        spec = (_InFolder if in_folder else ModuleSpec)(
            name, _Loader(name, file, self), origin=file
        )
        spec.submodule_search_locations = found.submodule_search_locations
        spec.has_location = True
        return spec

    def _is_source(self, spec: ModuleSpec) -> bool:
        origin = spec.origin or ""
        return origin.endswith(".py") and origin.startswith(self._path(""))

    def _wins_over(self, file: str) -> bool:
        """Tests keep a `helpers.py` of their own, but not an installed copy or another plugin's."""
        others = (os.path.realpath(top) for own in _all.values() for top in own._tops.values())
        return self._running or "site-packages" in file or os.path.realpath(file) in others

    def _path(self, relative: str) -> str:
        return os.path.join(self.root, *relative.split("/"))

    def _search(self) -> list[str]:
        return [] if self.package else [self.root, self._path("src")]

    def _list(self) -> None:
        # importlib.invalidate_caches() would pull importlib.metadata and email into the snapshot.
        for folder in [path for path in sys.path_importer_cache if path.startswith(self.root)]:
            del sys.path_importer_cache[folder]
        self._tops = {self.package: self._path(INIT)} if self.package else {}
        for folder in filter(os.path.isdir, self._search()):
            for entry in sorted(os.listdir(folder)):  # A package comes before its namesake.
                name, file = entry.removesuffix(".py"), os.path.join(folder, entry)
                file = file if name != entry else os.path.join(file, INIT)
                if is_importable(name) and os.path.isfile(file):
                    self._tops.setdefault(name, file)


_all: dict[str, OwnModules] = {}
"""By root. Entries last as long as the process, like those of `sys.modules`."""


def own_modules(root: str, package: str = "", rename: Callable[[str], str] = str) -> OwnModules:
    if root not in _all or _all[root].package != package:
        _all[root] = OwnModules(root, package, rename)
    return _all[root]


def _read(path: str) -> bytes | None:
    with suppress(OSError), open(path, "rb") as file:
        return file.read()
    return None


def _is_same(one: str, other: str) -> bool:
    return one == other or os.path.realpath(one) == os.path.realpath(other)


def _find_elsewhere(name: str) -> ModuleSpec | None:
    finders = sys.meta_path[sys.meta_path.index(PathFinder) :]
    return next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)


class _Finder:
    active: OwnModules | None = None

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        return self.active.find(name, path) if self.active else None


_finder = _Finder()


class _InFolder(ModuleSpec):
    @property
    def parent(self) -> str:
        return f"{FOLDER}.{super().parent}".rstrip(".")


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, owner: OwnModules) -> None:
        super().__init__(name, path)
        self._owner = owner
        self.plugin_root = owner.rename(owner.root)

    def get_code(self, fullname: str) -> CodeType:
        """Compile every time, so that there is no `__pycache__` to litter or to go stale."""
        source = self._owner.sources[self.path] = self.get_data(self.path)
        return compile(source, self._owner.rename(self.path), "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        if isinstance(module.__spec__, _InFolder):
            importlib.import_module(FOLDER)  # A module's package is always there before it.
        with output.importing():
            super().exec_module(module)


class _FolderLoader(SourceFileLoader):
    """For a folder with no `__init__.py`. Its base class lets `importlib.resources` read there."""

    def exec_module(self, module: ModuleType) -> None:
        pass


class _Alias:
    """Gives a module a second name."""

    def __init__(self, real: str) -> None:
        self._real = real

    def create_module(self, spec: ModuleSpec) -> None:
        # Here and not later, so that a circular import never meets the empty stand-in.
        importlib.import_module(self._real)

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = sys.modules[self._real]
