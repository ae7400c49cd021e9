"""The core transport, with small modules written in WAT."""

import time

import pytest

from kubesched._errors import InputError, PluginError
from kubesched_build.limits import MIB
from kubesched_host.limits import Limits
from kubesched_scheduler.plugins import open_guest, wasm_guest
from support.shim import answers, cluster, module, pod, wat_plugin

REASON = '(import "k8s.io/scheduler" "result.status_reason" (func $reason (param i32 i32)))'
POD = '(import "k8s.io/scheduler" "currentPod" (func $pod (param i32 i32) (result i32)))'


def wasi(name, parameters, result="(result i32)"):
    return (
        f'(import "wasi_snapshot_preview1" "{name}" (func ${name} (param {parameters}) {result}))'
    )


def filter_(body):
    return f'(func (export "filter") (result i32) {body})'


def call(export, *fields, **options):
    with wat_plugin(*fields, **options) as plugin:
        return plugin.call(export, cluster("n1"), pod(), "n1")


@pytest.mark.parametrize(
    ("export", "result", "code", "value"),
    [
        ("filter", -1, -1, 0),
        ("score", -(2**31) << 32 | 2, 2, -(2**31)),
        ("score", (2**31 - 1) << 32 | 0xFFFFFFFF, -1, 2**31 - 1),
        ("postfilter", 1 << 32 | 3, 3, 1),
        ("permit", 4 << 32 | 0xFFFFFFFF, 4, 2**32 - 1),
    ],
)
def test_results_are_unpacked(export, result, code, value):
    seen = call(export, answers(**{"filter": 0, export: result}))
    assert (seen.code, seen.value) == (code, value)


@pytest.mark.parametrize(("slack", "first_byte"), [(-1, 0), (0, 0x0A)])
def test_a_getter_writes_only_what_fits(slack, first_byte):
    size = len(pod().data)
    ask = f"(call $pod (i32.const 0) (i32.const {size + slack}))"
    assert call("filter", POD, filter_(ask)).code == size
    assert (
        call("filter", POD, filter_(f"{ask} drop (i32.load8_u (i32.const 0))")).code == first_byte
    )


def test_asking_again_with_a_larger_buffer_is_one_fetch():
    twice = "(call $pod (i32.const 0) (call $pod (i32.const 0) (i32.const 0)))"
    assert call("filter", POD, filter_(twice)).host_calls == [("current_pod",)]


def test_memory_that_has_grown_is_reachable():
    before = "(drop (call $pod (i32.const 0) (i32.const 999)))"
    after = "(drop (memory.grow (i32.const 1))) (call $pod (i32.const 70000) (i32.const 999))"
    assert call("filter", POD, filter_(before + after)).code == len(pod().data)


def test_a_pointer_outside_memory_is_a_fault_except_for_a_reason():
    outside = call("filter", POD, filter_("(call $pod (i32.const -1) (i32.const 999))"))
    assert "outside its memory" in outside.fault
    reason = call(
        "filter", REASON, filter_("(call $reason (i32.const -1) (i32.const 9)) i32.const 2")
    )
    assert (reason.code, reason.fault) == (2, None)


def test_a_trap_shows_the_output_and_costs_the_instance():
    data = r'(data (i32.const 0) "\08\00\00\00\04\00\00\00oops")'
    count = "(global $n (mut i32) (i32.const 0))"
    body = """(if (global.get $n) (then
        (drop (call $fd_write (i32.const 2) (i32.const 0) (i32.const 1) (i32.const 32)))
        unreachable))
      (global.set $n (i32.const 1)) i32.const 0"""
    with wat_plugin(wasi("fd_write", "i32 i32 i32 i32"), data, count, filter_(body)) as plugin:
        calls = [plugin.call("filter") for _ in range(3)]
    assert [seen.code for seen in calls] == [0, 1, 0]
    assert calls[1].reason.startswith("filter: oops\nwasm trap: wasm `unreachable`")


def test_an_endless_loop_ends():
    seen = call("filter", filter_("(loop br 0) unreachable"), limits=Limits(timeout=0.1))
    assert seen.reason == "filter: still running after 0.1 s; fix the loop, or raise --timeout"


def test_runaway_memory_ends():
    grow = "(loop (br_if 0 (i32.ge_s (memory.grow (i32.const 1)) (i32.const 0)))) unreachable"
    seen = call("filter", filter_(grow), limits=Limits(memory=2 * MIB))
    assert "needs more than 2 MiB of memory; use less, or raise --memory-limit" in seen.reason


def test_deep_recursion_fits_and_endless_recursion_traps():
    down = """(func $down (param i32) (result i32)
      (if (result i32) (local.get 0)
        (then (i32.add (call $down (i32.sub (local.get 0) (i32.const 1))) (i32.const 1)))
        (else (i32.const 0))))"""
    assert call("filter", down, filter_("(call $down (i32.const 300000))")).code == 300_000
    assert (
        "call stack exhausted" in call("filter", down, filter_("(call $down (i32.const -1))")).fault
    )


