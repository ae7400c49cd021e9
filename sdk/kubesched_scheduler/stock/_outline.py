"""Cuts a pod's protobuf down to the fields that the stock rules read.

Replicas differ in their names, token volumes and timestamps, but have the same outline. The rules
therefore decode each outline once, however many pods share it. An outline is still valid protobuf.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial

from kubesched import Pod
from kubesched._internal import _varint
from kubesched.v1 import PodCondition, Volume
from kubesched_scheduler.cluster.wire import DELIMITED, sized
from kubesched_scheduler.manifests.schema import FIELDS_BY_KEY

_Cut = Callable[[bytes], bytes]
"""Returns what to keep of a field's value. If that is nothing, the field is dropped."""

_CHECKED_VOLUMES = (
    "persistent_volume_claim",
    "ephemeral",
    "aws_elastic_block_store",
    "azure_disk",
    "cinder",
    "gce_persistent_disk",
    "image",
    "iscsi",
    "portworx_volume",
    "rbd",
)


def _kept(fields: Mapping[int, _Cut | None], data: bytes) -> bytes:
    """Return the message with only these fields."""
    parts = []
    at, end = 0, len(data)
    while at < end:
        start, tag = at, data[at]
        tag, length_at = (tag, at + 1) if tag < 0x80 else _varint(data, at)
        size = data[length_at]
        size, at = (size, length_at + 1) if size < 0x80 else _varint(data, length_at)
        if tag & 7 == DELIMITED:  # The only other wire type in a pod is the varint just read.
            at += size
        if tag >> 3 in fields:
            if (cut := fields[tag >> 3]) is None:
                parts.append(data[start:at])
            elif value := cut(data[at - size : at]):
                parts += data[start:length_at], sized(value)
    return b"".join(parts)


def _keeping(message: str, *whole: str, **partly: _Cut) -> _Cut:
    known = FIELDS_BY_KEY[message]
    cuts = dict.fromkeys(whole) | partly
    return partial(_kept, {known[key].number: cut for key, cut in cuts.items()})


@lru_cache(maxsize=1024)
def _volume(data: bytes) -> bytes:
    volume = Volume(data)
    return data if any(getattr(volume, source) for source in _CHECKED_VOLUMES) else b""


def _condition(data: bytes) -> bytes:
    pending = b"PodResizePending" in data and PodCondition(data).type == "PodResizePending"
    return data if pending else b""


_container = lru_cache(maxsize=256)(
    _keeping(
        "Container",
        "name",
        "image",
        "ports",
        "resources",
        "restartPolicy",
        "restartPolicyRules",
        volumeMounts=_keeping("VolumeMount", "bindMountOptions"),
    )
)
_container_status = _keeping("ContainerStatus", "name", "allocatedResources", "resources")

_metadata = lru_cache(maxsize=32)(
    _keeping("ObjectMeta", "deletionTimestamp", "labels", "ownerReferences")
)
_spec = lru_cache(maxsize=256)(
    _keeping(
        "PodSpec",
        *("affinity", "nodeSelector", "overhead", "resourceClaims", "resources", "tolerations"),
        *("hostNetwork", "hostUsers", "topologySpreadConstraints"),
        containers=_container,
        initContainers=_container,
        volumes=_volume,
    )
)
_status = lru_cache(maxsize=32)(
    _keeping(
        "PodStatus",
        *("allocatedResources", "resources"),
        conditions=_condition,
        containerStatuses=_container_status,
        initContainerStatuses=_container_status,
    )
)


def outline(pod: Pod) -> tuple[bytes, bytes, bytes]:
    """Return the outlines of a pod's metadata, spec and status, with no name, namespace or node."""
    return _metadata(pod.metadata._data), _spec(pod.spec._data), _status(pod.status._data)


resources_outline = _keeping("PodSpec", "containers", "initContainers", "overhead", "resources")
"""Return the part of a spec's outline that decides the pod's requests and host ports."""
