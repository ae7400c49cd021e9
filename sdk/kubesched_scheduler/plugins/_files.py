"""Turns a path, a class or some bytes into a guest."""

import hashlib
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import wasmtime
from wasmtime.component import Component

from kubesched._internal import HOOKS, InputError, PluginError, exports_for, implemented
from kubesched_build import contents, metadata, wasm
from kubesched_build.lower import image
from kubesched_build.source import PluginSource, is_source
from kubesched_host.guests import _component, _engine
from kubesched_host.guests._base import Fault, Guest
from kubesched_host.guests._core import CoreGuest
from kubesched_host.limits import Limits
from kubesched_scheduler.plugins import _abi
from kubesched_scheduler.plugins._compiler import compile_cached
from kubesched_scheduler.plugins._native import NativeGuest
from kubesched_scheduler.plugins._watchdog import watched

MAX_SIZE = 256 * 2**20
_DEFAULTS = Limits()
_MAGIC = wasm.MODULE_HEADER[:4]


class Identity(NamedTuple):
    version: str
    """Empty if the plugin declares none."""
    digest: str


def open_guest(
    path: str | os.PathLike[str], limits: Limits = _DEFAULTS, *, quick: bool = False
) -> Guest:
    """Open a plugin's source to run natively, a component, or a core module of any SDK.

    `quick` suits a short run, such as a test: a core module then compiles and starts much sooner,
    and its hooks run more slowly.
    """
    path = Path(path)
    if is_source(path):
        source = PluginSource.find(path)
        return native_guest(_import(source, limits), source.name, limits=limits)
    return wasm_guest(read_wasm(path), path, limits=limits, quick=quick)


def identify(path: str | os.PathLike[str]) -> Identity:
    """Say which plugin `open_guest` opens. A file that records no digest has its own hash."""
    path = Path(path)
    if is_source(path):
        found = contents.describe(PluginSource.find(path))
        return Identity(found.version, found.digest)
    binary = read_wasm(path)
    with reading(str(path)):
        built = metadata.read(binary)
    if built and built.contents:
        return Identity(built.contents.version, built.contents.digest)
    return Identity("", f"sha256:{hashlib.sha256(binary).hexdigest()}")


def native_guest(
    plugin: type, name: str, exports: Sequence[str] | None = None, limits: Limits = _DEFAULTS
) -> Guest:
    """`exports` defaults to what a build of the class would export."""
    hooks = exports_for(plugin) if exports is None else tuple(exports)
    _refuse(name, _abi.mask_problems(hooks))
    return NativeGuest(name, hooks, implemented(plugin), limits, plugin)


def wasm_guest(
    binary: bytes,
    source: str | Path,
    exports: Sequence[str] | None = None,
    limits: Limits = _DEFAULTS,
    *,
    quick: bool = False,
) -> Guest:
    """`source` is the file that was read, or a name. `exports` defaults to all that it offers."""
    origin = str(source)
    with reading(origin):
        built = metadata.read(binary)
        name = name_of(source, built) if isinstance(source, Path) else source
        own = built.implemented if built else None
        watches = built.watches if built else ()
        if binary.startswith(wasm.COMPONENT_HEADER):
            compiled = compile_cached(Component, "component", binary, origin)
            imports = _component.imports_of(compiled)
            hooks = tuple(exports or (built.exports if built else HOOKS))
            _refuse(origin, _component.interface_problems(compiled, imports))
            _refuse(origin, _abi.mask_problems(hooks))
            return _component.ComponentGuest(
                name, hooks, own, limits, compiled, imports, watches=watches
            )
        module = wasm.Module(binary)
        _refuse(origin, _abi.problems(module))
        offered = _abi.hooks_of(module)
        hooks = tuple(hook for hook in offered if exports is None or hook in exports)
        _refuse(origin, _abi.mask_problems(hooks))
        kind: _engine.Kind = "quick core" if quick else "core"
        if quick and built and 0 < built.stack_top < MAX_SIZE:
            binary = image.preloaded(binary, built.stack_top)
        code = compile_cached(wasmtime.Module, kind, binary, origin)
        pages = module.memories[0].maximum
        if pages is not None and pages * wasm.PAGE_SIZE <= limits.memory:
            limits = replace(limits, memory=pages * wasm.PAGE_SIZE, memory_built_in=True)
        return CoreGuest(name, hooks, own, limits, code, kind, watches=watches)


def name_of(path: Path, built: metadata.Metadata | None) -> str:
    if built:
        return built.name
    return (path.resolve().parent.name or path.stem) if path.name == "main.wasm" else path.stem


def read_wasm(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            binary = file.read(MAX_SIZE + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if binary.startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: is a Git LFS pointer; run `git lfs pull` to get the file")
    if not binary.startswith(_MAGIC):
        problem = "is not WebAssembly" if binary else "is empty"
        raise InputError(f"{path}: {problem}; give a .wasm file, such as `kubesched build` writes")
    if len(binary) > MAX_SIZE:
        raise InputError(f"{path}: is larger than the limit of {MAX_SIZE // 2**20} MiB")
    return binary


@contextmanager
def reading(origin: str) -> Iterator[None]:
    """Blame the file for what the reader or wasmtime cannot make sense of."""
    try:
        yield
    except wasm.FormatError as error:
        fix = "" if "build it again" in str(error) else "; copy or build it again"
        raise InputError(f"{origin}: cannot be read as WebAssembly: {error}{fix}") from error
    except wasmtime.WasmtimeError as error:
        raise InputError(f"{origin}: is not valid WebAssembly: {_engine.cause(error)}") from error


def _import(source: PluginSource, limits: Limits) -> type:
    # Importing a large library may take more than a tight limit that was meant for hooks.
    generous = replace(
        limits,
        timeout=limits.timeout and max(limits.timeout, _DEFAULTS.timeout),
        memory=max(limits.memory, _DEFAULTS.memory),
    )
    try:
        with _output_to_standard_error():
            return watched(lambda: contents.load_watched(source), generous)
    except Fault as fault:
        raise PluginError(f"{source.file}: importing it: {fault}") from fault


@contextmanager
def _output_to_standard_error() -> Iterator[None]:
    """Keep what native libraries and child processes print out of a command's own output."""
    stream = sys.__stdout__ or sys.stdout
    stream.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        stream.flush()
        os.dup2(saved, 1)
        os.close(saved)


def _refuse(origin: str, problems: Iterable[str]) -> None:
    if found := list(problems):
        raise PluginError(f"{origin}: the host cannot load it: {'; '.join(found)}")
