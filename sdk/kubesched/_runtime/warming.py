"""Fills a plugin's caches before a server is ready, so that no request has to read every pod.

A made-up pod would not do: hooks may have effects, and most skip their work for a plain pod. But a
function that is passed to `node_info.cached` reads only its argument, so it can be called early.
"""

import linecache
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce

from kubesched._runtime.nodes import NodeInfo

Cached = Callable[[NodeInfo], object]

# A guest has no `ast`. Comments and strings are matched first, and so give no name.
_CALL = r"""(?s)#[^\n]*|("{3}|'{3}|"|')(?:\\.|.)*?\1|\.cached\(\s*([\w.]+)[\s,]*\)"""


def cached_functions(plugin: object) -> list[Cached]:
    """Return those that the source names, as in `cached(usage)` or `cached(self.usage)`."""
    return list(dict.fromkeys(filter(callable, _named(plugin))))


def fill(node_info: NodeInfo, functions: list[Cached]) -> None:
    for function in functions:
        try:
            node_info.cached(function)
        except MemoryError:
            raise
        except Exception:  # No hook may ever call it for such a node.
            continue


def _named(plugin: object) -> Iterator[object]:
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        if hasattr(names.get("__loader__"), "plugin_root"):
            source = "".join(linecache.getlines(names.get("__file__") or ""))
            for _, dotted in re.findall(_CALL, source) if ".cached(" in source else ():
                first, *rest = dotted.split(".")
                with suppress(Exception):
                    yield reduce(getattr, rest, plugin if first == "self" else names[first])
