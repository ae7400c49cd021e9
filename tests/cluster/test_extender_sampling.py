"""The real scheduler samples a large cluster, and the plugin refuses the whole sample.

With 1,000 nodes and `percentageOfNodesToScore: 10`, a sample is a tenth of the cluster, as it is by
default with 5,000 nodes. KUBESCHED_TEST_NODES=5000 runs these tests at that size.
"""

import contextlib
import os
import time

import pytest

from support import examples
from support.served import LIMITED, PODS, Rig, create, create_nodes, node, pod

pytestmark = pytest.mark.cluster

NODES = int(os.environ.get("KUBESCHED_TEST_NODES", "1000"))
ZONE = examples.FOLDER / "zone"
ZONE_LABEL = "topology.kubernetes.io/zone"
RARE = f"n{NODES * 3 // 4}"
CROWDED = [f"n{n}" for n in range(3, NODES, 40)]
"""These are full, and the plugins allow them as they do RARE."""


@pytest.fixture(scope="module")
def large(_control_plane):
    cluster = _control_plane
    cluster.clear()
    zones = {RARE: "a", **dict.fromkeys(CROWDED, "a")}
    named = ((f"n{n}", zones.get(f"n{n}", "b")) for n in range(NODES))
    create_nodes(cluster, [node(name, 4, zone=zone, **{ZONE_LABEL: zone}) for name, zone in named])
    urgent = {"metadata": {"name": "sampled"}, "value": 1000}
    cluster.create({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"} | urgent)
    return cluster


@pytest.fixture
def rig(large, tmp_path):
    large.request("DELETE", f"{PODS}?gracePeriodSeconds=0")
    quick = {"terminationGracePeriodSeconds": 0}
    create(large, [pod(f"low-{name}", 4, nodeName=name, **quick) for name in CROWDED])
    with contextlib.ExitStack() as stack:
        yield Rig(large, tmp_path, stack)


def start(rig, plugin, percentage):
    rig.serve(plugin)
    config = rig.config(plugin)
    assert "percentageOfNodesToScore" not in config
    rig.schedule_with(config | {"percentageOfNodesToScore": percentage})
    rig.scheduler.schedule([pod("first")])


def picky(name, cpu=1, **spec):
    return pod(name, cpu, {"zone": "a", "example.com/zone": "a"}, **spec)


def node_for(rig, manifest):
    began, name = time.monotonic(), manifest["metadata"]["name"]
    create(rig.cluster, [manifest])
    found = rig.scheduler.wait_for(lambda: rig.placed().get(name), f"{name} to be bound")
    print(f"{name} was bound after {time.monotonic() - began:.1f} s")
    return found


@pytest.mark.parametrize("percentage", [10, 100], ids=["sampled", "every node"])
@pytest.mark.parametrize("plugin", [LIMITED, ZONE], ids=["sees pods", "sees none"])
def test_the_one_node_that_fits_is_found_and_nobody_is_evicted(rig, plugin, percentage):
    start(rig, plugin, percentage)
    assert node_for(rig, picky("plain")) == RARE
    assert node_for(rig, picky("urgent", priorityClassName="sampled")) == RARE
    assert {f"low-{name}" for name in CROWDED} <= rig.placed().keys()


@pytest.mark.parametrize("plugin", [LIMITED, ZONE], ids=["sees pods", "sees none"])
def test_preemption_still_makes_room_when_no_node_fits(rig, plugin):
    create(rig.cluster, [pod("hog", 4, nodeName=RARE, priorityClassName="sampled")])
    start(rig, plugin, 10)
    chosen = node_for(rig, picky("urgent", priorityClassName="sampled"))
    assert {f"low-{name}" for name in CROWDED} - rig.placed().keys() == {f"low-{chosen}"}
