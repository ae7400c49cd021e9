import gzip

import pytest

from support import naive, stage
from support.wazero import GoHostError

pytestmark = pytest.mark.go

NODES = [stage.node(name) for name in ("n3", "n5")]


def bench(go, tmp_path, modules, hooks, **settings):
    guests = [{"path": tmp_path / f"{number}.wasm"} for number in range(len(modules))]
    for guest, wasm in zip(guests, modules, strict=True):
        guest["path"].write_bytes(wasm)
    return go.bench(guests, stage.pod("web"), NODES, hooks, rounds=3, **settings)


def test_it_reports_each_guests_answers_calls_and_rounds(go, tmp_path):
    modules = [naive.last_digit_scorer(), naive.exporting("score")]
    digits, idle = bench(go, tmp_path, modules, ["prefilter", "score"], cold=True)
    assert [answer["score"] for answer in digits["answers"]["score"]] == [3, 5]
    assert (digits["imports"], idle["imports"]) == ({"currentNodeName": 2}, {})
    assert [time > 0 for time in idle["rounds_ns"]] == [True] * 3
    assert idle["memory"] == 65536
    assert "compile_ns" in idle


def test_it_writes_a_cpu_profile(go, tmp_path):
    bench(go, tmp_path, [naive.exporting("filter")], ["filter"], profile=tmp_path / "cpu.pprof")
    assert gzip.decompress((tmp_path / "cpu.pprof").read_bytes())


def test_it_refuses_to_time_a_trap(go, tmp_path):
    with pytest.raises(GoHostError, match="unreachable"):
        bench(go, tmp_path, [naive.exporting(filter="unreachable")], ["filter"])


def test_it_refuses_to_time_a_guest_that_changes_its_answer(go, tmp_path):
    counter = "(global.set $seen (i32.add (global.get $seen) (i32.const 1))) (global.get $seen)"
    with pytest.raises(GoHostError, match="changed its answer"):
        bench(go, tmp_path, [naive.exporting(filter=counter)], ["filter"])
