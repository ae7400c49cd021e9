"""Finds the Kubernetes objects in a file's documents, whether they stand alone or in lists."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from kubesched_scheduler.manifests.documents import EXPORTED, UNTYPED, Document, ItemType, item_type
from kubesched_scheduler.manifests.problems import HELM_RELEASE, FieldPath, describe, nearest, quote

# The kinds that decide which nodes and pods there are, and what is in them.
READ_KINDS = {
    "CronJob": "batch/v1",
    "DaemonSet": "apps/v1",
    "Deployment": "apps/v1",
    "Job": "batch/v1",
    "LimitRange": "v1",
    "Node": "v1",
    "Pod": "v1",
    "PodTemplate": "v1",
    "PriorityClass": "scheduling.k8s.io/v1",
    "ReplicaSet": "apps/v1",
    "ReplicationController": "v1",
    "Rollout": "argoproj.io/v1alpha1",
    "RuntimeClass": "node.k8s.io/v1",
    "ServiceAccount": "v1",
    "StatefulSet": "apps/v1",
}
# The rest of apiVersion v1, which gains no new kinds.
_OTHER_CORE_KINDS = {
    "Binding",
    "ComponentStatus",
    "Config",
    "ConfigMap",
    "Endpoints",
    "Event",
    "Namespace",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "ResourceQuota",
    "Secret",
    "Service",
    "Status",
}
# helm template starts with these keys when the chart comes from a registry.
_PULLED_CHART = {"Pulled", "Digest"}


class Address(NamedTuple):
    kind: str
    namespace: str
    name: str


@dataclass(frozen=True, eq=False)
class Entry:
    """An object of any kind, unchecked, and where it stands."""

    document: Document
    path: FieldPath
    value: Mapping[str, Any]
    stated: ItemType
    """What the object, or else its list, says that it is."""
    kind: str
    """With its API group if it is a custom resource, which may be called Node or Job too."""

    def text(self, *path: str) -> str:
        """The text at `path`, or nothing."""
        return _text(self.value, *path)

    @property
    def line(self) -> int:
        return self.document.line(*self.path)

    @property
    def address(self) -> Address:
        namespace = self.text("metadata", "namespace") or "default"
        return Address(self.kind, namespace, self.text("metadata", "name"))

    @property
    def owners(self) -> list[Address]:
        metadata = self.value.get("metadata")
        references = metadata.get("ownerReferences") if isinstance(metadata, dict) else None
        namespace = self.address.namespace
        return [
            Address(_qualified(_stated(owner, UNTYPED)), namespace, _text(owner, "name"))
            for owner in (references if isinstance(references, list) else ())
        ]


def find_entries(document: Document) -> Iterator[Entry]:
    return _entries(document, document.root, document.value, document.implied)


def _entries(document: Document, path: FieldPath, value: Any, implied: ItemType) -> Iterator[Entry]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _entries(document, (*path, index), item, implied)
    elif isinstance(value, dict):
        stated = _stated(value, implied)
        if not isinstance(kind := value.get("kind") or "", str):
            raise document.error((*path, "kind"), f"expected text, found {describe(kind)}")
        if "items" in value and (stated.kind or "List").endswith("List"):
            inner = item_type(value, "items", None) or UNTYPED
            yield from _entries(document, (*path, "items"), value["items"], inner)
        elif stated.kind:
            yield Entry(document, path, value, stated, _kind(document, path, stated))
        elif any(isinstance(value.get(key), list) for key in ("nodes", "pods")):
            for key in filter(EXPORTED.__contains__, value):
                yield from _entries(document, (*path, key), value[key], EXPORTED[key])
        elif value.keys() != _PULLED_CHART:
            raise document.error(path, _lacks_kind(value))
    elif value is not None:
        raise document.error(
            path,
            f"expected a Kubernetes object, found {describe(value)}: "
            "give a manifest, or the output of kubectl get with -o yaml or -o json",
        )


def _lacks_kind(value: Mapping[str, Any]) -> str:
    if {"info", "manifest"} <= value.keys() or "LAST DEPLOYED" in value:
        return HELM_RELEASE
    if not value or value.keys() & {"apiVersion", "metadata", "spec"}:
        return 'this object has no kind: add "kind: Pod" or "kind: Node"'
    first = quote(next(iter(value)))
    return f"this object has no kind and starts with {first}: remove what is not a manifest"


def _text(value: object, *path: str) -> str:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""


def _stated(value: object, implied: ItemType) -> ItemType:
    version, kind = _text(value, "apiVersion"), _text(value, "kind") or implied.kind
    return ItemType(version or (implied.api_version if kind == implied.kind else ""), kind)


def _qualified(stated: ItemType) -> str:
    group = stated.api_version.rpartition("/")[0]
    known = READ_KINDS.get(stated.kind, "").startswith(f"{group}/")
    return f"{stated.kind}.{group}" if "." in group and not known else stated.kind


def _kind(document: Document, path: FieldPath, stated: ItemType) -> str:
    if (kind := _qualified(stated)) != stated.kind:
        return kind
    if kind.endswith("List"):
        raise document.error(path, f'this {quote(kind)} has no "items": add them')
    if meant := _misspelling_of(kind[:100], stated.api_version == "v1"):
        raise document.error(
            (*path, "kind"), f"unknown kind {quote(kind)}: did you mean {quote(meant)}?"
        )
    return kind


@lru_cache(maxsize=256)
def _misspelling_of(kind: str, is_core: bool) -> str | None:
    """Skipping `kind: pod` along with the Services around it would lose an object silently."""
    read = {*READ_KINDS, "List"}
    if kind in read | _OTHER_CORE_KINDS:
        return None
    plain = unicodedata.normalize("NFKC", kind)
    return nearest(plain, read | _OTHER_CORE_KINDS, 0) if is_core else nearest(plain, read, 0.8)
