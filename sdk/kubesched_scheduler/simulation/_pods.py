"""A pod with its times, and the changes that make a pod look newly created."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cluster.wire import spliced
from kubesched_scheduler.manifests.encoding import encode

JOB_LABEL = "batch.kubernetes.io/job-name"
"""The label by which Kubernetes names a pod's Job. The report counts jobs by it."""

# Field numbers of Pod and of ObjectMeta.
_METADATA, _STATUS = 1, 3
_DELETED, _DELETION_GRACE = 9, 10


class Timed(NamedTuple):
    """A pod as a file gives it, before the start of the run is known."""

    pod: ApiObject
    arrival: int | datetime
    duration: int | None
    pinned: str = ""
    job: str = ""


@dataclass(frozen=True, slots=True)
class Submission:
    """A pod of a simulation. Its times are in milliseconds."""

    pod: ApiObject
    arrival: int
    """Counted from the start of the run."""
    duration: int | None
    """None if the pod runs for ever."""
    pinned: str = ""
    """The node of a pod that is bound already when it arrives, so that no scheduler sees it."""
    job: str = ""
    """The name of the pod's job within its namespace, if it has one."""


def as_pending(pod: ApiObject) -> ApiObject:
    """Return the pod as its controller would create it again: with no node and a new status."""
    view = pod.view
    metadata = spliced(spliced(view.metadata._data, _DELETED), _DELETION_GRACE)
    status = encode("PodStatus", {"phase": "Pending", "qosClass": view.status.qos_class})
    data = spliced(spliced(pod.data, _METADATA, metadata), _STATUS, status)
    return replace(pod, data=data).on_node("")
