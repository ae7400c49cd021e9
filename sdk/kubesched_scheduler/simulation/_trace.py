"""Everything that a simulation starts from: a cluster, and the pods that will arrive."""

from dataclasses import dataclass
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path

from kubesched._internal import InputError
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.manifests import claimed_devices, load_inputs
from kubesched_scheduler.manifests.notes import Progress
from kubesched_scheduler.manifests.objects import Warn, print_warning
from kubesched_scheduler.manifests.text import Source, source_name
from kubesched_scheduler.simulation._jobs import is_table, load_jobs
from kubesched_scheduler.simulation._manifests import TimeFinder
from kubesched_scheduler.simulation._nodes import NodeEvent, events_of
from kubesched_scheduler.simulation._owners import Owners
from kubesched_scheduler.simulation._pods import Submission, Timed
from kubesched_scheduler.simulation._resources import Amounts, amounts_of, capacity_of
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
    node_events: list[NodeEvent]
    """In order of time."""
    capacity: Amounts
    """What all the nodes have together."""


def load_trace(
    nodes: Source,
    pods: Source,
    *,
    namespace: str | None = None,
    warn: Warn = print_warning,
    progress: Progress | None = None,
) -> Trace:
    """Read the two files. `pods` holds manifests, or a table of jobs."""
    manifests = None if is_table(pods) else pods
    try:
        inputs = load_inputs(
            nodes, manifests, replicas="all", namespace=namespace, warn=warn, progress=progress
        )
    except InputError as error:
        name = source_name(pods)
        if Path(pods).suffix.lower() in _MANIFEST_SUFFIXES or not str(error).startswith(f"{name}:"):
            raise
        raise InputError(
            f"{error}. If this is a table of jobs, save it as text under a name that ends in .csv"
            " or .tsv"
        ) from error
    owners = Owners(source_name(manifests or nodes), inputs.objects, warn)
    running, objects = inputs.existing, inputs.objects
    if manifests is None:
        timed, templates = load_jobs(
            pods, inputs.nodes, inputs.objects, namespace=namespace, warn=warn, progress=progress
        )
        objects = [*objects, *templates]
        # As with manifests, a pod of the second file replaces its namesake in the first.
        given = {each.pod.address for each in timed} if running else ()
        running = [pod for pod in running if pod.address not in given]
    else:
        timed = list(TimeFinder(pods, owners, warn).arriving(inputs.pods))
    origin = milliseconds(_origin(timed, running, inputs.nodes))
    store = Store([*inputs.nodes, *objects])

    def requests(pod: ApiObject) -> Amounts:
        return amounts_of(pod, claimed_devices(store, pod))

    existing = list(TimeFinder(nodes, owners, warn).running(running, origin, requests))
    arriving = [
        Submission(
            pod,
            at if isinstance(at, int) else milliseconds(at) - origin,
            length,
            requests(pod),
            node,
            job,
            traits,
        )
        for pod, at, length, node, job, traits in timed
    ]
    arriving.sort(key=attrgetter("arrival"))
    events = [
        x for node in inputs.nodes for x in events_of(node, store, origin, source_name(nodes))
    ]
    events.sort(key=attrgetter("time"))
    capacity = capacity_of(store)
    return Trace(inputs.nodes, objects, existing, arriving, origin, events, capacity)


def _origin(timed: list[Timed], running: list[ApiObject], nodes: list[ApiObject]) -> datetime:
    """Return the first date of arrival, or else the latest time that the cluster's dump shows."""
    if dates := [each.arrival for each in timed if isinstance(each.arrival, datetime)]:
        return min(dates)
    starts = [time for pod in running if (time := pod.view.status.start_time)]
    beats = (x.last_heartbeat_time for node in nodes for x in node.view.status.conditions)
    return max([*starts, *filter(None, beats)]) if starts else _DEFAULT_ORIGIN
