"""Fills a plugin's caches before the server is ready, so that no request has to read every pod.

A made-up pod would not do: hooks may have effects, and most skip their work for a plain pod. But a
function that is passed to `node_info.cached` reads only its argument, so it can be called early.
"""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from kubesched import NodeInfo
from kubesched_extender.shared.pinned import Pinned


class CachedFunctions:
    """Those that the plugin's source names, as in `cached(usage)` or `cached(self.usage)`."""

    def __init__(self, code: Pinned) -> None:
        self._sources = {
            (code.root / name).resolve(): text
            for name, text in code.files.items()
            if name.endswith(".py") and b"cached" in text
        }
        self._functions: list[Any] | None = None

    def __bool__(self) -> bool:
        return bool(self._sources)

    def fill(self, plugin: object, node_info: NodeInfo) -> None:
        if self._functions is None:
            self._functions = list(dict.fromkeys(self._find(plugin)))
        for function in self._functions:
            with suppress(Exception):  # No hook may ever call it for such a node.
                node_info.cached(function)

    def _find(self, plugin: object) -> Iterator[Any]:
        for module in list(sys.modules.values()):
            file = getattr(module, "__dict__", {}).get("__file__")
            source = self._sources.get(Path(file).resolve()) if isinstance(file, str) else None
            for node in ast.walk(ast.parse(source)) if source else ():
                match node:
                    case ast.Call(ast.Attribute(attr="cached"), [argument]):
                        if callable(found := _value(argument, vars(module) | {"self": plugin})):
                            yield found


def _value(expression: ast.expr, names: dict[str, Any]) -> Any:
    match expression:
        case ast.Name(name):
            return names.get(name)
        case ast.Attribute(owner, name):
            with suppress(Exception):
                return getattr(_value(owner, names), name)
    return None
