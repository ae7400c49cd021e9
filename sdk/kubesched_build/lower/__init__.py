"""Lowers a component to one core module with the host's ABI. docs/abi.md explains how."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

from kubesched._internal import ALL_HOOKS, InputError, ToolchainError
from kubesched_build import limits, metadata, wasm
from kubesched_build.lower import adapters, heap, prune
from kubesched_build.lower.component import replay
from kubesched_build.lower.emit import emit
from kubesched_build.lower.meter import Meter


def lower(
    component: bytes,
    exports: Sequence[str],
    *,
    memory_limit: int = limits.DEFAULT_MEMORY,
    budget: float = limits.DEFAULT_BUDGET,
) -> bytes:
    """Return a core module that exports `_start` and these hooks. A `budget` of 0 is none."""
    if unknown := [name for name in exports if name not in ALL_HOOKS]:
        raise ValueError(f"not hooks: {', '.join(unknown)}")
    try:
        described = metadata.read(component)
        if described is None:
            raise wasm.FormatError(f"it has no {metadata.SECTION} section")
        program = replay(component)
        heap.zero_free_chunks(program.memory, *map(program.address, ("__heap_base", "__heap_end")))
        prune.prune(program, described.modules)
        functions = adapters.link(program, exports, budget, _mark(component, budget))
        _check_room(len(program.memory), memory_limit)
        meter = Meter(program) if budget else None
        module = emit(program, functions, memory_limit // wasm.PAGE_SIZE, meter)
    except wasm.FormatError as error:
        raise ToolchainError(
            f"cannot lower the component: {error}\n"
            "Check that componentize-py is the version that kubesched requires (pip check)."
        ) from error
    stack_top = program.stack_pointer.value if program.stack_pointer else 0
    described = replace(described, exports=tuple(exports), guarded=True, stack_top=stack_top)
    return module + described.section()


def _mark(component: bytes, budget: float) -> str:
    """Return the text by which this build knows, in a pod's status, that it stopped the pod."""
    return f"[build {zlib.crc32(str(float(budget)).encode(), zlib.crc32(component)):08x}]"


def _check_room(snapshot_size: int, memory_limit: int) -> None:
    needed = -(-snapshot_size // limits.MIB) + limits.WORKING_MEMORY // limits.MIB
    if memory_limit < needed * limits.MIB:
        raise InputError(
            f"the memory limit is too small for this plugin; use --memory-limit {needed}Mi or more"
        )
