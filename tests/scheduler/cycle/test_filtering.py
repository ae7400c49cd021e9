import pytest

from kubesched import PostFilterResult, PreFilterResult, Status
from kubesched_scheduler.cycle import Cycle, Profile, change_pods, filter_nodes
from support.shim import answers, called, cluster, plugin, pod, run, wat_plugin


def only(*names):
    return lambda state, pod, node_info: (
        None if node_info.name in names else Status.unschedulable("not listed")
    )


def picking(name, *names):
    return plugin(name, pre_filter=lambda *_: PreFilterResult(names), filter=lambda *_: None)


def test_no_nodes():
    status = run(plugin(filter=only()), nodes=()).status
    assert status[:2] == (3, "no nodes available to schedule pods")


def test_the_only_feasible_node_wins_unscored():
    cycle = run(plugin(filter=only("n2"), pre_score=lambda *_: None, score=lambda *_: 50))
    assert (cycle.node, cycle.scores) == ("n2", {})
    assert called(cycle, "prescore", "score") == []


def test_the_first_plugin_to_refuse_a_node_ends_its_turn():
    cycle = run(plugin("a", filter=only("n1")), plugin("b", filter=only()), nodes=("n1", "n2"))
    assert called(cycle, "filter") == ["a.filter(n1)", "b.filter(n1)", "a.filter(n2)"]
    assert {name: verdict.plugin for name, verdict in cycle.refused.items()} == {
        "n1": "b",
        "n2": "a",
    }
    assert cycle.status[:2] == (2, "0/2 nodes are available: 2 not listed.")
    assert cycle.failures == []


def test_skip_at_pre_filter_skips_filter_and_the_extensions_but_not_score():
    names = '(import "k8s.io/scheduler" "result.node_names" (func $names (param i32 i32)))'
    skip = r"""(data (i32.const 0) "n3\00")
      (func (export "prefilter") (result i32)
        (call $names (i32.const 0) (i32.const 3)) i32.const 5)"""
    with wat_plugin(names, skip, answers(filter=2, addpod=1, removepod=1, score=7 << 32)) as guest:
        cycle = run(guest)
        change_pods(cycle, "addpod", pod("other"), "n1")
        change_pods(cycle, "removepod", pod("other"), "n1")
    assert cycle.calls[0].node_names == ["n3"]
    assert called(cycle, "filter", "addpod", "removepod") == []
    assert cycle.scores == {"wat": {"n1": 7, "n2": 7, "n3": 7}}


@pytest.mark.parametrize(("code", "name"), [(5, "Skip"), (4, "Wait"), (-3, "Code(-3)")])
def test_an_illegal_code_from_filter_is_an_error(code, name):
    with wat_plugin(answers(filter=code)) as guest:
        cycle = run(guest)
    assert cycle.status == (1, f'running "wat" filter plugin: filter cannot answer {name}', "wat")
    assert list(cycle.refused) == ["n1"]
    assert cycle.failures == [cycle.status.reason]


def test_skip_from_a_python_filter_is_an_error():
    assert run(plugin(filter=lambda *_: Status.skip())).status.name == "Error"


def test_an_exception_fails_one_pod_and_not_the_next():
    def filter_(state, pod, node_info):
        return {"good": None}[pod.metadata.name]

    bad, good = run(plugin(filter=filter_), pods=[pod("bad"), pod("good")])
    assert (bad.status.name, bad.node, good.node) == ("Error", None, "n1")
    assert "KeyError" in bad.status.reason


def test_an_empty_set_of_names_differs_from_none():
    assert run(picking("p")).feasible == []
    assert run(plugin(pre_filter=lambda *_: None)).feasible == ["n1", "n2", "n3"]


def test_names_are_intersected():
    cycle = run(picking("b", "n3", "n2", "gone"), picking("a", "n1", "n2", "gone"))
    assert called(cycle, "filter") == ["b.filter(n2)", "a.filter(n2)"]
    assert cycle.refused["n1"][:2] == (3, "node(s) didn't satisfy plugin(s) [a b]")
    assert run(picking("a", "n1"), picking("b", "n2")).status.reason == (
        "0/3 nodes are available: node(s) didn't satisfy plugin(s) [a b] simultaneously."
    )


