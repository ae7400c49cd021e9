import inspect
import subprocess
import sys
from datetime import timedelta

import pytest

from kubesched import Code, Status
from kubesched.testing import (
    Event,
    Harness,
    LogLine,
    Outcome,
    PluginFailure,
    Session,
    make_node,
    make_pod,
)
from support import examples

POD, NODES = make_pod("web"), [make_node("n1"), make_node("n2")]

EVERY_HOOK = """
class Plugin(
    PreFilterPlugin, PreFilterExtensions, FilterPlugin, PostFilterPlugin, ScorePlugin,
    ScoreExtensions, ReservePlugin, PermitPlugin, PreBindPlugin, BindPlugin, PostBindPlugin,
):
    def __init__(self, config, handle):
        self.handle, self.reserved = handle, 0

    def pre_filter(self, state, pod):
        state["name"] = pod.metadata.name
        return {"skip": Status.skip(), "refuse": Status.unschedulable("no")}.get(state["name"])

    def add_pod(self, state, pod, pod_to_add, node_info):
        print("add", pod_to_add.metadata.name, node_info.name)

    def remove_pod(self, state, pod, pod_to_remove, node_info):
        print("remove", pod_to_remove.metadata.name, node_info.name)

    def filter(self, state, pod, node_info):
        if "full" in node_info.node.metadata.labels:
            return Status.unschedulable(f"no room for {state['name']}")

    def post_filter(self, state, pod, codes):
        return PostFilterResult(min(codes, key=codes.get))

    def score(self, state, pod, node_info):
        return 1000 * int(node_info.name[-1])

    def normalize_score(self, state, pod, scores):
        highest = max(scores.values())
        scores.update({name: 100 * score // highest for name, score in scores.items()})

    def reserve(self, state, pod, node_name):
        self.reserved += 1
        klog.warning("reserved", count=self.reserved, node=node_name)

    def unreserve(self, state, pod, node_name):
        self.reserved -= 1
        print(self.reserved)

    def permit(self, state, pod, node_name):
        if uid := pod.metadata.annotations.get("reject"):
            print(self.handle.reject_waiting_pod(uid))
        if state["name"] == "wait":
            return Status.wait(timedelta(seconds=3))

    def pre_bind(self, state, pod, node_name):
        self.handle.record_event(pod, EventType.WARNING, "Why", "What", "100% sure")

    def bind(self, state, pod, node_name):
        return Status.skip()

    def post_bind(self, state, pod, node_name):
        print("bound", state["name"])
"""


@pytest.fixture
def plugin(harness, pytestconfig):
    return harness(EVERY_HOOK, wasm=pytestconfig.getoption("--wasm"))


def messages(call):
    return [line.message for line in call.logs]


def test_a_cycle_shows_all_that_the_host_saw(plugin):
    outcome = plugin.schedule(POD, [*NODES, make_node("n3", labels={"full": ""})])
    assert (outcome.node, outcome.status) == ("n2", Status.success())
    assert outcome.feasible == ["n1", "n2"]
    assert outcome.rejected == {"n3": Status.unschedulable("no room for web")}
    assert (outcome.raw_scores, outcome.scores) == ({"n1": 1000, "n2": 2000}, {"n1": 50, "n2": 100})
    assert outcome.events == [Event("Warning", "Why", "What", "100% sure", "web")]
    assert outcome.logs[0] == LogLine("warning", "reserved", {"count": "1", "node": "n2"})
    assert outcome.host_calls.count("node") == 3
    assert outcome.calls[-1].hook == "post_bind"


def test_an_unschedulable_pod_is_a_result(plugin):
    outcome = plugin.schedule(POD, [make_node("n1", labels={"full": ""})])
    assert (outcome.node, outcome.nominated_node) == (None, "n1")
    assert outcome.status.code == Code.UNSCHEDULABLE


def test_each_hook_runs_after_those_that_prepare_its_state(plugin):
    node, other = NODES[1], make_pod("other")
    assert plugin.filter(POD, make_node(labels={"full": ""})).status.reason == "no room for web"
    assert messages(plugin.add_pod(POD, other, node)) == ["add other n2"]
    assert messages(plugin.remove_pod(POD, other, node)) == ["remove other n2"]
    codes = {"n1": Code.UNSCHEDULABLE_AND_UNRESOLVABLE}
    assert plugin.post_filter(POD, NODES, codes).nominated_node == "n2"
    assert plugin.score(POD, node).score == 2000
    assert plugin.reserve(POD, node).logs[0].pairs == {"count": "1", "node": "n2"}
    assert messages(plugin.unreserve(POD, node)) == ["0"]
    assert plugin.permit(make_pod("wait"), node).status == Status.wait(timedelta(seconds=3))
    assert plugin.pre_bind(POD, node).events[0].reason == "Why"
    assert plugin.bind(POD, node).status == Status.skip()
    assert messages(plugin.post_bind(POD, node)) == ["bound web"]


