"""The plot of `kubesched simulate`: work, allocation, shares and waits."""

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator

from kubesched_cli.render.simulate_report import (
    Report,
    hours_unit,
    largest_accounts,
    length,
    resource_name,
    size_name,
)
from kubesched_cli.render.terminal import plain
from kubesched_scheduler.simulation import SECOND, Outcomes, Series, Work, allocation, queue_length

MAX_POINTS = 200
"""A longer series is averaged over this many equal periods, which keeps an SVG file small."""
MAX_RESOURCES = 4
MAX_ACCOUNTS = 8
MAX_LABELS = 24
"""A panel with more bars has no room for their values."""

_WORK_COLORS = {"useful": "#b8c2cc", "idle": "#e8b923", "lost": "#b2182b"}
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
    first, levels = reports[0].breakdown, reports[0].figures.allocation
    resources = sorted(levels, key=lambda x: (x != first.resource, -levels[x].mean))[:MAX_RESOURCES]
    held = [allocation(x.run, [*x.run.pods, *x.run.existing]) for x in reports]
    panels: list[Callable[[Axes], object]] = []
    for name in resources:
        panels.append(partial(_work, reports, name))
        panels.append(partial(_allocated, reports, name, [each[name] for each in held]))
    if names := largest_accounts(reports, MAX_ACCOUNTS):
        panels.append(partial(_shares, reports, names))
        jobs = {plain(x): [each.breakdown.accounts[x].jobs for each in reports] for x in names}
        panels.append(partial(_mean_waits, "A job's mean wait, by account", jobs))
    if len(first.sizes) > 1:
        title = f"A job's mean wait, by size ({plain(resource_name(first.resource))})"
        sizes = {
            size_name(first.resource, x): [each.breakdown.sizes[x] for each in reports]
            for x in first.sizes
        }
        panels.append(partial(_mean_waits, title, sizes))
    panels += [partial(_waits, reports), partial(_queue, reports)]
    rows = -(-len(panels) // 2)
    figure = Figure(figsize=(12, 2.8 * rows + 0.4), layout="constrained")
    grid = figure.add_gridspec(rows, 2, hspace=0.08, wspace=0.04)
    for index, panel in enumerate(panels):
        is_alone = index == len(panels) - 1 and index % 2 == 0
        axes = figure.add_subplot(grid[index // 2, slice(None) if is_alone else index % 2])
        panel(axes)
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    keys = [Patch(color=f"C{index}") for index in range(len(reports))]
    legend = figure.legend(keys, _names(reports), loc="outside upper center", ncols=4)
    legend.set_frame_on(False)
    return figure


def _names(reports: Sequence[Report]) -> list[str]:
    return [plain(report.policy.name) for report in reports]


def _work(reports: Sequence[Report], resource: str, axes: Axes) -> None:
    unit, size = hours_unit(resource)
    ends = [0.0] * len(reports)
    hours = [Work(*(each / size for each in x.figures.work[resource])) for x in reports]
    for kind, color in _WORK_COLORS.items():
        widths = [getattr(each, kind) for each in hours]
        bars = axes.barh(range(len(reports)), widths, 0.6, ends, color=color, label=kind)
        ends = [end + width for end, width in zip(ends, widths, strict=True)]
    texts = [f"{x.lost / (sum(x) or 1):.1%} lost\n{x.idle / (sum(x) or 1):.1%} idle" for x in hours]
    axes.bar_label(bars, texts, padding=4, fontsize="small")
    axes.set_yticks(range(len(reports)), _names(reports))
    axes.set(title=f"Work on {plain(resource_name(resource))}", xlabel=unit)
    axes.set(xlim=(0, 1.25 * max(ends) or 1), ylim=(len(reports) - 0.5, -1.1))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.legend(loc="upper left", ncols=3, frameon=False, borderpad=0)


def _shares(reports: Sequence[Report], names: Sequence[str], axes: Axes) -> None:
    resource = reports[0].breakdown.resource
    shares = {
        plain(name): [100 * x.breakdown.accounts[name].share.get(resource, 0) for x in reports]
        for name in names
    }
    _bars(axes, shares, "{:.0f}".format)
    axes.set(title=f"Each account's share of {plain(resource_name(resource))}", ylabel="%")


def _mean_waits(title: str, jobs: Mapping[str, Sequence[Outcomes]], axes: Axes) -> None:
    means = {key: [x.wait.mean if x.wait else math.nan for x in runs] for key, runs in jobs.items()}
    unit, size = _unit(max((x for runs in means.values() for x in runs if x > 0), default=0))
    _bars(axes, {key: [x / size for x in runs] for key, runs in means.items()}, "{:.1f}".format)
    axes.set(title=title, ylabel=unit)


def _bars(axes: Axes, groups: Mapping[str, Sequence[float]], text: Callable[[float], str]) -> None:
    """Draw a bar for each run in each group."""
    runs = list(zip(*groups.values(), strict=True))
    width = 0.84 / len(runs)
    for index, values in enumerate(runs):
        offset = (index - (len(runs) - 1) / 2) * width
        bars = axes.bar([x + offset for x in range(len(groups))], values, width, color=f"C{index}")
        if len(runs) * len(groups) <= MAX_LABELS:
            axes.bar_label(bars, fmt=lambda x: text(x) if x >= 0 else "", fontsize="x-small")
    crowded = len(groups) * max(map(len, groups)) > 60
    axes.set_xticks(range(len(groups)), groups, rotation=30 * crowded, fontsize="small")
    axes.margins(y=0.12)
    axes.grid(axis="y", alpha=0.3)


def _allocated(reports: Sequence[Report], name: str, held: Sequence[Series], axes: Axes) -> None:
    _over_time(axes, reports, held, scale=100)
    title = f"{plain(resource_name(name))} allocated"
    axes.set(title=title, ylabel="% of the cluster", ylim=(0, 104))


def _queue(reports: Sequence[Report], axes: Axes) -> None:
    _over_time(axes, reports, [queue_length([*x.run.pods, *x.run.existing]) for x in reports])
    axes.set(title="Queue length", ylabel="pods", ylim=(0, None))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))


def _unit(seconds: float) -> tuple[str, int]:
    return next((unit for unit in _UNITS if seconds >= 3 * unit[1]), _UNITS[-1])


def _over_time(
    axes: Axes, reports: Sequence[Report], runs: Sequence[Series], scale: int = 1
) -> None:
    start = reports[0].run.start
    # A little more than the run, so that the last level shows.
    end = start + max(round(1.02 * (max(x.run.end for x in reports) - start)), SECOND)
    unit, size = _unit((end - start) / SECOND)
    for exact in runs:
        series = _averaged(exact, start, end) if len(exact.times) > MAX_POINTS else exact
        times = [(max(time, start) - start) / size / SECOND for time in (start, *series.times, end)]
        levels = [scale * level for level in (0, *series.levels)]
        axes.step(times, [*levels, levels[-1]], where="post", linewidth=1.2)
    axes.set(xlabel=unit, xlim=(0, (end - start) / size / SECOND))
    axes.grid(alpha=0.3)


def _averaged(series: Series, start: int, end: int) -> Series:
    period = -(-(end - start) // MAX_POINTS)
    times, levels = list(range(start, end, period)), []
    for time in times:
        first = max(bisect_right(series.times, time) - 1, 0)
        last = bisect_right(series.times, time + period)
        part = Series(series.times[first:last], series.levels[first:last])
        levels.append(part.mean(time, time + period))
    return Series(times, levels)


def _waits(reports: Sequence[Report], axes: Axes) -> None:
    """Draw the share of all pods that started within each wait."""
    longest = 0.0
    for pods in (report.run.pods for report in reports):
        waits = sorted(wait / SECOND for pod in pods if (wait := pod.wait) is not None)
        shown = sorted({0, *waits[:: len(waits) // MAX_POINTS + 1], *waits[-1:]})
        shares = [100 * bisect_right(waits, wait) / max(len(pods), 1) for wait in shown]
        axes.step(shown, shares, where="post", linewidth=1.2, marker="." * (len(shown) < 30))
        longest = max(longest, shown[-1])
    axes.grid(alpha=0.3)
    axes.set_xscale("symlog", linthresh=10, linscale=0.5)
    axes.set_xticks(_WAIT_TICKS, map(length, _WAIT_TICKS))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(title="Pods that started within a given wait", xlabel="wait", ylabel="% of pods")
    axes.set(xlim=(0, max(1.3 * longest, 10)), ylim=(0, 104))
