"""What the table, the JSON and the plot of `kubesched simulate` share."""

from collections.abc import Iterator
from typing import NamedTuple

from kubesched_cli.policies import Policy
from kubesched_scheduler.simulation import Figures, History, Run

_UNITS = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))


class Report(NamedTuple):
    policy: Policy
    run: Run
    figures: Figures
    groups: dict[str, Figures]
    """The figures for each value of `--by`."""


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
    yield history.submission.arrival, "arrives"
    for stay in history.stays:
        yield stay.start, f"starts on {stay.node}"
        if evicted := stay.evicted:
            yield evicted.time, f"is evicted for {evicted.preemptor}: {evicted.why}"
        if stay.end is not None:
            yield stay.end, "finishes" if stay is history.last else f"leaves {stay.node}"
