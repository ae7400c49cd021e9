"""Empties the table slots of code that can never run, so that it is left out of the module.

A direct call always keeps its target, so a mistake here cannot corrupt anything: a call through
an empty slot traps.
"""

from collections.abc import Collection

from kubesched_build.lower.program import Function, Program
from kubesched_build.wasm import FormatError

_PYTHON = "libpython3.14.so"
_REPLACED = "componentize_py_runtime.wasm"
"""The adapter does this library's job."""

_BUILT_IN: dict[tuple[str, ...], tuple[tuple[str, str], ...]] = {}
"""Large built-in modules, and the first and last function of each object file that is theirs alone.

The linker keeps an object file's functions together. A guest imports nothing after its snapshot.
"""


def prune(program: Program, modules: Collection[str]) -> None:
    """Drop what only the built-in modules that are not among `modules` could call."""
    instances = {instance.name: instance for instance in program.instances}
    for name in (_PYTHON, _REPLACED):
        if name not in instances:
            raise FormatError(f"no core module is named {name}")
    dead = {f for f in instances[_REPLACED].functions if f.instance is instances[_REPLACED]}
    functions = [f for f in instances[_PYTHON].functions if f.instance is instances[_PYTHON]]
    for users, ranges in _BUILT_IN.items():
        if not any(user in modules for user in users):
            for first, last in ranges:
                dead.update(functions[_index(functions, first) : _index(functions, last) + 1])
    program.table = [None if function in dead else function for function in program.table]


def _index(functions: list[Function], name: str) -> int:
    found = [index for index, function in enumerate(functions) if function.name == name]
    if len(found) != 1:
        raise FormatError(f"{_PYTHON}: name section: {len(found)} functions are named {name}")
    return found[0]
