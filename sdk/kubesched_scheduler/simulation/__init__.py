"""Replays arriving and finishing pods through the scheduler, on a virtual clock.

`load_trace` reads the input, a `Simulation` runs one policy on it, and `summarize` gives the
figures of that run. All times are whole milliseconds from the start of the run.
"""

from kubesched_scheduler.simulation._driver import Simulation
from kubesched_scheduler.simulation._figures import (
    Breakdown,
    Figures,
    Level,
    Outcomes,
    Spread,
    break_down,
    summarize,
    summarize_by,
)
from kubesched_scheduler.simulation._history import History, Run, Stay
from kubesched_scheduler.simulation._resources import is_device
from kubesched_scheduler.simulation._times import SECOND
from kubesched_scheduler.simulation._trace import Trace, load_trace
from kubesched_scheduler.simulation._usage import Series, Work, allocation, queue_length

__all__ = [
    "SECOND",
    "Breakdown",
    "Figures",
    "History",
    "Level",
    "Outcomes",
    "Run",
    "Series",
    "Simulation",
    "Spread",
    "Stay",
    "Trace",
    "Work",
    "allocation",
    "break_down",
    "is_device",
    "load_trace",
    "queue_length",
    "summarize",
    "summarize_by",
]
