"""Timers, backfill, start estimates and fair share, on the stock scheduler and the real clock."""

import contextlib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from support import examples, served
from support.extender import until
from support.planned import Planned, pod

pytestmark = pytest.mark.cluster

BACKFILL, FAIR_SHARE = examples.FOLDER / "backfill", examples.FOLDER / "fair_share"
TIMED = Path(__file__).parents[1] / "scheduler" / "timing"
RACK, HOUR = "example.com/rack", timedelta(hours=1)


@pytest.fixture
def rig(cluster, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Planned(cluster, tmp_path, stack)


def limited(name, hours, cpu=1, **more):
    made = pod(name, cpu, **more)
    made["spec"]["activeDeadlineSeconds"] = hours * 3600
    return made


def conditions(rig, name):
    return {each["type"]: each for each in rig.seen.pods[name]["status"].get("conditions", ())}


def outlook(rig, name):
    return conditions(rig, name).get("kubesched.io/Queued", {}).get("message", "")


def bound_at(rig, name):
    return datetime.fromisoformat(conditions(rig, name)["PodScheduled"]["lastTransitionTime"])


def started(rig, name):
    """Do as a kubelet does, and return the pod's start."""
    now = datetime.now(UTC).replace(microsecond=0)
    status = {"status": {"startTime": f"{now:%FT%TZ}"}}
    rig.cluster.request("PATCH", f"{served.PODS}/{name}/status", status)
    return now


def test_each_hook_s_answer_ends_at_its_moment_and_a_mistake_harms_one_pod(rig):
    rig.nodes(1, cpu=9)
    rig.start(TIMED)
    hooks = "pre_enqueue", "pre_filter", "filter"
    rig.add(pod("naive", wishes={"filter": "handle.retry_at(datetime.now())"}))
    rig.add(pod("negative", wishes={"hours": "-1", "queue": "q"}))
    rig.add(*(pod(x.replace("_", "-"), wishes={x: "closed(5)", "queue": x}) for x in hooks))
    rig.seen.wait_for("", 3)
    for name in rig.seen.running():
        created = datetime.fromisoformat(rig.seen.pods[name]["metadata"]["creationTimestamp"])
        assert bound_at(rig, name) >= created + timedelta(seconds=5)
    rig.says("naive", "has no time zone")
    rig.says("negative", "a negative limit")
    assert rig.server.metric("kubesched_missed_wakeups") == 0


def test_a_gang_keeps_its_rack_and_each_job_hears_when_it_will_start(rig):
    racks = [served.node(name, 1, **{RACK: name[0]}) for name in ("a0", "a1", "b0", "b1")]
    served.create_nodes(rig.cluster, racks)
    rig.add(limited("soon", 1, nodeName="a0"), limited("late", 9, nodeName="b0"))
    start = started(rig, "soon")
    rig.start(BACKFILL)
    labels = {"batch.kubernetes.io/job-name": "train", "example.com/gang-size": "2"}
    wishes = {"example.com/gang-within": RACK}
    rig.add(*(limited(f"train-{x}", 4, labels=labels, wishes=wishes) for x in range(2)))
    first = f"number 1 in queue default; expected to start at {start + HOUR:%FT%TZ}"
    until(lambda: "train-0" in rig.seen.pods and outlook(rig, "train-0") == first)

    short = limited("short", 1)
    short["spec"]["activeDeadlineSeconds"] = 600
    rig.add(limited("long", 20), limited("longer", 30), short, in_order=True)
    rig.seen.wait_for("", 4)
    nodes = rig.placed()
    assert (nodes["long"], nodes["short"], "longer" in nodes) == ("b1", "a1", False)
    second = f"number 2 in queue default; expected to start at {start + 5 * HOUR:%FT%TZ}"
    until(lambda: outlook(rig, "longer") == second)
    rig.says("longer", "behind train in queue default")

    rig.delete("short", "soon")
    rig.seen.wait_for("train", 2)
    assert {rig.placed()[f"train-{x}"] for x in range(2)} == {"a0", "a1"}
    until(lambda: outlook(rig, "longer").startswith("number 1") and not outlook(rig, "train-0"))


def test_the_least_used_namespace_goes_first_and_a_young_pod_is_not_evicted(rig):
    rig.nodes(1)
    rig.ensure("v1", "Namespace", metadata={"name": "shop"})
    rig.flags = ['--guest-config={"resource": "cpu", "min_run_time": "4s"}']
    rig.start(FAIR_SHARE)
    rig.add(pod("first"))
    rig.seen.wait_for("first", 1)
    rig.add(pod("second"), pod("newcomer", team="shop"), in_order=True)
    until(
        lambda: "newcomer" in rig.seen.pods and outlook(rig, "newcomer") == "number 1 in the queue"
    )
    rig.delete("first")
    rig.seen.wait_for("", 1)
    until(lambda: rig.seen.running() == ["newcomer"])

    rig.delete("newcomer")
    rig.seen.wait_for("second", 1)
    start = started(rig, "second")
    rig.add(pod("urgent", priority=100))
    until(lambda: "second" in rig.seen.evicted)
    assert datetime.now(UTC) >= start + timedelta(seconds=4)
    rig.seen.wait_for("urgent", 1)
