"""A hook always ends under wazero, and a spoilt instance heals."""

import re

import pytest

from kubesched import Code
from kubesched_build.limits import MIB
from support import guests, stage
from support.wazero import GoHostError

pytestmark = pytest.mark.go

BUDGET, MEMORY = 0.2, 64 * MIB
NAMES = [f"n{digit}" for digit in range(10)]
RESTARTED = "plugin restarted from its snapshot"


@pytest.fixture
def start(go):
    path, loaded = guests.built(budget=BUDGET, memory_limit=MEMORY).core, []

    def start(name="Filter", config=""):
        shared = guests.shared(f"runaway:{name}", "native")
        loaded.append(go.load(path, shared.config(config), exports=shared.exports))
        return loaded[-1]

    yield start
    for plugin in loaded:
        plugin.close()


def pod(runaway="", name=None, **annotations):
    manifest = stage.pod(name or "web", {"runaway": runaway, **annotations})
    manifest["metadata"]["uid"] = name or runaway or "good"
    return manifest


def cycle(plugin, pod, nodes=("n1",)):
    filters = ({"hook": "filter", "pod": pod, "node": node} for node in nodes)
    return plugin.calls([{"hook": "prefilter", "pod": pod}, *filters])


def lines(result):
    return {
        line["message"]: dict(zip(line["pairs"][::2], line["pairs"][1::2], strict=True))
        for line in result.logs
    }


def ticks(results):
    """Return the work done, in the budget's milliseconds: each one asks the host for `severity`."""
    return sum(result.imports.get("severity", 0) for result in results)


@pytest.mark.parametrize(
    ("runaway", "function"),
    [
        *((name, name) for name in ("loop", "regex", "power", "copies", "clock")),
        ("catch_exception", "loop"),
        ("catch_and_return", "loop"),
    ],
)
def test_a_hook_is_interrupted_and_the_instance_goes_on(start, runaway, function):
    plugin = start()
    _, stopped = cycle(plugin, pod(runaway))
    assert (stopped.code, stopped.trap) == (Code.ERROR, "")
    assert stopped.reason.startswith("OverBudget: used up its budget of 0.2 s")
    assert re.search(rf"\(runaway.py:\d+ in {function}\)", stopped.reason)
    begun, filtered = cycle(plugin, pod())
    assert lines(begun) == {"cycle": {"number": "2"}}
    assert filtered.code == Code.SUCCESS


@pytest.mark.parametrize(
    ("runaway", "function"),
    [("loop_in_c", "loop_in_c"), ("catch_everything", "loop"), ("catch_twice", "loop")],
)
def test_a_hook_that_goes_on_is_trapped_and_the_instance_heals(start, runaway, function):
    plugin = start()
    _, stopped = cycle(plugin, pod(runaway))
    assert re.search(rf"OverBudget: .* \(runaway.py:\d+ in {function}\)", stopped.trap)
    begun, filtered = cycle(plugin, pod())
    assert begun.instance == stopped.instance
    assert lines(begun)[RESTARTED]["cause"] in stopped.trap
    assert lines(begun)["cycle"] == {"number": "1"}
    assert filtered.code == Code.SUCCESS


def test_a_full_instance_heals_and_has_its_room_again(start):
    plugin = start()
    for attempt in range(3):
        _, full = cycle(plugin, pod("leak", f"leak-{attempt}"))
        assert full.reason.startswith("MemoryError (runaway.py:")
        begun, filtered = cycle(plugin, pod(room=str(MEMORY // 2)))
        assert lines(begun)[RESTARTED] == {"cause": full.reason}
        assert filtered.reason == str(MEMORY // 2)


@pytest.mark.parametrize("runaway", ["loop", "loop_in_c"])
def test_the_constructor_has_a_budget(start, runaway):
    with pytest.raises(GoHostError, match=rf"OverBudget: .* \(runaway.py:\d+ in {runaway}\)"):
        start(config=runaway)


def test_each_call_has_a_budget_of_its_own(start):
    results = cycle(start(), pod("work"), NAMES)
    assert {result.code for result in results} == {Code.SUCCESS}
    assert ticks(results) > BUDGET * 1000


def test_so_has_each_score_that_runs_inside_prescore(start):
    plugin = start("Normalized")
    plugin.call("prefilter", pod("work"))
    result = plugin.call("prescore", pod("work"), nodes=NAMES)
    assert result.code == Code.SUCCESS
    assert ticks([result]) > BUDGET * 1000


@pytest.mark.parametrize("runaway", ["loop", "loop_in_c"])
def test_the_rest_of_a_stopped_cycle_does_no_work(start, runaway):
    _, _, *rest = cycle(start(), pod(runaway), NAMES)
    assert all(result.reason.startswith("OverBudget") for result in rest)
    assert ticks(rest) == 0


@pytest.mark.parametrize("runaway", ["loop", "regex", "loop_in_c"])
def test_a_bad_pods_retries_cost_little(start, runaway):
    plugin, retries = start(), []
    first = cycle(plugin, pod(runaway))
    for _ in range(34):
        assert cycle(plugin, pod())[-1].code == Code.SUCCESS
        retries += cycle(plugin, pod(runaway))
        assert retries[-1].code == Code.ERROR
    assert 0 < ticks(retries) < ticks(first)


def test_an_edited_pod_is_tried_at_once(start):
    plugin = start()
    for _ in range(2):
        cycle(plugin, pod("loop", "web"))
    assert cycle(plugin, pod("loop", "web"))[0].code == Code.ERROR
    assert cycle(plugin, pod("work", "web"))[-1].code == Code.SUCCESS


def test_another_instance_knows_a_bad_pod_by_its_status(start):
    bad = pod("loop")
    first = cycle(start(), bad)
    failed = {"type": "PodScheduled", "status": "False", "message": first[-1].reason}
    again = cycle(start(), bad | {"status": {"conditions": [failed]}})
    assert "stopped early" in again[-1].reason
    assert ticks(again) < ticks(first) / 10


def test_more_bad_pods_than_there_is_room_to_note(start):
    plugin, reason = start(), cycle(start(), pod("loop"))[-1].reason
    status = {"conditions": [{"type": "PodScheduled", "status": "False", "message": reason}]}
    for number in range(100):
        bad = pod("loop", f"{number:0>100}") | {"status": status}
        assert "stopped early" in cycle(plugin, bad)[-1].reason
    assert cycle(plugin, pod())[-1].code == Code.SUCCESS


def test_without_a_budget_nothing_is_counted(go):
    shared = guests.shared("runaway:Filter", "native")
    plugin = go.load(guests.built(budget=0).core, shared.config(), exports=shared.exports)
    results = cycle(plugin, pod("work"), NAMES)
    plugin.close()
    assert {result.code for result in results} == {Code.SUCCESS}
    assert ticks(results) <= 1  # The log asks once.
