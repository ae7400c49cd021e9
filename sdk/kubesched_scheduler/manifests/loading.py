"""The nodes or the pods of a file."""

import os
from collections import Counter
from typing import Any

from kubesched._errors import InputError
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.collector import collector_paused
from kubesched_scheduler.manifests.checking import Checker, UnknownField
from kubesched_scheduler.manifests.documents import Document, load_documents
from kubesched_scheduler.manifests.entries import TEMPLATE_PATHS, Entry, find_entries, pod_entries
from kubesched_scheduler.manifests.objects import (
    Kind,
    Warn,
    check_object,
    controller_reference,
    derived_uid,
    encoded,
    identify,
    print_warning,
)
from kubesched_scheduler.manifests.problems import FieldError, quote
from kubesched_scheduler.manifests.scalars import as_mapping
from kubesched_scheduler.manifests.text import source_name

MAX_WARNINGS = 100

# A workload -> the kind that controls its pods, where that is not the workload itself.
_CONTROLLERS = {"CronJob": "Job", "Deployment": "ReplicaSet", "PodTemplate": None}


def load_nodes(path: str | os.PathLike[str], *, warn: Warn = print_warning) -> list[ApiObject]:
    """Read a file's nodes, in order. The path "-" is standard input."""
    return _load(path, "Node", warn)


def load_pods(path: str | os.PathLike[str], *, warn: Warn = print_warning) -> list[ApiObject]:
    """Read a file's pods, in order, with one pod for each workload's template."""
    return _load(path, "Pod", warn)


# A dump makes millions of objects and no cycles, so collecting meanwhile only costs time.
@collector_paused()
def _load(path: str | os.PathLike[str], kind: Kind, warn: Warn) -> list[ApiObject]:
    documents = load_documents(path)
    entries = [entry for document in documents for entry in find_entries(document)]
    wanted = pod_entries(entries) if kind == "Pod" else [e for e in entries if e.kind == kind]
    # An empty list is what kubectl prints when there are none; an empty file is a failed command.
    if not wanted and (entries or not documents):
        raise _nothing_found(source_name(path), kind, entries)
    warnings = _Warnings()
    try:
        manifests = [
            _manifest(entry, kind, position, warnings) for position, entry in enumerate(wanted)
        ]
        _require_distinct_names(wanted, manifests)
        if kind == "Pod":
            _replace_copied_uids(manifests)
    finally:
        # An unknown field often explains an error: "nmae" comes with a missing name.
        warnings.report(source_name(path), warn)
    return [encoded(manifest) for manifest in manifests]


def _nothing_found(file: str, kind: Kind, entries: list[Entry]) -> InputError:
    counts = Counter(entry.kind for entry in entries).most_common(5)
    holds = ", ".join(f"{count} of kind {quote(name)}" for name, count in counts)
    return InputError(
        f"{file}: no {kind.lower()}s here ({f'it holds {holds}' if holds else 'it is empty'}): "
        f"give {kind} manifests, or the output of kubectl get {kind.lower()}s -o yaml"
    )


def _manifest(entry: Entry, kind: Kind, position: int, warnings: "_Warnings") -> dict[str, Any]:
    checker = Checker(defaults=True)
    try:
        if entry.kind == kind:
            manifest = check_object(checker, entry.value, kind, entry.path)
        else:
            manifest = _template_pod(checker, entry)
        identify(manifest, entry.path, position)
    except FieldError as error:
        raise entry.document.error(error.path, str(error)) from error
    finally:
        warnings.add(entry.document, checker.unknown)
    return manifest


def _template_pod(checker: Checker, workload: Entry) -> dict[str, Any]:
    """The pod that a workload's template describes, named after the workload."""
    path, template = workload.path, workload.value
    owner = checker.message("ObjectMeta", template.get("metadata"), (*path, "metadata"))
    for key in TEMPLATE_PATHS[workload.kind]:
        path = (*path, key)
        template = as_mapping(template.get(key), path)
    if not template:
        raise FieldError(path, f"missing: a {workload.kind} needs a pod template")
    pod = check_object(checker, template, "Pod", path)
    pod["metadata"] |= {
        "name": owner.get("name", ""),
        "generateName": owner.get("generateName", ""),
        "namespace": owner.get("namespace") or "default",
        "uid": "",
    }
    if kind := _CONTROLLERS.get(workload.kind, workload.kind):
        metadata = pod["metadata"]
        name = metadata["name"] or metadata["generateName"]
        metadata["ownerReferences"] = [controller_reference(kind, name, metadata["namespace"])]
    return pod


def _require_distinct_names(entries: list[Entry], manifests: list[dict[str, Any]]) -> None:
    seen: dict[tuple[str, str], Entry] = {}
    # Pods come first, so that a pod keeps its name when a workload has the same one.
    pairs = sorted(zip(entries, manifests, strict=True), key=lambda p: p[0].kind in TEMPLATE_PATHS)
    for entry, manifest in pairs:
        metadata = manifest["metadata"]
        namespace = metadata.get("namespace", "")
        first = seen.setdefault((namespace, metadata["name"]), entry)
        if first.kind != entry.kind:
            metadata["name"] += f"-{entry.kind.lower()}"
            metadata["uid"] = derived_uid(manifest)
            first = seen.setdefault((namespace, metadata["name"]), entry)
        if first is not entry:
            raise entry.document.error(
                (*entry.path, "metadata", "name"),
                f"duplicate {entry.kind.lower()} {quote(metadata['name'])}, first at line "
                f"{first.document.line(*first.path, 'metadata', 'name')}: rename or remove one",
            )


def _replace_copied_uids(pods: list[dict[str, Any]]) -> None:
    """Renamed copies of one dumped pod share its uid, by which the scheduler tells pods apart."""
    seen: set[str] = set()
    for pod in pods:
        if pod["metadata"]["uid"] in seen:
            pod["metadata"]["uid"] = derived_uid(pod)
        seen.add(pod["metadata"]["uid"])


class _Warnings:
    """One warning for each unknown field, however many objects of the file have it."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, str | int], tuple[Document, UnknownField]] = {}
        self._counts: Counter[tuple[str, str | int]] = Counter()

    def add(self, document: Document, fields: list[UnknownField]) -> None:
        for field in fields:
            key = (field.message, field.path[-1])
            self._first.setdefault(key, (document, field))
            self._counts[key] += 1

    def report(self, file: str, warn: Warn) -> None:
        for key, (document, field) in list(self._first.items())[:MAX_WARNINGS]:
            count = self._counts[key]
            repeats = f" (first of {count} places)" if count > 1 else ""
            warn(f"{document.where(*field.path)}: {field}{repeats}")
        if (more := len(self._first) - MAX_WARNINGS) > 0:
            warn(f"{file}: {more} more unknown fields are ignored")
