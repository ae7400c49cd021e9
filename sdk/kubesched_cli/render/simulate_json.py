"""The JSON of `kubesched simulate`. Its keys are a stable interface: add, but never change."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kubesched_cli.render.simulate_report import Report, story
from kubesched_scheduler.simulation import SECOND, Figures, History, Outcomes, Stay, Work

Json = dict[str, Any]


def lines(reports: Sequence[Report], by: str | None) -> Iterator[str]:
    """Yield the document piece by piece, with a line for each figure and each pod."""
    yield '{\n  "runs": ['
    for index, report in enumerate(reports):
        yield f"{',' if index else ''}\n    {{\n"
        for key, value in _run(report, by).items():
            yield f"      {json.dumps(key)}: {json.dumps(value)},\n"
        changed = (pod for pod in report.run.existing if _has_story(pod))
        yield from _pods("existingPods", changed, ",\n")
        yield from _pods("pods", report.run.pods, "\n    }")
    yield "\n  ]\n}\n"


def _has_story(pod: History) -> bool:
    return pod.reasons is not None or any(stay.stopped for stay in pod.stays)


def _pods(key: str, pods: Iterable[History], ending: str) -> Iterator[str]:
    yield f'      "{key}": ['
    separator = ""
    for pod in pods:
        yield f"{separator}\n        {json.dumps(_pod(pod))}"
        separator = ","
    yield f"\n      ]{ending}" if separator else f"]{ending}"


def _run(report: Report, by: str | None) -> Json:
    policy, run, breakdown = report.policy, report.run, report.breakdown
    given = {
        "plugin": policy.plugin and str(policy.plugin),
        "guestConfig": policy.guest_config,
        "config": policy.config,
    }
    groups = {value: _figures(figures) for value, figures in report.groups.items()}
    return {
        "name": policy.name,
        **{key: value for key, value in given.items() if value is not None},
        "start": _seconds(run.start),
        "end": _seconds(run.end),
        **_figures(report.figures),
        "accounts": {
            name: {"share": each.share, "work": _work(each.work), "jobs": _outcomes(each.jobs)}
            for name, each in breakdown.accounts.items()
        },
        "sizeResource": breakdown.resource,
        "sizes": [{"atMost": size, "jobs": _outcomes(x)} for size, x in breakdown.sizes.items()],
        **({"by": by, "groups": groups} if by else {}),
    }


def _figures(figures: Figures) -> Json:
    return {
        **_outcomes(figures.pods),
        "evictions": figures.evictions,
        "allocation": {name: level._asdict() for name, level in figures.allocation.items()},
        "work": _work(figures.work),
        "nodesInUse": figures.nodes_in_use._asdict(),
        "queueLength": figures.queue_length._asdict(),
        "jobs": _outcomes(figures.jobs),
    }


def _work(work: dict[str, Work]) -> Json:
    return {name: each._asdict() for name, each in work.items()}


def _outcomes(outcomes: Outcomes) -> Json:
    return {
        "total": outcomes.total,
        "started": outcomes.started,
        "finished": outcomes.finished,
        "failed": outcomes.failed,
        "waited": outcomes.waited,
        "wait": outcomes.wait and outcomes.wait._asdict(),
        "completion": outcomes.completion and outcomes.completion._asdict(),
        "boundedSlowdown": outcomes.slowdown and outcomes.slowdown._asdict(),
    }


def _pod(history: History) -> Json:
    pod, last = history.submission.pod, history.last
    result: Json = {
        "name": pod.name,
        "namespace": pod.namespace,
        "node": last and last.node,
        "arrival": _seconds(history.arrival),
        "start": _seconds(last.start if last else None),
        "end": _seconds(history.end),
        "wait": _seconds(history.wait),
    }
    if job := history.submission.job:
        result["job"] = job
    if last is None:
        result["reason"] = history.reason
    if history.failed is not None:
        result["failed"] = _seconds(history.failed)
    for stop in filter(None, map(_stop, history.stays)):
        result.setdefault("evictions" if "preemptor" in stop else "stops", []).append(stop)
    if history.reasons is not None:
        result["explanation"] = [{"time": _seconds(at), "text": x} for at, x in story(history)]
    return result


def _stop(stay: Stay) -> Json | None:
    if stay.stopped is None:
        return None
    return {
        "node": stay.node,
        "start": _seconds(stay.start),
        "time": _seconds(stay.stopped.time),
        "end": _seconds(stay.end),
        **({"preemptor": stay.evicted.preemptor} if stay.evicted else {}),
        "why": stay.stopped.why,
    }


def _seconds(milliseconds: int | None) -> float | None:
    if milliseconds is None:
        return None
    return milliseconds / SECOND if milliseconds % SECOND else milliseconds // SECOND
