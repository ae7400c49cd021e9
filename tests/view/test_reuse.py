"""`handle.reuse_scores` and `reuse_results`, from source, as a component and as a core module."""

from pathlib import Path
from textwrap import dedent

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubesched.testing import Harness, PluginFailure, check_contract, make_node, make_pod
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.cycle import (
    Cycle,
    CycleFailed,
    Profile,
    change_pods,
    filter_nodes,
    reach,
    score_nodes,
)
from kubesched_scheduler.plugins import Plugin, open_guest
from support.shim import node, pod
from support.watching import FORMS, config_map, guest_in

REUSING = Path(__file__).parents[1] / "plugins" / "reusing.py"
RESULTS = REUSING.with_name("reusing_results.py")


@pytest.fixture(scope="module", params=FORMS)
def guest(request):
    return guest_in(request.param, REUSING)


@pytest.fixture
def plugin(guest):
    with Plugin(guest) as started:
        yield started


@pytest.fixture
def cluster():
    return Store(map(node, "abc"))


def new(size=1, name="new", **annotations):
    annotations = {"size": str(size), "key": str(size), **annotations}
    return pod(name, metadata={"annotations": annotations})


def bonus(amount):
    return ApiObject.plain(config_map("bonus", amount=str(amount)))


def scored(plugin, cluster, the_pod, names=None, trace=False):
    """Return the scores, and the nodes for which `score` ran."""
    asked = []

    def hear(call):
        asked.extend(line.message for line in call.logs)

    cycle = Cycle(Profile.of(plugin), cluster, the_pod, trace=trace, listener=hear)
    return score_nodes(cycle, filter_nodes(cycle, names)), "".join(asked)


def test_only_a_node_that_changed_is_scored_again(plugin, cluster):
    assert scored(plugin, cluster, new()) == ({"a": 1, "b": 1, "c": 1}, "abc")
    assert scored(plugin, cluster, new(name="twin")) == ({"a": 1, "b": 1, "c": 1}, "")
    cluster.put(pod("neighbour").on_node("b"))
    cluster.put(node("c", {"one": "label"}))
    cluster.put(node("d"))
    assert scored(plugin, cluster, new()) == ({"a": 1, "b": 11, "c": 6, "d": 1}, "bcd")


def test_each_key_has_its_own_scores_and_a_pod_without_one_has_none(plugin, cluster):
    sizes = [new(1), new(2), new(1), new(2), new(1, key=""), new(1, key="")]
    assert [scored(plugin, cluster, each, ["a"]) for each in sizes] == [
        *(({"a": 1}, "a"), ({"a": 2}, "a"), ({"a": 1}, ""), ({"a": 2}, "")),
        *(({"a": 1}, "a"), ({"a": 1}, "a")),
    ]


def test_a_watched_object_that_changes_drops_the_scores(plugin, cluster):
    for amount in (20, 30):
        cluster.put(bonus(amount))
        assert scored(plugin, cluster, new()) == (dict.fromkeys("abc", amount + 1), "abc")


def test_a_pod_that_has_a_node_neither_takes_nor_leaves_scores(plugin, cluster):
    cluster.put(placed := new(name="placed").on_node("a"))
    order = new(), placed, new()
    assert [scored(plugin, cluster, each)[0]["a"] for each in order] == [11, 1, 11]


def test_32_keys_are_kept(plugin, cluster):
    for size in range(33):
        scored(plugin, cluster, new(size))
    assert [scored(plugin, cluster, new(size))[1] for size in (1, 0)] == ["", "abc"]


def test_old_versions_of_a_node_do_not_pile_up(plugin, cluster):
    cycle = Cycle(Profile.of(plugin), cluster, new())
    score_nodes(cycle, filter_nodes(cycle))
    kept = plugin.kept.results(*cycle.score_keys.values(), cluster).scores
    for number in range(50):
        cluster.put(node("a", {"number": str(number)}))
        score_nodes(cycle, filter_nodes(cycle))
        assert 3 <= len(kept) <= 9


def test_a_traced_cycle_scores_every_node_and_refuses_a_key_that_leaves_something_out(
    plugin, cluster
):
    assert [scored(plugin, cluster, new(), trace=True)[1] for _ in range(2)] == ["abc", "abc"]
    with pytest.raises(CycleFailed, match='node "a" a score of 2, and gave it 1 for an earlier'):
        scored(plugin, cluster, new(2, key="1"), trace=True)


NAMES = st.sampled_from("abc")
PODS = st.builds(lambda name, on: pod(name).on_node(on), st.sampled_from("xyz"), NAMES)
NODES = st.builds(node, NAMES, st.sampled_from([None, {"one": "label"}]))
OBJECTS = PODS | NODES | st.builds(bonus, st.integers(0, 2))
STEPS = st.tuples(st.sampled_from(["put", "delete"]), OBJECTS) | st.tuples(
    st.sampled_from(["assume", "forget"]), PODS
)


