"""The queue's hooks. `nox -s slow` runs these in wasm too."""

from datetime import timedelta

import pytest

from kubesched.testing import PluginFailure, make_node, make_pod
from kubesched_scheduler.cluster import Store
from kubesched_scheduler.cycle import Profile
from kubesched_scheduler.scheduling import OfflineScheduler

GRACE = timedelta(seconds=30)


def pod(name, cpu=1, priority=0, node=None, **hooks):
    spec = {"priority": priority}
    return make_pod(name, node=node, requests={"cpu": cpu}, annotations=hooks, spec=spec)


def node(name="n", cpu=1):
    return make_node(name, allocatable={"cpu": cpu, "pods": 110})


def running(cluster):
    return [name for name, node in cluster.settle().items() if node]


def one_by_one(cluster):
    """Return the order in which pods get the only node, when each ends as soon as it starts."""
    order = []
    while started := running(cluster):
        order += started
        cluster.delete(*started)
    return order


def test_priority_comes_first_then_the_key_then_arrival(cluster):
    keys = {"text": "('a',)", "late": "(2,)", "tie": "(2.0,)", "early": "(1, 'z')", "none": "()"}
    cluster.add(node(), *(pod(name, queue_key=key) for name, key in keys.items()))
    cluster.add(pod("urgent", priority=1, queue_key="('z',)"))
    assert one_by_one(cluster) == ["urgent", "none", "early", "late", "tie", "text"]


def test_a_strict_queue_blocks_only_its_own_pods(cluster):
    cluster.add(node(cpu=3), pod("old", node="n"))
    cluster.add(pod("large", 3, strict_queue="'q'"), pod("small", strict_queue="'q'"))
    assert (running(cluster), cluster.reason("small")) == (["old"], "behind large in queue q")
    cluster.add(pod("other", strict_queue="'r'"))
    assert running(cluster) == ["old", "other"]
    cluster.delete("large")
    assert running(cluster) == ["old", "small", "other"]


