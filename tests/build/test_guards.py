"""A guarded instruction does what the plain one does. tests/wazero shows why guards are needed."""

import random
import re

import pytest
import wasmtime
from hypothesis import example, given
from hypothesis import strategies as st

from kubesched_build import wasm
from kubesched_build.lower import guards
from kubesched_build.lower.component import replay
from support import guests
from support.lowered import assembled, lowered

MEMORY = random.Random(0).randbytes(wasm.PAGE_SIZE)
IMAGE = random.Random(1).randbytes(2**14)
REMAINDERS = [f"{type_}.rem_{sign}" for type_ in ("i32", "i64") for sign in "su"]
OPERANDS = "(local.get 0) (local.get 1)"
TEXT = f"""(module (memory (export "memory") 1 1) DATA
  (func (export "copy") (param i32 i32 i32) (memory.copy {OPERANDS} (local.get 2)))
  (func (export "fill") (param i32 i32 i32) (local f64 i64) (memory.fill {OPERANDS} (local.get 2)))
  (func (export "init") (param i32 i32 i32) (memory.init 0 {OPERANDS} (local.get 2)))"""
for _name in REMAINDERS:
    _type = _name[:3]
    TEXT += f'(func (export "{_name}") (param {_type} {_type}) (result {_type})'
    TEXT += f" ({_name} {OPERANDS}))"
TEXT += ")"


@pytest.fixture(scope="module")
def both():
    """Return a function that calls an export of the plain module and of the lowered one."""
    store = wasmtime.Store()
    data = "".join(f"\\{byte:02x}" for byte in IMAGE)
    plain = assembled(TEXT.replace("DATA", f'(data "{data}")'))
    modules = plain, lowered(TEXT.replace("DATA", ""), IMAGE)
    instances = [wasmtime.Instance(store, wasmtime.Module(store.engine, m), []) for m in modules]

    def outcome(exports, name, arguments):
        exports["memory"].write(store, MEMORY)
        try:
            result = exports[name](store, *arguments)
        except wasmtime.Trap as trap:
            result = trap.trap_code
        return result, exports["memory"].read(store)

    return lambda name, *args: [outcome(each.exports(store), name, args) for each in instances]


def near(*values):
    return st.builds(int.__add__, st.sampled_from(values), st.integers(-17, 17))


PIECE = guards.LONGEST_MOVE
sizes = near(17, PIECE, 2048, 2 * PIECE, 4096, 3 * PIECE) | st.integers(0, 12_000)
distances = near(0, PIECE, -PIECE) | st.integers(-12_000, 12_000)


@given(st.integers(12_000, 40_000), distances, sizes)
def test_a_copy_is_the_same_whatever_its_overlap(both, source, distance, size):
    plain, guarded = both("copy", source + distance, source, size)
    assert plain[0] is None
    assert guarded == plain


@given(st.sampled_from(["fill", "init"]), st.integers(0, 40_000), st.integers(0, 4000), sizes)
def test_a_fill_or_an_init_is_the_same(both, name, target, source, size):
    plain, guarded = both(name, target, source, size)
    assert plain[0] is None
    assert guarded == plain


@pytest.mark.parametrize("name", ["copy", "fill"])
@pytest.mark.parametrize(
    ("target", "source", "size"),
    [(60_536, 0, 5000), (60_537, 0, 5000), (0, 60_537, 5000), (-4000, 0, 5000), (9, 0, -1)],
)
def test_a_range_that_leaves_the_memory_traps_before_it_writes(both, name, target, source, size):
    plain, guarded = both(name, target, source, size)
    assert guarded == plain


EDGES = st.sampled_from([0, 1, -1, 2, -2, -(2**31), 2**31 - 1, -(2**63), 2**63 - 1])


@pytest.mark.parametrize("name", REMAINDERS)
@given(*[EDGES | st.integers(-(2**63), 2**63 - 1)] * 2)
@example(-(2**31), -1)
@example(-(2**63), -1)
@example(5, 0)
def test_a_remainder_is_the_same(both, name, a, b):
    plain, guarded = both(name, a, b)
    assert guarded == plain


@pytest.mark.parametrize("settings", [{}, pytest.param({"budget": 0}, marks=pytest.mark.slow)])
def test_every_bulk_instruction_of_a_built_file_follows_a_check_of_its_size(settings):
    code = wasm.Module(guests.built(**settings).core.read_bytes()).sections[wasm.Section.CODE]
    bulk, get = rb"\xfc(?:\x0a\x00\x00|\x0b\x00|\x08\x00\x00)", rb"\x20[\x80-\xff]?[\x00-\x7f]"
    # local.get $size, i32.const 2032, i32.le_u, if, and the three operands.
    checked = rb"(%b)\x41\xf0\x0f\x4d\x04\x40%b%b\1%b" % (get, get, get, bulk)
    assert len(re.findall(checked, code)) == len(re.findall(bulk, code)) > 0


def test_no_remainder_instruction_is_left():
    text = TEXT.replace("DATA", "")
    for module, count in ((assembled(TEXT.replace("DATA", '(data "")')), 4), (lowered(text), 0)):
        bodies = wasm.Module(module).entries(wasm.Section.CODE, wasm.Reader.sized)
        # Each function of REMAINDERS ends with the instruction that gives its result.
        assert sum(body[-2] in guards.REMAINDERS for body in bodies) == count


def test_no_function_with_many_parameters_is_large():
    """wazero 1.7.2 panics on arm64 if one with parameters on the stack needs 1 MiB of code.

    Six integers fit in registers, and a byte of wasm takes under 20 bytes of arm64 code.
    https://github.com/wazero/wazero/pull/2492
    """
    program = replay(guests.built().component.read_bytes())
    functions = (function for instance in program.instances for function in instance.functions)
    assert max(len(each.body) for each in functions if len(each.type.params) > 6) < 2**20 / 20
