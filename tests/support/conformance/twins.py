"""Runs the Python side of a pair, natively or as either kind of wasm."""

from functools import cache

from kubesched_scheduler.plugins import native_guest, open_guest, wasm_guest
from support import examples, guests
from support.conformance import recordings, traces
from support.conformance.compare import DIFFERENCES, mismatches


@cache
def _open(twin, kind):
    """Return the guest, and a function from a pair's configuration to this guest's."""
    if twin in examples.NAMES:
        path = examples.FOLDER / twin if kind == "native" else getattr(examples.built(twin), kind)
        return open_guest(path), str
    shared = guests.shared(twin, kind)
    if kind == "native":
        return native_guest(shared.plugin_class, twin, shared.exports), shared.config
    return wasm_guest(shared.path.read_bytes(), twin, shared.exports), shared.config


def trace(pair, kind, scenario):
    guest, config = _open(pair.twin, kind)
    return traces.run(guest, scenario, config(pair.config))


def against_recording(pair, kind, differences=DIFFERENCES):
    """Yield a line for each way in which the twin departs from the recorded reference."""
    for name, scenario in pair.scenarios.items():
        reference, twin = recordings.recorded(pair, name), trace(pair, kind, scenario)
        for line in mismatches(pair, scenario, reference, twin, differences):
            yield f"{name}: {line}"
