"""wasmtime's engines and stores, set up to behave like wazero and to enforce the limits."""

import ctypes
import math
import platform
import threading
import time
from functools import cache
from typing import Literal

import wasmtime
from wasmtime import _ffi as ffi

from kubesched_host import stack
from kubesched_host.limits import Limits

Kind = Literal["core", "quick core", "component"]
"""A "quick core" engine compiles with Winch, in a fifth of the time, to code that runs slower."""

NO_FINALIZER = ctypes.cast(0, ctypes.CFUNCTYPE(None, ctypes.c_void_p))

_TICK = 0.05
_NEVER = 1 << 62
_AFTER_WASM_2 = (
    "wasm_threads",
    "wasm_tail_call",
    "wasm_multi_memory",
    "wasm_memory64",
    "wasm_relaxed_simd",
    "wasm_exceptions",
    "wasm_gc",
    "wasm_function_references",
    "wasm_wide_arithmetic",
)
_TRAP_FRAMES = 5
_WINCH = 2
"""A strategy of wasmtime's C API, for which its Python API has no name."""
_WINCH_IS_TESTED = platform.machine().lower() in ("x86_64", "amd64")


@cache
def engine(kind: Kind) -> wasmtime.Engine:
    config = wasmtime.Config()
    config.epoch_interruption = True
    config.memory_may_move = False
    config.max_wasm_stack = stack.WASM_STACK
    # Nothing here is async, but wasmtime insists that this is the larger of the two.
    ffi.wasmtime_config_async_stack_size_set(config.ptr(), stack.THREAD_STACK)
    if kind == "quick core" and _WINCH_IS_TESTED:
        ffi.wasmtime_config_strategy_set(config.ptr(), _WINCH)
    if kind != "component":
        for feature in _AFTER_WASM_2:
            setattr(config, feature, False)
    created = wasmtime.Engine(config)
    threading.Thread(target=_tick, args=(created,), name="kubesched-epoch", daemon=True).start()
    return created


def _tick(ticking: wasmtime.Engine) -> None:
    while True:
        time.sleep(_TICK)
        ticking.increment_epoch()


def deadline(limits: Limits) -> int:
    """Return the timeout in ticks. One is added because the first may come at once."""
    return min(math.ceil(limits.timeout / _TICK) + 1, _NEVER) if limits.timeout else _NEVER


def new_store(kind: Kind, limits: Limits) -> wasmtime.Store:
    store = wasmtime.Store(engine(kind))
    store.set_limits(memory_size=limits.memory)
    store.set_epoch_deadline(deadline(limits))
    return store


def cause(error: Exception) -> str:
    """Return the root of one of wasmtime's chains of errors."""
    last = str(error).strip().rpartition("Caused by:")[2].strip().splitlines()[-1].strip()
    number, colon, rest = last.partition(": ")
    return rest if colon and number.isdigit() else last


def describe(error: Exception, limits: Limits, memory_used: int = 0) -> str:
    """Say why a guest stopped."""
    problem = cause(error)
    if problem == "wasm trap: interrupt":
        return limits.over_time
    if "exceeds memory limits" in problem:
        return limits.over_memory
    # Go and Rust double their heap, and trap when they cannot.
    if memory_used * 2 > limits.memory:
        return f"{problem}; it probably {limits.over_memory}"
    frames = [line.partition("!")[2] for line in str(error).splitlines() if "!" in line]
    return f"{problem} (in {' < '.join(frames[:_TRAP_FRAMES])})" if frames else problem
