"""Compiles wasm once: later runs map the machine code from the cache."""

import platform
import sys
from contextlib import suppress
from functools import cache as once
from importlib.metadata import version
from typing import TypeVar

import wasmtime
from wasmtime.component import Component

from kubesched_build import cache
from kubesched_host.guests._engine import Kind, engine

Compiled = TypeVar("Compiled", wasmtime.Module, Component)

_WORTH_CACHING = 2**16
_WORTH_MENTIONING = 4 * 2**20


def compile_cached(form: type[Compiled], kind: Kind, binary: bytes, name: str) -> Compiled:
    """Return `binary` as compiled by the engine of that kind, or raise WasmtimeError.

    A cache that cannot be read or written only costs time.
    """
    compiler = engine(kind)

    @once
    def fresh() -> Compiled:
        if len(binary) >= _WORTH_MENTIONING:
            print(f"Compiling {name}; later runs reuse the result", file=sys.stderr, flush=True)
        return form(compiler, binary)

    if len(binary) >= _WORTH_CACHING:
        key = cache.key(binary, kind, version("wasmtime"), sys.platform, platform.machine())
        with suppress(OSError):
            path, _ = cache.fetch(f"{key}.cwasm", lambda: bytes(fresh().serialize()))
            try:
                return form.deserialize_file(compiler, str(path))
            except wasmtime.WasmtimeError:  # Damaged, or made for another processor.
                path.unlink()
    return fresh()
