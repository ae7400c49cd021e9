"""What a plugin's answers become, and which state its scoring sees."""

from dataclasses import replace

import pytest

from kubesched import PreFilterResult, Status, klog
from kubesched_extender.plugin_process import served_cycle, stages
from kubesched_host.limits import Limits
from kubesched_scheduler.plugins import Plugin, open_guest
from support import examples, guests, shim
from support.extender import node, passed, pod, scores

NODES = ["n1", "n2", "n3"]


def test_each_kind_of_rejection_has_its_own_map(serve):
    answers = {
        "n2": Status.unschedulable("full"),
        "n3": Status.unschedulable_and_unresolvable("tainted"),
    }
    result = serve(filter=lambda s, p, info: answers.get(info.name)).filter(pod(), NODES)
    assert result == {
        "Nodes": None,
        "NodeNames": ["n1"],
        "FailedNodes": {"n2": "full"},
        "FailedAndUnresolvableNodes": {"n3": "tainted"},
        "Error": "",
    }


@pytest.mark.parametrize(
    ("answer", "passing", "failed", "unresolvable"),
    [
        (None, [], dict.fromkeys(NODES, "filtered"), {}),
        (Status.skip(), NODES, {}, {}),
        (Status.unschedulable("later"), [], dict.fromkeys(NODES, "later"), {}),
        (Status.unschedulable_and_unresolvable("never"), [], {}, dict.fromkeys(NODES, "never")),
        (
            PreFilterResult(["n1", "n2", "elsewhere"]),
            [],
            {"n1": "filtered", "n2": "filtered"},
            {"n3": "node(s) didn't satisfy plugin(s) [p]"},
        ),
    ],
)
def test_pre_filter(serve, answer, passing, failed, unresolvable):
    client = serve(pre_filter=lambda *_: answer, filter=lambda *_: Status.unschedulable("filtered"))
    result = client.filter(pod(), NODES)
    assert passed(result) == passing
    assert (result["FailedNodes"], result["FailedAndUnresolvableNodes"]) == (failed, unresolvable)


def test_a_plugin_without_the_hook_changes_nothing(serve):
    assert passed(serve(score=lambda *_: 50).filter(pod(), NODES)) == NODES


