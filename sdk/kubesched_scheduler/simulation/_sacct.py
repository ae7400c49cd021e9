"""Reads Slurm's accounting log, as `sacct -P` prints it. https://slurm.schedmd.com/sacct.html"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import TypeVar

from kubesched._internal import InputError
from kubesched_scheduler.manifests import limits
from kubesched_scheduler.manifests.objects import Warn
from kubesched_scheduler.manifests.problems import quote
from kubesched_scheduler.simulation._columns import TraceRow
from kubesched_scheduler.simulation._table import Row, Table
from kubesched_scheduler.simulation._times import (
    SECOND,
    milliseconds,
    parse_arrival,
    parse_duration,
)

T = TypeVar("T")

COMMAND = "sacct -aXP -S START -o JobID,Account,Partition,Submit,Elapsed,Timelimit,AllocTRES"
_NO_VALUE = ("", "None", "Unknown", "UNLIMITED", "Partition_Limit", "INVALID")
_LABELS = ("Partition", "QOS", "User")
_AMOUNT = re.compile(r"(\d{1,15}(?:\.\d{1,9})?)([KMGTP]?)")
_MEBIBYTE = 1 << 20


def sacct_jobs(table: Table, warn: Warn) -> list[tuple[Row, TraceRow]]:
    """Return each job that has run, with one pod for each of its nodes."""
    titles = {title: index for index, title in enumerate(table.header.cells)}
    if not ({"Elapsed", "ElapsedRaw"} & titles.keys() or {"Start", "End"} <= titles.keys()):
        raise InputError(f"{table.file}:1: no column says how long a job ran: run {COMMAND}")
    if "Submit" not in titles:
        warn(f"{table.file}: without a column Submit, all jobs arrive at once: run {COMMAND}")
    jobs, unstarted, pods = list[tuple[Row, TraceRow]](), list[str](), 0
    for row in table:
        cells = _Cells(table, titles, row)
        if not (name := cells.read(str, "JobID", "JobIDRaw")):
            raise table.error(row, 0, "this row has no JobID: remove the row")
        if "." in name:  # A step, such as 101.batch, runs inside its job.
            continue
        if not (duration := _duration(cells)):
            unstarted.append(name)
            continue
        for job in _parts(cells, name, duration):
            if (pods := pods + job.replicas) > limits.MAX_REPLICAS:
                raise InputError(
                    f"{table.file}:{row.line}: the jobs have more than {limits.MAX_REPLICAS:,}"
                    " pods, which is the limit: simulate a shorter period"
                )
            jobs.append((row, job))
    if unstarted:
        warn(
            f"{table.file}: left out {len(unstarted):,} of the jobs, such as {quote(unstarted[0])},"
            " because the log does not show them running"
        )
    return jobs


class _Cells:
    def __init__(self, table: Table, titles: dict[str, int], row: Row) -> None:
        self._table, self._titles, self._row = table, titles, row

    def read(self, parse: Callable[[str], T], *titles: str) -> T | None:
        """Return the value in the first of these columns that has one."""
        for index in (self._titles[title] for title in titles if title in self._titles):
            if (cell := self._row.cells[index]) not in _NO_VALUE:
                try:
                    return parse(cell)
                except ValueError as error:
                    raise self._table.error(self._row, index, str(error)) from error
        return None


def _duration(cells: _Cells) -> int | None:
    if (elapsed := cells.read(_length, "Elapsed", "ElapsedRaw")) is not None:
        return elapsed
    start, end = cells.read(_date, "Start"), cells.read(_date, "End")
    return max(milliseconds(end) - milliseconds(start), 0) if start and end else None


def _parts(cells: _Cells, name: str, duration: int) -> Iterator[TraceRow]:
    """Yield one row, or two if the job's GPUs do not divide evenly among its nodes."""
    held = cells.read(_resources, "AllocTRES", "ReqTRES") or {}
    nodes = held.get("node") or cells.read(_amount, "NNodes", "AllocNodes", "ReqNodes") or 1
    cpus = held.get("cpu") or cells.read(_amount, "AllocCPUS", "NCPUS", "ReqCPUS") or 0
    memory = held.get("mem") or cells.read(lambda x: _memory(x, nodes, cpus), "ReqMem") or 0
    typed = (amount for key, amount in held.items() if key.startswith("gres/gpu:"))
    gpus, extra = divmod(held.get("gres/gpu") or sum(typed), nodes)
    limit = cells.read(_length, "Timelimit") or cells.read(_minutes, "TimelimitRaw")
    labels = {f"slurm/{key.lower()}": value for key in _LABELS if (value := cells.read(str, key))}
    job = TraceRow(
        namespace=cells.read(str, "Account") or "",
        job=name.partition("+")[0] if "+" in name else "",  # One part of a heterogeneous job.
        arrival=cells.read(_date, "Submit") or 0,
        # Slurm ends a job a little after its limit.
        duration=min(duration, limit or duration),
        time_limit=-(-limit // SECOND) if limit else None,
        needs_all_pods=nodes > 1 or "+" in name,
    )
    each = {"cpu": f"{1000 * cpus // nodes}m", "memory": f"{memory // nodes // _MEBIBYTE}Mi"}
    name = re.sub(r"[_+]", "-", name)
    for suffix, count, own in (("", nodes - extra, gpus), ("-larger", extra, gpus + 1)):
        if count:
            yield replace(
                job,
                name=name + suffix,
                job=job.job or (name if extra else ""),
                replicas=count,
                resources=each | {"nvidia.com/gpu": str(own)},
                labels=labels | {"slurm/nodes": str(nodes)},
                annotations={},
            )


def _length(cell: str) -> int:
    """Slurm's lengths are [days-][hours:]minutes:seconds."""
    return parse_duration(f"0:{cell}" if cell.count(":") == 1 else cell)


def _minutes(cell: str) -> int:
    return 60 * parse_duration(cell)


def _date(cell: str) -> datetime:
    if not isinstance(date := parse_arrival(cell), datetime):
        raise ValueError(
            f"{quote(cell)} is not a date: unset SLURM_TIME_FORMAT, and run sacct again"
        )
    return date


def _amount(text: str, default_unit: str = "") -> int:
    if not (parts := _AMOUNT.fullmatch(text)):
        raise ValueError(f"{quote(text)} is not an amount: expected one such as 8 or 64G")
    return int(Decimal(parts[1]) * 1024 ** " KMGTP".index(parts[2] or default_unit or " "))


def _memory(cell: str, nodes: int, cpus: int) -> int:
    """Return the job's total. Before Slurm 21.08, n meant for each node, and c each CPU."""
    return _amount(cell.rstrip("nc?"), "M") * {"n": nodes, "c": cpus}.get(cell[-1], 1)


def _resources(cell: str) -> dict[str, int]:
    pairs = (pair.partition("=") for pair in cell.split(","))
    return {
        key: _amount(text, "M" if key == "mem" else "")
        for key, _, text in pairs
        if key in ("cpu", "mem", "node") or key.partition(":")[0] == "gres/gpu"
    }
