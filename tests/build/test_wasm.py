import pytest
import wasmtime
from hypothesis import given
from hypothesis import strategies as st

from kubesched_build import metadata, wasm

MODULE = bytes(
    wasmtime.wat2wasm("""(module
      (import "a" "table" (table 1 2 funcref))
      (import "a" "global" (global (mut i64)))
      (import "k8s.io/é" "f" (func (param i32 f64) (result i64)))
      (memory (export "memory") 3 9)
      (func (export "score") (result i64) (i64.const 0))
      (export "again" (func 0)))""")
)


@given(st.integers(0, 2**64 - 1), st.integers(-(2**63), 2**63 - 1))
def test_integers_round_trip(unsigned, signed):
    reader = wasm.Reader(wasm.unsigned(unsigned) + wasm.signed(signed))
    assert (reader.unsigned(), reader.signed(), reader.at_end()) == (unsigned, signed, True)


@given(st.integers(-(2**63), 2**63 - 1))
def test_signed_integers_are_encoded_as_wasmtime_does(value):
    binary = wasmtime.wat2wasm(f"(module (global i64 (i64.const {value})))")
    assert binary.endswith(b"\x42" + wasm.signed(value) + b"\x0b")


def test_a_modules_interface_is_what_wasmtime_sees():
    ours, theirs = wasm.Module(MODULE), wasmtime.Module(wasmtime.Engine(), MODULE)
    assert [item[:2] for item in ours.imports] == [(i.module, i.name) for i in theirs.imports]
    assert ours.exported_functions() == {
        export.name: (tuple(map(str, export.type.params)), tuple(map(str, export.type.results)))
        for export in theirs.exports
        if isinstance(export.type, wasmtime.FuncType)
    }
    assert ours.memories == [(3, 9)]


@given(st.integers(0, len(MODULE) - 1), st.binary(max_size=2), st.booleans())
def test_damage_raises_only_format_error(position, replacement, truncate):
    rest = b"" if truncate else MODULE[position + len(replacement) :]
    try:
        module = wasm.Module(MODULE[:position] + replacement + rest)
        functions = module.exported_functions()
    except wasm.FormatError:
        return
    assert all(type_ in module.types for type_ in functions.values())


def test_an_error_names_the_section_and_the_entry():
    with pytest.raises(wasm.FormatError, match="import section, entry 2: unknown kind 0x9"):
        wasm.Module(MODULE.replace(b"\x01f\x00", b"\x01f\x09"))


def test_metadata_round_trips():
    described = metadata.Metadata("né", ("prefilter",), {"python": "3.14.0"}, ("sys",), ("filter",))
    assert metadata.read(MODULE + described.section()) == described
    assert metadata.read(MODULE) is None


@pytest.mark.parametrize(
    ("content", "problem"),
    [(b'{"format": 99}', "another version"), (b'{"format": 1}', "damaged"), (b"[", "damaged")],
)
def test_unreadable_metadata_says_to_build_again(content, problem):
    binary = MODULE + wasm.section(wasm.Section.CUSTOM, wasm.name("kubesched") + content)
    with pytest.raises(wasm.FormatError, match=f"{problem}.*build it again"):
        metadata.read(binary)