def test_scores_are_normalized_and_then_rounded_to_tenths(serve):
    def halve(state, pod, scores):
        scores.update({name: score // 2 for name, score in scores.items()})

    client = serve(score=lambda s, p, info: 2 * int(info.name), normalize_score=halve)
    expected = {"0": 0, "4": 0, "5": 1, "14": 1, "25": 3, "94": 9, "95": 10, "100": 10}
    assert scores(client.prioritize(pod(), list(expected))) == expected


@pytest.mark.parametrize(
    "skipping",
    [{"pre_score": lambda *_: Status.skip()}, {"pre_filter": lambda *_: Status.unschedulable()}],
)
def test_a_pod_that_is_not_scored_gets_zeros(serve, skipping):
    client = serve(score=lambda *_: 100, **skipping)
    assert scores(client.prioritize(pod(), NODES)) == dict.fromkeys(NODES, 0)


@pytest.fixture
def ledger(serve):
    """Each hook adds to the state. PreScore shows it in `seen`, and n3 is rejected."""

    def pre_filter(state, pod):
        state.setdefault("trail", []).append(pod.metadata.name)

    def filter(state, pod, info):
        state["trail"].append(info.name)
        return Status.unschedulable() if info.name == "n3" else None

    def pre_score(state, pod, nodes):
        client.seen = " ".join(state["trail"])
        client.listed = len(client.plugin.handles[-1].nodes)
        state["trail"].append("scored")

    client = serve(pre_filter=pre_filter, filter=filter, pre_score=pre_score, score=lambda *_: 70)
    return client


def test_prioritize_goes_on_from_filter(ledger):
    ledger.filter(pod("a"), NODES)
    assert scores(ledger.prioritize(pod("a"), ["n1", "n2"])) == {"n1": 7, "n2": 7}
    assert (ledger.seen, ledger.listed, ledger.last.replayed) == ("a n1 n2 n3", 3, False)


def test_interleaved_pods_each_get_their_own_state_with_the_rejected_nodes(ledger):
    ledger.filter(pod("a"), NODES)
    ledger.filter(pod("b"), ["n3", "n2"])
    ledger.prioritize(pod("a"), ["n1", "n2"])
    assert (ledger.seen, ledger.listed, ledger.last.replayed) == ("a n1 n2 n3", 3, True)
    ledger.prioritize(pod("b"), ["n2"])
    assert ledger.seen == "b n3 n2"


def test_a_retry_starts_a_new_cycle(ledger):
    ledger.filter(pod("a"), ["n3"])
    ledger.filter(pod("a"), ["n1", "n2"])
    for _ in range(2):
        ledger.prioritize(pod("a"), ["n1", "n2"])
        assert ledger.seen == "a n1 n2"


def test_prioritize_alone_filters_first_and_scores_the_nodes_that_pass(ledger):
    assert scores(ledger.prioritize(pod("a"), NODES)) == {"n1": 7, "n2": 7, "n3": 0}
    assert ledger.seen == "a n1 n2 n3"


def test_a_cycle_scores_the_node_that_it_filtered_and_the_next_cycle_sees_a_change(serve):
    def score(state, pod, info):
        return int(info.node.metadata.labels["x"])

    client = serve(filter=lambda s, p, info: score(s, p, info) and None, score=score)
    client.filter(pod(), [node("n1", x="10")])
    changed = [node("n1", "2", x="90")]
    assert scores(client.prioritize(pod(), changed)) == {"n1": 1}
    client.filter(pod(), changed)
    assert scores(client.prioritize(pod(), changed)) == {"n1": 9}


def test_only_recent_pods_are_remembered(ledger):
    for number in range(stages.REMEMBERED_PODS + 1):
        ledger.filter(pod(f"p{number}"), NODES)
    ledger.prioritize(pod("p0"), ["n1"])
    assert ledger.seen == "p0 n1"
    ledger.prioritize(pod("p1"), ["n1"])
    assert ledger.seen == "p1 n1 n2 n3"


@pytest.mark.parametrize(
    ("hook", "verb", "status"),
    [
        ("pre_filter", "filter", 200),
        ("filter", "filter", 200),
        ("filter", "prioritize", 500),
        ("pre_score", "prioritize", 500),
        ("score", "prioritize", 500),
    ],
)
def test_an_exception_fails_only_its_request(serve, capfd, hook, verb, status):
    def fragile(state, pod, *_):
        assert pod.metadata.name != "bad", "no such thing"
        return 10 if hook == "score" else None

    client = serve(**{"score": lambda *_: 10, hook: fragile})
    assert "AssertionError: no such thing" in getattr(client, verb)(pod("bad"), NODES)["Error"]
    assert (client.status, client.last.outcome) == (status, "plugin_error")
    assert 'error "plugin failed"' in capfd.readouterr().err
    assert passed(client.filter(pod(), NODES)) == NODES
    assert scores(client.prioritize(pod(), NODES)) == dict.fromkeys(NODES, 1)


def test_a_score_out_of_range_is_an_error(serve):
    assert "101" in serve(score=lambda *_: 101).prioritize(pod(), NODES)["Error"]


def test_the_timeout_covers_all_hooks_of_a_request(serve, monkeypatch):
    now = [0.0]

    def slow(*_):
        now[0] += 0.4 * Limits.timeout

    client = serve(filter=slow, score=lambda *_: slow() or 10)
    for module in (served_cycle, stages):
        monkeypatch.setattr(module, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    assert "raise --timeout" in client.filter(pod(), NODES)["Error"]
    assert client.last.outcome == "timeout"
    assert passed(client.filter(pod(), NODES[:2])) == NODES[:2]
    assert scores(client.prioritize(pod(), NODES[:2])) == {"n1": 1, "n2": 1}


@pytest.mark.parametrize("kind", guests.KINDS[::2])
def test_an_endless_hook_fails_only_its_request(serve, kind):
    plugin = shim.shared_plugin("system:Probe", kind, Limits(timeout=1))
    plugin.guest = replace(plugin.guest, implemented=["filter"])  # The shared guest names no hook.
    client = serve(plugin)
    assert "still running after 1 s" in client.filter(pod(), ["spin"])["Error"]
    assert client.filter(pod(), ["calls"])["FailedNodes"] == {"calls": "1"}


def test_a_trap_fails_only_its_request(serve):
    first_call_of_an_instance = """
        (global $used (mut i32) (i32.const 0))
        (func (export "filter") (result i32)
          (if (global.get $used) (then unreachable))
          (global.set $used (i32.const 1)) (i32.const 0))"""
    client = serve(shim.wat_plugin(first_call_of_an_instance))
    assert "unreachable" in client.filter(pod(), NODES)["Error"]
    assert passed(client.filter(pod(), ["n1"])) == ["n1"]


def test_log_lines_and_events_reach_the_log(serve, capfd):
    client = serve(Plugin(open_guest(examples.FOLDER / "nodenumber")))
    assert scores(client.prioritize(pod("web-2"), NODES)) == {"n1": 0, "n2": 1, "n3": 0}
    log = capfd.readouterr().err
    assert log.count('info "execute Score on NodeNumber plugin" pod=shop/web-2\n') == 3
    assert 'info "event" regarding=shop/web-2 type=Normal reason="match lastNumber"' in log


def test_text_in_the_log_stays_on_its_line(serve, capfd):
    serve(pre_filter=lambda *_: klog.info("a\nb\x1b[2J", **{"k\n": "\u2028"})).filter(pod(), NODES)
    (line,) = capfd.readouterr().err.splitlines()
    assert line.endswith(r' info "a\nb\u001b[2J" "k\n"="\u2028"')
