"""Runs wasm on a thread whose stack is deep enough for it.

wazero grows its stack, so runaway recursion in a guest ends in Python's RecursionError. wasmtime
runs on the caller's stack, and with its default allowance the same guest would trap.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

WASM_STACK = 32 * 2**20
THREAD_STACK = 64 * 2**20

_POLL = 0.2
_size_lock = threading.Lock()


class _DeepThread(threading.Thread):
    pass


def is_deep() -> bool:
    return type(threading.current_thread()) is _DeepThread


def run(work: Callable[[], T], *, deep: bool = True) -> T:
    """Return `work()`, computed on a deep stack unless `deep` is false."""
    if not deep or is_deep():
        return work()
    outcome: Future[T] = Future()

    def main() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    thread = _DeepThread(target=main, name="kubesched-wasm", daemon=True)
    with _size_lock:
        usual = threading.stack_size(THREAD_STACK)
        try:
            thread.start()
        finally:
            threading.stack_size(usual)
    while thread.is_alive():
        # On Windows, Ctrl-C cannot interrupt a wait that has no timeout.
        thread.join(_POLL)
    return outcome.result()