@pytest.mark.parametrize("source", [REUSING, RESULTS], ids=["scores", "results"])
@given(st.lists(st.tuples(STEPS, st.integers(1, 2), st.sets(NAMES)), max_size=12))
def test_reused_results_equal_fresh_ones_whatever_changes(source, steps):
    cluster = Store(map(node, "abc"))
    with Plugin(open_guest(source)) as plugin:
        for (change, changed), size, left_out in steps:
            getattr(cluster, change)(changed.uid if change == "forget" else changed)
            names = [name for name in cluster.nodes if name not in left_out]
            fresh, _ = scored(plugin, cluster, new(size, key=""), names)
            assert scored(plugin, cluster, new(size), names)[0] == fresh


@pytest.fixture
def write(tmp_path):
    def write(bases, members):
        head = """
            from datetime import timedelta
            from kubesched import *

            class Plugin(PreScorePlugin, ScorePlugin, {}):
                watches = [Pod]

                def __init__(self, config, handle):
                    self.handle, self.price = handle, 0

                def pre_score(self, state, pod, nodes):
                    self.handle.reuse_scores("all alike")

                def score(self, state, pod, node_info):
                    return self.price
        """
        body = "".join(f"    {line}\n" for line in members)
        (tmp_path / "plugin.py").write_text(dedent(head).format(bases) + body)
        return tmp_path

    return write


def test_a_refresh_drops_the_scores(write, cluster):
    members = "refresh_interval = timedelta(hours=1)", "def refresh(self): self.price += 1"
    with Plugin(open_guest(write("RefreshPlugin", members))) as plugin:
        assert scored(plugin, cluster, new())[0]["a"] == 1
        plugin.refresh()
        assert scored(plugin, cluster, new())[0]["a"] == 2


@pytest.mark.parametrize(
    ("bases", "member", "message"),
    [
        ("ScoreExtensions", "def normalize_score(*_): pass", "not go with normalize_score"),
        ("", "def score(self, *_): self.handle.reuse_scores('')", "works only in pre_score"),
        ("", "def pre_score(self, *_): self.handle.reuse_scores(1)", "key is a str, not int"),
    ],
)
def test_a_wrong_use_is_an_error(write, bases, member, message):
    with pytest.raises(PluginFailure, match=message):
        Harness(write(bases, [member])).schedule(make_pod(), [make_node("a"), make_node("b")])


def test_the_contract_finds_a_key_that_leaves_something_out(write):
    check_contract(Harness(write("", [])), max_examples=25)
    member = "def score(self, state, pod, node_info): return len(pod.spec.containers)"
    with pytest.raises(PluginFailure, match="an earlier pod with the same key"):
        check_contract(Harness(write("", [member])))


def test_a_kept_score_that_read_images_follows_the_other_nodes(write):
    member = "def score(self, state, pod, node): return node.image_states['app:1'].num_nodes"
    images = {"images": [{"names": ["app:1"], "sizeBytes": 1}]}
    cluster = Store()
    with Plugin(open_guest(write("", [member]))) as plugin:
        for count, name in enumerate("abc", 1):
            cluster.put(node(name, status=images))
            assert scored(plugin, cluster, new())[0]["a"] == count


# In what `scored` returns for the plugin below, a capital letter is a call of `filter`.


@pytest.fixture(params=FORMS)
def judge(request):
    with Plugin(guest_in(request.param, RESULTS)) as started:
        yield started


def test_one_key_reuses_verdicts_and_scores(judge, cluster):
    cluster.put(pod("x").on_node("b"))
    assert scored(judge, cluster, new()) == ({"a": 1, "c": 1}, "ABCac")
    twin = Cycle(Profile.of(judge), cluster, new(name="twin"))
    assert (filter_nodes(twin), twin.refused["b"].reason) == (["a", "c"], "has 1")
    assert scored(judge, cluster, new()) == ({"a": 1, "c": 1}, "")
    cluster.delete(pod("x"))
    assert scored(judge, cluster, new()) == ({"a": 1, "b": 1, "c": 1}, "Bb")
    assert scored(judge, cluster, new(2))[1] == "ABCabc"
    assert scored(judge, cluster, new(key=""))[1] == "ABCabc"


def test_score_and_reserve_still_find_the_state_that_filter_writes(judge, cluster):
    filter_nodes(Cycle(Profile.of(judge), cluster, new()))
    assert scored(judge, cluster, new())[0] == {"a": 1, "b": 1, "c": 1}
    assert reach(Cycle(Profile.of(judge), cluster, new()), "reserve", ["a"]) == ["a"]


def test_no_verdict_is_reused_or_kept_after_remove_pod(judge, cluster):
    cluster.put(pod("x").on_node("b"))
    assert scored(judge, cluster, new(), ["b"])[0] == {}
    cycle = Cycle(Profile.of(judge), cluster, new())
    reach(cycle, "prefilter", ["b"])
    change_pods(cycle, "removepod", pod("y").on_node("a"), "a")
    assert filter_nodes(cycle, ["b"]) == ["b"]
    assert scored(judge, cluster, new(), ["b"])[0] == {}


def test_the_kit_finds_a_key_that_leaves_out_what_filter_reads():
    pods = [make_pod(f"p{size}", annotations={"size": size, "key": "same"}) for size in "01"]
    with pytest.raises(PluginFailure, match=r"same key for handle\.reuse_results; put in the key"):
        Harness(RESULTS).schedule_all(pods, [make_node("a")])
