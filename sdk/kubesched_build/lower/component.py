"""Replays a component's core instantiations, to learn what each core import resolves to.

Only the core index spaces are followed. Whatever enters them from the component level (a lowered
import, a resource function) is left unresolved, for an adapter to supply by name.

https://github.com/WebAssembly/component-model/blob/main/design/mvp/Binary.md
"""

from collections import defaultdict

from kubesched_build import wasm
from kubesched_build.lower.program import Item, Program
from kubesched_build.wasm import FormatError, Kind, Reader

_CORE_MODULE, _CORE_INSTANCE, _ALIAS, _CANON = 1, 2, 6, 8
_INSTANTIATE, _FROM_EXPORTS = 0, 1
_CORE_SORT = 0
_CORE_EXPORT, _OUTER = 1, 2
_LIFT, _LOWER, _RESOURCE_FUNCTIONS = 0, 1, (2, 3, 4)
_ENCODING_OPTIONS, _INDEX_OPTIONS = (0, 1, 2), (3, 4, 5)


def replay(component: bytes) -> Program:
    if component[:8] != wasm.COMPONENT_HEADER:
        raise FormatError("not a WebAssembly component")
    state = _Replay()
    steps = {
        _CORE_INSTANCE: ("core instance", state.core_instance),
        _ALIAS: ("alias", state.alias),
        _CANON: ("canon", state.canon),
    }
    for id_, content in wasm.sections(component):
        if id_ == _CORE_MODULE:
            state.modules.append(wasm.Module(content))
        elif id_ in steps:
            title, step = steps[id_]
            Reader(content).vector(step, f"{title} section, entry")
    if not state.program.memory:
        raise FormatError("no core module defines a memory")
    return state.program


def _is_glue(module: wasm.Module) -> bool:
    """Return whether this is the shim, its fixup or the preview 1 adapter.

    They only connect core imports to the component's, which the lowering does its own way.
    """
    exports = {export.name for export in module.exports}
    imports = {wanted.name for wanted in module.imports}
    return "$imports" in exports | imports or "cabi_import_realloc" in exports


class _Replay:
    def __init__(self) -> None:
        self.program = Program()
        self.modules: list[wasm.Module] = []
        self.instances: list[dict[str, Item]] = []
        self.spaces: defaultdict[int, list[Item]] = defaultdict(list)

    def core_instance(self, reader: Reader) -> None:
        form = reader.byte()
        if form == _FROM_EXPORTS:
            items = reader.vector(_named_index)
            self.instances.append({name: self.spaces[sort][i] for name, sort, i in items})
            return
        if form != _INSTANTIATE:
            raise FormatError(f"unknown form {form:#x}")
        index = reader.unsigned()
        arguments = {name: self.instances[i] for name, _, i in reader.vector(_named_index)}
        if _is_glue(self.modules[index]):
            self.instances.append({})
            return
        instance = self.program.instantiate(
            self.modules[index],
            f"module {index}",
            lambda wanted: arguments[wanted.module].get(wanted.name),
        )
        self.instances.append(instance.exports)

    def alias(self, reader: Reader) -> None:
        core_sort = reader.byte() if reader.byte() == _CORE_SORT else None
        target, index = reader.byte(), reader.unsigned()
        if target == _OUTER:
            reader.unsigned()
            return
        name = reader.name()
        if target == _CORE_EXPORT and core_sort is not None:
            self.spaces[core_sort].append(self.instances[index].get(name))

    def canon(self, reader: Reader) -> None:
        form = reader.byte()
        if form in (_LIFT, _LOWER):
            reader.byte()
            reader.unsigned()
            reader.vector(_option, "option")
        elif form not in _RESOURCE_FUNCTIONS:
            raise FormatError(f"unknown definition {form:#x}")
        if form != _LOWER:
            reader.unsigned()
        if form != _LIFT:
            self.spaces[Kind.FUNCTION].append(None)


def _named_index(reader: Reader) -> tuple[str, int, int]:
    return reader.name(), reader.byte(), reader.unsigned()


def _option(reader: Reader) -> None:
    option = reader.byte()
    if option in _INDEX_OPTIONS:
        reader.unsigned()
    elif option not in _ENCODING_OPTIONS:
        raise FormatError(f"unknown option {option:#x}")
