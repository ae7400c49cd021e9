"""A waiting pod starts once it can, and says truly why it cannot."""

import pytest

from kubesched.testing import Cluster, Harness, make_node, make_pod
from support import examples
from support.planner.policies import GangExample, Gangs, Queues, QuotaExample
from support.planner.served import AVOIDED
from support.planner.world import Node, Pod, Quota, gang


def warm(planner):
    """A server's first request makes it try every pod again, which would hide a lost wake-up."""
    planner.world.add(probe := Pod("probe", 0))
    planner.wait(2)
    planner.world.remove(probe)
    return planner


def test_a_pod_starts_once_the_status_shows_that_another_has_shrunk(world, either):
    world.add(Node("n", 4), big := Pod("big", 4, node="n", held=4), *gang("new", 2))
    planner = warm(either(GangExample))
    planner.rest()
    world.update(big, cpu=2)
    planner.rest()
    assert world.running() == ["big"]
    world.update(big, held=2)
    planner.wait(3)
    assert world.running() == ["big", "new-0", "new-1"]
    assert not planner.missed_wakeups


def test_the_room_of_a_promised_pod_that_is_deleted_goes_to_the_next(world, served):
    world.add(Node("n", 1))
    planner = warm(served(Queues))
    planner.stall_scheduler(2)
    world.add(first := Pod("first"), Pod("second"))
    planner.wait(1)
    world.remove(first)
    planner.wait(10)
    assert world.running() == ["second"]
    assert not planner.missed_wakeups


def test_a_pod_is_tried_again_once_its_only_node_is_no_longer_avoided(world, served):
    world.add(Node("n", 1), pod := Pod("pod"))
    planner = served(Queues)
    planner.refuse_node("n", 10)
    planner.wait(60)
    early = pod.message
    planner.wait(AVOIDED - 60)
    assert world.running() == ["pod"]
    assert "0/0 nodes" not in early
    assert not planner.missed_wakeups


def test_on_a_full_cluster_the_condition_names_the_quota(world, served):
    world.add(Node("n", 2), Quota("lab", 1, 1), Pod("other", node="n"))
    world.add(Pod("first", team="lab", node="n"), second := Pod("second", team="lab"))
    served(QuotaExample).rest()
    assert "would exceed its maximum of cpu" in second.message


def test_a_message_counts_the_nodes_once(world, served):
    world.add(Node("a", 1), Node("b", 1), Pod("other", node="a"), *(pods := gang("new", 2)))
    served(GangExample).rest()
    for pod in pods:
        assert 'group "new" needs nodes for 2 members' in pod.message
        assert pod.message.count("nodes are available") <= 1


@pytest.mark.parametrize("node", ["", "b"], ids=["pending", "bound"])
def test_a_pod_that_cannot_be_read_stops_no_gang(world, served, node):
    world.add(Node("a", 2), Node("b", 1))
    planner = served(GangExample)
    world.add(Pod("odd", unreadable=True, node=node), *gang("new", 2))
    planner.wait(5)
    assert {"new-0", "new-1"} <= set(world.running())


def test_a_node_that_the_kit_deletes_takes_its_finished_pods_too():
    with Cluster(Harness(examples.FOLDER / "gang")) as cluster:
        cluster.add(make_node("a"), make_pod("runs", node="a"))
        cluster.add(make_pod("done", node="a", status={"phase": "Succeeded"}))
        cluster.delete("a")
        assert cluster.settle() == {}


def test_a_member_that_always_fails_at_pre_bind_does_not_keep_its_room_from_others(world, served):
    world.add(Node("n", 3), *gang("old", 2, node="n"))
    world.add(Pod("odd", group="old", minimum=2, raises="pre_bind"), *gang("new", 1))
    served(Gangs).wait(10)
    assert "new-0" in world.running()


def test_a_lone_pod_that_always_fails_at_pre_bind_does_not_keep_its_room_from_others(world, served):
    world.add(Node("n", 1), Pod("odd", raises="pre_bind"))
    planner = served(Gangs)
    planner.wait(3)
    world.add(*gang("new", 1))
    planner.wait(10)
    assert world.running() == ["new-0"]


def test_a_member_of_one_of_kubernetes_own_gangs_is_told_of_the_conflict(world, served):
    pod = Pod("both", group="ours", minimum=1)

    def manifest():
        found = Pod.manifest(pod)
        found["spec"]["schedulingGroup"] = {"podGroupName": "theirs"}
        return found

    pod.manifest = manifest
    world.add(Node("n", 2), pod, *gang("new", 1))
    served(Gangs).wait(10)
    assert world.running() == ["new-0"]
    assert "spec.schedulingGroup hands it to Kubernetes' own gang scheduling" in pod.message


@pytest.mark.parametrize("fault", ["a lost write", "a new process"])
def test_a_reason_that_has_passed_leaves_the_schedulers_own_message(world, served, fault):
    head, second = Pod("head", queue="q"), Pod("second", queue="q")
    world.add(Node("a", 1), Node("b", 1), Pod("x", node="a"), Pod("y", node="b"), head, second)
    planner = served(Queues)
    planner.wait(15)
    # As the scheduler words it if a node had room for a moment.
    mixed = "0/2 nodes are available: 1 Insufficient cpu, 1 behind head in queue q."
    second.conditions["PodScheduled"]["message"] = mixed
    world.update(second)
    planner.wait(10)
    assert second.message == mixed
    world.remove(head)
    if fault == "a lost write":
        planner.writes.conflicts = 1
    else:
        planner.replace_plugins_process()
    planner.wait(30)
    assert second.message == "0/2 nodes are available: 2 Insufficient cpu."


def test_a_pod_whose_hook_raises_is_not_tried_again_at_each_change(world, served):
    world.add(Node("n", 2), bad := Pod("bad", queue="own", raises="pre_filter"))
    planner = served(Queues)
    planner.wait(1)
    planner.calls.clear()
    for number in range(8):
        world.add(other := Pod(f"other-{number}"))
        planner.wait(0.5)
        world.remove(other)
        planner.wait(0.5)
    assert ("pre_filter", "bad") not in planner.calls
    planner.wait(10)
    assert (bad.pending, planner.calls.count(("pre_filter", "bad"))) == (True, 1)
