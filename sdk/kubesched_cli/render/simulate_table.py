"""The text report of `kubesched simulate`, with one column for each run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from kubesched_cli.render.simulate_report import (
    Report,
    hours_unit,
    largest_accounts,
    length,
    resource_name,
    size_name,
    story,
)
from kubesched_cli.render.terminal import columns, count, plain
from kubesched_scheduler.simulation import SECOND, Figures, History, Level, Outcomes, Spread, Work

MAX_GROUPS = 50
MAX_ACCOUNTS = 12
MAX_REASONS = 10
MAX_NAMES = 5
MAX_STORIES = 10
MAX_EVENTS = 30

_Row = list[str]
_NONE = "-"


def lines(reports: Sequence[Report], by: str | None) -> Iterator[str]:
    sections = [_legend(reports), list(columns(list(_comparison(reports))))]
    if by:
        sections.append(_groups(reports, by))
    sections += [list(_unfinished(x, failed)) for x in reports for failed in (True, False)]
    sections += [section for report in reports for section in _stories(report)]
    yield "\n\n".join("\n".join(section) for section in sections if section) + "\n"


def _legend(reports: Sequence[Report]) -> list[str]:
    """Say what each run is, if a name had to be numbered."""
    if not any(" #" in report.policy.name for report in reports):
        return []
    return list(columns([[f"{x.policy.name}:", x.policy.arguments] for x in reports]))


def _comparison(reports: Sequence[Report]) -> Iterator[_Row]:
    figures = [report.figures for report in reports]
    yield ["", *(report.policy.name for report in reports)]
    yield from _outcomes("Pods", [each.pods for each in figures], ("median", "p95", "longest"))
    if figures[0].jobs.total != figures[0].pods.total:
        yield from _outcomes("Jobs", [each.jobs for each in figures], ())
    yield from _work(figures)
    yield from _accounts(reports)
    yield from _sizes(reports)
    yield ["Cluster, mean (peak)", *[""] * len(reports)]
    for name in figures[0].allocation:
        cells = (_share(each.allocation[name]) for each in figures)
        yield [f"  {resource_name(name)} allocated", *cells]
    nodes = len(reports[0].run.trace.nodes)
    yield [f"  nodes in use, of {nodes:,}", *(_level(each.nodes_in_use) for each in figures)]
    yield ["  pods in the queue", *(_level(each.queue_length) for each in figures)]
    yield ["Evictions", *(f"{each.evictions:,}" for each in figures)]
    yield ["Length of the run", *(length((x.run.end - x.run.start) / SECOND) for x in reports)]


def _outcomes(title: str, runs: Sequence[Outcomes], statistics: Sequence[str]) -> Iterator[_Row]:
    yield [title, *(f"{each.total:,}" for each in runs)]
    yield ["  finished", *(f"{each.finished:,}" for each in runs)]
    if any(each.failed for each in runs):
        yield ["  failed", *(f"{each.failed:,}" for each in runs)]
    yield ["  left waiting", *(f"{each.left_waiting:,}" for each in runs)]
    yield ["  started after a wait", *(f"{each.waited:,}" for each in runs)]
    for figure in ("wait", "completion"):
        for statistic in ("mean", *statistics):
            cells = (_statistic(getattr(each, figure), statistic) for each in runs)
            yield [f"  {figure}, {statistic.replace('p95', '95th percentile')}", *cells]
    cells = (f"{each.slowdown.mean:,.2f}" if each.slowdown else _NONE for each in runs)
    yield ["  bounded slowdown, mean", *cells]


def _work(figures: Sequence[Figures]) -> Iterator[_Row]:
    for name in figures[0].work:
        unit, size = hours_unit(name)
        yield [f"Work, in {unit} of {resource_name(name)}", *[""] * len(figures)]
        for kind in Work._fields:
            yield [f"  {kind}", *(_hours(getattr(x.work[name], kind) / size) for x in figures)]


def _accounts(reports: Sequence[Report]) -> Iterator[_Row]:
    if not (names := largest_accounts(reports, MAX_ACCOUNTS)):
        return
    first, blank = reports[0].breakdown, [""] * len(reports)
    if resource := first.resource:
        yield [f"Share of {resource_name(resource)}", *blank]
        for name in names:
            shares = (x.breakdown.accounts[name].share.get(resource, 0) for x in reports)
            yield [f"  {name}", *(f"{share:.1%}" for share in shares)]
    yield ["Wait by account, mean (95th)", *blank]
    for name in names:
        yield _waits(name, [x.breakdown.accounts[name].jobs for x in reports])
    if hidden := sum(bool(x.jobs.total) for x in first.accounts.values()) - len(names):
        yield [f"  and {hidden:,} more in -o json", *blank]


def _sizes(reports: Sequence[Report]) -> Iterator[_Row]:
    first = reports[0].breakdown
    if len(first.sizes) > 1:
        yield [f"Wait by {resource_name(first.resource)}, mean (95th)", *[""] * len(reports)]
        for size in first.sizes:
            name = size_name(first.resource, size)
            yield _waits(name, [x.breakdown.sizes[size] for x in reports])


def _waits(name: str, runs: Sequence[Outcomes]) -> _Row:
    """A job that has not started is in no mean, so a cell also says how many those are."""

    def cell(jobs: Outcomes) -> str:
        waits = f"{length(jobs.wait.mean)} ({length(jobs.wait.p95)})" if jobs.wait else _NONE
        missing = jobs.total - jobs.started
        return f"{waits}, {missing:,} left out" if missing else waits

    return [f"  {name}: {count(runs[0].total, 'job')}", *map(cell, runs)]


def _hours(hours: float) -> str:
    return f"{hours:,.0f}" if hours >= 100 else f"{hours:.3g}"


def _groups(reports: Sequence[Report], by: str) -> list[str]:
    first, resources = reports[0].groups, list(reports[0].figures.allocation)
    largest = sorted(first, key=lambda value: -first[value].pods.total)[:MAX_GROUPS]
    header = [by, "run", "pods", "left waiting", "mean wait", "median", "95th", "longest"]
    rows = [[*header, "mean completion", "evictions", "nodes", *map(resource_name, resources)]]
    for value in sorted(largest):
        for report in reports:
            shown = (value or "(none)") if report is reports[0] else ""
            rows.append([shown, report.policy.name, *_group(report.groups[value], resources)])
    hidden = len(first) - len(largest)
    return [*columns(rows), *([f"and {hidden:,} smaller groups; see -o json"] if hidden else [])]


def _group(figures: Figures, resources: Sequence[str]) -> Iterator[str]:
    pods = figures.pods
    yield from (f"{pods.total:,}", f"{pods.left_waiting:,}")
    yield from (_statistic(pods.wait, statistic) for statistic in Spread._fields)
    yield _statistic(pods.completion, "mean")
    yield from (f"{figures.evictions:,}", f"{figures.nodes_in_use.mean:,.1f}")
    for name in resources:
        yield f"{figures.allocation[name].mean:.1%}" if name in figures.allocation else _NONE


def _unfinished(report: Report, failed: bool) -> Iterator[str]:
    by_reason = defaultdict(list)
    for pod in (*report.run.pods, *report.run.existing):
        if pod.last is None and failed == (pod.failed is not None):
            kind = "was stopped and did not start again" if pod.stays else "never started"
            by_reason[pod.reason if failed else f"{kind}: {pod.reason}"].append(
                pod.submission.pod.address
            )
    if not by_reason:
        return
    total = sum(map(len, by_reason.values()))
    pods = count(total, "pod")
    outcome = f"{pods} failed" if failed else f"the run ends with {pods} waiting"
    yield plain(f"With {report.policy.name}, {outcome}:")
    for reason, names in list(by_reason.items())[:MAX_REASONS]:
        more = f" and {len(names) - MAX_NAMES:,} more" if names[MAX_NAMES:] else ""
        yield plain(f"  {', '.join(names[:MAX_NAMES])}{more}")
        yield plain(f"    {reason}")
        total -= len(names)
    if total:
        yield f"  and {total:,} more, for other reasons; -o json lists every pod"


def _stories(report: Report) -> Iterator[list[str]]:
    """Tell what happened to each explained pod."""
    explained = [x for x in (*report.run.pods, *report.run.existing) if x.reasons is not None]
    for pod in explained[:MAX_STORIES]:
        events = [[_instant(time), text] for time, text in story(pod)]
        if (cut := len(events) - MAX_EVENTS) > 1:
            events[MAX_EVENTS // 2 : -MAX_EVENTS // 2] = [["...", f"{cut:,} more; see -o json"]]
        title = f"With {report.policy.name}, {pod.submission.pod.address} {_outcome(pod)}:"
        yield [plain(title), *columns(events, "  ")]
    if rest := explained[MAX_STORIES:]:
        yield [f"-o json explains {count(len(rest), 'more pod')}"]


def _outcome(pod: History) -> str:
    if pod.wait is None:
        return "is left waiting" if pod.failed is None else "fails"
    return f"waited {length(pod.wait / SECOND)}" if pod.wait else "did not wait"


def _instant(milliseconds: int) -> str:
    """Write a time of the run as h:mm:ss, with days before it when there are any."""
    seconds, fraction = divmod(milliseconds, SECOND)
    days, seconds = divmod(seconds, 86_400)
    clock = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return (f"{days}d " if days else "") + clock + (f".{fraction:03}" if fraction else "")


def _statistic(spread: Spread | None, name: str) -> str:
    return length(getattr(spread, name)) if spread else _NONE


def _share(level: Level) -> str:
    return f"{level.mean:.1%} ({level.peak:.0%})"


def _level(level: Level) -> str:
    return f"{level.mean:,.1f} ({level.peak:,.0f})"
