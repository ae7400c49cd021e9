"""Python in wasm, as a core module and as a component: the system it sees, and its limits."""

import pytest

from kubesched._errors import PluginError
from kubesched_build.limits import MIB
from kubesched_host.limits import Limits
from kubesched_scheduler.cluster import Store
from support.guests import KINDS
from support.shim import LIMITS, node, pod, run, shared_plugin

WASM = ("component", "core")


def probe(kind, *names, limits=LIMITS):
    with shared_plugin("system:Probe", kind, limits) as plugin:
        return [plugin.call("filter", pod=pod(), node=name).reason for name in names]


@pytest.mark.parametrize("kind", WASM)
def test_sleep_sleeps_within_the_limit_and_the_outside_is_closed(kind):
    slept, outside, overslept = probe(kind, "sleep", "outside", "oversleep", limits=Limits())
    assert overslept.startswith("filter: would sleep for 3600 s, past the limit of 10 s")
    assert (slept, outside) == ("True", "(['PermissionError', 'FileNotFoundError'], 6, '')")


@pytest.mark.parametrize("kind", WASM)
@pytest.mark.parametrize("mistake", ["recursion through C", "deep JSON"])
def test_the_stack_is_deep_enough_for_a_recursion_error(kind, mistake):
    mistaken = pod(metadata={"annotations": {"mistake": mistake}})
    with shared_plugin("mistakes:Mistaken", kind, Limits(timeout=0)) as plugin:
        call = plugin.call("filter", pod=mistaken, node="n1")
    assert call.fault is None
    assert call.reason.startswith("RecursionError")


@pytest.mark.parametrize("kind", KINDS)
def test_an_endless_loop_ends_and_the_instance_is_replaced(kind):
    failed, calls = probe(kind, "spin", "calls", limits=Limits(timeout=1))
    assert "still running after 1 s; fix the loop, or raise --timeout" in failed
    assert ("system.py:" if kind == "native" else "last words\n") in failed
    assert calls == "1"


@pytest.mark.parametrize("kind", KINDS)
def test_runaway_memory_ends_and_the_next_call_works(kind):
    with shared_plugin("system:Probe", kind, Limits(memory=64 * MIB)) as plugin:
        failed, after = run(plugin, nodes=["hoard"]), run(plugin, nodes=["calls"])
    assert (failed.status.name, after.status.name) == ("Error", "Unschedulable")
    told = " ".join([failed.status.reason, *failed.warnings])
    assert "needs more than 64 MiB of memory; use less, or raise --memory-limit" in told
    assert plugin.replaced == 1


@pytest.mark.parametrize("kind", WASM)
def test_a_limit_below_the_snapshot_is_named(kind):
    with pytest.raises(PluginError, match="failed to start: needs more than 1 MiB of memory"):
        probe(kind, limits=Limits(memory=MIB))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("severity", [0, 3])
def test_raw_scores_beyond_int32_are_reported_and_stay_out_of_the_log(kind, severity):
    raw = {"small": 8 * 2**30, "large": 32 * 2**30}
    nodes = Store(node(name, {"bytes": str(size)}) for name, size in raw.items())
    with shared_plugin("system:Memory", kind, explain=True, severity=severity) as plugin:
        cycle = run(plugin, nodes=nodes)
    assert cycle.raw_scores == {"shared": raw}
    assert cycle.scores == {"shared": {"small": 25, "large": 100}}
    assert cycle.lines_logged == 0
