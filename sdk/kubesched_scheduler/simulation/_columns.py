"""The columns of a CSV of jobs: what each title means, and how its cells are read."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import lru_cache

from kubesched import Quantity
from kubesched._internal import InputError
from kubesched_scheduler.manifests.objects import Warn
from kubesched_scheduler.manifests.problems import hint, quote
from kubesched_scheduler.simulation._table import Row, Table
from kubesched_scheduler.simulation._times import (
    SECOND,
    parse_arrival,
    parse_duration,
    parse_interval,
    parse_truth,
    undivided_date,
)

_FIELDS = (
    *("name", "namespace", "job", "arrival", "duration", "time_limit"),
    *("replicas", "priority", "scheduler", "labels", "needs_all_pods", "checkpoint_every"),
)
_RESOURCES = {
    "cpu": "cpu",
    "memory": "memory",
    "ephemeral-storage": "ephemeral-storage",
    "gpu": "nvidia.com/gpu",
}
_PREFIXES = {"label": "labels", "annotation": "annotations", "node": "node_selector"}
_NUMERIC = (
    "arrival",
    "duration",
    "time_limit",
    "checkpoint_every",
    "replicas",
    "priority",
    "resources",
)
_INTEGER = re.compile(r"[-+]?\d{1,10}(\.0*)?|[-+]?\d(\.\d+)?[eE]\+?0?\d")
_KEY = re.compile(r"([a-z0-9.-]+/)?[\w.-]+", re.ASCII)
_FEWEST_BYTES = 1 << 20


@dataclass
class TraceRow:
    """One row. An empty cell leaves the default."""

    name: str = ""
    namespace: str = ""
    job: str = ""
    arrival: int | datetime = 0
    duration: int | None = None
    time_limit: int | None = None
    """In whole seconds, for `activeDeadlineSeconds`."""
    replicas: int = 1
    needs_all_pods: bool = False
    checkpoint_every: int | None = None
    priority: int | str = 0
    """A number, or the name of a PriorityClass."""
    scheduler: str = ""
    resources: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    node_selector: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Column:
    index: int
    field: str
    """The attribute of `TraceRow` that the column sets."""
    key: str = ""
    """The entry that it sets, if that attribute is a mapping."""

    def read(self, table: Table, row: Row, job: TraceRow) -> None:
        """Put the value of the row's cell in the job."""
        if cell := row.cells[self.index]:
            try:
                self._read(table, cell, job)
            except ValueError as error:
                raise table.error(row, self.index, str(error)) from error

    def _read(self, table: Table, cell: str, job: TraceRow) -> None:
        if not cell.isprintable() and self.field != "annotations":
            raise ValueError(f"{quote(cell)} has a character that cannot be printed: remove it")
        if self.field in _NUMERIC:
            cell = table.number(cell)
        if self.field == "resources":
            job.resources[self.key] = _amount(self.key, cell)
        elif self.key:
            getattr(job, self.field)[self.key] = cell
        elif self.field == "labels":
            job.labels.update(_labels(cell))
        else:
            setattr(job, self.field, _PARSERS.get(self.field, str)(cell))


def find_columns(table: Table, node_resources: Collection[str], warn: Warn) -> list[Column]:
    """Return the columns that have a meaning, and warn of the others."""
    resources = {name.lower(): name for name in node_resources if name != "pods"} | _RESOURCES
    if "gpu" in node_resources:
        resources["gpu"] = "gpu"
    columns: dict[tuple[str, str], Column] = {}
    for index, title in enumerate(table.header.cells):
        try:
            meaning = _meaning(title, resources)
        except ValueError as error:
            raise table.error(table.header, index, str(error)) from error
        if meaning in columns:
            problem = f"it means the same as column {columns[meaning].index + 1}: remove one"
            raise table.error(table.header, index, problem)
        if meaning:
            columns[meaning] = Column(index, *meaning)
        elif title:
            advice = hint(title, [*_FIELDS, *resources]) or (
                f"; to make it a label, call it {quote(f'label:{title}')}"
            )
            warn(str(table.error(table.header, index, f"ignored this unknown column{advice}")))
    if len(columns) == 1 < len(list(filter(None, table.header.cells))):
        raise InputError(
            f"{table.file}:{table.header.line}: no column but the name is known: use titles such as"
            " arrival, duration, replicas, cpu, memory and gpu"
        )
    return list(columns.values())


