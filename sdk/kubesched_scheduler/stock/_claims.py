"""A pod's PersistentVolumeClaims, as the four volume rules see them."""

from collections.abc import Iterator
from typing import NamedTuple

from kubesched_scheduler.stock._objects import Manifest, Objects
from kubesched_scheduler.stock._template import Template

_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
_BOUND_ANNOTATION = "pv.kubernetes.io/bind-completed"


class ClaimedVolume(NamedTuple):
    name: str
    ephemeral: bool
    """Whether a controller makes the claim for one of the pod's ephemeral volumes."""
    manifest: Manifest | None
    """None if the store has no such claim."""


def claims_of(objects: Objects, pod: Template, pod_name: str) -> Iterator[ClaimedVolume]:
    for volume in pod.spec.volumes:
        if volume.persistent_volume_claim:
            name = volume.persistent_volume_claim.claim_name
        elif volume.ephemeral:
            name = f"{pod_name}-{volume.name}"
        else:
            continue
        manifest = objects.get("PersistentVolumeClaim", name, pod.namespace)
        yield ClaimedVolume(name, bool(volume.ephemeral), manifest)


def not_found(kind: str, name: str) -> str:
    """Return the API client's message for an object that does not exist."""
    return f'{kind} "{name}" not found'


def is_new(claim: Manifest) -> bool:
    """Return whether a claim comes from a manifest, so that no controller has yet acted on it."""
    return not claim["metadata"].get("uid")


def volume_name(claim: Manifest) -> str:
    return str(claim["spec"].get("volumeName", ""))


def is_bound(claim: Manifest) -> bool:
    """Return whether a claim has its volume. A new claim that names a volume is about to."""
    done = _BOUND_ANNOTATION in claim["metadata"].get("annotations", ())
    return bool(volume_name(claim)) and (
        done or claim["status"].get("phase") == "Bound" or is_new(claim)
    )


def class_name(claim_or_volume: Manifest) -> str:
    annotations = claim_or_volume["metadata"].get("annotations", {})
    stated = claim_or_volume["spec"].get("storageClassName", "")
    return str(annotations.get(_CLASS_ANNOTATION, stated))


def waits_for_pod(storage_class: Manifest | None) -> bool:
    """Return whether claims of this class are bound only when a pod has been given a node."""
    return (storage_class or {}).get("volumeBindingMode") == "WaitForFirstConsumer"
