"""Says what a loaded plugin is made of. Its source and its built file get the same digest."""

import hashlib
import importlib
import posixpath
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from importlib.util import decode_source, resolve_name
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from kubesched_build import dependencies, imports, zones
from kubesched_build.guest.loader import INIT, OwnModules
from kubesched_build.metadata import Contents
from kubesched_build.source import PluginSource, load_plugin, parse
from kubesched_build.watching import Watcher


class _Code(NamedTuple):
    files: set[Path]
    """The plugin's own modules: those that ran, and those that they may import later."""
    packages: set[str]
    """The other top-level names that they import, apart from Python's and the SDK's."""
    late: set[str]
    """The names of the own modules that have not run."""
    standard: set[str]
    """The top-level names of Python's that they import."""


@cache
def watcher_of(own: OwnModules) -> Watcher:
    """A plugin is imported once, so what it touched is kept for as long as its modules."""
    return Watcher(own)


def load_watched(source: PluginSource) -> type:
    with watcher_of(source.modules).watching():
        return load_plugin(source)


def _code_of(source: PluginSource) -> _Code:
    own = source.modules
    pending = [(name, str(module.__file__)) for name, module in own.loaded().items()]
    code = _Code(set(), set(), set(), set())
    while pending:
        name, file = pending.pop()
        if Path(file) in code.files or not file.endswith(".py"):
            continue
        code.files.add(Path(file))
        if name not in sys.modules:
            code.late.add(name)
        for wanted in _imported(name, Path(file)):
            if found := own.file_of(wanted):
                pending.append((own.real_name(wanted), found))
            elif "." not in wanted and dependencies.is_foreign(wanted) and not own.contains(wanted):
                code.packages.add(wanted)
            elif wanted in sys.stdlib_module_names:
                code.standard.add(wanted)
    return code


def _imported(name: str, path: Path) -> Iterator[str]:
    """Yield each name that the module may import, and each package on the way there."""
    package = name if path.name == INIT else name.rpartition(".")[0]
    with suppress(SyntaxError, ValueError):  # It may be for another Python.
        for found in imports.find(parse(path)):
            with suppress(ImportError):
                # The extra level lets a relative import reach the plugin's folder.
                module = resolve_name(found.module or "", f"_.{package}".rstrip("."))
                parts = module.split(".")[(found.module or "").startswith(".") :]
                yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))
                yield from (".".join([*parts, each]) for each in found.names if each != "*")


def describe(source: PluginSource, *, time_zones: bool = False) -> Contents:
    """The dependencies are those that the plugin's modules name, and those that they require.

    The time zone data counts if any of that code may read it, or if `time_zones` says so.
    """
    plugin, watcher = load_watched(source), watcher_of(source.modules)
    code = _code_of(source)
    for name in sorted(code.late):  # As the build does, which bundles the data that they read.
        with watcher.watching(), suppress(Exception, SystemExit):
            importlib.import_module(name)
    modules = sorted(path.relative_to(source.root).as_posix() for path in code.files)
    read = watcher.own_paths("read")
    data = [name for name in read if name not in modules and (source.root / name).is_file()]
    # Names start at the plugin's package, so that an installed copy has its project's digest.
    base = source.main.partition("/")[0] if "/" in source.main and not source.package else "."
    named = partial(posixpath.relpath, start=base)
    parts = [(f"class {named(source.main)}", source.attribute.encode())]
    parts += [(named(name), _content(source.root / name)) for name in (*modules, *data)]
    parts += [(f"seen {named(name)}", b"") for name in watcher.own_paths("listed", "probed")]
    unreleased = [f for top in sorted(code.packages) for f in dependencies.unreleased_files(top)]
    parts += [(name, _content(path)) for name, path in unreleased]
    versions = dependencies.versions(code.packages, required=True)
    parts += [(name, version.encode()) for name, version in versions.items()]
    library = chain((path for _, path in unreleased), dependencies.installed_files(versions))
    imported = code.standard | code.packages
    if time_zones or zones.READERS & imported or zones.may_be_read_by(library):
        parts.append(("time zones", zones.digest()))
    digest = hashlib.sha256(ascii([(n, hashlib.sha256(c).hexdigest()) for n, c in parts]).encode())
    version = source.declared_version() or _version(plugin)
    return Contents(version, f"sha256:{digest.hexdigest()}", tuple(modules), tuple(data), versions)


def _content(path: Path) -> bytes:
    """A module is the same module with other line endings."""
    content = path.read_bytes()
    with suppress(SyntaxError, UnicodeError):
        return decode_source(content).encode() if path.suffix == ".py" else content
    return content


def _version(plugin: type) -> str:
    """Return `__version__` of the class's module or package, or else the installed package's."""
    top = plugin.__module__.partition(".")[0]
    for name in (plugin.__module__, top):
        if version := getattr(sys.modules.get(name), "__version__", None):
            return str(version)
    is_package = hasattr(sys.modules.get(top), "__path__")
    return next(iter(dependencies.versions({top}).values()), "") if is_package else ""
