"""Finding the objects in documents: alone, in lists, and as the pod templates of workloads."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from kubesched_scheduler.manifests.documents import Document
from kubesched_scheduler.manifests.problems import FieldPath, describe, nearest, quote

# Each kind of workload -> where its pod template is.
TEMPLATE_PATHS: dict[str, tuple[str, ...]] = {
    "CronJob": ("spec", "jobTemplate", "spec", "template"),
    "DaemonSet": ("spec", "template"),
    "Deployment": ("spec", "template"),
    "Job": ("spec", "template"),
    "PodTemplate": ("template",),
    "ReplicaSet": ("spec", "template"),
    "ReplicationController": ("spec", "template"),
    "StatefulSet": ("spec", "template"),
}
_READ_KINDS = {"Node", "Pod", "List", *TEMPLATE_PATHS}
# The rest of apiVersion v1, which gains no new kinds.
_OTHER_CORE_KINDS = {
    "Binding",
    "ComponentStatus",
    "Config",
    "ConfigMap",
    "Endpoints",
    "Event",
    "LimitRange",
    "Namespace",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "ResourceQuota",
    "Secret",
    "Service",
    "ServiceAccount",
    "Status",
}

_Address = tuple[str, str, str]


@dataclass(frozen=True, eq=False)
class Entry:
    """An object of any kind, unchecked, and where it stands."""

    document: Document
    path: FieldPath
    value: Mapping[str, Any]
    # With its API group if it is a custom resource, which may be called Node or Job too.
    kind: str


def find_entries(document: Document) -> Iterator[Entry]:
    return _entries(document, (), document.value, "")


def _entries(document: Document, path: FieldPath, value: Any, implied: str) -> Iterator[Entry]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _entries(document, (*path, index), item, implied)
    elif isinstance(value, dict):
        kind = _kind(document, path, value, implied)
        if not kind.endswith("List"):
            yield Entry(document, path, value, kind)
        elif "items" in value:
            # The API server leaves the kind out of the items of a PodList or a NodeList.
            yield from _entries(document, (*path, "items"), value["items"], kind[: -len("List")])
        else:
            raise document.error(path, f'this {quote(kind)} has no "items": add them')
    elif value is not None:
        raise document.error(
            path,
            f"expected a Kubernetes object, found {describe(value)}: "
            "give a manifest, or the output of kubectl get with -o yaml or -o json",
        )


def _kind(document: Document, path: FieldPath, value: dict[str, Any], implied: str) -> str:
    kind = value.get("kind") or implied or ("List" if "items" in value else "")
    if not kind:
        raise document.error(path, 'this object has no kind: add "kind: Pod" or "kind: Node"')
    if not isinstance(kind, str):
        raise document.error((*path, "kind"), f"expected text, found {describe(kind)}")
    version = value.get("apiVersion")
    group = version.rpartition("/")[0] if isinstance(version, str) else ""
    if "." in group:
        return f"{kind}.{group}"
    if meant := _misspelling_of(kind[:100], version == "v1"):
        raise document.error(
            (*path, "kind"), f"unknown kind {quote(kind)}: did you mean {quote(meant)}?"
        )
    return kind


@lru_cache(maxsize=256)
def _misspelling_of(kind: str, is_core: bool) -> str | None:
    """Skipping `kind: pod` along with the Services around it would lose an object silently."""
    known = _READ_KINDS | _OTHER_CORE_KINDS
    if kind in known or kind.endswith("List"):
        return None
    plain = unicodedata.normalize("NFKC", kind)
    return nearest(plain, known, 0) if is_core else nearest(plain, _READ_KINDS, 0.8)


def pod_entries(entries: list[Entry]) -> list[Entry]:
    """The pods, and the workloads that nothing else in the file stands for.

    `kubectl get all` lists a Deployment, its ReplicaSets and their pods. Then only the pods count;
    without them, only the Deployment does.
    """
    workloads = {_address(entry): entry for entry in entries if entry.kind in TEMPLATE_PATHS}

    def owners(entry: Entry) -> list[Entry]:
        return [workloads[address] for address in _owner_addresses(entry) if address in workloads]

    covered: set[Entry] = set()
    pending = [entry for entry in entries if entry.kind == "Pod"] if workloads else []
    while pending:
        found = set(owners(pending.pop())) - covered
        covered |= found
        pending += found
    return [
        entry
        for entry in entries
        if entry.kind == "Pod"
        or (entry.kind in TEMPLATE_PATHS and entry not in covered and not owners(entry))
    ]


def _text(mapping: object, key: str) -> str:
    value = mapping.get(key) if isinstance(mapping, dict) else None
    return value if isinstance(value, str) else ""


def _address(entry: Entry) -> _Address:
    metadata = entry.value.get("metadata")
    return entry.kind, _text(metadata, "namespace") or "default", _text(metadata, "name")


def _owner_addresses(entry: Entry) -> list[_Address]:
    metadata = entry.value.get("metadata")
    references = metadata.get("ownerReferences") if isinstance(metadata, dict) else None
    if not isinstance(references, list):
        return []
    _, namespace, _ = _address(entry)
    return [(_text(owner, "kind"), namespace, _text(owner, "name")) for owner in references]
