"""Zeroes the freed part of the snapshot's heap, so that the file need not store it.

The heap is dlmalloc's: a chain of chunks, each with its size and two flags in its second word.
A free chunk keeps list pointers in its first 32 bytes, and its size again in the first word of
the next chunk. The last free chunk, the top, is followed by a footer that ends the heap. A wrong
guess about any of this would break the module silently, so the whole chain is checked first.

https://gee.cs.oswego.edu/pub/misc/malloc.c
"""

import struct

from kubesched_build.wasm import PAGE_SIZE, FormatError

_ALIGNMENT = 16
_CHUNK_HEADER = struct.Struct("<II")
_PREVIOUS_IN_USE, _IN_USE, _FLAGS = 1, 2, 7
_FREE_HEADER_SIZE = 32
_TOP_FOOTER_SIZE = 56


def zero_free_chunks(memory: bytearray, heap_base: int, heap_end: int) -> None:
    """The two bounds are those of the room that the linker left, before memory first grew."""
    # malloc skips that room if it is too small for the first request.
    first = heap_base if any(memory[heap_base:heap_end]) else heap_end
    for start, size in _free_chunks(memory, first):
        if size > _FREE_HEADER_SIZE:
            memory[start + _FREE_HEADER_SIZE : start + size] = bytes(size - _FREE_HEADER_SIZE)


def _free_chunks(memory: bytearray, heap_base: int) -> list[tuple[int, int]]:
    # It is the payload, after the header, that is aligned.
    address = heap_base + -(heap_base + _CHUNK_HEADER.size) % _ALIGNMENT
    free: list[tuple[int, int]] = []
    previous_free_size = 0
    while address + _TOP_FOOTER_SIZE <= len(memory):
        previous_size, head = _CHUNK_HEADER.unpack_from(memory, address)
        if head == _TOP_FOOTER_SIZE and previous_free_size and not (address + head) % PAGE_SIZE:
            return free
        size = head & ~_FLAGS
        if not size or size % _ALIGNMENT or address + size > len(memory):
            raise _damaged(address, f"has the impossible size {size}")
        if bool(head & _PREVIOUS_IN_USE) == bool(previous_free_size):
            raise _damaged(address, "is wrong about whether the chunk before it is free")
        if previous_free_size and (previous_size != previous_free_size or not head & _IN_USE):
            raise _damaged(address, "does not match the free chunk before it")
        previous_free_size = 0 if head & _IN_USE else size
        if previous_free_size:
            free.append((address, size))
        address += size
    raise _damaged(address, "should be the footer after the top chunk")


def _damaged(address: int, problem: str) -> FormatError:
    return FormatError(f"data section: not a dlmalloc heap: the chunk at {address:#x} {problem}")
