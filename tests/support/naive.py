"""Tiny WAT guests that use the ABI at face value, and so walk into the host's hazards."""

import json

import wasmtime

_IMPORTS = """
(import "k8s.io/scheduler" "currentNodeName" (func $node_name (param i32 i32) (result i32)))
(import "k8s.io/scheduler" "nodeScoreList" (func $scores (param i32 i32) (result i32)))
(import "k8s.io/scheduler" "result.normalized_score_list" (func $set_scores (param i32 i32)))
(import "k8s.io/scheduler" "result.node_names" (func $set_names (param i32 i32)))
(import "k8s.io/scheduler" "result.cluster_events" (func $set_events (param i32 i32)))
(import "k8s.io/scheduler" "handle.eventrecorder.eventf" (func $eventf (param i32 i32)))
(import "k8s.io/klog" "log" (func $log (param i32 i32 i32)))
(import "k8s.io/klog" "logs" (func $logs (param i32 i32 i32 i32 i32)))
"""
_AT = 32768
BUFFER = f"(i32.const {_AT}) (i32.const {_AT})"


def _result(hook):
    if hook in ("enqueue", "unreserve", "postbind"):
        return None
    return "i64" if hook in ("postfilter", "score", "permit") else "i32"


class Guest:
    """Collects constants, then assembles hooks that use them. `$seen` is a spare i32 global."""

    def __init__(self):
        self._data = b""

    def text(self, value):
        """Return the pointer and length of a constant, as instructions."""
        data = value.encode() if isinstance(value, str) else value
        self._data += data
        return f"(i32.const {len(self._data) - len(data)}) (i32.const {len(data)})"

    def log(self, message, severity=0, pairs=None):
        if pairs is None:
            return f"(call $log (i32.const {severity}) {self.text(message)})"
        joined = self.text("".join(f"{item}\0" for item in pairs))
        return f"(call $logs (i32.const {severity}) {self.text(message)} {joined})"

    def assemble(self, *idle, start="", **bodies):
        """Return a module with these hooks. The `idle` ones and `prefilter` return Success."""
        functions = []
        for name, body in (dict.fromkeys(("prefilter", *idle), "") | bodies).items():
            if kind := _result(name):
                body = f"(result {kind}) {body or f'({kind}.const 0)'}"
            functions.append(f'(func (export "{name}") {body})')
        data = "".join(f"\\{byte:02x}" for byte in self._data)
        module = f"""(module {_IMPORTS}
            (memory (export "memory") 1) (data (i32.const 0) "{data}")
            (global $seen (mut i32) (i32.const 0))
            (func (export "_start") {start}) {" ".join(functions)})"""
        return bytes(wasmtime.wat2wasm(module))


def exporting(*idle, **bodies):
    return Guest().assemble(*idle, **bodies)


def last_digit_scorer(normalize=None):
    """Score a node by the last digit of its name. By default, normalize to the same scores."""
    echo = f"(call $set_scores (i32.const {_AT}) (call $scores {BUFFER})) (i32.const 0)"
    digit = f"(i64.sub (i64.load8_u offset={_AT - 1} (call $node_name {BUFFER})) (i64.const 48))"
    return exporting(score=f"(i64.shl {digit} (i64.const 32))", normalizescore=normalize or echo)


def no_node_names():
    guest = Guest()
    return guest.assemble("filter", prefilter=f"(call $set_names {guest.text('')}) (i32.const 0)")


def counts_instances():
    """Export `permit` with nothing to end the binding cycle, and log each start."""
    guest = Guest()
    return guest.assemble("permit", start=guest.log("instance started"))


def remembers_reservation(wait_ms):
    """Note a reservation in a global, wait at Permit, and log what `unreserve` remembers."""
    guest = Guest()
    recall = f"(then {guest.log('remembered')}) (else {guest.log('forgotten')})"
    return guest.assemble(
        reserve="(global.set $seen (i32.const 1)) (i32.const 0)",
        permit=f"(i64.const {4 << 32 | wait_ms})",
        unreserve=f"(if (global.get $seen) {recall})",
        bind="(i32.const 5)",
    )


def notes_filtering():
    """Log `prefilter` and `postfilter`, and a `removepod` that finds what another one wrote."""
    guest = Guest()
    found = f"(if (global.get $seen) (then {guest.log('found a write')}))"
    return guest.assemble(
        "filter",
        "addpod",
        prefilter=f"{guest.log('in prefilter')} (global.set $seen (i32.const 0)) (i32.const 0)",
        removepod=f"{found} (global.set $seen (i32.const 1)) (i32.const 0)",
        postfilter=f"{guest.log('in postfilter')} (i64.const 2)",
    )


def logs_every_level():
    guest = Guest()
    lines = [
        *(guest.log(f"said plain {severity}", severity) for severity in range(4)),
        *(guest.log(f"said paired {severity}", severity, ["k", "v"]) for severity in range(4)),
        guest.log("said shifted", 0, ["a", "", "b", "2"]),
    ]
    return guest.assemble(prefilter=f"{' '.join(lines)} (i32.const 0)")


def records_events(pod_name):
    """Record a note with a percent sign, under a valid type and an invalid one."""
    guest = Guest()
    pod = {"Kind": "Pod", "APIVersion": "v1", "Name": pod_name, "Namespace": "default"}
    event = {"RegardingReference": pod, "Action": "Test", "Reason": "Naive", "Note": "100% done"}
    texts = [guest.text(json.dumps({**event, "Eventtype": kind})) for kind in ("Odd", "Normal")]
    calls = " ".join(f"(call $eventf {text})" for text in texts)
    return guest.assemble(prefilter=f"{calls} (i32.const 0)")


def rejects_until_all_of_1_27():
    """Reject every node, and ask for a retry on the node events that Kubernetes 1.27 had."""
    guest = Guest()
    events = guest.text(bytes([1, 0, 0, 0, 63, 0, 0, 0]))
    return guest.assemble(enqueue=f"(call $set_events {events})", filter="(i32.const 2)")
