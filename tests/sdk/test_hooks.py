import inspect
import re
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import kubesched
from kubesched._runtime import hooks as _hooks
from kubesched._runtime import results as _results
from kubesched._runtime.host import Host
from kubesched._runtime.runtime import Runtime
from kubesched_host.guests._core import RESULTS

WIT = (Path(__file__).parents[2] / "wit" / "world.wit").read_text(encoding="utf-8")
INTERFACES = list(dict.fromkeys(hook.interface for hook in _hooks.HOOKS.values()))
int32 = st.integers(-(2**31), 2**31 - 1)


def wit_functions(interface):
    body = re.search(rf"^interface {interface} {{(.*?)^}}", WIT, re.S | re.M)[1]
    found = re.findall(r"^  ([\w-]+): func\(.*?\)(?: -> (\S+))?;", body, re.M)
    return {name.replace("-", "_"): result for name, result in found}


def exports(*interfaces):
    return " ".join(_hooks.exports_for(type("Plugin", interfaces, {})))


def test_the_table_the_runtime_and_the_wit_world_agree():
    results = {None: "", "i32": "s32", "i64": "s64"}
    table = {name: results[hook.result] for name, hook in _hooks.ALL_HOOKS.items()}
    assert wit_functions("hooks") == {**table, "start": "option<string>"}
    public = {name for name in vars(Runtime) if name[0] != "_"}
    assert public - {"aside", "by_name", "node_info"} == wit_functions("hooks").keys()
    assert {name for name in vars(Host) if name[0] != "_"} == wit_functions("host").keys()


@pytest.mark.parametrize("hook", _hooks.ALL_HOOKS.values(), ids=_hooks.ALL_HOOKS)
def test_the_table_has_each_interfaces_signature(hook):
    signature = inspect.signature(getattr(hook.interface, hook.method))
    assert tuple(signature.parameters) == ("self", *hook.parameters)


def test_the_shims_own_table_agrees():
    assert {name: hook.result for name, hook in _hooks.ALL_HOOKS.items()} == RESULTS


def test_the_host_accepts_23_of_the_31_sets():
    sets = [each for size in range(1, 6) for each in combinations(_hooks.POINTS, size)]
    assert (len(sets), sum(map(_hooks.host_accepts, sets))) == (31, 23)


def test_only_the_needed_hooks_are_exported():
    assert exports(kubesched.PreFilterPlugin) == "prefilter"
    assert exports(kubesched.ScorePlugin) == "prefilter score"
    assert exports(kubesched.FilterPlugin) == "prefilter filter postfilter"
    assert exports(kubesched.ScorePlugin, kubesched.ScoreExtensions) == "prefilter prescore score"
    assert exports(kubesched.PermitPlugin) == "prefilter reserve unreserve permit bind postbind"


def test_every_set_of_interfaces_is_accepted_and_reachable():
    for size in range(1, len(INTERFACES) + 1):
        for interfaces in combinations(INTERFACES, size):
            plugin = type("Plugin", interfaces, {})
            found = set(_hooks.exports_for(plugin))
            assert _hooks.host_accepts(found)
            assert _hooks.implemented(plugin) - found <= {"normalizescore"}
            assert ("filter" in found) == ("postfilter" in found)
            assert "score" in found or "prescore" not in found
            assert {"permit", "unreserve", "postbind"} <= found or not {"prebind", "bind"} & found


@given(int32, int32)
@example(-(2**31), -(2**31))
@example(2**31 - 1, -1)
def test_packing_round_trips_over_int32(high, low):
    packed = _results.pack(high, low).to_bytes(8, "little", signed=True)
    halves = [int.from_bytes(half, "little", signed=True) for half in (packed[4:], packed[:4])]
    assert halves == [high, low]