def _meaning(title: str, resources: dict[str, str]) -> tuple[str, str] | None:
    lower = title.lower()
    prefix, _, key = (part.strip() for part in title.partition(":"))
    if prefix.lower() in _PREFIXES and ":" in title:
        # Keys are case-sensitive, but a header that is all in capitals says nothing about that.
        key = key.lower() if title.isupper() or title.istitle() else key
        if not _KEY.fullmatch(key):
            raise ValueError(f"{quote(key)} is not a key: write one such as example.com/team")
        return _PREFIXES[prefix.lower()], key
    if lower in _FIELDS:
        return lower, ""
    if lower in resources or re.fullmatch(r"[\w-]+(\.[\w-]+)+/[\w.-]+", lower, re.ASCII):
        return "resources", resources.get(lower, lower)
    return None


@lru_cache(maxsize=1024)
def _amount(resource: str, cell: str) -> str:
    in_bytes = resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
    if re.fullmatch(r"\d+(\.\d+)?[eE][-+]?\d\d?", cell):
        cell = f"{Decimal(cell).normalize():f}"  # Kubernetes would keep a spelling such as 8E+00.
    try:
        amount = Quantity(re.sub(r"(?<=\d) (?=[A-Za-z])|(?<=[KMGTP]i)B$|(?<=[kMGTP])B$", "", cell))
    except ValueError:
        amount = Quantity(-1)
    if amount < 0:
        examples = "512Mi or 16Gi" if in_bytes else "2 or 500m" if resource == "cpu" else "2"
        raise ValueError(f"{quote(cell)} is not an amount: write one such as {examples}")
    if in_bytes and amount and cell[-1] in "mun":
        raise ValueError(
            f"to Kubernetes, the {cell[-1]} in {quote(cell)} means a fraction of a byte: write a"
            f" unit such as Mi, as in {cell[:-1].rstrip()}Mi"
        )
    if in_bytes and 0 < amount < _FEWEST_BYTES and not cell[-1].isalpha():
        raise ValueError(f"{quote(cell)} would be a number of bytes: add a unit, as in {cell}Gi")
    if "/" in resource and amount != amount.value:
        raise ValueError(f"Kubernetes takes only whole numbers of {resource}, not {quote(cell)}")
    return str(amount)


def _labels(cell: str) -> Iterator[tuple[str, str]]:
    for pair in filter(None, re.split(r"[,;\s]+", cell)):
        key, equals, value = pair.partition("=")
        if not (equals and _KEY.fullmatch(key)):
            raise ValueError(f"{quote(pair)} is not a label: write labels as team=vision;tier=2")
        yield key, value


def _arrival(cell: str) -> int | datetime:
    # A long trace in seconds passes 20250304, so only the whole column can look like dates.
    return parse_duration(cell) if undivided_date(cell) else parse_arrival(cell)


def _time_limit(cell: str) -> int:
    if not 0 < (seconds := -(-parse_duration(cell) // SECOND)) < 2**31:
        raise ValueError(f"{quote(cell)} is not a time limit: for none, leave the cell empty")
    return seconds


def _replicas(cell: str) -> int:
    if not (_INTEGER.fullmatch(cell) and float(cell).is_integer() and float(cell) >= 0):
        raise ValueError(f"{quote(cell)} is not a number of pods: write a whole number such as 4")
    return int(float(cell))


def _priority(cell: str) -> int | str:
    if not _INTEGER.fullmatch(cell):
        return cell
    if not (float(cell).is_integer() and -(2**31) <= float(cell) < 2**31):
        raise ValueError(f"{quote(cell)} is not a priority: write a whole number of 32 bits")
    return int(float(cell))


_PARSERS: dict[str, Callable[[str], object]] = {
    "arrival": _arrival,
    "duration": parse_duration,
    "time_limit": _time_limit,
    "checkpoint_every": parse_interval,
    "needs_all_pods": parse_truth,
    "replicas": _replicas,
    "priority": _priority,
}
