"""Runs tests/sdk/unit as one guest, and holds the C scanner equal to its twin."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from fakes import field, varint
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kubesched_build.pipeline import build
from kubesched_build.source import PluginSource
from kubesched_host.limits import Limits
from kubesched_scheduler.plugins import Plugin, open_guest

pytestmark = pytest.mark.slow

UNIT = Path(__file__).with_name("unit")
TESTS = [
    f"{file.stem}.{name}"
    for file in sorted(UNIT.glob("test_*.py"))
    for name in re.findall(r"^def (test_\w+)", file.read_text(encoding="utf-8"), re.M)
]

numbers = st.sampled_from([1, 2, 3, 300, 2**32 + 1])
leaves = st.one_of(
    st.builds(field, numbers, st.integers(-(2**63), 2**64 - 1)),
    st.builds(field, numbers, st.sampled_from(["", "a", "b", "ab", "é"]) | st.binary(max_size=200)),
    st.builds(lambda number: varint(number << 3 | 1) + bytes(8), numbers),
    st.builds(lambda number: varint(number << 3 | 5) + bytes(4), numbers),
)
messages = st.recursive(
    leaves, lambda inner: st.lists(inner | st.builds(field, numbers, inner)).map(b"".join)
)


@st.composite
def damaged(draw):
    data = draw(messages)
    at = draw(st.integers(0, len(data)))
    return data[:at] + draw(st.binary(max_size=3)) + draw(st.sampled_from([b"", data[at + 1 :]]))


@pytest.fixture(scope="module")
def guest():
    with Plugin(open_guest(build(PluginSource.find(UNIT)).core, Limits())) as plugin:
        yield plugin


def fields_read(guest, data):
    guest.call("prefilter")
    call = guest.call("score", pod=SimpleNamespace(data=data, uid="uid"))
    assert (call.code, call.reason) == (0, "")
    return call.value


@pytest.mark.parametrize("name", TESTS)
def test_unit(guest, name):
    call = guest.call("filter", node=name)
    assert call.code == 0, call.logs


def test_a_failure_inside_wasm_is_seen(guest):
    assert "KeyError" in guest.call("filter", node="no such test").reason


@settings(max_examples=500)
@given(messages | damaged())
@example(b"\x0a" + varint(2**32) + b"a")
@example(b"\x0a" + varint(2**64 - 1))
@example(b"\x08" + b"\xff" * 10 + b"\x01")
@example(field(1, field(1, "a") + field(2, "x")) + field(1, field(1, "a") + field(2, "y")))
def test_the_c_scanner_equals_its_twin(guest, data):
    fields_read(guest, data)


def test_truncated_bytes_raise(guest):
    whole = field(1, field(2, "text"))
    assert all(fields_read(guest, whole[:end]) < fields_read(guest, whole) for end in (1, 2, 7))
