import re
import struct

import pytest
import wasmtime

from kubesched._errors import InputError, ToolchainError
from kubesched._runtime.hooks import HOOKS
from kubesched._runtime.host import Host
from kubesched_build import limits, metadata, stage, wasm
from kubesched_build.lower import adapters, heap, lower, prune
from kubesched_build.lower.component import replay
from kubesched_build.lower.emit import emit
from kubesched_build.lower.program import Function
from support import guests

# The shape of componentize-py's output: a main module, and a position-independent library.
LINKED = """(component
  (core module $main
    (memory (export "memory") 1)
    (table (export "table") 4 funcref)
    (global (export "base") i32 (i32.const 1))
    (global (export "address") (mut i32) (i32.const 1000))
    (global (export "counter") (mut i32) (i32.const 0))
    (data (i32.const 1000) "\\2a")
    (func $unused (export "unused"))
    (func (export "double") (param i32) (result i32) (i32.shl (local.get 0) (i32.const 1))))
  (core instance $main (instantiate $main))
  (core module $library
    (import "env" "memory" (memory 1))
    (import "env" "table" (table 4 funcref))
    (import "env" "base" (global $base i32))
    (import "env" "counter" (global $counter (mut i32)))
    (import "env" "double" (func $double (param i32) (result i32)))
    (import "GOT.mem" "answer" (global $answer (mut i32)))
    (elem (i32.add (global.get $base) (i32.const 1)) func $load)
    (func $load (result i32) (i32.load8_u (global.get $answer)))
    (func $run (export "run") (result i32)
      BODY
      (global.set $counter (i32.add (global.get $counter) (i32.const 1)))
      (block (br_table 0 0 (i32.const 1)))
      (call_indirect (result i32) (i32.const 2))
      (block (param i32) (result i32) (call $double))
      (i32.add (global.get $counter))))
  (core instance (instantiate $library
    (with "env" (instance $main))
    (with "GOT.mem" (instance (export "answer" (global $main "address")))))))"""


def linked(body=""):
    return replay(bytes(wasmtime.wat2wasm(LINKED.replace("BODY", body))))


def merge(body=""):
    program = linked(body)
    return emit(program, {"run": program.symbol("run")}, 2)


def test_merged_modules_compute_the_same():
    store = wasmtime.Store()
    instance = wasmtime.Instance(store, wasmtime.Module(store.engine, merge()), [])
    instance.exports(store)["memory"].write(store, linked().memory)
    assert [instance.exports(store)["run"](store) for _ in range(2)] == [85, 86]


@pytest.mark.parametrize("leave", ["return", "br 0", ""])
def test_a_function_that_only_measures_the_stack_is_given_a_frame(leave):
    text = f"""(component (core module
      (memory 1)
      (global $pointer (export "__stack_pointer") (mut i32) (i32.const 1024))
      (func $leaf (result i32) (global.get $pointer))
      (func (export "run") (result i32) (drop (global.get $pointer)) (call $leaf) {leave}))
      (core instance (instantiate 0)))"""
    program = replay(bytes(wasmtime.wat2wasm(text)))
    store = wasmtime.Store()
    module = wasmtime.Module(store.engine, emit(program, {"run": program.symbol("run")}, 1))
    run = wasmtime.Instance(store, module, []).exports(store)["run"]
    assert [run(store), run(store)] == [960, 960]


def test_unreachable_functions_and_fixed_globals_are_gone():
    module = wasm.Module(merge())
    assert len(module.function_types) == 3
    assert module.sections[wasm.Section.GLOBAL][0] == 1


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("(drop (v128.const i64x2 0 0))", "unknown opcode fd 0c"),
        ("(global.set $answer (i32.const 0))", "sets a global that was taken to be fixed"),
    ],
)
def test_unknown_code_is_refused_with_its_place(body, problem):
    place = r"library: code section, function 2 \(run\)"
    with pytest.raises(wasm.FormatError, match=f"{place}: {problem}"):
        merge(body)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("(func $f) (start $f)", "module 0: start section"),
        ('(memory 1) (data "passive")', "data section, entry 0: unknown form of segment 1"),
        ('(memory 1) (data (i32.const 65536) "x")', "leaves the memory"),
        ("(global f32 (f32.const 0))", "global section, entry 0: unknown opcode 0x43"),
        ("", "no core module defines a memory"),
    ],
)
def test_an_unknown_shape_is_refused(content, problem):
    text = f"(component (core module {content}) (core instance (instantiate 0)))"
    with pytest.raises(wasm.FormatError, match=problem):
        replay(bytes(wasmtime.wat2wasm(text)))


def test_another_tools_component_is_refused():
    with pytest.raises(ToolchainError, match="cannot lower the component: it has no kubesched"):
        lower(bytes(wasmtime.wat2wasm("(component)")), ["prefilter"])


