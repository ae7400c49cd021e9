"""Turns a CSV of jobs into pods. docs/simulate.md describes the columns."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from kubesched import Quantity
from kubesched._internal import InputError
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cluster.wire import spliced
from kubesched_scheduler.manifests import from_manifest, quota_name
from kubesched_scheduler.manifests.encoding import encode
from kubesched_scheduler.manifests.notes import Notes, Progress
from kubesched_scheduler.manifests.objects import Warn, controller_reference, derived_uid
from kubesched_scheduler.manifests.problems import hint, quote
from kubesched_scheduler.manifests.text import Source, open_text
from kubesched_scheduler.simulation._columns import Column, TraceRow, find_columns
from kubesched_scheduler.simulation._pods import JOB_LABEL, Timed, Traits
from kubesched_scheduler.simulation._resources import is_device
from kubesched_scheduler.simulation._rows import checked_rows
from kubesched_scheduler.simulation._sacct import sacct_jobs
from kubesched_scheduler.simulation._table import Row, Table, is_sacct_header
from kubesched_scheduler.simulation._times import DURATION, SECOND, as_annotation

_SUFFIXES = (".csv", ".tsv")
_METADATA = 1
_TOTALS = ("total", "totals", "subtotal", "grand total", "sum")


def is_table(path: Source) -> bool:
    """Return whether a file's name is a table's, or its first line is the header of `sacct -P`."""
    if Path(path).suffix.lower() in _SUFFIXES:
        return True
    with suppress(OSError):
        if Path(path).is_file():
            with Path(path).open(encoding="ascii", errors="replace") as file:
                return is_sacct_header(file.readline(10_000))
    return False


def load_jobs(
    path: Source,
    nodes: Sequence[ApiObject],
    objects: Sequence[ApiObject],
    *,
    namespace: str | None,
    warn: Warn,
    progress: Progress | None,
) -> tuple[list[Timed], list[ApiObject]]:
    """Return the pods of each row, in order, and the templates of their device claims.

    `objects` may hold the PriorityClasses and DeviceClasses.
    """
    resources = {name for node in nodes for name in node.view.status.allocatable}
    notes, pods = Notes(progress), list[Timed]()
    with open_text(path) as text:
        table = Table(text)
        columns = [] if table.is_sacct else find_columns(table, resources, warn)
        maker = _PodMaker(table, columns, objects, namespace)
        jobs: Iterable[tuple[Row, TraceRow]] = (
            sacct_jobs(table, warn)
            if table.is_sacct
            else ((row, maker.read(row)) for row in checked_rows(table, columns))
        )
        for row, job in jobs:
            pods += maker.pods(row, job)
            notes.tick(f"Read {row.line:,} lines of {table.file}")
    if not pods:
        raise InputError(f"{table.file}: no jobs here: add a row below the header for each job")
    for problem in maker.near_misses.values():
        warn(problem)
    return pods, list(maker.claim_templates.values())


class _PodMaker:
    def __init__(
        self,
        table: Table,
        columns: list[Column],
        objects: Sequence[ApiObject],
        namespace: str | None,
    ) -> None:
        self._table, self._columns, self._namespace = table, columns, namespace or "default"
        self._index = {x.key if x.field == "resources" else x.field: x.index for x in columns}
        self._classes = {x.name: json.loads(x.data) for x in objects if x.kind == "PriorityClass"}
        self._device_classes = {
            quota_name(x.name): x.name for x in objects if x.kind == "DeviceClass"
        }
        self.claim_templates: dict[tuple[str, str], ApiObject] = {}
        self._templates: dict[object, bytes] = {}
        """Encoded pods by all that a row says of their spec, which most rows share."""
        self._lines: dict[tuple[str, str], int] = {}
        """The line that gave each pod, by namespace and name."""
        self._names: set[tuple[str, str]] = set()
        """The namespace and the name of each row so far."""
        self._traits: dict[Traits, Traits] = {}
        """Rows that are alike share one object, to save memory."""
        self._dated: bool | None = None
        self._spellings: dict[tuple[str, str], str] = {}
        self.near_misses: dict[str, str] = {}
        """A warning for each label that has two values which look like one."""

    def pods(self, row: Row, job: TraceRow) -> Iterator[Timed]:
        namespace = job.namespace or self._namespace
        template = self._template(row, job, self._claims(row, job, namespace))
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
        limit = job.time_limit and job.time_limit * SECOND
        traits = Traits(job.needs_all_pods, job.checkpoint_every, limit)
        traits = self._traits.setdefault(traits, traits)
        for replica in range(job.replicas):
            name = metadata["name"] = job.name if job.replicas == 1 else f"{job.name}-{replica}"
            if (first := self._lines.setdefault((namespace, name), row.line)) != row.line:
                problem = f"line {first} already has a pod called {quote(name)}: rename one"
                raise self._error(row, "name", problem)
            uid = metadata["uid"] = derived_uid({"kind": "Pod", "metadata": metadata})
            data = spliced(template, _METADATA, encode("ObjectMeta", metadata))
            pod = ApiObject("Pod", name, namespace, uid, data)
            yield Timed(pod, job.arrival, job.duration, job=job_name, traits=traits)

    def read(self, row: Row) -> TraceRow:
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

    def _claims(self, row: Row, job: TraceRow, namespace: str) -> list[str]:
        """Return the name of a ResourceClaimTemplate for each DeviceClass that a row wants."""
        names = []
        for resource, count in job.resources.items():
            if not is_device(resource) or count == "0":
                continue
            if (device_class := self._device_classes.get(resource)) is None:
                wanted = resource.removesuffix(quota_name(""))
                advice = hint(wanted, list(self._device_classes.values()))
                problem = f"the file of nodes has no DeviceClass {quote(wanted)}{advice}"
                raise self._error(row, resource, f"{problem}: add it, and its ResourceSlices")
            names.append(name := f"{device_class}-{Quantity(count).value}")
            if (namespace, name) not in self.claim_templates:
                exactly = {"deviceClassName": device_class, "count": Quantity(count).value}
                devices = {"requests": [{"name": "devices", "exactly": exactly}]}
                self.claim_templates[namespace, name] = ApiObject.plain(
                    {
                        "apiVersion": "resource.k8s.io/v1",
                        "kind": "ResourceClaimTemplate",
                        "metadata": {"name": name, "namespace": namespace},
                        "spec": {"spec": {"devices": devices}},
                    }
                )
        return names

    def _template(self, row: Row, job: TraceRow, claims: list[str]) -> bytes:
        key = (
            *job.resources.items(),
            None,
            *job.node_selector.items(),
            job.priority,
            job.scheduler,
            job.time_limit,
        )
        if key not in self._templates:
            amounts = {x: y for x, y in job.resources.items() if y != "0" and not is_device(x)}
            named = {f"devices-{index}": name for index, name in enumerate(claims)}
            resources = {"limits": amounts, "claims": [{"name": name} for name in named]}
            container = {"name": "main", "image": "job", "resources": resources}
            spec = {
                "activeDeadlineSeconds": job.time_limit,
                "containers": [container],
                "nodeSelector": job.node_selector,
                "resourceClaims": [
                    {"name": x, "resourceClaimTemplateName": named[x]} for x in named
                ],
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
        return self._table.error(row, self._index.get(field, 0), problem)
