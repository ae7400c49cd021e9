"""`keep_nodes`: its guarantees on any history, and the hosts that keep nothing."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from keeping_model import NAMES, Arrival, Plugin, Reusing, check

from kubesched_build.checks import MistakeError, plugin_class
from kubesched_scheduler.cluster import Store
from support import guests, shim

some_nodes = st.frozensets(st.sampled_from(NAMES))
arrivals = st.builds(
    Arrival,
    closed=some_nodes,
    full=some_nodes,
    unwanted=some_nodes,
    order=st.permutations(NAMES),
    choice=st.integers(0, len(NAMES) - 1),
    after_seconds=st.sampled_from([0, 0, 0, 1, 4, 5, 3600]),
    preemption_first=st.booleans(),
)


@settings(max_examples=200, derandomize=True)
@given(st.lists(arrivals, min_size=4, max_size=12))
def test_no_pod_is_misplaced_left_pending_or_evicted_because_of_an_old_node(history):
    check([Arrival(), *history])


@settings(max_examples=200, derandomize=True)
@given(st.lists(st.tuples(arrivals, some_nodes), min_size=4, max_size=12), st.booleans())
def test_nor_because_of_a_reused_result_even_if_the_key_is_wrong(history, nodes_change):
    unchanged = {} if nodes_change else {"closed": frozenset(), "after_seconds": 0}
    later = (each._replace(avoided=avoided, **unchanged) for each, avoided in history)
    check([Arrival(), *later], Reusing)


@pytest.mark.parametrize("kind", guests.KINDS[::2])
def test_under_run_the_kit_and_serve_every_node_is_fresh(kind):
    """All three start a plugin this way."""
    cluster = Store([shim.node("n1"), shim.node("n2")])
    created = {"creationTimestamp": "2026-01-05T10:00:00Z"}
    with shim.shared_plugin("keeping:Open", kind) as plugin:
        for number, labels in enumerate([None, None, None, {"closed": ""}, None]):
            cluster.put(shim.node("n2", labels))
            pods = [shim.pod(f"web-{number}", metadata=created)]
            (cycle,) = shim.run(plugin, nodes=cluster, pods=pods)
            assert (cycle.node, cycle.feasible) == ("n1", ["n1"] if labels else ["n1", "n2"])
        assert plugin.call("enqueue").cluster_events == [(1, 1)]


@pytest.mark.parametrize("age", [5, True, timedelta(0), timedelta(seconds=0.5), timedelta.max])
def test_an_age_that_makes_no_sense_is_refused(age):
    module = SimpleNamespace(Plugin=type("Plugin", (Plugin,), {"keep_nodes": age}))
    with pytest.raises(MistakeError, match=r"Plugin.keep_nodes is .*\n.*timedelta\(seconds=5\)"):
        plugin_class(module)
