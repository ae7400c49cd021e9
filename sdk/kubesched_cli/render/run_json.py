"""The JSON of `kubesched run`. Its keys are a stable interface: add, but never change."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from kubesched_cli.render.moves import Moves
from kubesched_cli.render.times import Times
from kubesched_host.records import INFO, Event, LogLine, Verdict
from kubesched_scheduler.cycle import Cycle, Eviction
from kubesched_scheduler.plugins import Call

Json = dict[str, Any]


def lines(
    cycles: Iterable[Cycle], left_out: Sequence[str], start_up: Sequence[Call], *, explain: bool
) -> Iterator[str]:
    """Yield the document piece by piece, with a line for each node and call."""
    yield "{\n"
    if left_out:
        yield f'  "leftOut": {json.dumps(left_out)},\n'
    if explain:
        yield f'  "startUp": {_spread([_call(call) for call in start_up], "  ", 1)},\n'
    yield '  "pods": ['
    moves, times = Moves(), Times()
    for index, cycle in enumerate(cycles):
        moves.add(cycle)
        times.add(cycle)
        yield f"{',' if index else ''}\n    {_spread(_pod(cycle, explain), '    ', 2)}"
    yield "\n  ]"
    if moves.tried:
        yield f',\n  "moves": {moves.moved},\n  "movesByTie": {moves.by_tie}'
    if explain:
        rows = [{"plugin": key[0], "hook": key[1], **asdict(each)} for key, each in times.items()]
        yield f',\n  "hookTimes": {_spread(rows, "  ", 1)}'
    yield "\n}\n"


def _spread(value: object, indent: str, depth: int) -> str:
    """Write one member to a line, down to `depth` levels."""
    inner = indent + "  "
    if depth and value and isinstance(value, list):
        items = [_spread(item, inner, depth - 1) for item in value]
        opening, closing = "[]"
    elif depth and value and isinstance(value, dict):
        items = [f"{json.dumps(key)}: {_spread(v, inner, depth - 1)}" for key, v in value.items()]
        opening, closing = "{}"
    else:
        return json.dumps(value)
    return f"{opening}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{closing}"


def _pod(cycle: Cycle, explain: bool) -> Json:
    pod: Json = {
        "name": cycle.pod.name,
        "namespace": cycle.pod.namespace,
        "node": cycle.node,
        "status": _status(cycle.status),
    }
    if cycle.nominated_node:
        pod["nominatedNode"] = cycle.nominated_node
    if cycle.former_node:
        pod["presentNode"] = cycle.former_node
    if cycle.evictions:
        pod["preemption"] = {"why": cycle.why_there, "victims": [*map(_victim, cycle.evictions)]}
    if cycle.annotations:
        pod["annotations"] = cycle.annotations
    if undecided := cycle.undecided:
        pod["notChecked"] = undecided
    feasible, refused = set(cycle.feasible), cycle.refused
    nodes = pod["nodes"] = {}
    detail = {"rawScores": cycle.raw_scores, "normalizedScores": cycle.scores} if explain else {}
    for name in cycle.cluster.nodes if feasible or refused else ():
        if name in feasible:
            nodes[name] = _feasible(cycle, name, detail)
        elif verdict := refused.get(name):
            nodes[name] = {"feasible": False, "plugin": verdict.plugin, "status": _status(verdict)}
    if explain:
        pod["calls"] = [_call(call) for call in cycle.calls]
    return pod


def _victim(eviction: Eviction) -> Json:
    pod = eviction.victim
    return {
        "name": pod.name,
        "namespace": pod.namespace,
        "node": eviction.node,
        "why": eviction.why,
    }


def _feasible(cycle: Cycle, name: str, detail: dict[str, dict[str, dict[str, int]]]) -> Json:
    weighted = cycle.weighted(name)
    node: Json = {"feasible": True, "scores": weighted, "total": sum(weighted.values())}
    for key, scores in detail.items():
        node[key] = {plugin: by_node.get(name) for plugin, by_node in scores.items()}
    return node


def _status(verdict: Verdict) -> Json:
    return {"code": verdict.name, "reason": verdict.reason}


def _call(call: Call) -> Json:
    halves = {"score": "score", "permit": "timeoutMs", "postfilter": "nominatingMode"}
    optional = {
        "node": call.node,
        "targetPod": call.target and call.target.address,
        "nodeNames": call.node_names,
        "nominatedNode": call.nominated_node,
        "logs": [_log_line(line) for line in call.logs],
        "events": [_event(event) for event in call.events],
        "droppedEvents": [_event(event) for event in call.dropped_events],
    }
    return {
        "plugin": call.plugin,
        "hook": call.export,
        "status": _status(call.verdict),
        **({halves[call.export]: call.value} if call.export in halves else {}),
        **{key: value for key, value in optional.items() if value},
    }


def _log_line(line: LogLine) -> Json:
    severity = "info" if line.severity == INFO else "error"
    return {"severity": severity, "message": line.message, "pairs": dict(line.pairs)}


def _event(event: Event) -> Json:
    about = event.regarding
    return {
        "type": event.type,
        "reason": event.reason,
        "action": event.action,
        "note": event.note,
        "regarding": {"kind": about.kind, "namespace": about.namespace, "name": about.name},
    }
