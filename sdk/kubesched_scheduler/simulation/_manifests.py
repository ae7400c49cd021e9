"""Finds the times of pods that come from manifests: in annotations, or in a dump's timestamps."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from kubesched import Pod
from kubesched._internal import InputError
from kubesched_scheduler.cluster import FINISHED_PHASES, ApiObject
from kubesched_scheduler.manifests import reason_to_stay
from kubesched_scheduler.manifests.entries import find_entries
from kubesched_scheduler.manifests.objects import Warn
from kubesched_scheduler.manifests.problems import FieldPath, nearest, quote
from kubesched_scheduler.manifests.reading import read_documents
from kubesched_scheduler.manifests.text import Source, open_text, source_name
from kubesched_scheduler.simulation._pods import JOB_LABEL, Submission, Timed, as_pending
from kubesched_scheduler.simulation._times import (
    ARRIVAL,
    DURATION,
    milliseconds,
    parse_arrival,
    parse_duration,
)

T = TypeVar("T")

_KEYS = ARRIVAL, DURATION
# The workloads that own a pod's own controller. They name that controller NAME-SUFFIX.
_PARENTS = {"ReplicaSet": ("Deployment", "Rollout"), "Job": ("CronJob",)}
_WORKLOADS = {
    *("CronJob", "DaemonSet", "Deployment", "Job"),
    *("ReplicaSet", "ReplicationController", "Rollout", "StatefulSet"),
}


class _Workload(NamedTuple):
    kind: str
    namespace: str
    name: str


class TimeFinder:
    """Gives times to the pods of one file. `objects` holds the workloads that may own them."""

    def __init__(self, file: Source, objects: Iterable[ApiObject], warn: Warn) -> None:
        self._file, self._warn = file, warn
        self._workloads: dict[_Workload, Any] = {
            _Workload(each.kind, each.namespace, each.name): json.loads(each.data)
            for each in objects
            if each.kind in _WORKLOADS
        }
        self._checked_keys = set(_KEYS)
        self._checked_jobs: set[_Workload] = set()

    def arriving(self, pods: Iterable[ApiObject]) -> Iterator[Timed]:
        """Yield the pods to schedule. A dump's pods lose their nodes, to be scheduled again."""
        untimed = []
        for pod in pods:
            view = pod.view
            pod, stated = self._with_inherited(pod, view)
            created, node = view.metadata.creation_timestamp, view.spec.node_name
            arrival = self._parsed(pod, stated, ARRIVAL, parse_arrival)
            duration = self._parsed(pod, stated, DURATION, parse_duration)
            ended = view.status.phase in FINISHED_PHASES or view.metadata.deletion_timestamp
            if ended and duration is None and (duration := _time_run(view)) is None:
                untimed.append(pod.address)
                continue
            if ended or (node and created):
                pod = as_pending(pod)
                # Only a scheduler's choice is made again, and not a kubelet's or a DaemonSet's.
                if node and (not created or reason_to_stay(pod.on_node(node).view)):
                    pod = pod.on_node(node)
                else:
                    node = ""
            job = view.metadata.labels.get(JOB_LABEL, "")
            yield Timed(pod, (created or 0) if arrival is None else arrival, duration, node, job)
        if untimed:
            self._warn(
                f"{source_name(self._file)}: left out {len(untimed):,} of the pods, such as"
                f" {quote(untimed[0])}, because they have ended and their status does not show how"
                f" long they ran; to include one, give it the annotation {DURATION}"
            )

    def running(self, pods: Iterable[ApiObject]) -> Iterator[Submission]:
        """Yield the pods that are on their nodes when the run starts."""
        for pod in pods:
            view = pod.view
            if view.status.phase not in FINISHED_PHASES:
                pod, stated = self._with_inherited(pod, view)
                duration = self._parsed(pod, stated, DURATION, parse_duration)
                if duration is None and view.metadata.deletion_timestamp:
                    duration = 0
                job = view.metadata.labels.get(JOB_LABEL, "")
                yield Submission(pod, 0, duration, view.spec.node_name, job)

    def _with_inherited(self, pod: ApiObject, view: Pod) -> tuple[ApiObject, Mapping[str, str]]:
        """Give a pod the times of its workload, unless it has its own. Also return all of them."""
        own, inherited = view.metadata.annotations, dict[str, str]()
        self._check_spelling(own)
        for owner in self._owners(view):
            workload = self._workloads[owner]
            annotations = workload["metadata"].get("annotations") or {}
            self._check_spelling(annotations)
            self._check_completions(owner, workload)
            for key in _KEYS:
                if key in annotations and key not in own:
                    inherited.setdefault(key, str(annotations[key]))
        stated = inherited | {key: own[key] for key in _KEYS if key in own}
        return pod.annotated(inherited) if inherited else pod, stated

    def _owners(self, view: Pod) -> list[_Workload]:
        """Return the pod's workloads that the input has, the nearest first."""
        namespace, found = view.metadata.namespace, []
        for owner in view.metadata.owner_references:
            found.append(_Workload(owner.kind, namespace, owner.name))
            parent = owner.name.rpartition("-")[0]
            # A dump's Job called train-1 does not belong to a CronJob called train.
            own = self._workloads.get(found[-1]) if owner.kind == "Job" else None
            if own is None or own["metadata"].get("ownerReferences"):
                found += [_Workload(k, namespace, parent) for k in _PARENTS.get(owner.kind, ())]
        return [owner for owner in found if owner in self._workloads]

    def _check_spelling(self, keys: Iterable[str]) -> None:
        for key in keys:
            if key not in self._checked_keys:
                self._checked_keys.add(key)
                if meant := nearest(key, _KEYS, 0.85):
                    self._warn(
                        f"{source_name(self._file)}: the annotation {quote(key)} has no effect"
                        f" (did you mean {quote(meant)}?)"
                    )

    def _check_completions(self, owner: _Workload, workload: Any) -> None:
        if owner.kind != "Job" or owner in self._checked_jobs or workload.get("status"):
            return
        self._checked_jobs.add(owner)
        spec = workload.get("spec") or {}
        wanted, at_once = spec.get("completions"), spec.get("parallelism", 1)
        if isinstance(wanted, int) and isinstance(at_once, int) and wanted > at_once:
            self._warn(
                f"{source_name(self._file)}: the Job {quote(owner.name)} has {wanted:,}"
                f" completions, but only its first {at_once:,} run here; to run them all, raise its"
                " parallelism"
            )

    def _parsed(
        self, pod: ApiObject, stated: Mapping[str, str], key: str, parse: Callable[[str], T]
    ) -> T | None:
        try:
            return parse(stated[key]) if key in stated else None
        except ValueError as error:
            raise self._error(pod, key, stated[key], str(error)) from error

    def _error(self, pod: ApiObject, key: str, value: str, problem: str) -> InputError:
        """Return an error for a bad annotation. Pods keep no lines, so the file is read again."""
        if Path(self._file).is_file():
            with suppress(InputError), open_text(self._file) as text:
                for document in read_documents(text, split=True):
                    for entry in find_entries(document):
                        for path in _paths_to(entry.value, key, value, entry.path):
                            return document.error(path, problem)
        return InputError(f"{source_name(self._file)}: pod {quote(pod.address)}: {key}: {problem}")


def _paths_to(
    holder: Mapping[str, Any], key: str, value: str, at: FieldPath
) -> Iterator[FieldPath]:
    for name, child in holder.items():
        if isinstance(child, dict):
            yield from _paths_to(child, key, value, (*at, name))
        elif (name, str(child)) == (key, value):
            yield (*at, name)


def _time_run(pod: Pod) -> int | None:
    """Return how long a pod that has ended held its node, if its status shows that."""
    status = pod.status
    if status.phase in FINISHED_PHASES:
        containers = (*status.init_container_statuses, *status.container_statuses)
        ends = [each.state.terminated.finished_at for each in containers]
        if not any(ends):
            # A pod that its kubelet evicted or refused may have no containers to show.
            ends = [condition.last_transition_time for condition in status.conditions]
    else:
        ends = [pod.metadata.deletion_timestamp]
    end = max(filter(None, ends), default=None)
    if not (end and status.start_time):
        return None
    return max(0, milliseconds(end) - milliseconds(status.start_time))
