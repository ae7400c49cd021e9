"""Packs the snapshot's memory into the module's one data segment, which image.wat unpacks.

The segment is passive, so an instance can return to it. It holds all memory above the stack, as
LZ4 blocks: each comes after its size, a 32-bit word, and a size of 0 ends them.
"""

import lz4.block

OVERRUN = 24
"""How many bytes the unpacker may write past the end."""

_LEVEL = 6


def pack(memory: bytes | bytearray, stack_top: int) -> bytes:
    step = stack_top // 2  # A packed block must fit in the stack, even if it has grown.
    blocks = [
        lz4.block.compress(
            memory[start : start + step], "high_compression", compression=_LEVEL, store_size=False
        )
        for start in range(stack_top, len(memory), step)
    ]
    return b"".join(len(block).to_bytes(4, "little") + block for block in [*blocks, b""])
