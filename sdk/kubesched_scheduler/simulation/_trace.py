"""Everything that a simulation starts from: a cluster, and the pods that will arrive."""

from dataclasses import dataclass
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path

from kubesched._internal import InputError
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests import load_inputs
from kubesched_scheduler.manifests.notes import Progress
from kubesched_scheduler.manifests.objects import Warn, print_warning
from kubesched_scheduler.manifests.text import Source, source_name
from kubesched_scheduler.simulation._jobs import is_table, load_jobs
from kubesched_scheduler.simulation._manifests import TimeFinder
from kubesched_scheduler.simulation._pods import Submission, Timed
from kubesched_scheduler.simulation._times import milliseconds

_MANIFEST_SUFFIXES = (".json", ".yaml", ".yml")
_DEFAULT_ORIGIN = datetime(2025, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Trace:
    nodes: list[ApiObject]
    objects: list[ApiObject]
    """The objects that are neither nodes nor pods."""
    existing: list[Submission]
    """The pods that are on their nodes from the start."""
    pods: list[Submission]
    """The pods that arrive, in order of arrival. Those of one instant keep the file's order."""
    origin: int
    """When the run starts, in milliseconds of Unix time."""


def load_trace(
    nodes: Source,
    pods: Source,
    *,
    namespace: str | None = None,
    warn: Warn = print_warning,
    progress: Progress | None = None,
) -> Trace:
    """Read the two files. `pods` holds manifests, or jobs if its name ends in .csv or .tsv."""
    manifests = None if is_table(pods) else pods
    try:
        inputs = load_inputs(
            nodes, manifests, replicas=True, namespace=namespace, warn=warn, progress=progress
        )
    except InputError as error:
        name = source_name(pods)
        if Path(pods).suffix.lower() in _MANIFEST_SUFFIXES or not str(error).startswith(f"{name}:"):
            raise
        raise InputError(
            f"{error}. If this is a table of jobs, save it as text under a name that ends in .csv"
            " or .tsv"
        ) from error
    existing = list(TimeFinder(nodes, inputs.objects, warn).running(inputs.existing))
    if manifests is None:
        timed = load_jobs(
            pods, inputs.nodes, inputs.objects, namespace=namespace, warn=warn, progress=progress
        )
        # As with manifests, a pod of the second file replaces its namesake in the first.
        given = {each.pod.address for each in timed} if existing else ()
        existing = [each for each in existing if each.pod.address not in given]
    else:
        timed = list(TimeFinder(pods, inputs.objects, warn).arriving(inputs.pods))
    origin = milliseconds(_origin(timed, existing))
    arriving = [
        Submission(pod, at if isinstance(at, int) else milliseconds(at) - origin, length, node, job)
        for pod, at, length, node, job in timed
    ]
    arriving.sort(key=attrgetter("arrival"))
    return Trace(inputs.nodes, inputs.objects, existing, arriving, origin)


def _origin(timed: list[Timed], existing: list[Submission]) -> datetime:
    """Return the first date of arrival. Without one, the run starts after the existing pods did."""
    if dates := [each.arrival for each in timed if isinstance(each.arrival, datetime)]:
        return min(dates)
    starts = (each.pod.view.status.start_time for each in existing)
    return max(filter(None, starts), default=_DEFAULT_ORIGIN)