def test_a_pod_that_is_kept_out_blocks_nobody_and_follows_what_the_hook_read(cluster):
    gate = "None if 'default/open' in handle.objects('ConfigMap') else Status.unschedulable('shut')"
    cluster.add(node(cpu=2), pod("gated", pre_enqueue=gate, strict_queue="'q'"))
    cluster.add(pod("next", strict_queue="'q'"))
    assert (running(cluster), cluster.reason("gated")) == (["next"], "shut")
    metadata = {"name": "open", "namespace": "default"}
    cluster.add({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    assert running(cluster) == ["gated", "next"]


def test_a_key_that_reads_the_cluster_is_asked_for_again_after_each_placement(cluster):
    share = (
        "(sum(each.metadata.name[0] == pod.metadata.name[0]"
        " for info in handle.nodes.values() for each in info.pods),)"
    )
    cluster.add(node(cpu=4), *(pod(f"{x}{n}", queue_key=share) for x in "ab" for n in range(4)))
    assert running(cluster) == ["a0", "a1", "b0", "b1"]


def test_a_hook_sees_the_pending_pods_and_the_nominated_ones(cluster):
    both = "None if len(handle.pending_pods) != 1 else Status.unschedulable('alone')"
    cluster.add(node(), pod("low", node="n"), pod("high", priority=1, pre_enqueue=both))
    assert cluster.reason("high") == "alone"
    seen = "Status.unschedulable(repr([p.metadata.name for p in handle.nodes['n'].nominated_pods]))"
    cluster.add(pod("observer", pre_enqueue=seen))
    assert cluster.reason("observer") == "['high']"


def test_a_group_starts_with_its_minimum_and_further_members_follow_alone(cluster):
    cluster.add(node(cpu=3), *(pod(f"m{n}", group="Group('g', 2)") for n in range(4)))
    assert running(cluster) == ["m0", "m1", "m2"]


def test_a_group_that_lost_a_member_goes_before_a_pod_of_higher_priority(cluster):
    member = {"group": "Group('g', 2)"}
    cluster.add(node(cpu=2), pod("m0", node="n", **member))
    cluster.add(pod("high", priority=1, evictable="[]"), pod("m1", **member))
    assert running(cluster) == ["m0", "m1"]


def test_a_group_gives_up_its_spare_members_and_otherwise_goes_whole(cluster):
    cluster.add(node("a", 2), node("b"))
    cluster.add(*(pod(f"m{n}", node=at, group="Group('g', 2)") for n, at in enumerate("aab")))
    cluster.add(pod("first", priority=1))
    cluster.advance(GRACE)
    assert (len(cluster.evicted), len(running(cluster))) == (1, 3)
    cluster.add(pod("second", priority=1))
    cluster.advance(GRACE)
    assert running(cluster) == ["first", "second"]


def test_freed_room_is_kept_from_a_victims_replacement_of_higher_priority(cluster):
    cluster.add(node(), pod("borrower", priority=9, node="n"))
    cluster.add(pod("owner", evictable="node_info.pods"))
    assert (running(cluster), cluster.evicted) == (["borrower"], ["borrower"])
    assert cluster.reason("owner") == "waiting for pods to leave n, where room is kept"
    cluster.add(pod("replacement", priority=9, evictable="[]"))
    cluster.advance(GRACE - timedelta(seconds=1))
    assert running(cluster) == ["borrower"]
    cluster.advance(timedelta(seconds=1))
    assert running(cluster) == ["owner"]


@pytest.mark.parametrize(
    ("hook", "answer", "words"),
    [
        ("pre_enqueue", "True", "pre_enqueue returned bool; return a Status or None"),
        ("pre_enqueue", "Status.skip()", "preenqueue cannot answer Skip"),
        ("queue_key", "3", "queue_key returned int; return a tuple"),
        ("queue_key", "(None,)", "a key that holds NoneType"),
        ("queue_key", "(float('nan'),)", "holds nan"),
        ("strict_queue", "1", "strict_queue returned int"),
        ("group", "'g'", "group returned str; return Group"),
        ("group", "Group('g', '2')", "min_members='2'"),
        ("group", "Group('', 2)", "a group named ''"),
        ("evictable", "None", "evictable returned None"),
        ("evictable", "[pod]", 'would evict "p", which is not on node "a"'),
        ("evictable", "node_info.pods if node_info.name == 'a' else 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_wrong_answer_is_named_and_evicts_nobody(cluster, hook, answer, words):
    cluster.add(node("a"), node("b"), pod("x", node="a"), pod("y", node="b"))
    cluster.add(pod("p", priority=1, **{hook: answer}))
    with pytest.raises(PluginFailure, match=words):
        cluster.settle()
    assert (cluster.settle()["p"], cluster.evicted) == (None, [])


def test_a_list_of_pods_is_scheduled_in_the_queues_order_and_reported_in_its_own(plugin):
    pods = [pod("late", queue_key="(2,)"), pod("early", queue_key="(1,)")]
    pods.append(pod("short", group="Group('g', 2)"))
    late, early, short = plugin.schedule_all(pods, [node()], fit=True)
    assert (late.node, early.node) == (None, "n")
    assert short.status.reason == 'group "g": 1 of 2 members exist'


def test_jobs_that_no_eviction_could_help_are_not_tried_again_as_others_come_and_go(plugin):
    tried = []
    with plugin._start() as started:
        store = Store([node()._object])
        scheduler = OfflineScheduler(Profile.of(started), store, listener=tried.append)
        for number in range(10):
            scheduler.put(pod(f"big{number}", 2, group=f"Group('g{number // 2}', 2)")._object)
        for number in range(3):
            scheduler.put(small := pod(f"small{number}")._object)
            scheduler.settle()
            scheduler.delete(small)
    assert [cycle.pod.name[:3] for cycle in tried] == ["big"] * 5 + ["sma"] * 3


def test_a_running_pod_whose_request_overflows_in_go_closes_no_node(cluster):
    cluster.add(node(), pod("odd", "1e999", node="n"), pod("next"), pod("odder", "1e999"))
    assert running(cluster) == ["odd", "next"]
