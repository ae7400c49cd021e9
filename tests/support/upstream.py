"""Finds what cannot live in this repository: kube-scheduler-wasm-extension's own binaries."""

import os
from pathlib import Path

import pytest


def _from_environment(variable, needs):
    if not os.environ.get(variable):
        pytest.skip(f"needs {needs} of kube-scheduler-wasm-extension in ${variable}")
    return Path(os.environ[variable]).resolve()


def checkout():
    return _from_environment("KUBESCHED_UPSTREAM", "the path of a checkout")


def scheduler():
    return _from_environment("KUBESCHED_WASM_SCHEDULER", "the scheduler binary")


def without_exit(wasm):
    """Return upstream's examples/advanced guest with its call of `proc_exit` blanked out.

    That file was built as a WASI command, so its `_start` ends in `proc_exit(0)`. wazero takes
    that for success but closes the instance, and every later call fails.
    """
    exit_with_zero = b"\x41\x00\x10\x01"  # i32.const 0, call 1
    if wasm.count(exit_with_zero) != 1:
        raise ValueError("expected exactly one call of proc_exit(0)")
    return wasm.replace(exit_with_zero, b"\x01" * len(exit_with_zero))  # nop
