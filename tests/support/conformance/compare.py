"""Holds a twin's trace against its reference's, allowing only the intended differences.

Each difference takes what the reference did in one step, and returns what the twin must do
instead, or None if it does not apply. docs/from-tinygo.md lists them by name, with the reasons.
"""

from collections import Counter
from typing import NamedTuple

from support.conformance.pairs import Pair
from support.conformance.scenarios import Scenario, Step
from support.conformance.traces import brief

_NO_RESULT = ("enqueue", "unreserve", "postbind")
EXTRA_FETCHES = {
    "postfilter": "current_pod",
    "unreserve": "current_pod",
    "normalizescore": "node_score_list",
}
"""What the twin may fetch once more than the reference, for each call of these exports."""


class Place(NamedTuple):
    pair: Pair
    scenario: Scenario
    step: Step


def panic_is_an_error(place, seen):
    export = place.step.export
    if "trap" in seen and export != "start":
        result = None if export in _NO_RESULT else 1 << 32 if export == "permit" else 1
        return {"result": result, "raised": True}
    return None


def no_final_newline(place, seen):
    logs = [[level, text.removesuffix("\n"), pairs] for level, text, pairs in seen.get("logs", ())]
    return seen | {"logs": logs} if logs else None


def valid_event_type(place, seen):
    events = [["Normal", *event[1:]] for event in seen.get("events", ())]
    return seen | {"events": events} if events else None


def waiting_pod_is_found(place, seen):
    asks = (place.pair.variant, place.step.export) == ("getWaitingPod", "filter")
    if asks and seen == {"trap": True}:
        pod = place.step.pod
        absent = {"result": 1, "reason": f"No waiting pod found for UID: {pod.uid}"}
        return {"result": 0} if pod in place.scenario.waiting else absent
    return None


def unchanged_scores_are_sent(place, seen):
    normalizes = place.step.export == "normalizescore" and seen == {"result": 0}
    if normalizes and place.step.values and not place.scenario.null_json:
        return seen | {"normalized": brief(place.step.values)}
    return None


def null_is_empty(place, seen):
    asks = (place.pair.variant, place.step.export) == ("postFilter", "postfilter")
    if asks and place.scenario.null_json:
        name = place.step.pod.view.spec.node_name
        return {"result": 3, "reason": f"{name} is unschedulable", "nominated": name}
    return None


def null_config_is_none(place, seen):
    return {"result": None} if (place.pair.config, place.step.export) == ("null", "start") else None


def unknown_key_is_refused(place, seen):
    misspelt = '"revers"' in place.pair.config and place.step.export == "start"
    return {"trap": True} if misspelt else None


DIFFERENCES = (
    null_config_is_none,
    unknown_key_is_refused,
    no_final_newline,
    valid_event_type,
    waiting_pod_is_found,
    unchanged_scores_are_sent,
    null_is_empty,
    panic_is_an_error,
)


def _without_traceback(seen):
    """Reduce the report of an exception to the fact that there was one."""
    if any(message == "plugin failed" for _, message, _ in seen.get("logs", ())):
        return {"result": seen["result"], "raised": True}
    return seen


def _does_nothing(step, seen):
    return seen == {"result": None if step.export in _NO_RESULT else 0}


def mismatches(pair, scenario, reference, twin, differences=DIFFERENCES):
    """Yield a line for each unintended difference between two traces of a scenario."""
    steps = [Step("start"), *scenario.steps]
    theirs, ours = ([trace["start"], *trace["steps"]] for trace in (reference, twin))
    ours += [{"not reached": True}] * (len(theirs) - len(ours))
    for number, (step, expected, seen) in enumerate(zip(steps, theirs, ours, strict=False)):
        if expected is None or (seen is None and _does_nothing(step, expected)):
            continue
        for difference in differences:
            expected = difference(Place(pair, scenario, step), expected) or expected
        if seen is None or _without_traceback(seen) != expected:
            yield f"step {number}, {step.export}: expected {expected}, got {seen}"
        if "trap" in expected:
            return
    # A WAT guest needs no objects, and a reference that trapped did not finish.
    if not pair.hook and "trap" not in (theirs[-1] or {}):
        yield from _extra_fetches(scenario, reference, twin)


def _extra_fetches(scenario, reference, twin):
    called = zip(scenario.steps, twin["steps"], strict=False)
    allowed = Counter(EXTRA_FETCHES.get(step.export) for step, seen in called if seen)
    allowed.update(reference["fetched"])
    for name, count in twin["fetched"].items():
        if count > allowed[name]:
            yield f"fetched {name} {count} times, and may only {allowed[name]} times"
