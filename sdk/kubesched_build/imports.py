"""Finds, in a module's source, the imports that running its top level may not have made."""

import ast
import encodings
import encodings.aliases
import pkgutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from typing import NamedTuple

_CATCH_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
_IMPORTERS = ("import_module", "__import__")
_VARIES = {"version_info", "platform"}
_LONGEST_CODEC_NAME = 24


class Found(NamedTuple):
    module: str | None
    """As written, with leading dots if it is relative. None if the name is computed."""
    names: tuple[str, ...]
    line: int
    late: bool
    """It is inside a function."""
    optional: bool
    """The code expects that it may fail, or may not run on another Python."""


def find(tree: ast.AST, late: bool = False, optional: bool = False) -> Iterator[Found]:
    """Yield every import that can run in a guest."""
    late = late or isinstance(tree, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
    children = list(ast.iter_child_nodes(tree))
    guarded: list[ast.AST] = []
    match tree:
        case ast.Import():
            for alias in tree.names:
                yield Found(alias.name, (), tree.lineno, late, optional)
        case ast.ImportFrom():
            names = tuple(alias.name for alias in tree.names)
            yield Found("." * tree.level + (tree.module or ""), names, tree.lineno, late, optional)
        case ast.Call() if _name(tree.func) in _IMPORTERS:
            yield Found(_named_in(tree), (), tree.lineno, late, optional)
        case ast.If() if never_true(tree.test):
            children = list(tree.orelse)
        case ast.If() if _mentions(tree.test, _VARIES):
            guarded = children
        case ast.Try() | ast.TryStar() if any(map(_catches_import_errors, tree.handlers)):
            guarded = [*tree.body, *tree.orelse]
            guarded += [each for each in tree.handlers if _catches_import_errors(each)]
        case ast.With() if any(map(_suppresses_import_errors, tree.items)):
            guarded = children
    for child in children:
        if not isinstance(child, ast.Name | ast.Constant):
            yield from find(child, late, optional or child in guarded)


def codecs_named(tree: ast.AST) -> set[str]:
    """Return the string constants that name a codec. Codecs are imported on first use."""
    texts = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    short = {text for text in texts if isinstance(text, str) and len(text) <= _LONGEST_CODEC_NAME}
    return {encodings.normalize_encoding(text.lower()) for text in short} & _codec_names()


@cache
def _codec_names() -> set[str]:
    modules = {found.name for found in pkgutil.iter_modules(encodings.__path__)}
    return (modules | set(encodings.aliases.aliases)) - {"aliases", "undefined"}


def _name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name) | ast.Attribute(attr=name):
            return name
    return None


def _mentions(tree: ast.AST, names: set[str]) -> bool:
    return any(_name(node) in names for node in ast.walk(tree))


def imported_by(node: ast.AST) -> str | None:
    """Return the module that an expression such as `import_module("os")` evaluates to."""
    if not isinstance(node, ast.Call) or _name(node.func) not in _IMPORTERS:
        return None
    name = _named_in(node)
    gives_top = _name(node.func) == "__import__" and len(node.args) + len(node.keywords) == 1
    return name.partition(".")[0] if name and gives_top else name


def _named_in(call: ast.Call) -> str | None:
    given = dict(zip(("name", "package"), call.args, strict=False))
    given |= {keyword.arg or "": keyword.value for keyword in call.keywords}
    match given.get("name"), given.get("package"):
        case ast.Constant(str(name)), _ if not name.startswith("."):
            return name or None
        case ast.Constant(str(name)), ast.Name("__package__" | "__name__"):
            return name
        case ast.Constant(str(name)), ast.Constant(str(package)):
            with suppress(ImportError):
                return resolve_name(name, package)
    return None


def never_true(test: ast.expr) -> bool:
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return True
        case ast.Constant(value):
            return not value
        case ast.BoolOp(ast.And(), values):
            return any(map(never_true, values))
    return _name(test) == "TYPE_CHECKING"


def _catches_import_errors(handler: ast.ExceptHandler) -> bool:
    return handler.type is None or _mentions(handler.type, _CATCH_IMPORT_ERRORS)


def _suppresses_import_errors(item: ast.withitem) -> bool:
    return _mentions(item, {"suppress"}) and _mentions(item, _CATCH_IMPORT_ERRORS)
