"""Checks the manifest of a pod or a node, fills in its defaults, and encodes it as protobuf."""

import sys
import uuid
from collections.abc import Callable, Mapping
from typing import Any, Literal

from kubesched._internal import InputError
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests.checking import Checker
from kubesched_scheduler.manifests.encoding import encode
from kubesched_scheduler.manifests.problems import FieldError, FieldPath, format_path, wrong_type
from kubesched_scheduler.manifests.scalars import as_mapping

Kind = Literal["Pod", "Node"]
Warn = Callable[[str], None]

_API_VERSIONS = {"Job": "batch/v1", "Node": "v1", "ReplicationController": "v1"}


def print_warning(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)


def from_manifest(
    manifest: Mapping[str, Any], kind: Kind, *, defaults: bool = True, warn: Warn = print_warning
) -> ApiObject:
    """Check and encode one object, leaving `manifest` as it is.

    With `defaults=False` nothing is filled in or rounded, and no name is required. Admission is
    left out either way: it depends on the other objects of a file.
    """
    checker = Checker(defaults=defaults)
    try:
        checked = check_object(checker, manifest, kind, ())
        if defaults:
            identify(checked, ())
    except FieldError as error:
        raise InputError(f"{format_path((kind, *error.path))}: {error}") from error
    for unknown in checker.unknown:
        warn(f"{kind}: {unknown}")
    return encoded(checked)


def check_object(checker: Checker, value: object, kind: Kind, path: FieldPath) -> dict[str, Any]:
    fields = dict(as_mapping(value, path))
    fields.pop("apiVersion", None)
    if (stated := fields.pop("kind", None)) not in (None, "", kind):
        raise wrong_type((*path, "kind"), kind, stated)
    return {"apiVersion": "v1", "kind": kind} | checker.message(kind, fields, path)


def identify(manifest: dict[str, Any], path: FieldPath, position: int = 0) -> None:
    """Give an object the name and uid that the API server would, but the same on every run."""
    metadata = manifest.setdefault("metadata", {})
    if manifest["kind"] == "Node":
        metadata.pop("namespace", None)
    if not metadata.get("name"):
        if not metadata.get("generateName"):
            raise FieldError((*path, "metadata", "name"), "missing: give the object a name")
        metadata["name"] = f"{metadata['generateName']}{position:05}"
    if not metadata.get("uid"):
        metadata["uid"] = derived_uid(manifest)


def derived_uid(manifest: dict[str, Any]) -> str:
    metadata = manifest["metadata"]
    address = f"{manifest['kind']}/{metadata.get('namespace', '')}/{metadata['name']}"
    return str(uuid.uuid5(uuid.NAMESPACE_URL, address))


def controller_reference(kind: str, name: str, namespace: str) -> dict[str, Any]:
    """The entry of `ownerReferences` that a controller gives its pods."""
    return {
        "apiVersion": _API_VERSIONS.get(kind, "apps/v1"),
        "kind": kind,
        "name": name,
        "uid": derived_uid({"kind": kind, "metadata": {"name": name, "namespace": namespace}}),
        "controller": True,
    }


def encoded(manifest: dict[str, Any]) -> ApiObject:
    kind, metadata = manifest["kind"], manifest.get("metadata", {})
    name, namespace, uid = (metadata.get(key, "") for key in ("name", "namespace", "uid"))
    return ApiObject(kind, name, namespace, uid, encode(kind, manifest))
