"""One pod harms only itself, and what the server writes to pods is true, on a real cluster."""

import contextlib

import pytest

from support.cluster import failure_of
from support.extender import until
from support.planned import GANGS, QUOTAS, Planned, gang, on_nodes, pod
from support.planner.world import UNREADABLE

pytestmark = pytest.mark.cluster

DIES_BEFORE_DELETING = """
import os
from kubesched_extender.server.kube.client import Api
async def delete(*_, **__):
    os.kill(os.getpid(), 9)
Api.delete = delete
"""


@pytest.fixture
def rig(cluster, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Planned(cluster, tmp_path, stack)


def marked(rig):
    return sorted(
        name
        for name, each in rig.cluster.pods().items()
        for condition in each["status"].get("conditions", ())
        if (condition["type"], condition["status"]) == ("DisruptionTarget", "True")
    )


def test_a_pod_that_cannot_be_read_stops_neither_a_gang_nor_the_plugins_process(rig):
    rig.nodes(2)
    rig.start(GANGS)
    process = rig.server.plugin_process()
    rig.add(
        pod("odd", UNREADABLE, labels={"example.com/gang": "odd", "example.com/gang-size": "1"})
    )
    rig.add(*gang("new", 2))
    until(lambda: len(rig.seen.running("new")) == 2 or not process.is_running())
    assert process.is_running()
    assert rig.server.send("GET", "/readyz")[0] == 200


def test_the_next_server_removes_the_marks_from_pods_that_it_does_not_evict(rig):
    rig.nodes(2)
    rig.add(*on_nodes(gang("low", 2)))
    rig.serve(GANGS, prelude=DIES_BEFORE_DELETING)
    rig.schedule_with(rig.config(GANGS))
    rig.add(*gang("high", 2, priority=100))
    assert rig.server.process.wait(120) == -9
    assert marked(rig) == ["low-0", "low-1"]

    rig.delete("high-0", "high-1")
    rig.serve(GANGS)
    rig.settle()
    assert (rig.seen.running(), marked(rig)) == (["low-0", "low-1"], [])


def test_on_a_full_cluster_the_condition_names_the_quota(rig):
    rig.nodes(2)
    rig.quotas(research=(1, 1))
    rig.add(*on_nodes([pod("other"), pod("first", team="research")]))
    rig.start(QUOTAS, "--scheduler-name=default-scheduler")  # A full cluster causes no request.
    rig.add(pod("second", team="research"))

    def names_the_quota():
        return "would exceed its maximum of cpu" in (failure_of(rig.cluster.pods()["second"]) or "")

    until(names_the_quota, pause=0.2)
    rig.settle()
    assert names_the_quota()
