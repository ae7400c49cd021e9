"""Built plugins give the right answers on each processor, where wazero 1.7.2 alone would not."""

import json
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kubesched import Code
from kubesched_build import pipeline
from kubesched_build.limits import MIB
from kubesched_build.source import PluginSource
from support import guests, stage
from support.command import kubesched
from support.lowered import assembled, lowered
from support.wazero import ARM64, PROCESSORS, GoHost

pytestmark = pytest.mark.go

checksum = guests.find("copying:checksum")

ONE_LONG_COPY = """(module (memory (export "memory") 1 1)
  (func $prepare (i32.store (i32.const 0) (i32.const 42)))
  (func (export "score") (result i64) (local $held i32)
    (call $prepare)
    (local.set $held (i32.load (i32.const 0)))
    (memory.copy (i32.const 32768) (i32.const 64) (i32.const 16384))
    (i64.shl (i64.extend_i32_u (local.get $held)) (i64.const 32))))"""


def test_a_long_copy_spoils_another_value_unless_it_is_guarded(processor, tmp_path):
    """This also shows that the host takes the path of memmove that each processor stands for."""
    scores = []
    with GoHost(PROCESSORS[processor]) as host:
        for make in (lowered, assembled):
            (path := tmp_path / f"{make.__name__}.wasm").write_bytes(make(ONE_LONG_COPY))
            scores.append(host.load(path).call("score", stage.pod("web"), node="n1").score)
    assert [score == 42 for score in scores] == [True, processor not in ("fsrm", "no-avx")]


def near(*values):
    return st.builds(int.__add__, st.sampled_from(values), st.sampled_from([0, 1, -1, 8, -8, 16]))


# The faulty paths need addresses that are multiples of 8 or 16.
offsets = near(16, 32, 2048, 4096) | st.integers(0, 20_000)
sizes = near(256, 2032, 2048, 4064, 4096, 8192) | st.integers(0, 40_000)
step_lists = st.lists(
    st.tuples(st.sampled_from(["move", "fill", "join", "remainder"]), offsets, offsets, sizes),
    min_size=1,
    max_size=8,
)
JOINS = [("join", 16, 4096, size) for size in range(2048, 8193, 512)]


def start(go):
    shared = guests.shared("copying:Checksum", "native")
    path = guests.built(budget=0.2, memory_limit=64 * MIB).core
    return go.load(path, shared.config(), exports=shared.exports)


def run(plugin, name, **annotations):
    pod = stage.pod(name, annotations)
    pod["metadata"]["uid"] = name
    calls = [{"hook": "prefilter", "pod": pod}, {"hook": "filter", "pod": pod, "node": "n1"}]
    return plugin.calls(calls)[-1]


@pytest.fixture
def plugin(go):
    started = start(go)
    yield started
    started.close()


one_instance = settings(suppress_health_check=list(HealthCheck))


@one_instance
@given(step_lists)
def test_copies_fills_and_overlaps_are_as_in_native_python(plugin, steps):
    assert run(plugin, "web", steps=json.dumps(steps)).reason == str(checksum(steps))


def test_and_so_they_are_after_each_healing(plugin):
    for number in range(3):
        assert "OverBudget" in run(plugin, f"bad-{number}", trap="yes").trap
        assert run(plugin, "web", steps=json.dumps(JOINS)).reason == str(checksum(JOINS))


@pytest.fixture(scope="module")
def new_plugin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new") / "fresh"
    assert kubesched("new", folder).status == 0
    return pipeline.build(PluginSource.find(folder)).core


def test_a_new_projects_plugin_starts_and_answers(go, new_plugin):
    pod, node = stage.pod("web"), stage.node("n1")
    pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1"}}
    node["status"]["allocatable"]["cpu"] = "4"
    closed = stage.node("closed")
    closed["metadata"]["labels"] = {"example.com/maintenance": "true"}
    go.set_cluster([node, closed])
    plugin = go.load(new_plugin)
    assert plugin.call("prefilter", pod).code == Code.SUCCESS
    assert plugin.call("filter", pod, node="closed").reason == "node(s) were in maintenance"
    assert plugin.call("filter", pod, node="n1").code == Code.SUCCESS
    assert plugin.call("score", pod, node="n1").score == 75
    plugin.close()


# arm64


@pytest.fixture(scope="module")
def arm64_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("arm64")


@pytest.fixture(scope="module")
def arm64(arm64_cache):
    if not shutil.which(ARM64.emulator[0]):
        pytest.skip(f"needs {ARM64.emulator[0]}, from qemu-user-static, on PATH")
    with GoHost(ARM64, cache=arm64_cache) as host:
        host.set_cluster([stage.node("n1")])
        yield host


def test_on_arm64_a_plugin_starts_answers_and_heals(arm64, arm64_cache):
    plugin = start(arm64)
    steps = [*JOINS, *((kind, 48, 16, 5000) for kind in ("move", "fill", "remainder"))]
    assert run(plugin, "web", steps=json.dumps(steps)).reason == str(checksum(steps))
    assert "OverBudget" in run(plugin, "bad", trap="yes").trap
    assert run(plugin, "web", steps=json.dumps(steps)).reason == str(checksum(steps))
    # wazero 1.7.2 misplaces calls in more than 64 MiB of arm64 code (its pulls 2346 and 2387).
    assert 0 < max(path.stat().st_size for path in arm64_cache.glob("*/*")) < 64 * MIB
