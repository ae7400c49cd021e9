"""Runs a scenario on one instance in the shim, and notes what the host could observe.

A trace is JSON. `start` and each entry of `steps` is an observation: a dict with the export's
`result` and whatever else happened, or None for a hook that the guest does not export. A trace
ends at its first `trap`. `fetched` counts the objects that the guest asked for.
"""

import hashlib
import json
from collections import Counter

from kubesched_host import stack
from kubesched_host.guests import Fault
from kubesched_host.host import Host
from kubesched_host.records import Call
from kubesched_scheduler.cluster import Store

_JSON_GETTERS = ("filtered_node_list", "node_to_status_map", "node_score_list", "node_image_states")
_FETCHES = {"node", "node_list", "current_pod", "target_pod", "get_waiting_pod", *_JSON_GETTERS}


def _answer_null(host, name):
    recording = getattr(host, name)
    setattr(host, name, lambda *arguments: recording(*arguments) and b"null")


def brief(value):
    """Return a value as JSON gives it back, or its digest if it is long."""
    text = json.dumps(value, sort_keys=True)
    if len(text) > 400:
        return f"sha256:{hashlib.sha256(text.encode()).hexdigest()[:16]}"
    return json.loads(text)


def _observe(call):
    seen = {
        "reason": call.reason,
        "node_names": call.node_names,
        "nominated": call.nominated_node,
        "cluster_events": call.cluster_events,
        "normalized": call.normalized and brief(call.normalized),
        "rejected": [entry[1] for entry in call.host_calls if entry[0] == "reject_waiting_pod"],
        "events": [*call.dropped_events, *call.events],
        "logs": call.logs,
    }
    seen = {key: value for key, value in seen.items() if value}
    return json.loads(json.dumps({"result": call.result, **seen}))


def run(guest, scenario, config="", args=(), before=lambda step: ()):
    """Return the trace. `before` may name exports to call, unobserved, ahead of a step."""
    host = Host(Store(scenario.nodes), config, scenario.severity)
    for name in _JSON_GETTERS if scenario.null_json else ():
        _answer_null(host, name)
    host.cluster.waiting = {pod.uid: pod for pod in scenario.waiting}
    steps, fetched = [], Counter()

    def play(instance):
        for step in scenario.steps:
            if step.export not in guest.exports:
                steps.append(None)
                continue
            call = host.call = Call(guest.name, *step)
            try:
                for export in (*before(step), step.export):
                    call.result = instance.call(export)
            except Fault:
                steps.append({"trap": True})
                return
            finally:
                fetched.update(entry[0] for entry in call.host_calls if entry[0] in _FETCHES)
            steps.append(_observe(call))

    def start_and_play():
        try:
            instance = guest.instantiate(host, args)
        except Fault:
            return {"trap": True}
        start = _observe(host.call)
        try:
            play(instance)
        finally:
            instance.close()
        return start

    start = stack.run(start_and_play, deep=guest.kind != "native")
    return {"start": start, "steps": steps, "fetched": dict(sorted(fetched.items()))}
