from datetime import timedelta

import pytest
from hypothesis import strategies as st

from kubesched import Code
from kubesched.testing import (
    Cluster,
    Harness,
    PluginFailure,
    check_contract,
    make_node,
    make_pod,
    strategies,
)

SOURCE = """
from kubesched import *
from datetime import timedelta

class Plugin({}):
    watches = [Pod]

    def __init__(self, config, handle):
        self.handle = handle

    {}
"""
WAITING = """
    def permit(self, state, pod, node_name):
        if pod.metadata.name == "a":
            return Status.wait(timedelta(seconds=10))
        for uid in self.handle.waiting_pods:
            self.handle.allow_waiting_pod(uid)

    def pre_bind(self, state, pod, node_name):
        pass
"""


@pytest.fixture
def written(tmp_path):
    def write(bases, body):
        (tmp_path / "plugin.py").write_text(SOURCE.format(bases, body.strip()), encoding="utf-8")
        return Harness(tmp_path)

    return write


@pytest.mark.parametrize(
    ("victims", "words"),
    [
        ("node_info.pods", r"(?s)evict each other for ever.*kubesched simulate"),
        ("[pod]", r"(?s)which is not on node.*--preempt"),
    ],
)
def test_the_contract_finds_a_wrong_rule_of_eviction(written, victims, words):
    body = f"def evictable(self, state, pod, node_info): return {victims}"
    node, old = make_node(), make_pod("old", node="node")
    contended = strategies.Cluster(nodes=[node], pods=[make_pod("new")], existing=[old], objects=[])
    with pytest.raises(PluginFailure, match=words):
        check_contract(written("PreemptionPlugin", body), st.just(contended))


def test_a_scheduled_pod_allows_one_that_the_test_left_waiting(written):
    node, a = make_node(), make_pod("a")
    with written("PermitPlugin, PreBindPlugin", WAITING).start([node]) as session:
        assert session.permit(a, node).status.code == Code.WAIT
        assert session.schedule(make_pod("b")).node
        assert session.pre_bind(a, node).status.code == Code.SUCCESS


def test_a_wait_at_permit_holds_room_until_it_runs_out_or_a_higher_pod_needs_it(written):
    def asking(name, priority=0):
        return make_pod(name, requests={"cpu": 1}, spec={"priority": priority})

    with Cluster(written("PermitPlugin, PreBindPlugin", WAITING)) as cluster:
        cluster.add(make_node("n", allocatable={"cpu": 1}), asking("a"), asking("b"))
        cluster.advance(timedelta(seconds=9))
        assert cluster.settle() == {"a": None, "b": None}
        assert cluster.reason("a").startswith("waiting at Permit")
        cluster.advance(timedelta(seconds=1))
        assert cluster.settle() == {"a": None, "b": "n"}
        cluster.delete("b")
        cluster.settle()
        cluster.add(asking("high", 1))
        assert (cluster.settle(), cluster.evicted) == ({"a": None, "high": "n"}, [])


def test_a_plugin_that_needs_only_unreserve_has_no_reserve(written):
    plugin = written("ReservePlugin", "def unreserve(self, state, pod, node_name): klog.info('x')")
    assert [line.message for line in plugin.unreserve(make_pod(), make_node()).logs] == ["x"]


@pytest.mark.parametrize(
    ("bases", "body", "words"),
    [
        ("PreemptionPlugin", "watches = []", r"Give the class the line `watches = \[Pod\]`"),
        ("PreemptionPlugin", "def evictible(self, state, pod, node_info): 0", "Rename evictible"),
    ],
)
def test_a_mistake_in_the_class_is_refused_with_its_fix(written, bases, body, words):
    with pytest.raises(PluginFailure, match=words):
        written(bases, body)


def test_a_released_plugin_may_have_a_helper_named_like_a_planning_hook(written):
    body = "def pre_filter(self, state, pod): self.group(pod)\n    def group(self, pod): pass"
    assert written("PreFilterPlugin", body).schedule(make_pod(), [make_node()]).node


def test_the_kit_says_that_serve_never_calls_bind(written):
    plugin = written("BindPlugin", "def bind(self, state, pod, node_name): return Status.skip()")
    with pytest.warns(UserWarning, match="never calls bind"):
        plugin.schedule(make_pod(), [make_node()])
