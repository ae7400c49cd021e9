"""How large an input file may be. docs/running.md states the same numbers."""

from typing import Any

MAX_FILE_BYTES = 8 << 30
# What must be in memory at once: one item of a list of objects, or a document of another sort.
MAX_DOCUMENT_CHARACTERS = 512 << 20
MAX_REPLICAS = 500_000
MAX_DEPTH = 100
# The text that a file's YAML aliases stand for, in all.
MAX_ALIAS_CHARACTERS = 64 << 20

TOO_DEEP = f"lists and mappings are nested more than {MAX_DEPTH} deep, which is the limit"
TOO_LONG = (
    f"one object is longer than {MAX_DOCUMENT_CHARACTERS >> 20} MiB, which is the limit: "
    'if it is a list, write its "kind" before its items'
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
