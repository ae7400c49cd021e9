"""Checks that need the C compiler."""

import runpy
from pathlib import Path

import pytest
import wasmtime
from fakes import field
from hypothesis import given, settings
from hypothesis import strategies as st

pytestmark = pytest.mark.slow

SCANNER = Path(__file__).parents[2] / "sdk" / "scanner"
WALK = """
#include "%s"
static volatile int compared;
static int walk(Span span, int depth) {
    Value value;
    int sum = 0;
    for (uint32_t number = 1; number < 3; number++) {
        for (Span rest = span; next_field(&rest, number, VARINT, &value) == FOUND;) sum++;
        for (Span rest = span; next_field(&rest, number, DELIMITED, &value) == FOUND;) {
            for (const uint8_t *at = value.bytes.at; at != value.bytes.end; at++) sum += *at;
            if (depth) sum += walk(value.bytes, depth - 1);
        }
        for (Span rest = span, entry, key; next_entry(&rest, number, &entry, &key) == FOUND;) {
            if (key.at < entry.at || key.end > entry.end || entry.end > span.end) __builtin_trap();
            Span last = {span.end - (key.end - key.at), span.end};
            compared += spans_equal(key, last);
        }
    }
    return sum;
}
__attribute__((export_name("walk"))) int start(uint8_t *at, int length) {
    return walk((Span){at, at + length}, 3);
}
"""


@pytest.fixture(scope="module")
def compiler():
    return runpy.run_path(str(SCANNER / "compile.py"))


@pytest.fixture(scope="module")
def walk(compiler, tmp_path_factory):
    """Walk bytes that end where wasm memory does, so that reading one too many traps."""
    source = tmp_path_factory.mktemp("walk") / "walk.c"
    source.write_text(WALK % (SCANNER / "wire.h").as_posix())
    output = source.with_suffix(".wasm")
    compiler["zig"]("cc -target wasm32-freestanding -O2 -nostdlib -Wl,--no-entry", source, output)
    store = wasmtime.Store()
    module = wasmtime.Module.from_file(store.engine, output)
    exports = wasmtime.Instance(store, module, []).exports(store)
    exports["memory"].grow(store, 1)

    def run(data, claimed_extra=0):
        at = exports["memory"].data_len(store) - len(data)
        exports["memory"].write(store, data, at)
        return exports["walk"](store, at, len(data) + claimed_extra)

    return run


def test_the_committed_extension_is_what_the_source_builds(compiler):
    assert compiler["compile_for_guest"]() == compiler["COMMITTED"].read_bytes(), (
        "run nox -s generate"
    )


@settings(max_examples=2000)
@given(st.lists(st.sampled_from(b"\x00\x01\x02\x05\x08\x09\x0a\x0d\x12\x7f\x80\xff"), min_size=1))
def test_no_input_is_read_out_of_bounds(walk, data):
    assert walk(bytes(data)) >= 0


@pytest.mark.parametrize("length", range(20))
def test_no_cut_map_entry_is_read_out_of_bounds(walk, length):
    whole = field(1, field(1, "k" * length))
    assert all(walk(whole[:end]) >= 0 for end in range(1, len(whole) + 1))


def test_a_read_out_of_bounds_would_be_seen(walk):
    assert walk(field(1, "a")) == ord("a")
    with pytest.raises(wasmtime.Trap, match="out of bounds"):
        walk(field(1, "a"), claimed_extra=1)
