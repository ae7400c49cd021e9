"""WASI preview 1 with no files: three standard streams, two clocks and random bytes.

https://github.com/WebAssembly/WASI/blob/main/legacy/preview1/docs.md
"""

import struct
from collections.abc import Callable, Sequence

from kubesched_host.guests._memory import Memory
from kubesched_host.guests._system import ENVIRONMENT, MONOTONIC_RESOLUTION, WALL_RESOLUTION, System

MODULE = "wasi_snapshot_preview1"

_BY_PARAMETERS = {  # i is i32, and I is i64.
    "": "sched_yield",
    "i": "fd_close fd_datasync fd_sync proc_exit proc_raise",
    "ii": """args_get args_sizes_get clock_res_get environ_get environ_sizes_get fd_fdstat_get
        fd_fdstat_set_flags fd_filestat_get fd_prestat_get fd_renumber fd_tell random_get
        sock_shutdown""",
    "iI": "fd_filestat_set_size",
    "iii": """fd_prestat_dir_name path_create_directory path_remove_directory path_unlink_file
        sock_accept""",
    "iIi": "clock_time_get",
    "iII": "fd_allocate fd_fdstat_set_rights",
    "iiii": "fd_read fd_write poll_oneoff",
    "iIii": "fd_seek",
    "iIIi": "fd_advise fd_filestat_set_times",
    "iiiii": "path_filestat_get path_symlink sock_send",
    "iiiIi": "fd_pread fd_pwrite fd_readdir",
    "iiiiii": "path_readlink path_rename sock_recv",
    "iiiiiii": "path_link",
    "iiiiIIi": "path_filestat_set_times",
    "iiiiiIIii": "path_open",
}
SIGNATURES = {
    name: (
        tuple("i64" if letter == "I" else "i32" for letter in letters),
        () if name == "proc_exit" else ("i32",),
    )
    for letters, names in _BY_PARAMETERS.items()
    for name in names.split()
}

_OK, _BADF, _INVAL, _NOTSUP = 0, 8, 28, 58
_STDIN, _STDOUT, _STDERR = range(3)
_REALTIME, _MONOTONIC = range(2)
_BLOCK_DEVICE = 1
_CLOCK_EVENT = 0
_SUBSCRIPTION = struct.Struct("<QB15xQ8xH6x")
_EVENT_SIZE = 32


class Exit(Exception):
    def __init__(self, status: int) -> None:
        super().__init__(f"the guest exited with status {status}")
        self.status = status


def _c_strings(texts: Sequence[str]) -> list[bytes]:
    return [text.encode(errors="replace") + b"\0" for text in texts]


class Preview1:
    def __init__(self, system: System, memory: Memory, args: Sequence[str]) -> None:
        self._system = system
        self._memory = memory
        self._args, self._environment = _c_strings(args), _c_strings(ENVIRONMENT)

    def bind(self, name: str) -> Callable[..., int]:
        """Return the function. Those not written here need a file or a socket."""
        return getattr(self, name, lambda *_: _BADF)

    def args_sizes_get(self, count: int, size: int) -> int:
        return self._sizes(self._args, count, size)

    def args_get(self, pointers: int, buffer: int) -> int:
        return self._strings(self._args, pointers, buffer)

    def environ_sizes_get(self, count: int, size: int) -> int:
        return self._sizes(self._environment, count, size)

    def environ_get(self, pointers: int, buffer: int) -> int:
        return self._strings(self._environment, pointers, buffer)

    def _sizes(self, strings: list[bytes], count: int, size: int) -> int:
        self._memory.pack("<I", count, len(strings))
        self._memory.pack("<I", size, sum(map(len, strings)))
        return _OK

    def _strings(self, strings: list[bytes], pointers: int, buffer: int) -> int:
        for index, string in enumerate(strings):
            self._memory.pack("<I", pointers + 4 * index, buffer)
            self._memory.write(buffer, string)
            buffer += len(string)
        return _OK

    def clock_res_get(self, clock: int, result: int) -> int:
        if clock > _MONOTONIC:
            return _INVAL
        resolution = WALL_RESOLUTION if clock == _REALTIME else MONOTONIC_RESOLUTION
        self._memory.pack("<Q", result, resolution)
        return _OK

    def clock_time_get(self, clock: int, _precision: int, result: int) -> int:
        if clock > _MONOTONIC:
            return _INVAL
        read = self._system.wall_time if clock == _REALTIME else self._system.monotonic_time
        self._memory.pack("<Q", result, read())
        return _OK

    def random_get(self, buffer: int, size: int) -> int:
        span = self._memory.span(buffer, size)
        span[:] = self._system.random(size)
        return _OK

    def fd_write(self, descriptor: int, vectors: int, count: int, written: int) -> int:
        if descriptor not in (_STDOUT, _STDERR):
            return _BADF
        total = 0
        for start, size in struct.iter_unpack("<II", self._memory.span(vectors, 8 * count)):
            self._system.write(bytes(self._memory.span(start, size)))
            total += size
        self._memory.pack("<I", written, total)
        return _OK

    def fd_read(self, descriptor: int, _vectors: int, _count: int, read: int) -> int:
        if descriptor != _STDIN:
            return _BADF
        self._memory.pack("<I", read, 0)
        return _OK

    def fd_fdstat_get(self, descriptor: int, result: int) -> int:
        if descriptor > _STDERR:
            return _BADF
        self._memory.pack("<B23x", result, _BLOCK_DEVICE)
        return _OK

    def fd_filestat_get(self, descriptor: int, result: int) -> int:
        if descriptor > _STDERR:
            return _BADF
        self._memory.pack("<16xB7xQ32x", result, _BLOCK_DEVICE, 1)
        return _OK

    def poll_oneoff(self, subscriptions: int, events: int, count: int, result: int) -> int:
        if not count:
            return _INVAL
        span = self._memory.span(subscriptions, _SUBSCRIPTION.size * count)
        wanted = list(_SUBSCRIPTION.iter_unpack(bytes(span)))
        for index, (tag, kind, _, absolute) in enumerate(wanted):
            if kind == _CLOCK_EVENT and absolute:
                return _NOTSUP
            self._memory.pack("<QHB21x", events + _EVENT_SIZE * index, tag, _OK, kind)
        # A stream is always ready.
        self._system.sleep(min(wait if kind == _CLOCK_EVENT else 0 for _, kind, wait, _ in wanted))
        self._memory.pack("<I", result, count)
        return _OK

    def sched_yield(self) -> int:
        return _OK

    def proc_exit(self, status: int) -> int:
        raise Exit(status)
