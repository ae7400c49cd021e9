"""A pod with its times, and the changes that make a pod look newly created."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cluster.wire import spliced
from kubesched_scheduler.manifests import reason_to_stay
from kubesched_scheduler.manifests.encoding import encode
from kubesched_scheduler.simulation._resources import Amounts
from kubesched_scheduler.simulation._rules import JobRules

JOB_LABEL = "batch.kubernetes.io/job-name"
"""The label by which Kubernetes names a pod's Job. The report counts jobs by it."""

# Field numbers of Pod and of ObjectMeta.
_METADATA, _STATUS = 1, 3
_DELETED, _DELETION_GRACE = 9, 10


class Traits(NamedTuple):
    """How a pod's work goes when the pod, or another of its job, is kept from running."""

    needs_all_pods: bool = False
    checkpoint_every: int | None = None
    time_limit: int | None = None
    rules: JobRules | None = None
    """None unless the input has the pod's Job."""


class Timed(NamedTuple):
    """A pod as a file gives it, before the start of the run is known."""

    pod: ApiObject
    arrival: int | datetime
    duration: int | None
    pinned: str = ""
    job: str = ""
    traits: Traits = Traits()


@dataclass(frozen=True, slots=True)
class Submission:
    """A pod of a simulation. Its times are in milliseconds."""

    pod: ApiObject
    arrival: int
    """Counted from the start of the run."""
    duration: int | None
    """None if the pod runs for ever."""
    requests: Amounts
    pinned: str = ""
    """The node of a pod that is bound already when it arrives, so that no scheduler sees it."""
    job: str = ""
    """The name of the pod's job within its namespace, if it has one."""
    traits: Traits = Traits()  # noqa: RUF009
    began: int = 0
    """For a pod that is running already: when it started, which is usually before the run."""

    @property
    def job_key(self) -> Hashable:
        """Equal for the pods of one job. A pod without a job is a job of its own."""
        return (self.pod.namespace, self.job) if self.job else self.pod.uid

    @property
    def outlasts_limit(self) -> bool:
        limit = self.traits.time_limit
        return limit is not None and (self.duration is None or self.duration > limit)


def comes_with_node(given: Submission) -> bool:
    """Return whether a pod is static, or a DaemonSet's."""
    pod = given.pod
    if given.pinned:
        return reason_to_stay(pod.view) is not None
    owners = pod.view.metadata.owner_references if b"DaemonSet" in pod.data else ()
    return any(owner.kind == "DaemonSet" for owner in owners)


def as_pending(pod: ApiObject) -> ApiObject:
    """Return the pod as its controller would create it again: with no node and a new status."""
    view = pod.view
    metadata = spliced(spliced(view.metadata._data, _DELETED), _DELETION_GRACE)
    status = encode("PodStatus", {"phase": "Pending", "qosClass": view.status.qos_class})
    data = spliced(spliced(pod.data, _METADATA, metadata), _STATUS, status)
    return replace(pod, data=data).on_node("")
