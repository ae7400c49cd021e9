"""What the table, the JSON and the plot of `kubesched simulate` share."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubesched_cli.policies import Policy
from kubesched_scheduler.simulation import Breakdown, Figures, History, Run, is_device

_UNITS = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))


class Report(NamedTuple):
    policy: Policy
    run: Run
    figures: Figures
    breakdown: Breakdown
    groups: dict[str, Figures]
    """The figures for each value of `--by`."""


def resource_name(resource: str) -> str:
    """Shorten the name under which a DeviceClass is counted."""
    return f"{resource.partition('.deviceclass.')[0]} devices" if is_device(resource) else resource


def hours_unit(resource: str) -> tuple[str, int]:
    """Return the unit in which a resource's work is shown, and its size in units times seconds."""
    return ("GiB-hours", 3600 << 30) if _in_bytes(resource) else ("hours", 3600)


def size_name(resource: str, most: int) -> str:
    """Name the jobs that ask for more than half of `most`, as in `5 to 8`."""
    if _in_bytes(resource) and most:
        return f"up to {most >> 30}Gi" if most >> 30 else f"up to {most / 2**20:g}Mi"
    return f"{most // 2 + 1:,} to {most:,}" if most > 2 else str(most)


def largest_accounts(reports: Sequence[Report], most: int) -> list[str]:
    """Return the accounts with the most jobs, by name. One account alone is not worth showing."""
    jobs = {key: x.jobs.total for key, x in reports[0].breakdown.accounts.items() if x.jobs.total}
    return sorted(sorted(jobs, key=lambda key: -jobs[key])[:most]) if len(jobs) > 1 else []


def _in_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


def length(seconds: float) -> str:
    """Write a length of time in its two largest units, as in `14h42m`, `5m` or `0.25s`."""
    if seconds < 60:
        return f"{seconds:.3g}s"
    rest, parts = round(seconds), list[str]()
    for unit, size in _UNITS:
        number, rest = divmod(rest, size)
        if number or parts:
            parts.append(f"{number}{unit}" if number else "")
    return "".join(parts[:2])


def story(history: History) -> list[tuple[int, str]]:
    """Return what happened to a pod and why, as times with sentences."""
    reasons = [(time, f"waits: {reason}") for time, reason in history.reasons or ()]
    # Within an instant, a reason comes last, because it is read when scheduling is over.
    return sorted([*_events(history), *reasons], key=lambda event: event[0])


def _events(history: History) -> Iterator[tuple[int, str]]:
    yield history.arrival, "arrives"
    for stay in history.stays:
        yield stay.start, f"starts on {stay.node}"
        if evicted := stay.evicted:
            yield evicted.time, f"is evicted for {evicted.preemptor}: {evicted.why}"
        elif stay.stopped:
            yield stay.stopped.time, f"is stopped: {stay.stopped.why}"
        if stay.end is not None:
            yield stay.end, "finishes" if stay is history.last else f"leaves {stay.node}"
    if history.failed is not None:
        yield history.failed, f"fails: {history.reason}"
