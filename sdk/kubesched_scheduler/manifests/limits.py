"""How large an input file may be. docs/limits.md states the same numbers."""

from typing import Any

MAX_FILE_BYTES = 8 << 30
# By default, etcd stores no object over 1.5 MiB. Indented JSON is several times as long.
MAX_OBJECT_CHARACTERS = 16 << 20
# An empty mapping takes three characters of a file, and hundreds of bytes once it is checked.
MAX_OBJECT_VALUES = 1_000_000
# A list whose items state no kind, and whose own kind comes last, must be in memory at once.
MAX_DOCUMENT_CHARACTERS = 512 << 20
MAX_REPLICAS = 500_000
MAX_DEPTH = 100
# The text that a file's YAML aliases stand for, in all.
MAX_ALIAS_CHARACTERS = 64 << 20

TOO_DEEP = f"lists and mappings are nested more than {MAX_DEPTH} deep, which is the limit"
_TOO_LARGE = (
    "which is the limit and far more than a cluster stores: shorten or remove the object. "
    "If it is a list of objects inside another list, give it as a document of its own"
)
TOO_LONG = f"one object is longer than {MAX_OBJECT_CHARACTERS >> 20} MiB, {_TOO_LARGE}"
TOO_MANY = f"one object has more than {MAX_OBJECT_VALUES:,} keys and values, {_TOO_LARGE}"
LIST_TOO_LONG = (
    f"a list that does not yet say what it holds is longer than {MAX_DOCUMENT_CHARACTERS >> 20} "
    'MiB, which is the limit: write its "kind" before its items'
)


def too_deep(value: object, limit: int = MAX_DEPTH) -> bool:
    """Return whether plain lists and dicts nest more than `limit` deep."""
    level: list[Any] = [[value]]
    for _ in range(limit + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True