def test_a_hook_that_the_scheduler_would_not_reach_is_not_called(plugin):
    full = make_node("n1", labels={"full": ""})
    skipped, refused = plugin.filter(make_pod("skip"), full), plugin.score(POD, full)
    assert (skipped.hook, skipped.status) == ("pre_filter", Status.skip())
    assert (refused.hook, refused.score) == ("filter", None)
    assert plugin.score(make_pod("skip"), full).score == 1000
    assert plugin.post_filter(make_pod("refuse"), [full]).hook == "post_filter"


def test_a_node_that_pre_filter_left_out_is_refused_as_in_a_whole_cycle(harness):
    plugin = harness("""
        class Plugin(PreFilterPlugin, FilterPlugin, ScorePlugin):
            def pre_filter(self, state, pod):
                return PreFilterResult(["n1"])
            def filter(self, state, pod, node_info):
                return None
            def score(self, state, pod, node_info):
                return 7
    """)
    refusal = plugin.schedule(POD, NODES).rejected["n2"]
    assert refusal.code == Code.UNSCHEDULABLE_AND_UNRESOLVABLE
    for call in (plugin.filter(POD, NODES[1]), plugin.score(POD, NODES[1])):
        assert (call.hook, call.status) == ("pre_filter", refusal)
    with plugin.start() as session:
        assert [session.score(POD, node).score for node in NODES] == [7, None]


@pytest.mark.parametrize("cls", [Harness, Session, Outcome])
def test_every_public_method_has_a_docstring(cls):
    members = [member for name, member in inspect.getmembers(cls) if not name.startswith("_")]
    assert members
    assert [member for member in members if not member.__doc__] == []


def test_calls_start_afresh_unless_they_share_a_session(plugin):
    first, second, node = make_pod("first"), make_pod("second"), NODES[0]
    assert [plugin.reserve(pod, node).logs[0].pairs["count"] for pod in (first, second)] == [
        "1"
    ] * 2
    with plugin.start() as session:
        session.reserve(first, node)
        session.reserve(second, node)
        assert messages(session.unreserve(first, node)) == ["1"]
    cycle = ["pre_filter", "filter", "reserve"]
    assert [call.hook for call in session.calls] == ["__init__", *cycle, *cycle, "unreserve"]


def test_a_session_never_shows_a_stale_pod_or_node(plugin):
    full = make_node("n1", labels={"full": ""})
    with plugin.start() as session:
        assert session.filter(POD, NODES[0]).status == Status.success()
        assert session.filter(POD, full).status.reason == "no room for web"
        assert session.filter(make_pod("db"), full).status.reason == "no room for db"
        assert [session.score(POD, node).score for node in NODES * 2] == [1000, 2000] * 2


def test_a_later_pod_finds_a_waiting_one(plugin):
    waiting = make_pod("wait")
    rival = make_pod(annotations={"reject": waiting.metadata.uid})
    assert "removed" in plugin.schedule_all([waiting, rival], NODES)[0].status.reason
    with plugin.start() as session:
        session.permit(waiting, NODES[0])
        assert messages(session.permit(rival, NODES[0])) == ["True"]


@pytest.mark.parametrize("run", [Harness.filter, lambda h, pod, node: h.schedule(pod, [node])])
def test_an_exception_ends_in_the_plugins_own_frame(harness, run):
    plugin = harness("""
        class Plugin(FilterPlugin):
            def filter(self, state, pod, node_info):
                return state["missing"]
    """)
    with pytest.raises(PluginFailure, match="KeyError: 'missing'") as caught:
        run(plugin, POD, NODES[0])
    assert 'state["missing"]' in str(caught.traceback[-1].statement)


@pytest.mark.parametrize("normalizes", ["", "ScoreExtensions"])
def test_a_returned_error_is_a_status(harness, normalizes):
    normalize = "def normalize_score(self, state, pod, scores): pass" if normalizes else ""
    plugin = harness(f"""
        class Plugin(ScorePlugin, {normalizes}):
            def score(self, state, pod, node_info):
                return Status.error("out of ideas")
            {normalize}
    """)
    for status in (plugin.schedule(POD, NODES).status, plugin.score(POD, NODES[0]).status):
        assert status.code == Code.ERROR
        assert "out of ideas" in status.reason


def test_a_plugin_that_does_not_load_says_where(harness):
    with pytest.raises(PluginFailure, match=r"plugin\.py:4: .*no filter method"):
        harness("class Plugin(FilterPlugin): pass")


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda h: h.score(POD, NODES[0]), TypeError, "does not inherit ScorePlugin"),
        (lambda h: h.filter(NODES[0], POD), TypeError, "expected a Pod from make_pod"),
        (lambda h: h.schedule(POD, NODES[0]), TypeError, "a list of nodes"),
        (lambda h: h.schedule(POD, NODES * 2), ValueError, "2 nodes are named 'n1'"),
        (lambda h: h.with_config(b"{}"), TypeError, "text or a dict"),
    ],
)
def test_a_mistake_in_the_test_is_refused(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(Harness(examples.FOLDER / "zone"))


@pytest.mark.slow
def test_the_cases_of_every_hook_pass_in_wasm_too():
    command = [sys.executable, "-m", "pytest", "--wasm", "-m", "not slow", __file__]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