def test_args_reach_the_guest():
    body = """(drop (call $args_get (i32.const 0) (i32.const 64)))
      (call $reason (i32.load (i32.const 4)) (i32.const 7)) i32.const 2"""
    seen = call("filter", wasi("args_get", "i32 i32"), REASON, filter_(body), args=["a", "variant"])
    assert seen.reason == "variant"


@pytest.mark.parametrize(("clock", "now"), [(0, time.time_ns), (1, time.monotonic_ns)])
def test_each_clock_is_this_processes(clock, now):
    read = f"(drop (call $clock_time_get (i32.const {clock}) (i64.const 0) (i32.const 0)))"
    score = f'(func (export "score") (result i64) {read} (i64.load (i32.const 0)))'
    assert now() <= call("score", wasi("clock_time_get", "i32 i64 i32"), score).result <= now()


def test_random_bytes_differ_between_instances():
    score = """(func (export "score") (result i64)
      (drop (call $random_get (i32.const 0) (i32.const 8))) (i64.load (i32.const 0)))"""
    assert len({call("score", wasi("random_get", "i32 i32"), score).result for _ in "ab"}) == 2


def test_a_start_section_can_call_the_host():
    log = '(import "k8s.io/klog" "log" (func $log (param i32 i32 i32)))'
    start = "(func $s (call $log (i32.const 0) (i32.const 0) (i32.const 2))) (start $s)"
    with wat_plugin(log, '(data (i32.const 0) "hi")', start, answers(filter=0)) as plugin:
        assert [line.message for line in plugin.starts[0].logs] == ["hi"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("unreachable", "unreachable"),
        ("(call $proc_exit (i32.const 3))", "exited with status 3"),
        ("(call $proc_exit (i32.const 0))", "build it as a WASI reactor"),
        ("(drop (call $pod (i32.const 0) (i32.const 0)))", "only available inside a hook"),
        ("(loop br 0)", "raise --timeout"),
    ],
)
def test_a_failed_start(body, message):
    fields = POD, wasi("proc_exit", "i32", ""), f'(func (export "_start") {body})'
    with pytest.raises(PluginError, match=f'plugin "wat" failed to start: .*{message}'):
        wat_plugin(*fields, answers(filter=0), limits=Limits(timeout=0.1))


@pytest.mark.parametrize(
    ("binary", "message"),
    [
        (module(answers(filter=0), memory=""), 'no memory named "memory"'),
        (module(), "not a scheduler plugin"),
        (module(answers(prefilter=0, prescore=0)), "not a scheduler plugin"),
        (module(answers(reserve=0, permit=0)), "mask refuses the set reserve, permit"),
        (module('(func (export "score") (result i32) i32.const 0)'), r"should be \(\) -> \(i64\)"),
        (module('(import "env" "f" (func))', answers(filter=0)), "function env f, which the host"),
        (module(wasi("fd_write", "i32"), answers(filter=0)), r"fd_write as \(i32\) -> \(i32\)"),
        (
            module("(global i32 (i32.add (i32.const 1) (i32.const 2)))", answers(filter=0)),
            "global section, entry 0: it is an extended constant expression",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_the_real_host_refuses(binary, message):
    with pytest.raises(PluginError, match=f"^g: the host cannot load it: .*{message}"):
        wasm_guest(binary, "g")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"<html>", "is not WebAssembly"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (module(answers(filter=0))[:-2], "ends early"),
        (module(filter_("i64.const 0")), "type mismatch"),
        (module(filter_("return_call 0")), "tail calls"),
        (b"\0asm\x0d\0\x01\0\x01\x01\0", "is not valid WebAssembly"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(tmp_path, content, message):
    path = tmp_path / "bad.wasm"
    path.write_bytes(content)
    with pytest.raises(InputError, match=f"bad.wasm: .*{message}"):
        open_guest(path)


def test_every_truncation_is_refused(tmp_path):
    whole = module(POD, filter_("(call 0 (i32.const 0) (i32.const 0))"))
    path = tmp_path / "cut.wasm"
    for size in range(whole.index(b"\x10\x00\x0b") + 3):  # The name section after it is optional.
        path.write_bytes(whole[:size])
        with pytest.raises((InputError, PluginError), match=r"cut\.wasm: "):
            open_guest(path)


@pytest.mark.parametrize(("file", "name"), [("main.wasm", "folder"), ("other.wasm", "other")])
def test_the_name_of_a_file_without_metadata(tmp_path, file, name):
    path = tmp_path / "folder" / file
    path.parent.mkdir()
    path.write_bytes(module(answers(filter=0)))
    assert open_guest(path).name == name


def test_compiled_code_is_cached_and_a_damaged_cache_is_harmless(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("KUBESCHED_CACHE_DIR", str(tmp_path))
    large = module(f'(data "{"x" * 4 * MIB}")', answers(filter=0))

    def compiles():
        assert wasm_guest(large, "large").exports == ("filter",)
        return "Compiling large" in capsys.readouterr().err

    assert [compiles(), compiles()] == [True, False]
    [cached] = tmp_path.rglob("*.cwasm")
    cached.unlink()
    cached.write_bytes(b"damaged")
    assert compiles()
    monkeypatch.setenv("KUBESCHED_CACHE_DIR", str(tmp_path / "file"))
    (tmp_path / "file").touch()
    assert compiles()
