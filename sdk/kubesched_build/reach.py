"""Sorts a plugin's code into what runs at import, and what its constructor and hooks can run.

It follows names, without types: `x.load()` reaches every method named `load` in the plugin's own
modules. That is enough to tell a function that prepares data from one that a hook calls.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple

from kubesched._internal import ALL_HOOKS
from kubesched_build.imports import imported_by, never_true

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_HOOK_METHODS = {hook.method for hook in ALL_HOOKS.values()}
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_CLASS_HOOKS = ("__init_subclass__", "__set_name__", "__class_getitem__", "__enter__", "__exit__")
_NOT_CODE = ("annotation", "returns", "type")
"""The fields that hold an annotation, or the class in an `except`."""


@dataclass(eq=False)
class Module:
    loaded: ModuleType
    tree: ast.Module
    aliases: dict[str, str]
    """The full name of what each imported name stands for."""

    @classmethod
    def of(cls, loaded: ModuleType, tree: ast.Module) -> "Module":
        # A function can import into a global, but an import at the top has the better claim.
        aliases = _aliases(ast.walk(tree)) | _aliases(_walk(tree.body, functions=False))
        return cls(loaded, tree, aliases)

    def seen_from(self, function: ast.AST) -> "Module":
        """Return this module as one of its functions sees it, after that function's imports."""
        return Module(self.loaded, self.tree, self.aliases | _aliases(ast.walk(function)))


def _aliases(nodes: Iterable[ast.AST]) -> dict[str, str]:
    """Return the names that these statements bind by importing, each with its full name."""
    aliases = {}
    for node in nodes:
        match node:
            case ast.Import(names):
                for alias in names:
                    top = alias.name.partition(".")[0]
                    aliases[alias.asname or top] = alias.name if alias.asname else top
            case ast.ImportFrom(module, names, level):
                origin = "." * level + (module or "")
                aliases |= {each.asname or each.name: f"{origin}.{each.name}" for each in names}
            case ast.Assign([ast.Name(name)], value) if imported := imported_by(value):
                aliases[name] = imported
    return aliases


class Use(NamedTuple):
    module: Module
    node: ast.AST
    hidden: frozenset[str]
    """The local variables there."""


class _Definition(NamedTuple):
    module: Module
    node: ast.AST


class Reach:
    def __init__(self, modules: Iterable[Module], plugin: type) -> None:
        self._modules = list(modules)
        self._globals: dict[str, list[_Definition]] = defaultdict(list)
        self._members: dict[str, list[_Definition]] = defaultdict(list)
        self._roots: list[_Definition] = []
        self._plugin_classes = {base.__name__ for base in plugin.__mro__}
        for module in self._modules:
            self._index(module, module.tree, None)

    def at_import(self) -> Iterator[Use]:
        return self._follow([_Definition(module, module.tree) for module in self._modules], True)

    def in_hooks(self) -> Iterator[Use]:
        registered = [
            definition
            for definitions in self._globals.values()
            for definition in definitions
            if isinstance(definition.node, _Function)
            if any(_last_name(each) in self._globals for each in definition.node.decorator_list)
        ]
        return self._follow([*self._roots, *registered], False)

    def _index(self, module: Module, parent: ast.AST, owner: ast.ClassDef | None) -> None:
        table = self._members if owner else self._globals
        for node in ast.iter_child_nodes(parent):
            definition = _Definition(module, node)
            if isinstance(node, ast.ClassDef):
                table[node.name].append(definition)
                self._index(module, node, node)
            elif isinstance(node, _Function):
                if owner and self._is_root(owner, node):
                    self._roots.append(definition)
                else:
                    table[node.name].append(definition)
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    name = _last_name(target.value if isinstance(target, ast.Subscript) else target)
                    table[name].append(_Definition(module, node.value))
            elif not isinstance(node, ast.expr):
                self._index(module, node, owner)

    def _is_root(self, owner: ast.ClassDef, method: _Function) -> bool:
        """The plugin's methods may be called by a computed name, and special ones by none."""
        if owner.name in self._plugin_classes:
            unbound = {"staticmethod", "classmethod"} & {*map(_last_name, method.decorator_list)}
            return not unbound or method.name in _HOOK_METHODS
        return method.name.startswith("__") and method.name not in (*_CONSTRUCTORS, *_CLASS_HOOKS)

    def _follow(self, pending: list[_Definition], at_import: bool) -> Iterator[Use]:
        done: set[ast.AST] = set()
        while pending:
            module, node = pending.pop()
            if node in done or (not at_import and _is_remembered(module, node)):
                continue
            done.add(node)
            if isinstance(node, ast.ClassDef):
                parts = [part for part in node.body if _is_construction(part)]
                pending += [_Definition(module, part) for part in parts]
                pending += [_Definition(module, each) for each in _default_factories(node)]
                pending += [each for base in node.bases for each in self._named(module, base)]
            elif isinstance(node, ast.Module | ast.Lambda | _Function):
                hidden = _locals(node)
                if not isinstance(node, ast.Module):
                    module = module.seen_from(node)
                for part in _walk(node.body, functions=not at_import):
                    yield Use(module, part, hidden)
                    pending += self._reached(module, part, hidden, at_import)
                if isinstance(node, _Function) and node.name == "__init__" and not at_import:
                    for config in filter(None, (arg.annotation for arg in node.args.args[1:2])):
                        pending += self._named(module, config)
            elif not at_import:
                yield from (Use(module, part, frozenset()) for part in _uncalled(module, node))
                pending += self._held(module, node)

    def _reached(
        self, module: Module, node: ast.AST, hidden: frozenset[str], at_import: bool
    ) -> Iterator[_Definition]:
        """At import only a call runs something. A hook may also call what it was only passed."""
        called = isinstance(node, ast.Call)
        target = node.func if isinstance(node, ast.Call) else node
        if (called or not at_import) and not (isinstance(target, ast.Name) and target.id in hidden):
            for found in self._named(module, target):
                if called or not isinstance(found.node, ast.ClassDef):
                    yield found

    def _held(self, module: Module, value: ast.AST) -> Iterator[_Definition]:
        """Yield the functions that a variable may hold, such as a table of rules."""
        if isinstance(value, ast.Lambda):
            yield _Definition(module, value)
        elif isinstance(value, ast.Call):
            for found in self._named(module, value.func):
                if isinstance(found.node, _Function):  # A factory: what it defines may be returned.
                    inner = _walk(found.node.body, functions=False)
                    yield from (
                        _Definition(found.module, f) for f in inner if isinstance(f, _Function)
                    )
            for argument in (*value.args, *value.keywords):
                yield from self._held(module, argument)
        else:
            yield from (
                f for f in self._named(module, value) if not isinstance(f.node, ast.ClassDef)
            )
            for child in ast.iter_child_nodes(value):
                yield from self._held(module, child)

    def _named(self, module: Module, node: ast.AST) -> list[_Definition]:
        match node:
            case ast.Name(name, ast.Load()) if name in module.aliases:
                return self._globals.get(module.aliases[name].rpartition(".")[2], [])
            case ast.Name(name, ast.Load()):
                found = self._globals.get(name, [])
                return [each for each in found if each.module.loaded is module.loaded]
            case ast.Attribute(owner, name, ast.Load()):
                held = value_of(module, owner)
                if isinstance(held, ModuleType):
                    is_own = any(held is each.loaded for each in self._modules)
                    return self._globals.get(name, []) if is_own else []
                imported_late = held is None and _is_imported(module, owner)
                # Before its import has run, a name may stand for a module or for an object.
                functions = self._globals.get(name, []) if imported_late else []
                return functions or self._members.get(name, [])
        return []


