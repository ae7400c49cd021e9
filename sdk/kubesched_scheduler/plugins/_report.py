"""Describes a wasm file, and says whether the wasm scheduler would load it, without running it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import wasmtime

from kubesched._internal import ALL_HOOKS, InputError, points_of
from kubesched_build import metadata, wasm
from kubesched_build.source import is_source
from kubesched_host.guests import _engine
from kubesched_scheduler.plugins import _abi
from kubesched_scheduler.plugins._files import name_of, read_wasm, reading

_COMPONENT_IMPORTS = 10
_NEEDS_SERVE = (
    "it has watches, and that host cannot show it the cluster; run it with `kubesched serve`"
)
_NO_COMPONENTS = "it is a component; deploy the core module that `kubesched build` writes"
_UNGUARDED = (
    "it was built by an earlier release of kubesched, and can crash or give wrong answers in the"
    " wasm scheduler on recent Intel processors (https://github.com/wazero/wazero/issues/2375)."
    " Build it again, or set GODEBUG=cpu.fsrm=off in the scheduler's environment. On arm64, only"
    " building it again avoids a similar, rarer fault"
)
_FALSE_DATE = (
    "it was built by an earlier release of kubesched. If it reads the date or asks for secure"
    " random bytes, it gets false ones in the wasm scheduler. Build it again, or run it with"
    " `kubesched serve`"
)


@dataclass(frozen=True)
class Report:
    name: str
    kind: Literal["core", "component"]
    size: int
    ours: bool
    exports: tuple[str, ...]
    imports: dict[str, list[str]]
    """By module. A component's interfaces are listed without their functions."""
    versions: dict[str, str]
    problems: list[str]
    """Why the real host would refuse it."""
    contents: metadata.Contents | None
    warnings: list[str]
    """Why it is unsafe to deploy, although the real host would accept it."""

    @property
    def points(self) -> tuple[str, ...]:
        return points_of(self.exports) if self.exports else ()

    @property
    def hazards(self) -> list[str]:
        """What would go wrong in a cluster: the `warnings`, and any unsafe set of exports."""
        return [*self.warnings, *_hazards(self.exports)]


def inspect_file(path: Path) -> Report:
    """Describe a core module or a component, or raise InputError if the file is neither."""
    if is_source(path):
        raise InputError(f"{path}: is not a wasm file; give the one that `kubesched build` writes")
    binary = read_wasm(path)
    imports: dict[str, list[str]] = {}
    kind: Literal["core", "component"]
    with reading(str(path)):
        built = metadata.read(binary)
        if binary.startswith(wasm.COMPONENT_HEADER):
            kind, exports, problems = "component", built.exports if built else (), [_NO_COMPONENTS]
            imports = {interface: [] for interface in _interfaces(binary)}
        else:
            module = wasm.Module(binary)
            kind, exports = "core", _abi.hooks_of(module)
            problems = [*_abi.problems(module), *_invalid(binary)]
            for item in module.imports:
                imports.setdefault(item.module, []).append(item.name)
        if built and built.watches:
            problems.append(_NEEDS_SERVE)
        versions = built.versions if built else _producers(binary)
    name = name_of(path, built)
    contents = built.contents if built else None
    warnings = _warnings(built) if built and not problems else []
    return Report(
        name,
        kind,
        len(binary),
        bool(built),
        exports,
        imports,
        versions,
        problems,
        contents,
        warnings,
    )


def _warnings(built: metadata.Metadata) -> list[str]:
    if built.needs_serve is None:
        return [_FALSE_DATE if built.guarded else _UNGUARDED]
    return [f"{line}; run the plugin with `kubesched serve`" for line in built.needs_serve]


def _invalid(binary: bytes) -> Iterator[str]:
    try:
        wasmtime.Module.validate(_engine.engine("core"), binary)
    except wasmtime.WasmtimeError as error:
        yield f"it is not valid WebAssembly 2.0: {_engine.cause(error)}"


def _interfaces(binary: bytes) -> Iterator[str]:
    """Yield the first import of each import section. Encoders give each instance its own."""
    for section, content in wasm.sections(binary):
        reader = wasm.Reader(content)
        if section == _COMPONENT_IMPORTS and reader.unsigned():
            reader.byte()
            yield reader.name()


def _producers(binary: bytes) -> dict[str, str]:
    """https://github.com/WebAssembly/tool-conventions/blob/main/ProducersSection.md"""
    reader = wasm.Reader(wasm.custom_section(binary, "producers") or b"\0")
    versions: dict[str, str] = {}
    for _ in range(reader.unsigned()):
        reader.name()
        versions.update(reader.vector(lambda item: (item.name(), item.name())))
    return {tool: version for tool, version in versions.items() if version}


def _hazards(exports: tuple[str, ...]) -> Iterator[str]:
    for name in exports:
        if (partner := ALL_HOOKS[name].partner) and partner not in exports:
            yield f"{name} without {partner}: the scheduler panics when it needs that"
        if (needed := ALL_HOOKS[name].needs) and needed not in exports:
            yield f"{name} without {needed}: it is never called"
    if exports and "prefilter" not in exports:
        yield "no prefilter: the guest cannot tell when a new cycle starts"
    if "filter" in exports and "postfilter" not in exports:
        yield "filter without postfilter: the host answers Success for it, which stops preemption"
    if "normalizescore" in exports:
        yield "normalizescore: the host gives any scores that it returns to the wrong nodes"
    if "permit" in exports and not {"bind", "postbind"} <= set(exports):
        yield "permit without bind and postbind: each bound pod keeps an instance for good"
    if "bind" in exports and "permit" not in exports:
        yield "bind without permit: binding takes the instance that is scheduling another pod"
