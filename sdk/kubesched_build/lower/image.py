"""Packs the snapshot's memory into the module's one data segment, which image.wat unpacks.

The segment is passive, so an instance can return to it. It holds all memory above the stack, as
LZ4 blocks: each comes after its size, a 32-bit word, and a size of 0 ends them.
"""

import lz4.block

from kubesched_build import wasm
from kubesched_build.wasm import Section

OVERRUN = 24
"""How many bytes the unpacker may write past the end."""

_LEVEL = 6


def pack(memory: bytes | bytearray, stack_top: int) -> bytes:
    """Return the content of the data segment."""
    step = stack_top // 2  # A packed block must fit in the stack, even if it has grown.
    blocks = [
        lz4.block.compress(
            memory[start : start + step], "high_compression", compression=_LEVEL, store_size=False
        )
        for start in range(stack_top, len(memory), step)
    ]
    return b"".join(len(block).to_bytes(4, "little") + block for block in [*blocks, b""])


def preloaded(module: bytes, stack_top: int) -> bytes:
    """Return a built module, changed so that its memory starts out with the image unpacked.

    wasmtime maps such memory copy-on-write, so an instance starts in a millisecond, not in thirty.
    The code is unchanged: `_start` skips the unpacking when the word at address 0 is not zero.
    """
    sections = list(wasm.sections(module))
    reader = wasm.Reader(dict(sections)[Section.DATA], 2)  # After the count and the segment's form.
    packed = reader.sized()
    memory, blocks = bytearray(stack_top), wasm.Reader(packed)
    memory[0] = 1
    while size := int.from_bytes(blocks.take(4), "little"):
        try:
            memory += lz4.block.decompress(blocks.take(size), uncompressed_size=stack_top // 2)
        except lz4.block.LZ4BlockError as error:
            raise wasm.FormatError("data section: the snapshot is damaged") from error
    passive, at_zero = b"\x01" + wasm.sized(packed), b"\x00\x41\x00\x0b" + wasm.sized(bytes(memory))
    changed: dict[int, bytes] = {
        Section.DATA_COUNT: wasm.unsigned(2),
        Section.DATA: wasm.vector([passive, at_zero]),
    }
    return module[:8] + b"".join(wasm.section(id_, changed.get(id_, old)) for id_, old in sections)
