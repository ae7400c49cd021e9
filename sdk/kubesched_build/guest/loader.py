"""Imports a plugin's own modules, in the same way natively and in the guest.

Each plugin's folder becomes a package of its own, so that several plugins can have a `plugin.py`
and a `helpers.py` in one process. Its modules get an `__import__` that sends `import helpers` to
that package. The standard library and the SDK win over a file of the same name.
"""

import builtins
import importlib
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any


class OwnModules:
    """The modules in one plugin's folder. `rename` gives the name that tracebacks show."""

    def __init__(self, name: str, root: str, rename: Callable[[str], str] = str) -> None:
        self.root = root
        self.rename = rename
        self.package = "plugin_" + re.sub(r"\W", "_", name, flags=re.ASCII)
        while self.package in sys.modules and root != _root_of(self.package):
            self.package += "_"
        self.builtins = {**vars(builtins), "__import__": self._import}
        self._owned: dict[str, bool] = {}

    def load(self, file: str) -> ModuleType:
        """Run the plugin's main file, forgetting any earlier load of this folder."""
        for name in self.loaded():
            del sys.modules[name]
        # importlib.invalidate_caches() would pull importlib.metadata and email into the snapshot.
        for folder in [path for path in sys.path_importer_cache if path.startswith(self.root)]:
            del sys.path_importer_cache[folder]
        _plugins[self.package] = self
        if _finder not in sys.meta_path:
            sys.meta_path.insert(0, _finder)
        package = sys.modules[self.package] = ModuleType(self.package)
        package.__path__ = [self.root]
        package.__spec__ = ModuleSpec(self.package, None, is_package=True)
        package.__spec__.submodule_search_locations = package.__path__
        self._main = f"{self.package}.{file.removesuffix('.py').replace('.', '_')}", file
        with self.aliased():
            return importlib.import_module(self._main[0])

    def loaded(self) -> dict[str, ModuleType]:
        return {name: module for name, module in sys.modules.copy().items() if self.contains(name)}

    def contains(self, name: str) -> bool:
        return name.partition(".")[0] == self.package

    def resolve(self, name: str) -> str:
        """Return the name in `sys.modules` of what the plugin means by `import name`."""
        top = name.partition(".")[0]
        if top not in self._owned:
            self._owned[top] = self._owns(top)
        return f"{self.package}.{name}" if self._owned[top] else name

    @contextmanager
    def aliased(self) -> Iterator[None]:
        """Let `importlib.import_module` and pickle find own modules by their short names."""
        aliases = _Aliases(self)
        sys.meta_path.insert(0, aliases)
        try:
            yield
        finally:
            sys.meta_path.remove(aliases)
            for name in aliases.names:
                sys.modules.pop(name, None)

    def find(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        if name == self._main[0]:
            spec = ModuleSpec(name, None, origin=os.path.join(self.root, self._main[1]))  # noqa: PTH118
            spec.has_location = True
        else:
            found = PathFinder.find_spec(name, path)
            if found is None or not isinstance(found.loader, SourceFileLoader):
                return None
            spec = found
        spec.loader = _Loader(name, str(spec.origin), self)
        return spec

    def _owns(self, top: str) -> bool:
        if top in sys.stdlib_module_names or top in ("kubesched", self.package):
            return False
        if f"{self.package}.{top}" in sys.modules:
            return True
        spec = PathFinder.find_spec(top, [self.root])
        # A folder with no __init__.py may hold only data, so an installed package wins over it.
        return spec is not None and (spec.has_location or not self._is_installed(top))

    def _is_installed(self, top: str) -> bool:
        finders = (each for each in sys.meta_path if not isinstance(each, _Aliases))
        return any((spec := each.find_spec(top, None)) and spec.has_location for each in finders)

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        resolved = name if level else self.resolve(name)
        module = builtins.__import__(resolved, globals, locals, fromlist, level)
        if resolved == name or fromlist:
            return module
        return sys.modules[self.resolve(name.partition(".")[0])]


_plugins: dict[str, OwnModules] = {}
"""By package name. Entries last as long as the process, like those of `sys.modules`."""


def _root_of(package: str) -> str | None:
    return _plugins[package].root if package in _plugins else None


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, owner: OwnModules) -> None:
        super().__init__(name, path)
        self._owner = owner

    def get_code(self, fullname: str) -> CodeType:
        """Compile every time, so that there is no `__pycache__` to litter or to go stale."""
        source = self.get_data(self.path)
        return compile(source, self._owner.rename(self.path), "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._owner.builtins
        super().exec_module(module)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        owner = _plugins.get(name.partition(".")[0])
        return owner.find(name, path) if owner else None


_finder = _Finder()


class _Aliases:
    def __init__(self, owner: OwnModules) -> None:
        self._owner = owner
        self.names: list[str] = []

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if self._owner.resolve(name) == name:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]  # importlib.abc is a heavy import.

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        self.names.append(name)
        sys.modules[name] = importlib.import_module(self._owner.resolve(name))
