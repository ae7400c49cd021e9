"""Empties the table slots of code that can never run, so that it is left out of the module.

A direct call always keeps its target, so a mistake here cannot corrupt anything: a call through
an empty slot traps.
"""

import zlib
from collections.abc import Collection

from kubesched_build.lower.program import Function, Program
from kubesched_build.wasm import FormatError

_PYTHON = "libpython3.14.so"
_REPLACED = "componentize_py_runtime.wasm"
"""The adapter does this library's job."""

_BUILT_IN: dict[str, tuple[tuple[str, str], ...]] = {
    "_asyncio": (("PyInit__asyncio", "_asyncio_Task__fut_waiter_get"),),
    "_pickle": (("PyInit__pickle", "Unpickler_set_memo"),),
    "_multibytecodec": (("PyInit__codecs_cn", "_multibytecodec_MultibyteStreamWriter_reset"),),
    "_elementtree": (("PyInit__elementtree", "makeuniversal"),),
    "pyexpat": (
        ("PyInit_pyexpat", "xmlparse_specified_attributes_setter"),
        ("setContext", "big2_scanCdataSection"),
    ),
    "_sqlite3": (
        ("pysqlite_close_all_blobs", "_pysqlite_long_as_int64"),
        ("sqlite3_log", "pcache1Shrink"),
    ),
}
"""Large built-in modules, and the first and last function of each object file that is theirs alone.

The linker keeps an object file's functions together. A guest imports nothing after its snapshot.
"""

# The CJK codecs' tables have no symbol, so they are known by their first bytes and a checksum.
_CJK_START, _CJK_SIZE, _CJK_CRC = (
    "\u3000\u3001\u3002\u30fb".encode("utf-16-le"),
    587_712,
    0xA1CE2BA6,
)


def prune(program: Program, modules: Collection[str]) -> None:
    """Drop what only the built-in modules that are not among `modules` could call."""
    instances = {instance.name: instance for instance in program.instances}
    for name in (_PYTHON, _REPLACED):
        if name not in instances:
            raise FormatError(f"no core module is named {name}")
    dead = {f for f in instances[_REPLACED].functions if f.instance is instances[_REPLACED]}
    functions = [f for f in instances[_PYTHON].functions if f.instance is instances[_PYTHON]]
    for module, ranges in _BUILT_IN.items():
        if module not in modules:
            for first, last in ranges:
                dead.update(functions[_index(functions, first) : _index(functions, last) + 1])
    program.table = [None if function in dead else function for function in program.table]
    if "_multibytecodec" not in modules:
        _zero_cjk_tables(program.memory)


def _zero_cjk_tables(memory: bytearray) -> None:
    start = memory.find(_CJK_START)
    tables = slice(start, start + _CJK_SIZE)
    if start >= 0 and zlib.crc32(memory[tables]) == _CJK_CRC:
        memory[tables] = bytes(_CJK_SIZE)


def _index(functions: list[Function], name: str) -> int:
    found = [index for index, function in enumerate(functions) if function.name == name]
    if len(found) != 1:
        raise FormatError(f"{_PYTHON}: name section: {len(found)} functions are named {name}")
    return found[0]
