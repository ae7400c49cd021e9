"""Lowers a small WAT module as the build lowers CPython, to test what happens to instructions."""

import wasmtime

from kubesched_build import wasm
from kubesched_build.lower import adapters
from kubesched_build.lower.emit import emit
from kubesched_build.lower.program import Function, Program


def assembled(text):
    """Return the module as it was written."""
    return bytes(wasmtime.wat2wasm(text))


def lowered(text, image=b""):
    """Return the module after the lowering. Its data segment is `image`."""
    program = Program()
    instance = program.instantiate(wasm.Module(assembled(text)), "test", lambda _: None)
    adapters.link_guards(program)
    program.image = image
    exports = {name: item for name, item in instance.exports.items() if isinstance(item, Function)}
    return emit(program, exports, len(program.memory) // wasm.PAGE_SIZE)