def make_heap():
    """Return a page of 0xAA with a used, a free and a used chunk, and then the top."""
    memory = bytearray(b"\xaa" * wasm.PAGE_SIZE)
    top = wasm.PAGE_SIZE - 56 - 280
    for address, head in ((24, 64 | 3), (88, 128 | 1), (216, 64 | 2), (280, top | 1)):
        struct.pack_into("<I", memory, address + 4, head)
    struct.pack_into("<I", memory, 216, 128)
    struct.pack_into("<I", memory, 280 + top + 4, 56)
    return memory


def test_only_the_insides_of_free_chunks_are_zeroed():
    memory, expected = make_heap(), make_heap()
    heap.zero_free_chunks(memory, 16, 1024)
    expected[120:216] = bytes(96)
    expected[312:-56] = bytes(wasm.PAGE_SIZE - 56 - 312)
    assert memory == expected


@pytest.mark.parametrize(
    ("base", "address", "value"),
    [(32, 0, 0), (16, 28, 0), (16, 28, 2**30 | 3), (16, 216, 64), (16, 220, 64 | 3), (16, -52, 0)],
)
def test_a_heap_that_fails_a_check_is_left_alone(base, address, value):
    memory = make_heap()
    struct.pack_into("<I", memory, address, value)
    before = bytes(memory)
    with pytest.raises(wasm.FormatError, match="not a dlmalloc heap: the chunk at 0x"):
        heap.zero_free_chunks(memory, base, 1024)
    assert memory == before


@pytest.fixture(scope="module")
def component():
    return guests.built().component.read_bytes()


def test_the_core_module_has_the_hosts_interface():
    module = wasm.Module(guests.built().core.read_bytes())
    expected = {name: ((), (hook.result,) if hook.result else ()) for name, hook in HOOKS.items()}
    assert module.exported_functions() == {"_start": ((), ()), **expected}
    modules = {"k8s.io/api", "k8s.io/klog", "k8s.io/scheduler", "wasi_snapshot_preview1"}
    assert {item.module for item in module.imports} == modules
    assert module.memories[0].maximum * wasm.PAGE_SIZE == limits.DEFAULT_MEMORY


def test_any_exports_and_limit_come_from_one_component(component):
    binary = lower(component, ["prefilter", "score"], memory_limit=64 * limits.MIB)
    wasmtime.Module.validate(wasmtime.Engine(), binary)
    module = wasm.Module(binary)
    assert list(module.exported_functions()) == ["_start", "prefilter", "score"]
    assert module.memories[0].maximum == 1024
    assert metadata.read(binary).exports == ("prefilter", "score")


def test_too_small_a_memory_limit_says_what_is_needed(component):
    with pytest.raises(InputError, match=r"use --memory-limit \d\dMi or more"):
        lower(component, ["prefilter"], memory_limit=8 * limits.MIB)


def test_the_world_the_sdk_and_the_adapter_have_the_same_host_functions():
    world = (stage.wit_folder() / "world.wit").read_text("utf-8")
    interface = world.partition("interface host {")[2].partition("\n}")[0]
    in_world = {name.replace("-", "_") for name in re.findall(r"([\w-]+): func", interface)}
    assert in_world == {name for name in vars(Host) if name[0] != "_"}
    assert in_world == set(re.findall(r'export "host#(\w+)"', adapters._source("host.wat")))


@pytest.mark.parametrize(
    ("module", "name", "problem"),
    [
        ("kubesched:plugin/host", "new-getter", "no function host#new_getter"),
        ("wasi:http/types@0.2.0", "fetch", "wasi:http/types#fetch: no adapter provides it"),
        ("wasi:cli/exit@0.2.0", "exit", r"expected \(i32\) -> \(\), found \(\) -> \(\)"),
    ],
)
def test_an_import_without_an_adapter_is_refused(component, module, name, problem):
    program = replay(component)
    program.unresolved.append(Function(wasm.FunctionType((), ()), name, imported_from=module))
    with pytest.raises(wasm.FormatError, match=problem):
        adapters.link(program, ["prefilter"], budget=0, mark="")


@pytest.mark.parametrize("imported", [True, False])
def test_a_built_in_module_is_dropped_only_if_it_was_never_imported(component, imported):
    program = replay(component)
    zeros = program.memory.count(0)
    prune.prune(program, ["_sqlite3", "_multibytecodec"] if imported else [])
    names = {function.name for function in program.table if function}
    assert {"blob_dealloc", "unixClose", "big5_decode"} & names == (
        {"blob_dealloc", "unixClose", "big5_decode"} if imported else set()
    )
    assert (program.memory.count(0) == zeros) is imported
