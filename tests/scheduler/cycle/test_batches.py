"""An untraced cycle calls `filter` and `score` in batches, with the same outcome."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubesched import Status, klog
from kubesched_host.limits import Limits
from kubesched_scheduler.cycle import Cycle, Profile, filter_nodes
from kubesched_scheduler.plugins import Plugin, native_guest
from kubesched_scheduler.scheduling import schedule
from support.shim import answers, cluster, plugin, pod, wat_plugin

NODES = "n0", "n1", "n2", "n3"
FILTERS = {
    "pass": lambda: None,
    "log": lambda: klog.info("seen"),
    "refuse": lambda: Status.unschedulable("no"),
    "refuse silently": lambda: Status.unschedulable_and_unresolvable(""),
    "wait": lambda: Status(4, "illegal here"),
    "raise": lambda: 1 / 0,
}
SCORES = {"low": lambda: 1, "high": lambda: 100, "negative": lambda: -1, **FILTERS}


def by_node(table, likely):
    names = st.sampled_from([*[likely] * 12, *table])
    return st.lists(names, min_size=len(NODES), max_size=len(NODES))


def outcome(plugins, trace):
    (cycle,) = schedule(Profile.of(*plugins), cluster(*NODES), [pod()], trace=trace)
    return cycle.status, cycle.feasible, cycle.node, cycle.scores


@given(
    st.lists(st.tuples(by_node(FILTERS, "pass"), by_node(SCORES, "low")), min_size=1, max_size=2)
)
def test_source_plugins(scripts):
    def started(name, filters, scores):
        return plugin(
            name,
            filter=lambda _s, _p, node: FILTERS[filters[int(node.name[1])]](),
            score=lambda _s, _p, node: SCORES[scores[int(node.name[1])]](),
        )

    plugins = [started(name, *script) for name, script in zip("ab", scripts, strict=False)]
    assert outcome(plugins, trace=False) == outcome(plugins, trace=True)


@pytest.mark.parametrize(("code", "score"), [(0, 7 << 32), (0, -1 << 32), (0, 2), (2, 0), (-1, 0)])
def test_wasm_plugins(code, score):
    with wat_plugin(answers(filter=code, score=score)) as started:
        assert outcome([started], trace=False) == outcome([started], trace=True)


def test_each_log_line_is_heard_with_its_node():
    heard = []
    talker = plugin(filter=lambda _s, _p, node: print("hi") if node.name in ("n1", "n3") else None)
    filter_nodes(Cycle(Profile.of(talker), cluster(*NODES), pod(), listener=heard.append))
    assert [(call.node, len(call.logs)) for call in heard if call.logs] == [("n1", 1), ("n3", 1)]


def test_the_time_limit_is_each_nodes_and_names_the_one_that_passed_it():
    def slow_on_the_last(_state, _pod, node):
        while node.name == "n3":
            pass

    guest = native_guest(plugin(filter=slow_on_the_last).guest.plugin, "p", limits=Limits(0.2))
    started = Plugin(guest)
    (cycle,) = schedule(Profile.of(started), cluster(*NODES), [pod()])
    assert "still running after 0.2 s" in cycle.rejections["n3"].reason
    assert (cycle.feasible, started.replaced) == (["n0", "n1", "n2"], 1)
