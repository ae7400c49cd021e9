"""Turns a CSV of jobs into pods. docs/simulate.md describes the columns."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from kubesched._internal import InputError
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cluster.wire import spliced
from kubesched_scheduler.manifests import from_manifest
from kubesched_scheduler.manifests.encoding import encode
from kubesched_scheduler.manifests.notes import Notes, Progress
from kubesched_scheduler.manifests.objects import Warn, controller_reference, derived_uid
from kubesched_scheduler.manifests.problems import hint, quote
from kubesched_scheduler.manifests.text import Source, open_text
from kubesched_scheduler.simulation._columns import Column, TraceRow, find_columns
from kubesched_scheduler.simulation._pods import JOB_LABEL, Timed
from kubesched_scheduler.simulation._rows import checked_rows
from kubesched_scheduler.simulation._table import Row, Table
from kubesched_scheduler.simulation._times import DURATION, as_annotation

_SUFFIXES = (".csv", ".tsv")
_METADATA = 1
_TOTALS = ("total", "totals", "subtotal", "grand total", "sum")


def is_table(path: Source) -> bool:
    return Path(path).suffix.lower() in _SUFFIXES


def load_jobs(
    path: Source,
    nodes: Sequence[ApiObject],
    objects: Sequence[ApiObject],
    *,
    namespace: str | None,
    warn: Warn,
    progress: Progress | None,
) -> list[Timed]:
    """Return the pods of each row, in order. `objects` may hold the PriorityClasses."""
    resources = {name for node in nodes for name in node.view.status.allocatable}
    notes, pods = Notes(progress), list[Timed]()
    with open_text(path) as text:
        table = Table(text)
        columns = find_columns(table, resources, warn)
        maker = _PodMaker(table, columns, objects, namespace)
        for row in checked_rows(table, columns):
            pods += maker.pods(row)
            notes.tick(f"Read {row.line:,} lines of {table.file}")
    if not pods:
        raise InputError(f"{table.file}: no jobs here: add a row below the header for each job")
    for problem in maker.near_misses.values():
        warn(problem)
    return pods


class _PodMaker:
    def __init__(
        self,
        table: Table,
        columns: list[Column],
        objects: Sequence[ApiObject],
        namespace: str | None,
    ) -> None:
        self._table, self._columns, self._namespace = table, columns, namespace or "default"
        self._index = {column.field: column.index for column in columns}
        self._classes = {x.name: json.loads(x.data) for x in objects if x.kind == "PriorityClass"}
        self._templates: dict[object, bytes] = {}
        """Encoded pods by all that a row says of their spec, which most rows share."""
        self._lines: dict[tuple[str, str], int] = {}
        """The line that gave each pod, by namespace and name."""
        self._names: set[tuple[str, str]] = set()
        """The namespace and the name of each row so far."""
        self._dated: bool | None = None
        self._spellings: dict[tuple[str, str], str] = {}
        self.near_misses: dict[str, str] = {}
        """A warning for each label that has two values which look like one."""

    def pods(self, row: Row) -> Iterator[Timed]:
        job = self._read(row)
        template, namespace = self._template(row, job), job.namespace or self._namespace
        if (namespace, job.name) in self._names:
            job.name += f"-line-{row.line}"
        self._names.add((namespace, job.name))
        job_name = job.labels.setdefault(JOB_LABEL, job.job or job.name)
        if job.duration is not None:
            job.annotations.setdefault(DURATION, as_annotation(job.duration))
        metadata = {
            "namespace": namespace,
            "labels": job.labels,
            "annotations": job.annotations,
            "ownerReferences": [controller_reference("Job", job_name, namespace)],
        }
        for replica in range(job.replicas):
            name = metadata["name"] = job.name if job.replicas == 1 else f"{job.name}-{replica}"
            if (first := self._lines.setdefault((namespace, name), row.line)) != row.line:
                problem = f"line {first} already has a pod called {quote(name)}: rename one"
                raise self._error(row, "name", problem)
            uid = metadata["uid"] = derived_uid({"kind": "Pod", "metadata": metadata})
            data = spliced(template, _METADATA, encode("ObjectMeta", metadata))
            pod = ApiObject("Pod", name, namespace, uid, data)
            yield Timed(pod, job.arrival, job.duration, job=job_name)

    def _read(self, row: Row) -> TraceRow:
        job = TraceRow()
        for column in self._columns:
            column.read(self._table, row, job)
        if not job.name:
            raise self._error(row, "name", "this cell is empty: give the job a name")
        if job.name.lower().rstrip(":") in _TOTALS:
            problem = "this may be a row of totals: remove the row, or rename the job"
            raise self._error(row, "name", problem)
        dated = isinstance(job.arrival, datetime)
        if self._dated not in (None, dated):
            problem = "some arrivals are dates and some are not: write them all the same way"
            raise self._error(row, "arrival", problem)
        self._dated = dated
        for key, value in job.labels.items():
            first = self._spellings.setdefault((key, value.lower().rstrip(".")), value)
            if first != value and key not in self.near_misses:
                self.near_misses[key] = (
                    f"{self._table.file}:{row.line}: {quote(value)} and {quote(first)} count as"
                    f" different values of the label {quote(key)}; if they are one, spell it alike"
                )
        return job

    def _template(self, row: Row, job: TraceRow) -> bytes:
        key = (
            *job.resources.items(),
            None,
            *job.node_selector.items(),
            job.priority,
            job.scheduler,
            job.time_limit,
        )
        if key not in self._templates:
            amounts = {name: amount for name, amount in job.resources.items() if amount != "0"}
            container = {"name": "main", "image": "job", "resources": {"limits": amounts}}
            spec = {
                "activeDeadlineSeconds": job.time_limit,
                "containers": [container],
                "nodeSelector": job.node_selector,
                "restartPolicy": "Never",
                "schedulerName": job.scheduler,
                **self._priority(row, job.priority),
            }
            manifest = {"metadata": {"name": "template"}, "spec": spec}
            self._templates[key] = from_manifest(manifest, "Pod").data
        return self._templates[key]

    def _priority(self, row: Row, priority: int | str) -> dict[str, object]:
        if isinstance(priority, int):
            return {"priority": priority}
        if (found := self._classes.get(priority)) is None:
            raise self._error(
                row,
                "priority",
                f"the file of nodes has no PriorityClass {quote(priority)}"
                f"{hint(priority, self._classes)}: add it there, or write a whole number",
            )
        return {
            "priorityClassName": priority,
            "priority": found.get("value", 0),
            "preemptionPolicy": found.get("preemptionPolicy", "PreemptLowerPriority"),
        }

    def _error(self, row: Row, field: str, problem: str) -> InputError:
        return self._table.error(row, self._index[field], problem)
