"""Finds the times of pods that come from manifests: in annotations, or in a dump's timestamps."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from kubesched import Pod
from kubesched._internal import InputError
from kubesched_scheduler.cluster import FINISHED_PHASES, ApiObject
from kubesched_scheduler.manifests import reason_to_stay
from kubesched_scheduler.manifests.entries import find_entries
from kubesched_scheduler.manifests.objects import Warn
from kubesched_scheduler.manifests.problems import FieldPath, nearest, quote
from kubesched_scheduler.manifests.reading import read_documents
from kubesched_scheduler.manifests.text import Source, open_text, source_name
from kubesched_scheduler.simulation._owners import Owners, job_of
from kubesched_scheduler.simulation._pods import Submission, Timed, Traits, as_pending
from kubesched_scheduler.simulation._resources import Amounts
from kubesched_scheduler.simulation._times import (
    ARRIVAL,
    CHECKPOINT_EVERY,
    DURATION,
    NEEDS_ALL_PODS,
    SECOND,
    milliseconds,
    parse_arrival,
    parse_duration,
    parse_interval,
    parse_truth,
)

T = TypeVar("T")

_KEYS = ARRIVAL, DURATION, CHECKPOINT_EVERY, NEEDS_ALL_PODS


class TimeFinder:
    """Gives times to the pods of one file."""

    def __init__(self, file: Source, owners: Owners, warn: Warn) -> None:
        self._file, self._owners, self._warn = file, owners, warn
        self._checked_keys = set(_KEYS)

    def arriving(self, pods: Iterable[ApiObject]) -> Iterator[Timed]:
        """Yield the pods to schedule. A dump's pods lose their nodes, to be scheduled again."""
        untimed = []
        for pod in pods:
            view = pod.view
            pod, stated, traits = self._read(pod, view)
            created, node = view.metadata.creation_timestamp, view.spec.node_name
            arrival = self._parsed(pod, stated, ARRIVAL, parse_arrival)
            duration = self._parsed(pod, stated, DURATION, parse_duration)
            ended = view.status.phase in FINISHED_PHASES or view.metadata.deletion_timestamp
            if ended and duration is None:
                if (duration := _time_run(view)) is None:
                    untimed.append(pod.address)
                    continue
                # It ran once and for this long, whatever its limit and the other pods of its job.
                traits = traits._replace(time_limit=None, needs_all_pods=False)
            if ended or (node and created):
                pod = as_pending(pod)
                # Only a scheduler's choice is made again, and not a kubelet's or a DaemonSet's.
                if node and (not created or reason_to_stay(pod.on_node(node).view)):
                    pod = pod.on_node(node)
                else:
                    node = ""
            arrival = (created or 0) if arrival is None else arrival
            yield Timed(pod, arrival, duration, node, job_of(view), traits)
        if untimed:
            self._warn(
                f"{source_name(self._file)}: left out {len(untimed):,} of the pods, such as"
                f" {quote(untimed[0])}, because they have ended and their status does not show how"
                f" long they ran; to include one, give it the annotation {DURATION}"
            )

    def running(
        self, pods: Iterable[ApiObject], origin: int, requests: Callable[[ApiObject], Amounts]
    ) -> Iterator[Submission]:
        """Yield the pods that are on their nodes when the run starts."""
        for pod in pods:
            view = pod.view
            if view.status.phase not in FINISHED_PHASES:
                pod, stated, traits = self._read(pod, view)
                duration = self._parsed(pod, stated, DURATION, parse_duration)
                started = view.status.start_time
                began = milliseconds(started) - origin if started else 0
                if view.metadata.deletion_timestamp:
                    traits = Traits()
                    duration, began = (0, 0) if duration is None else (duration, began)
                node = view.spec.node_name
                yield Submission(pod, 0, duration, requests(pod), node, job_of(view), traits, began)

    def _read(self, pod: ApiObject, view: Pod) -> tuple[ApiObject, Mapping[str, str], Traits]:
        """Give a pod our annotations from its workload, unless it has its own, and return all."""
        own, inherited = view.metadata.annotations, dict[str, str]()
        self._check_spelling(own)
        lineage = self._owners.lineage(view)
        for annotations in lineage.annotations:
            self._check_spelling(annotations)
            for key in _KEYS:
                if key in annotations and key not in own:
                    inherited.setdefault(key, annotations[key])
        stated = inherited | {key: own[key] for key in _KEYS if key in own}
        needs_all = self._parsed(pod, stated, NEEDS_ALL_PODS, parse_truth)
        if needs_all and lineage.has_rounds:
            problem = "a Job with more completions than parallelism never has all its pods at once"
            raise self._error(
                pod, NEEDS_ALL_PODS, stated[NEEDS_ALL_PODS], f"{problem}: remove this"
            )
        limit = view.spec.active_deadline_seconds
        traits = Traits(
            lineage.is_training if needs_all is None else needs_all,
            self._parsed(pod, stated, CHECKPOINT_EVERY, parse_interval),
            limit * SECOND if limit else None,
            lineage.rules,
        )
        return pod.annotated(inherited) if inherited else pod, stated, traits

    def _check_spelling(self, keys: Iterable[str]) -> None:
        for key in keys:
            if key not in self._checked_keys:
                self._checked_keys.add(key)
                if meant := nearest(key, _KEYS, 0.85):
                    self._warn(
                        f"{source_name(self._file)}: the annotation {quote(key)} has no effect"
                        f" (did you mean {quote(meant)}?)"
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
