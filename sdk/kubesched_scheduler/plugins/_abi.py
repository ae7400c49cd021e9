"""Why the real host would refuse to load a core module."""

from collections.abc import Collection, Iterator

from kubesched._internal import ALL_HOOKS, POINTS, host_accepts, main_exports
from kubesched_build import wasm
from kubesched_host.guests._core import signature_problems

_END, _PASSIVE, _WITH_MEMORY_INDEX = 0x0B, 1, 2
_FIXED_SIZE_OPERANDS = {0x43: 4, 0x44: 8, 0xFD: 17}
"""f32.const, f64.const and v128.const. The other constant instructions take one integer."""


def hooks_of(module: wasm.Module) -> tuple[str, ...]:
    exported = module.exported_functions()
    return tuple(name for name in ALL_HOOKS if name in exported)


def mask_problems(hooks: Collection[str]) -> Iterator[str]:
    if host_accepts(hooks):
        return
    if main := [name for name in POINTS if name in main_exports(hooks)]:
        yield (
            f"the host's mask refuses the set {', '.join(main)}; "
            f"export all of {', '.join(POINTS)}, with do-nothing ones for the rest"
        )
    else:
        yield f"it exports none of {', '.join(POINTS)}, so it is not a scheduler plugin"


def problems(module: wasm.Module) -> Iterator[str]:
    if not any(item.name == "memory" and item.kind is wasm.Kind.MEMORY for item in module.exports):
        yield 'it exports no memory named "memory"'
    imports = [
        (
            i.module,
            i.name,
            i.kind.name.lower() if i.type_index is None else module.types[i.type_index],
        )
        for i in module.imports
    ]
    yield from signature_problems(imports, module.exported_functions())
    yield from mask_problems(hooks_of(module))
    yield from _constant_problems(module)


def _constant_problems(module: wasm.Module) -> Iterator[str]:
    """wasmtime cannot be told to refuse extended constant expressions, as wazero does."""
    extended = False

    def expression(reader: wasm.Reader) -> None:
        nonlocal extended
        if size := _FIXED_SIZE_OPERANDS.get(reader.byte()):
            reader.take(size)
        else:
            reader.unsigned()
        if reader.byte() != _END:
            extended = True
            raise wasm.FormatError("it is an extended constant expression")

    def global_(reader: wasm.Reader) -> None:
        reader.take(2)  # Its type and mutability.
        expression(reader)

    def data(reader: wasm.Reader) -> None:
        mode = reader.unsigned()
        if mode == _WITH_MEMORY_INDEX:
            reader.unsigned()
        if mode != _PASSIVE:
            expression(reader)
        reader.sized()

    try:
        module.entries(wasm.Section.GLOBAL, global_)
        module.entries(wasm.Section.DATA, data)
    except wasm.FormatError as error:
        if not extended:
            raise
        yield f"{error}, which is not part of WebAssembly 2.0"
