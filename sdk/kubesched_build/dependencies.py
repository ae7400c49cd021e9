"""The installed packages that a plugin imports: their files, and what they in turn require."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec
from importlib.util import find_spec, spec_from_file_location
from pathlib import Path

from kubesched_build.guest.blame import UnbundledError

_HOST_ONLY = re.compile(r"kubesched(\.testing|_(host|cli|deploy|extender|scheduler|testing))(\.|$)")
_SDK = {"kubesched", "kubesched_build"}
_EXTRA = re.compile(r";.*\bextra\s*==")
"""The marker of a requirement that only an optional feature has."""
_LEFT_OUT = (".so", ".pyd", ".dll", ".dylib", ".pyc", ".pyi", "componentize-py.toml")


class PurePythonOnly:
    """An import hook that hides native code, so that a package falls back as it will in wasm."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if _HOST_ONLY.match(name):
            raise UnbundledError(
                f"{name} is for tests and tools, and cannot go into a plugin\n"
                "Move that import to the plugin's tests."
            )
        if name.partition(".")[0] in sys.stdlib_module_names:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path) for finder in later)), None)
        if spec is None or not isinstance(spec.loader, ExtensionFileLoader):
            return spec
        # mypyc and Cython often leave the source beside what they compiled.
        file = Path(spec.loader.path)
        suffix = next(suffix for suffix in EXTENSION_SUFFIXES if file.name.endswith(suffix))
        source = file.with_name(file.name.removesuffix(suffix) + ".py")
        if source.exists():
            return spec_from_file_location(name, source)
        raise UnbundledError(
            f"{name.partition('.')[0]} has native code ({file.name}), which cannot run in wasm\n"
            "Use a pure-Python package in its place, or run the plugin with `kubesched serve`."
        )


def is_foreign(top: str) -> bool:
    """Return whether a top-level name is neither Python's nor the SDK's."""
    return bool(top) and top not in sys.stdlib_module_names and top not in _SDK


def files(name: str, file: str | None) -> Iterator[tuple[str, Path]]:
    """Yield the staged name and the path of each file of a module, or of a whole package."""
    if not file:  # A namespace package, whose loaded parts come by themselves.
        return
    path, staged = Path(file), name.replace(".", "/")
    if path.stem == "__init__":
        yield from tree(staged, path.parent)
    elif path.suffix == ".py":
        yield f"{staged}.py", path


def unreleased_files(top: str) -> list[tuple[str, Path]]:
    """Return the files of a package that no version pins down, such as an editable one."""
    with suppress(ImportError, ValueError):
        if (spec := find_spec(top)) and spec.has_location:
            installed = {"site-packages", "dist-packages"} & {*Path(str(spec.origin)).parts}
            if not (installed and _distributions().get(top)):
                return sorted(files(top, spec.origin))
    return []


def versions(tops: Iterable[str], *, required: bool = False) -> dict[str, str]:
    """Return the version of each distribution that has one of these top-level packages.

    `required` adds what those require on every Python and system.
    """
    pending = [name for top in tops for name in _distributions().get(top, [top])]
    found: dict[str, str] = {}
    while pending:
        from importlib.metadata import PackageNotFoundError, distribution

        if (name := _canonical(pending.pop())) not in found:
            with suppress(PackageNotFoundError):
                installed = distribution(name)
                found[name] = installed.version
                lines = installed.requires or () if required else ()
                pending += [_required(line) for line in lines if ";" not in line]
    return {name: version for name, version in sorted(found.items()) if name != "kubesched"}


def installed_files(names: Iterable[str]) -> Iterator[Path]:
    """Yield the files of these distributions."""
    for name in names:
        from importlib.metadata import files

        yield from (Path(file.locate()) for file in files(name) or ())


def tree(staged: str, folder: Path) -> Iterator[tuple[str, Path]]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__" and name[0] != "."]
        for path in (Path(parent, name) for name in names if not name.endswith(_LEFT_OUT)):
            if path.is_file():
                yield f"{staged}/{path.relative_to(folder).as_posix()}", path


def may_need(importer: str, imported: str) -> bool:
    """Return whether one top-level package is, or always requires, the other's distribution.

    A library's late import of anything else serves an optional feature, and is not followed.
    """
    if importer == imported or imported in sys.stdlib_module_names:
        return True
    from importlib.metadata import requires

    own = _distributions().get(importer)
    if not own:  # Not installed from a distribution, so nothing says what it needs.
        return True
    lines = [line for name in own for line in requires(name) or () if not _EXTRA.search(line)]
    needed = {_canonical(_required(line)) for line in [*own, *lines]}
    return any(_canonical(name) in needed for name in _distributions().get(imported, [imported]))


@cache
def _distributions() -> Mapping[str, list[str]]:
    # Imported here because it is slow, and most plugins have no dependencies.
    from importlib.metadata import packages_distributions

    return packages_distributions()


def _required(line: str) -> str:
    return re.split(r"[^\w.-]", line)[0]


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
