"""Groups whose members differ, or depend on each other. `nox -s slow` runs these in wasm too."""

from itertools import permutations

import pytest

from kubesched.testing import PluginFailure
from support.grouped import GRACE, HOST, affinity, gang, node, nodes_of, pod, racks


@pytest.mark.parametrize("priority", [0, 10])
@pytest.mark.parametrize("place", range(3))
def test_a_launcher_leaves_the_gpu_nodes_to_its_workers(cluster, place, priority):
    cluster.add(node("gpu-0", 32, 8), node("gpu-1", 32, 8), node("plain", 5))
    cluster.add(node("busy", 32, 8), pod("bystander", 30, 8, node="busy"))
    members = gang("job", 3, numbers=[1, 2], cpu=30, gpu=8, priority=priority)
    members.insert(place, *gang("job", 3, numbers=[0], cpu=4, priority=priority))
    cluster.add(*members)
    assert (nodes_of(cluster, "job"), cluster.evicted) == (["gpu-0", "gpu-1", "plain"], [])


def test_a_worker_that_must_be_beside_its_leader_may_be_queued_first(cluster):
    cluster.add(node("small", 1), node("large", 2))
    cluster.add(pod("worker", group="'g', 2", spec=affinity(near=("leader", HOST))))
    cluster.add(pod("leader", group="'g', 2", labels={"role": "leader"}))
    assert cluster.settle() == {"worker": "large", "leader": "large"}


def test_a_worker_that_is_queued_before_its_leader_does_not_stop_their_preemption(cluster):
    cluster.add(node("n", 2), pod("low", 2, node="n"))
    cluster.add(pod("worker", priority=9, group="'g', 2", spec=affinity(near=("leader", HOST))))
    cluster.add(pod("leader", priority=9, group="'g', 2", labels={"role": "leader"}))
    cluster.advance(GRACE)
    assert cluster.settle() == {"worker": "n", "leader": "n"}


def test_a_member_that_a_plugin_lets_only_onto_an_empty_node_goes_first(cluster):
    hooks = {"filter": "Status.unschedulable('taken') if node_info.pods else None"}
    cluster.add(node("n", 4), pod("large", 3, group="'g', 2"))
    cluster.add(pod("shy", group="'g', 2", hooks=hooks))
    assert nodes_of(cluster) == ["n", "n"]


def test_members_with_affinity_to_each_other_take_the_zone_that_holds_them_all(cluster):
    cluster.add(node("east", 5, zone="east"), *(node(f"west-{n}", 3, zone="west") for n in "01"))
    cluster.add(*gang("g", 2, cpu=3, labels={"role": "g"}, spec=affinity(near=("g", "zone"))))
    assert nodes_of(cluster) == ["west-0", "west-1"]


@pytest.mark.parametrize("order", [*permutations(["lone", "low-0", "low-1"])], ids="+".join)
def test_a_lone_pod_stays_if_the_group_that_must_go_frees_enough(cluster, order):
    cluster.add(*racks(n=3))
    for number, name in enumerate(order):
        cluster.add(pod(name, node=f"n{number}", group=None if name == "lone" else "'low', 2"))
    cluster.add(*gang("high", 2, priority=10))
    cluster.advance(GRACE)
    assert sorted(cluster.evicted) == ["low-0", "low-1"]
    assert nodes_of(cluster) == ["n0", "n1", "n2"]


def test_the_reason_names_the_member_that_keeps_a_group_of_victims_from_going(cluster):
    cluster.add(node("gpu", 4, 8), node("plain"))
    cluster.add(pod("worker", gpu=8, group="'old', 2", node="gpu"))
    cluster.add(pod("launcher", group="'old', 2", node="plain"))
    only_gpus = "[x for x in node_info.pods if x.metadata.name == 'worker']"
    cluster.add(pod("owner", gpu=8, hooks={"evictable": only_gpus}))
    assert 'group "old" cannot go, as default/launcher may not be evicted' in cluster.reason(
        "owner"
    )
    assert cluster.evicted == []


