"""Groups and queue order on the stock scheduler, with its default plugins on."""

import contextlib

import pytest

from support import served
from support.extender import until
from support.planned import GANGS, Planned, gang, on_nodes, pod

pytestmark = pytest.mark.cluster

QUEUED = served.PLUGINS / "queued"


@pytest.fixture
def rig(cluster, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Planned(cluster, tmp_path, stack)


def interleaved(*gangs):
    return [member for members in zip(*gangs, strict=True) for member in members]


def test_a_gang_takes_room_only_when_all_of_it_fits(rig):
    rig.nodes(120)
    rig.start(GANGS)
    rig.add(*gang("huge", 121), *interleaved(gang("x", 70), gang("y", 70)))
    rig.seen.wait_for("", 70)
    rig.settle()
    winner = rig.seen.running()[0][0]
    loser = "x" if winner == "y" else "y"
    assert len(rig.seen.running()) == len(rig.seen.running(winner)) == 70
    rig.says(f"{loser}-0", f'group "{loser}" needs nodes for 70 members, and 50 fit')
    assert rig.server.metric("kubesched_promised_pods") == 0

    rig.add(*(pod(f"single-{n}") for n in range(50)))
    rig.seen.wait_for("single", 50)
    rig.delete(*rig.seen.running(winner))
    rig.seen.wait_for(loser, 70)
    assert (rig.seen.running("huge"), rig.seen.evicted) == ([], {})


def test_a_pod_says_what_its_gang_lacks_and_a_replacement_joins(rig):
    rig.nodes(8)
    rig.start(GANGS)
    rig.add(*gang("train", 8, range(5)))
    rig.says("train-0", "5 of 8 members exist")
    rig.queue_holds("", 5)
    rig.add(*gang("train", 7, range(5, 8)))
    rig.seen.wait_for("train", 8)
    until(lambda: "disagree on the minimum (7 and 8)" in str(rig.cluster.events()), pause=0.2)

    rig.cluster.request(
        "PATCH", f"{served.PODS}/train-0/status", {"status": {"phase": "Succeeded"}}
    )
    rig.delete("train-1")
    rig.server.kill()
    rig.serve(GANGS)
    rig.add(*gang("train", 8, [8]))
    rig.seen.wait_for("train-8", 1)


def test_a_gang_evicts_only_if_all_of_it_then_fits_and_is_evicted_whole(rig):
    rig.nodes(9)
    rig.add(*on_nodes([*gang("low", 8), pod("lone")]))
    rig.start(GANGS)
    rig.add(*gang("high", 10, priority=100))
    rig.settle()
    assert (rig.seen.evicted, rig.seen.running("high")) == ({}, [])

    rig.add(pod("urgent-0", priority=100))
    rig.seen.wait_for("urgent", 1)
    assert list(rig.seen.evicted) == ["lone"]
    rig.says("lone", "Preempted: Preempted by pod default/urgent-0 on node n8")
    rig.add(pod("urgent-1", priority=100))
    rig.seen.wait_for("urgent", 2)
    rig.settle()
    assert (rig.seen.running("low"), len(rig.seen.evicted)) == ([], 9)


def test_the_stock_schedulers_own_preemption_never_breaks_a_group(rig, tmp_path):
    source = (GANGS / "plugin.py").read_text(encoding="utf-8")
    plugin = tmp_path / "plugin.py"
    plugin.write_text(source.replace("GroupPlugin, PreemptionPlugin)", "GroupPlugin)"), "utf-8")
    rig.nodes(3)
    rig.add(*on_nodes([*gang("low", 2), pod("lone", priority=10)]))
    rig.start(plugin)
    rig.add(*gang("high", 2, priority=100), *(pod(f"urgent-{n}", priority=100) for n in range(2)))
    rig.seen.wait_for("urgent", 1)
    rig.settle()
    assert (list(rig.seen.evicted), rig.seen.running("low")) == (["lone"], ["low-0", "low-1"])


def test_pods_that_wait_at_permit_go_back_to_the_queue_and_are_not_deleted(rig):
    rig.nodes(2)
    rig.start(served.GANG, '--guest-config={"timeout_seconds": 50}')
    rig.add(*gang("train", 3, range(2)))
    rig.says("train-1", 'Waiting: plugin "gang" holds the pod on n')
    until(lambda: rig.server.metric("kubesched_waiting_pods") == 2)
    rig.add(pod("urgent", priority=100))
    rig.seen.wait_for("urgent", 1)
    assert (sorted(rig.seen.pods), rig.seen.left) == (["train-0", "train-1", "urgent"], {})


def test_pods_start_in_the_plugins_order_and_a_strict_queue_blocks(rig):
    def queued(name, key, cpu=1, **wishes):
        return pod(name, cpu, wishes={"key": str(key), "queue": "research", **wishes})

    rig.nodes(1, cpu=2)
    rig.add(*on_nodes([pod("old-0"), pod("old-1")], per_node=2))
    rig.start(QUEUED)
    rig.add(queued("last", 9), queued("held", 0, suspend=""), queued("train-42", 1, cpu=2))
    rig.add(queued("second", 2, cpu=2))
    rig.settle()
    rig.delete("old-0")
    rig.says("last", "behind train-42 in queue research")
    rig.says("held", "suspended")
    rig.queue_holds("research", 3)
    assert rig.server.metric("kubesched_queue_oldest_wait_seconds", queue="research") > 0
    for leaving, following in (("old-1", "train-42"), ("train-42", "second"), ("second", "last")):
        rig.delete(leaving)
        until(lambda following=following: rig.seen.running() == [following])
    patch = {"metadata": {"annotations": {"suspend": None}}}
    rig.cluster.request("PATCH", f"{served.PODS}/held", patch)
    rig.seen.wait_for("held", 1)
