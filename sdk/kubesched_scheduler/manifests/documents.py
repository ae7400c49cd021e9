"""A document of a YAML or JSON file, able to say where its values stand.

A dump is one list that may not fit in memory. So a reader can give out each item of such a list
as a document of its own, and last of all what held them, with the list left empty.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kubesched._internal import InputError
from kubesched_scheduler.manifests.problems import FieldPath, format_path, quote

Lines = Callable[[FieldPath], int]


class ItemType(NamedTuple):
    """What a list says of its items. The API server does not repeat it in each."""

    api_version: str = ""
    kind: str = ""


UNTYPED = ItemType()
# The lists in an export of kubernetes-sigs/kube-scheduler-simulator.
EXPORTED = {
    "namespaces": ItemType("v1", "Namespace"),
    "nodes": ItemType("v1", "Node"),
    "pods": ItemType("v1", "Pod"),
    "priorityClasses": ItemType("scheduling.k8s.io/v1", "PriorityClass"),
    "pvcs": ItemType("v1", "PersistentVolumeClaim"),
    "pvs": ItemType("v1", "PersistentVolume"),
    "storageClasses": ItemType("storage.k8s.io/v1", "StorageClass"),
}


class Flaw(NamedTuple):
    """What kubectl lets pass, though it is likely a mistake."""

    line: int
    problem: str
    fix: str
    outcome: str
    """What comes of it where it passes."""
    hiding_depth: int = 0
    """If it may hide a whole object: how many lists and mappings of the file are around it."""

    @classmethod
    def repeat(cls, line: int, key: str, first_line: int, depth: int) -> "Flaw":
        return cls(
            line,
            f"the key {quote(key)} is already set at line {first_line}",
            "remove one, or put a line of --- between two objects",
            "the later value is kept",
            depth if key in ("kind", "items") else 0,
        )


@dataclass(frozen=True)
class Document:
    """Dicts with text keys, lists, text, numbers, booleans and None."""

    file: str
    value: Any
    _line: Lines = field(repr=False)
    flaws: Sequence[Flaw] = ()
    root: FieldPath = ()
    """Where an item of a list stands. Every path starts with this."""
    implied: ItemType = UNTYPED

    def line(self, *path: str | int) -> int:
        """The line of the value at `path`, or of its nearest ancestor that exists."""
        return self._line(path[len(self.root) :])

    def where(self, *path: str | int) -> str:
        return f"{self.file}:{self.line(*path)}"

    def error(self, path: FieldPath, problem: str) -> InputError:
        """An error that reads `file:line: path: problem`."""
        return InputError(
            ": ".join(part for part in (self.where(*path), format_path(path), problem) if part)
        )

    def refuse_flaws(self, *, only_hiding: bool = False) -> None:
        """`only_hiding` lets a flaw pass unless it hides a whole object."""
        for flaw in self.flaws:
            if flaw.hiding_depth == len(self.root) + 1 or not only_hiding:
                raise InputError(f"{self.file}:{flaw.line}: {flaw.problem}: {flaw.fix}")


def may_hold_objects(holder: Mapping[str, Any], key: object) -> bool:
    """Whether the list under `key` could still turn out to be a list of objects."""
    return key == "items" and "kind" not in holder


def item_type(holder: Mapping[str, Any], key: object, first: object) -> ItemType | None:
    """What the list under `key` holds, by what precedes it and its first item; None if unsure."""
    kind, version = holder.get("kind"), holder.get("apiVersion")
    if key == "items" and isinstance(kind, str) and kind.endswith("List"):
        return ItemType(version if isinstance(version, str) else "", kind.removesuffix("List"))
    if kind is not None or not isinstance(first, dict):
        return None
    if key == "items":
        # kubectl writes the kind of a list after its items.
        return UNTYPED if "kind" in first else None
    return EXPORTED.get(str(key)) if version is None and "metadata" in first else None
