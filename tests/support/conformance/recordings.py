"""The traces of upstream's guests that are committed in tests/conformance/traces.

Each file is JSON Lines: a header, then one trace a line. To keep it small, an observation with
nothing but a result is that result in a list, and a trace equal to an earlier one is its line
number.
"""

import hashlib
import json
import subprocess
from functools import cache
from pathlib import Path

from support.conformance import references
from support.conformance.pairs import PAIRS

FORMAT = 1
FOLDER = Path(__file__).parents[2] / "conformance" / "traces"
GUESTS = sorted({pair.guest for pair in PAIRS})
RECORD_AGAIN = "record again: nox -s conformance -- --upstream PATH --record"


def _pack(trace):
    steps = [
        [step["result"]] if step and set(step) == {"result"} else step for step in trace["steps"]
    ]
    return trace | {"steps": steps}


def _unpack(trace):
    steps = [{"result": step[0]} if isinstance(step, list) else step for step in trace["steps"]]
    return trace | {"steps": steps}


def record(checkout, guest):
    """Return the text of a guest's file."""
    pairs = [pair for pair in PAIRS if pair.guest == guest]
    command = ["git", "-C", checkout, "rev-parse", "HEAD"]
    header = {
        "format": FORMAT,
        "commit": subprocess.check_output(command, text=True).strip(),
        "sha256": {
            pair.file: hashlib.sha256((checkout / pair.file).read_bytes()).hexdigest()
            for pair in pairs
        },
    }
    lines, seen = [header], {}
    for pair in pairs:
        for name, scenario in pair.scenarios.items():
            trace, number = _pack(references.trace(checkout, pair, scenario)), len(lines) + 1
            first = seen.setdefault(json.dumps(trace), number)
            lines.append([pair.name, name, scenario.digest(), trace if first == number else first])
    return "".join(f"{json.dumps(line, separators=(',', ':'))}\n" for line in lines)


def path(guest):
    return FOLDER / f"{guest}.jsonl"


@cache
def _load(guest):
    lines = [json.loads(line) for line in path(guest).read_text(encoding="utf-8").splitlines()]
    assert lines[0]["format"] == FORMAT, f"{path(guest)} has another format; {RECORD_AGAIN}"
    return {
        (pair, name, digest): _unpack(lines[trace - 1][-1] if isinstance(trace, int) else trace)
        for pair, name, digest, trace in lines[1:]
    }


def recorded(pair, name):
    """Return the reference's trace of the scenario with this name."""
    trace = _load(pair.guest).get((pair.name, name, pair.scenarios[name].digest()))
    assert trace, f'the inputs of "{name}" have changed; {RECORD_AGAIN}'
    return trace
