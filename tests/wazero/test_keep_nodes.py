"""`keep_nodes` on the real host's engine, at the largest size of cluster."""

import pytest

from support.stage import node, pod

pytestmark = pytest.mark.go


def test_5000_nodes_are_kept_and_more_cost_no_memory(go, load):
    plugin, web = load("keeping:Open"), pod("web")
    web["metadata"]["creationTimestamp"] = "2026-01-05T10:00:00Z"
    names = [f"n{number}" for number in range(7000)]
    padding = {"annotations": {"padding": "x" * 4000}}
    go.set_cluster(node(name) | {"metadata": {"name": name, **padding}} for name in names)

    def fetches(count):
        plugin.call("prefilter", web)
        results = plugin.calls({"hook": "filter", "pod": web, "node": n} for n in names[:count])
        assert {each.code for each in (*results, plugin.call("reserve", web, node="n0"))} == {0}
        return sum(each.imports.get("node", 0) for each in results)

    assert [fetches(count) for count in (1, 5001, 5001)] == [1, 5001, 1]
    memory = plugin.stats().memory
    assert fetches(7000) == 2000
    assert plugin.stats().memory == memory
    assert max(memory) < 48 * 10**6