@pytest.mark.parametrize(
    ("status", "pre_filters"),
    [(Status.unschedulable("no"), 2), (Status.unschedulable_and_unresolvable("no"), 1)],
)
def test_a_rejection_at_pre_filter(status, pre_filters):
    cycle = run(plugin("a", pre_filter=lambda *_: status), plugin("b", filter=only()))
    assert len(called(cycle, "prefilter")) == pre_filters
    assert called(cycle, "filter", "postfilter") == ["b.postfilter"]
    assert cycle.status.reason == "0/3 nodes are available: no."


def test_post_filter_sees_only_the_nodes_that_filter_refused():
    seen = {}

    def post_filter(state, pod, codes):
        seen.update(codes)
        return Status.unschedulable("cannot help")

    cycle = run(picking("a", "n1"), plugin(filter=only(), post_filter=post_filter))
    assert seen == {"n1": 2}
    assert cycle.status.reason == (
        "0/3 nodes are available: 1 not listed, 2 node(s) didn't satisfy plugin(s) [a]. cannot help"
    )


@pytest.mark.parametrize(
    ("answer", "chain_goes_on", "nominated", "failed"),
    [
        (PostFilterResult("n2"), False, "n2", False),
        (PostFilterResult("n2", status=Status.unschedulable()), True, "n2", False),
        (Status.unschedulable_and_unresolvable(), False, None, False),
        (Status.error("broken"), False, None, True),
    ],
)
def test_post_filter_never_places_the_pod(answer, chain_goes_on, nominated, failed):
    first = plugin("a", filter=only(), post_filter=lambda *_: answer)
    cycle = run(first, plugin("b", filter=only()))
    assert (cycle.status.name, cycle.node, cycle.nominated_node) == (
        "Unschedulable",
        None,
        nominated,
    )
    assert ("b.postfilter" in called(cycle, "postfilter")) == chain_goes_on
    assert bool(cycle.failures) == failed


@pytest.mark.parametrize(("fits", "tried"), [(("n1", "n3"), 1), (("n1",), 4)])
def test_the_nominated_node_is_tried_first(fits, tried):
    [cycle] = run(plugin(filter=only(*fits)), pods=[pod(status={"nominatedNodeName": "n3"})])
    assert (cycle.node, len(called(cycle, "filter"))) == (fits[-1], tried)


@pytest.mark.parametrize(("priority", "added"), [(0, ["p.addpod(n2)"]), (1, [])])
def test_a_nominated_pod_counts_against_pods_of_no_higher_priority(priority, added):
    guest = plugin(
        pre_filter=lambda *_: None,
        add_pod=lambda *_: None,
        filter=lambda state, pod, _: Status.unschedulable() if pod.metadata.name == "a" else None,
        post_filter=lambda *_: PostFilterResult("n2"),
    )
    _, second = run(guest, pods=[pod("a"), pod("b", priority=priority)])
    assert called(second, "addpod") == added
    assert called(second, "filter").count("p.filter(n2)") == 1 + len(added)


def test_the_filtering_phase_runs_alone():
    cycle = Cycle(Profile.of(plugin(filter=only("n3", "n1"))), cluster("n1", "n2", "n3"), pod())
    assert filter_nodes(cycle) == ["n1", "n3"]
    assert (cycle.node, cycle.calls) == (None, [])


@pytest.mark.parametrize(
    ("skipped", "reason", "node"),
    [
        (pod(nodeName="n9"), "already on node n9", "n9"),
        (pod(status={"phase": "Failed"}), "finished (Failed)", None),
        (pod(metadata={"deletionTimestamp": "2024-01-01T00:00:00Z"}), "being deleted", None),
    ],
)
def test_pods_that_the_scheduler_leaves_alone(skipped, reason, node):
    [cycle] = run(plugin(filter=only()), pods=[skipped])
    assert (cycle.status[:2], cycle.node, cycle.calls) == ((5, reason), node, [])


def test_a_rescheduled_pod_has_no_node_during_filter():
    guest = plugin(
        filter=lambda state, pod, _: Status.error("bound") if pod.spec.node_name else None
    )
    [cycle] = run(guest, pods=[pod(nodeName="n9")], reschedule=True)
    assert cycle.node == "n1"
