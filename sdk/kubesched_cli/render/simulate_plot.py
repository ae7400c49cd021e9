"""The plot of `kubesched simulate`: allocation and queue length over time, and the waits."""

from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from kubesched_cli.render.simulate_report import Report, length
from kubesched_cli.render.terminal import plain
from kubesched_scheduler.simulation import SECOND, Series, allocation, queue_length

MAX_POINTS = 400
"""A longer series is averaged over this many equal periods, which keeps an SVG file small."""
MAX_RESOURCES = 4

_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
_WAIT_TICKS = (0, 10, 60, 600, 3600, 6 * 3600, 86_400, 7 * 86_400, 30 * 86_400, 365 * 86_400)


def draw(reports: Sequence[Report], file: Path) -> None:
    """Write the plot in the format that the file's name gives. One input gives one file."""
    with matplotlib.rc_context(
        {"svg.fonttype": "none", "svg.hashsalt": "kubesched", "text.parse_math": False}
    ):
        undated = {".svg": "Date", ".pdf": "CreationDate"}.get(file.suffix.lower())
        metadata = {undated: None, "Creator": None} if undated else None
        _figure(reports).savefig(file, metadata=metadata)


def _figure(reports: Sequence[Report]) -> Figure:
    levels = reports[0].figures.allocation
    resources = sorted(levels, key=lambda name: -levels[name].mean)[:MAX_RESOURCES]
    figure = Figure(figsize=(8, 2.2 * (len(resources) + 2)), layout="constrained")
    *shares, queue, waits = (
        figure.add_subplot(len(resources) + 2, 1, row + 1) for row in range(len(resources) + 2)
    )
    start = reports[0].run.start
    # A little more than the run, so that the last level shows.
    end = start + max(round(1.02 * (max(x.run.end for x in reports) - start)), SECOND)
    unit, size = next((u for u in _UNITS if end - start >= 3 * u[1] * SECOND), _UNITS[-1])
    for report in reports:
        pods = [*report.run.pods, *report.run.existing]
        held = allocation(report.run.trace.nodes, pods)
        for axes, name in zip(shares, resources, strict=True):
            _steps(axes, held[name], start, end, size, scale=100)
        _steps(queue, queue_length(pods), start, end, size)
        _waits(waits, report)
    for axes, name in zip(shares, resources, strict=True):
        axes.set(title=f"{plain(name)} allocated", ylabel="% of the cluster", ylim=(0, 104))
    queue.set(title="Queue length", ylabel="pods", ylim=(0, None))
    queue.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    for axes in (*shares, queue):
        axes.set(xlabel=unit, xlim=(0, (end - start) / size / SECOND))
    _label_waits(
        waits, max(x.figures.pods.wait.longest if x.figures.pods.wait else 0 for x in reports)
    )
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    names = [plain(report.policy.name) for report in reports]
    figure.legend(waits.lines, names, loc="outside upper center", ncols=min(len(names), 3))
    return figure


def _steps(axes: Axes, series: Series, start: int, end: int, unit: int, scale: int = 1) -> None:
    if len(series.times) > MAX_POINTS:
        series = _averaged(series, start, end)
    times = [(max(time, start) - start) / unit / SECOND for time in (start, *series.times, end)]
    levels = [scale * level for level in (0, *series.levels)]
    axes.step(times, [*levels, levels[-1]], where="post", linewidth=1.2)


def _averaged(series: Series, start: int, end: int) -> Series:
    period = -(-(end - start) // MAX_POINTS)
    times, levels = list(range(start, end, period)), []
    for time in times:
        first = max(bisect_right(series.times, time) - 1, 0)
        last = bisect_right(series.times, time + period)
        part = Series(series.times[first:last], series.levels[first:last])
        levels.append(part.mean(time, time + period))
    return Series(times, levels)


def _waits(axes: Axes, report: Report) -> None:
    """Draw the share of all pods that started within each wait."""
    pods = report.run.pods
    waits = sorted(wait / SECOND for pod in pods if (wait := pod.wait) is not None)
    shown = sorted({0, *waits[:: len(waits) // MAX_POINTS + 1], *waits[-1:]})
    shares = [100 * bisect_right(waits, wait) / max(len(pods), 1) for wait in shown]
    axes.step(shown, shares, where="post", linewidth=1.2, marker="." if len(shown) < 30 else "")


def _label_waits(axes: Axes, longest: float) -> None:
    axes.set_xscale("symlog", linthresh=10, linscale=0.5)
    axes.set_xticks(_WAIT_TICKS, map(length, _WAIT_TICKS))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(title="Pods that started within a given wait", xlabel="wait", ylabel="% of pods")
    axes.set(xlim=(0, max(1.3 * longest, 10)), ylim=(0, 104))
