"""The table of `kubesched run`: a block for each pod, cut short in a large cluster."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from kubesched_cli.render.moves import Moves
from kubesched_cli.render.terminal import columns, count, plain
from kubesched_cli.render.times import Times
from kubesched_host import golang
from kubesched_host.records import ERROR, INFO, SKIP, SUCCESS, WAIT, LogLine, Verdict
from kubesched_scheduler.cycle import Cycle
from kubesched_scheduler.plugins import Call

MAX_ROWS = 10
"""The most rows shown for feasible nodes, for refused nodes, and for pods that are bound."""
MAX_REASON = 500


def lines(
    cycles: Iterable[Cycle],
    left_out: Sequence[str],
    start_up: Sequence[Call],
    *,
    explain: bool,
    all_nodes: bool,
) -> Iterator[str]:
    if left_out:
        yield f"In-tree plugins left out: {', '.join(left_out)}\n\n"
    if explain:
        yield _block(["Start-up", *(line for call in start_up for line in _call(call, None))])
    outcomes: Counter[str] = Counter()
    logged = sum(len(call.logs) for call in start_up)
    moves, times, bound = Moves(), Times(), 0
    for cycle in cycles:
        moves.add(cycle)
        times.add(cycle)
        outcomes[_outcome(cycle)] += 1
        logged += cycle.lines_logged
        bound += (is_bound := cycle.status.code == SKIP and bool(cycle.node))
        if all_nodes or not is_bound or bound <= MAX_ROWS:
            yield _block(_pod(cycle, explain, all_nodes))
    if bound > MAX_ROWS and not all_nodes:
        yield f"and {bound - MAX_ROWS:,} more pods that have a node (see --all-nodes)\n\n"
    if times:
        yield _block(_times(times))
    parts = ", ".join(f"{number:,} {outcome}" for outcome, number in outcomes.items())
    yield f"{count(outcomes.total(), 'pod')}{': ' if parts else ''}{parts}\n"
    if moves.tried:
        ties = f", {moves.by_tie:,} of them only by a tie" if moves.by_tie else ""
        yield f"{moves.moved:,} of {count(moves.tried, 'pod')} with a node would move{ties}\n"
    if logged and not explain:
        yield f"Plugins logged {count(logged, 'line')}; --explain shows the log.\n"


def _block(block: Iterable[str]) -> str:
    return "\n".join(map(plain, block)) + "\n\n"


def _times(times: Times) -> Iterator[str]:
    rows = [["PLUGIN", "HOOK", "CALLS", "TOTAL", "MEAN", "LONGEST"]]
    for (plugin, hook), each in times.items():
        seconds = each.seconds, each.seconds / each.calls, each.longest
        rows.append([plugin, hook, f"{each.calls:,}", *(f"{s * 1e3:.3f} ms" for s in seconds)])
    yield "Time in hooks"
    yield from columns(rows, "  ")


def _outcome(cycle: Cycle) -> str:
    outcomes = {SUCCESS: "placed", ERROR: "failed", SKIP: "not scheduled"}
    return outcomes.get(cycle.status.code, "unschedulable")


def _pod(cycle: Cycle, explain: bool, all_nodes: bool) -> Iterator[str]:
    name, status = cycle.pod.address, cycle.status
    if status.code == SUCCESS:
        yield f"{name} -> {cycle.node}"
    elif status.code == SKIP:
        hint = " (see --reschedule)" if status.reason.startswith("already on") else ""
        yield f"{name}: not scheduled: {status.reason}{hint}"
    else:
        yield f"{name}: {status.name}: {status.reason if all_nodes else _short(status.reason)}"
    if cycle.former_node:
        verb = "moves from" if cycle.node else "is now on"
        yield f"  {'stays on' if cycle.node == cycle.former_node else verb} {cycle.former_node}"
    if cycle.evictions:
        yield f"  preempts: {cycle.why_there}"
    for victim, node, _, why in cycle.evictions:
        yield f"  evicts {victim.address} from {node}: {why}"
    for key, value in cycle.annotations.items():
        yield f"  annotated {key}={_short(value)}"
    if cycle.nominated_node:
        yield f"  nominated to {cycle.nominated_node}"
    for text in cycle.undecided:
        yield f"  not checked: {text}"
    if cycle.feasible or cycle.refused:
        yield from _nodes(cycle, all_nodes)
    for call in cycle.calls if explain else ():
        yield from _call(call, cycle)


def _nodes(cycle: Cycle, all_nodes: bool) -> Iterator[str]:
    limit = None if all_nodes else MAX_ROWS
    scored = [*cycle.scores, "TOTAL"] if cycle.scores else []
    refused = _refused(cycle, limit)
    rows = [["NODE", "VERDICT", *scored, "REASON" if refused else ""]]
    ranked = sorted(cycle.feasible, key=lambda name: cycle.totals.get(name, 0), reverse=True)
    for name in ranked[:limit]:
        scores = [*cycle.weighted(name).values(), cycle.totals[name]] if scored else []
        rows.append([name, "chosen" if name == cycle.node else "feasible", *map(str, scores), ""])
    for names, verdict in refused[:limit]:
        label = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1:,} more"
        reason = verdict.reason if all_nodes else _short(verdict.reason)
        because = f"{verdict.plugin}: {reason}" if reason else verdict.plugin
        rows.append([label, verdict.name, *[""] * len(scored), because])
    yield from columns(rows, "  ")
    if limit:
        hidden = {
            "feasible": len(ranked[limit:]),
            "refused": sum(len(names) for names, _ in refused[limit:]),
        }
        if parts := [f"{number:,} more {kind}" for kind, number in hidden.items() if number]:
            yield f"  and {', '.join(parts)} (see --all-nodes)"


def _refused(cycle: Cycle, limit: int | None) -> list[tuple[list[str], Verdict]]:
    """Return a row for each refused node, or one for each verdict if there are too many nodes."""
    refused = cycle.refused
    if limit is None or len(refused) <= limit:
        return [([name], refused[name]) for name in cycle.cluster.nodes if name in refused]
    groups: dict[Verdict, list[str]] = {}
    for name, verdict in refused.items():
        groups.setdefault(verdict, []).append(name)
    return sorted(((names, v) for v, names in groups.items()), key=lambda row: -len(row[0]))


def _short(reason: str) -> str:
    return reason if len(reason) <= MAX_REASON else f"{reason[:MAX_REASON]}..."


def _call(call: Call, cycle: Cycle | None) -> Iterator[str]:
    details = [call.verdict.name + (f" ({call.reason})" if call.reason else "")]
    if cycle and call.export == "score" and call.code == SUCCESS:
        details.append(f"raw {call.raw_score}")
        if call.plugin in cycle.scores:
            details.append(f"normalized {cycle.scores[call.plugin][call.node]}")
    if call.export == "permit" and call.code == WAIT:
        details.append(f"for {golang.duration(call.value)}")
    if call.node_names:
        details.append(f"only {_short(' '.join(call.node_names))}")
    if call.nominated_node:
        details.append(f"nominates {call.nominated_node}")
    target = call.target.name if call.target else ""
    subject = " ".join(filter(None, (call.export, target, call.node)))
    yield f"  {call.plugin} {subject}: {', '.join(details)}"
    for line in call.logs:
        yield from _log_line(line)
    for label, events in (("event", call.events), ("dropped event", call.dropped_events)):
        for event in events:
            yield f"      {label}: {event.type}, {event.reason}, {event.action}: {event.note}"


def _log_line(line: LogLine) -> Iterator[str]:
    """Like klog, put a value of several lines, such as a traceback, below the rest."""
    pairs = [f'{key}="{value}"' for key, value in line.pairs if "\n" not in value]
    level = "info" if line.severity == INFO else "error"
    yield f"      {level}: {' '.join([line.message.rstrip(), *pairs])}"
    for key, value in line.pairs:
        if "\n" in value:
            yield f"        {key}:"
            yield from (f"          {part}" for part in value.splitlines())