def _uncalled(module: Module, value: ast.AST) -> Iterator[ast.AST]:
    """Yield the functions that a value names for later, as `{"now": time.time}` does."""
    called = {part.func for part in ast.walk(value) if isinstance(part, ast.Call)}
    for part in _walk(value, functions=False):
        owner = value_of(module, part.value) if isinstance(part, ast.Attribute) else None
        if part not in called and (isinstance(owner, type) or callable(value_of(module, part))):
            yield part


def _is_imported(module: Module, node: ast.AST) -> bool:
    """Return whether an expression is an imported name, or a dotted name that starts with one."""
    match node:
        case ast.Name(name):
            return name in module.aliases
        case ast.Attribute(owner):
            return _is_imported(module, owner)
    return bool(imported_by(node))


def value_of(module: Module, node: ast.AST) -> object:
    """Return what a global name, or an attribute of a module, holds after the import."""
    match node:
        case ast.Name(name):
            return vars(module.loaded).get(name)
        case ast.Attribute(owner, name) if isinstance(found := value_of(module, owner), ModuleType):
            return vars(found).get(name)
    return None


def _walk(code: ast.AST | list[ast.stmt], *, functions: bool) -> Iterator[ast.AST]:
    """Yield each node that can run, and those inside function bodies if `functions`."""
    pending: list[ast.AST] = list(code) if isinstance(code, list) else [code]
    while pending:
        node = pending.pop()
        yield node
        skipped = isinstance(node, ast.If) and never_true(node.test)
        skipped = skipped or (not functions and isinstance(node, ast.Lambda | _Function))
        for name, value in ast.iter_fields(node):
            if name not in _NOT_CODE and not (skipped and name == "body"):
                children = value if isinstance(value, list) else [value]
                pending += [child for child in children if isinstance(child, ast.AST)]


def _locals(node: ast.AST) -> frozenset[str]:
    names, shared = set(), set()
    for part in () if isinstance(node, ast.Module) else ast.walk(node):
        match part:
            case ast.arg(name) | ast.Name(name, ast.Store()):
                names.add(name)
            case ast.Global(declared):
                shared.update(declared)
    imported = () if isinstance(node, ast.Module) else _aliases(ast.walk(node))
    return frozenset(names.difference(shared, imported))


def _last_name(node: ast.AST) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(attr=name):
            return name
        case ast.Call(function):
            return _last_name(function)
    return ""


def _is_construction(node: ast.AST) -> bool:
    return isinstance(node, _Function) and node.name in _CONSTRUCTORS


def _default_factories(owner: ast.ClassDef) -> list[ast.expr]:
    keywords = (n for n in _walk(owner.body, functions=False) if isinstance(n, ast.keyword))
    return [keyword.value for keyword in keywords if keyword.arg == "default_factory"]


def _is_remembered(module: Module, node: ast.AST) -> bool:
    """Return whether it is under `functools.cache`, takes nothing, and has its answer already."""
    if not isinstance(node, _Function):
        return False
    info = getattr(vars(module.loaded).get(node.name), "cache_info", None)
    return callable(info) and not any(ast.iter_child_nodes(node.args)) and info().currsize > 0
