"""A comparison for a terminal."""

import math
import sys
from collections.abc import Iterator, Sequence

from kubesched_cli.render.terminal import columns, count
from kubesched_deploy.compare import FULLNESS, Comparison, Dump, Figure, Summary

_HEADINGS = ("BASELINE", "AGAIN", "PLUGIN", "CHANGE")
_MOST_ROWS = 10
_BAR = 24
_FEW_PODS = 10


def text(comparison: Comparison) -> str:
    parts = (
        _figures(comparison),
        _reasons(comparison.reasons),
        _evictions("with the plugin", comparison.plugin, comparison.dump),
        _evictions("in the baseline", comparison.baseline, comparison.dump),
        _chart(comparison),
        _workloads(comparison),
        _noise(comparison),
    )
    return "\n\n".join(filter(None, ("\n".join(part) for part in parts)))


def _cells(figure: Figure, unit: str = "") -> list[str]:
    values = figure.baseline, figure.again, figure.plugin
    digits = 1 if unit else 0
    if figure.change:
        change = f"{figure.change:+,.{digits}f}"
    else:
        change = "none" if len(set(values)) == 1 else "within noise"
    return [*(f"{value:,.{digits}f}{unit}" for value in values), change]


def _figures(comparison: Comparison) -> Iterator[str]:
    totals = [each for each in comparison.totals if each.meaningful]
    rows = [["", *_HEADINGS], *([each.label, *_cells(each)] for each in totals)]
    for title, figures, unit in (
        ("Allocated", comparison.allocation, "%"),
        ("Placed in each zone", comparison.zones, ""),
    ):
        if figures:
            rows.append([title, *("" for _ in _HEADINGS)])
            rows += [[f"  {each.label}", *_cells(each, unit)] for each in figures]
    return columns(rows)


def _reasons(figures: Sequence[Figure]) -> Iterator[str]:
    if figures:
        yield "Why pods are pending"
        rows = [[*_cells(each)[:-1], each.label] for each in figures[:_MOST_ROWS]]
        yield from columns([[*_HEADINGS[:-1], "REASON"], *rows], "  ")
        yield from _more(len(figures))


def _evictions(title: str, run: Summary, dump: Dump) -> Iterator[str]:
    if not run.evicted:
        return

    def priority(address: str) -> int:
        return int(dump.pods[address].manifest["spec"].get("priority", 0))

    # What breaks a budget comes first, and then the most important victims.
    ordered = sorted(
        run.evicted.items(), key=lambda e: (not e[1].broken_budget, -priority(e[0]), e[0])
    )
    rows = [
        [address, str(priority(address)), each.node]
        + [text or "-" for text in (each.preemptor, each.by, each.broken_budget)]
        for address, each in ordered[:_MOST_ROWS]
    ]
    yield f"Pods evicted {title}"
    yield from columns([["POD", "PRIORITY", "NODE", "FOR", "BY", "BREAKS BUDGET"], *rows], "  ")
    yield from _more(len(ordered))


def _chart(comparison: Comparison) -> Iterator[str]:
    runs = comparison.baseline.fullness, comparison.again.fullness, comparison.plugin.fullness
    largest = max(nodes for run in runs for nodes in run.values()) or 1
    block = "█" if "utf" in (sys.stdout.encoding or "utf-8").lower() else "#"

    def bar(nodes: int) -> str:
        return f"{block * math.ceil(_BAR * nodes / largest)} {nodes:,}".lstrip()

    yield "Nodes, by how full they are"
    rows = [[band, *(bar(run[band]) for run in runs)] for band in FULLNESS]
    yield from columns([["", *_HEADINGS[:-1]], *rows], "  ")


def _workloads(comparison: Comparison) -> Iterator[str]:
    if not comparison.workloads:
        yield "No workload changed by more than the noise."
        return
    yield "Workloads that changed most"
    rows = [
        [each.name, f"{each.pods:,}", *_cells(each.figure), each.figure.label]
        for each in comparison.workloads[:_MOST_ROWS]
    ]
    yield from columns([["WORKLOAD", "PODS", *_HEADINGS, "WHAT"], *rows], "  ")
    yield from _more(len(comparison.workloads))


def _noise(comparison: Comparison) -> Iterator[str]:
    total = len(comparison.dump.scheduled.keys() - comparison.refused.keys())
    by_chance, by_plugin = comparison.moved(comparison.again), comparison.moved(comparison.plugin)
    yield (
        f"Noise: the scheduler breaks ties at random. Of {count(total, 'pod')}, the two baseline"
        f" runs placed {by_chance:,} differently,\nand the plugin's run {by_plugin:,}."
    )
    if not by_chance and total < _FEW_PODS:
        yield "With so few pods, a tie may have gone the same way twice."


def _more(total: int) -> Iterator[str]:
    if total > _MOST_ROWS:
        yield f"  and {total - _MOST_ROWS:,} more, in -o json"
