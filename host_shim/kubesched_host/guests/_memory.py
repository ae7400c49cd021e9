"""Bounds-checked access to a core guest's memory."""

import ctypes
import struct

import wasmtime

from kubesched_host.host import HostPanic


class Memory:
    """Holds a view between calls: the engine never moves a memory, and memories never shrink."""

    def __init__(self, store: wasmtime.Store) -> None:
        self._store = store
        self._view = memoryview(bytearray())
        self.exported: wasmtime.Memory | None = None

    @property
    def size(self) -> int:
        return self.exported.data_len(self._store) if self.exported else 0

    def span(self, start: int, size: int) -> memoryview:
        end = start + size
        if end > len(self._view):
            if self.exported is None or end > self.size:
                raise HostPanic(f"the guest passed {size} bytes at {start}, outside its memory")
            address = ctypes.addressof(self.exported.data_ptr(self._store).contents)
            self._view = memoryview((ctypes.c_ubyte * self.size).from_address(address)).cast("B")
        return self._view[start:end]

    def text(self, start: int, size: int) -> str:
        return str(self.span(start, size), "utf-8", "replace")

    def write(self, start: int, data: bytes) -> None:
        self.span(start, len(data))[:] = data

    def pack(self, layout: str, start: int, *values: object) -> None:
        self.write(start, struct.pack(layout, *values))