def test_a_search_that_gives_up_says_so_and_delays_nobody(cluster, monkeypatch):
    monkeypatch.setattr("kubesched_scheduler.scheduling._arranging.COST_OF_A_TRY", 30_000)
    cluster.add(*(node(f"n{n}", f"{3000 + n}m") for n in range(6)))
    cluster.add(*(pod(f"g-{n}", f"{2000 + n}m", group="'g', 7") for n in range(7)))
    cluster.add(pod("next", "1m"))
    assert "6 fit, in the best arrangement found before the search gave up" in cluster.reason("g-0")
    assert [name for name, on in cluster.settle().items() if on] == ["next"]


def test_a_search_that_ends_does_not_say_that_it_gave_up(cluster):
    cluster.add(*(node(f"n{n}", 3) for n in range(30)))
    cluster.add(*(pod(f"g-{n}", f"{2000 + n % 2}m", group="'g', 31") for n in range(31)))
    assert "needs nodes for 31 members, and 30 fit; " in cluster.reason("g-0")


def test_the_search_ends_when_a_plugin_leaves_too_few_nodes(cluster):
    refusal = "Status.unschedulable('') if node_info.pods or 'b' in node_info.node.metadata.name"
    cluster.add(*racks(a=20, b=5), *gang("g", 21, hooks={"filter": f"{refusal} else None"}))
    assert "needs nodes for 21 members, and 20 fit; " in cluster.reason("g-0")


def test_the_search_ends_when_only_the_launcher_lacks_room_on_unequal_nodes(cluster):
    cluster.add(*(node(f"n{n}", f"{8000 + n}m") for n in range(70)))
    cluster.add(pod("launcher", 2, group="'g', 71"), *gang("g", 71, numbers=range(70), cpu=7))
    assert "needs nodes for 71 members, and 70 fit; " in cluster.reason("launcher")


@pytest.mark.parametrize(
    ("argument", "advice"),
    [
        ("within=''", "give a node label's key"),
        ("within=['rack']", "give a node label's key"),
        ("near='rack'", "give a list"),
        ("near=['rack', '']", "give a list"),
        ("near=None", "give a list"),
        ("restart_after=600", "give a timedelta"),
        ("restart_after=timedelta(seconds=-1)", "not negative"),
    ],
)
def test_a_wrong_argument_says_what_to_give(cluster, argument, advice):
    with pytest.raises(PluginFailure, match=f"returned {argument.split('=')[0]}=.*{advice}"):  # noqa: PT012
        cluster.add(node("n"), *gang("g", 1, argument))
        cluster.settle()


MEMBERS = "' '.join(sorted(x.metadata.name for x in handle.group_members(pod)))"


@pytest.mark.parametrize("hook", ["pre_enqueue", "pre_filter"])
def test_a_hook_sees_the_members_of_its_group_as_they_come_and_go(cluster, hook):
    hooks = {hook: f"Status.unschedulable('<' + {MEMBERS} + '>')"}
    cluster.add(node("n", 9), *gang("other", 1), pod("elsewhere", group="'g', 1", namespace="x"))
    cluster.add(pod("runs", group="'g', 1", node="n"), pod("a", group="'g', 1", hooks=hooks))
    assert "<a runs>" in cluster.reason("a")
    cluster.add(pod("b", group="'g', 1", hooks=hooks), pod("lone", hooks=hooks))
    assert "<a b runs>" in cluster.reason("a")
    assert "<a b runs>" in cluster.reason("b")
    assert "<lone>" in cluster.reason("lone")
    cluster.delete("b")
    assert "<a runs>" in cluster.reason("a")
    cluster.add(pod("runs", group="'g', 1", status={"phase": "Succeeded"}))
    assert "<a>" in cluster.reason("a")


@pytest.mark.parametrize("hook", ["pre_enqueue", "pre_filter"])
def test_a_quota_can_judge_a_whole_job(cluster, hook):
    hooks = {hook: "Status.unschedulable('too large') if handle.group_members(pod)[2:] else None"}
    cluster.add(node("n", 9), *(pod(name, group="'g', 2", hooks=hooks) for name in "abc"))
    assert nodes_of(cluster) == []
    cluster.delete("c")
    assert nodes_of(cluster) == ["n", "n"]
