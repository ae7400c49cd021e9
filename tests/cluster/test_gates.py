"""With `--gate`, the stock scheduler meets a waiting pod only once it has something to do."""

import contextlib
import json
import socket

import pytest

from kubesched_extender.needs import GET_LEASE, UNGATE
from kubesched_extender.server.kube import canary
from support import served
from support.extender import until
from support.gating import admitted, gates
from support.planned import GANGS, Planned, gang, on_nodes, pod

pytestmark = pytest.mark.cluster

LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-scheduler"
QUEUED = served.PLUGINS / "queued"


@pytest.fixture
def rig(cluster, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Planned(cluster, tmp_path, stack).gate()


def tried(rig):
    pods = (each["pod"] for each in rig.scheduler.entries("Unable to schedule pod"))
    return {each["name"] for each in pods if each["namespace"] != canary.NAMESPACE}


def test_a_gang_is_hidden_until_it_fits_and_still_says_what_it_waits_for(rig):
    rig.nodes(120)
    rig.start(GANGS)
    rig.add(*gang("first", 70))
    rig.add(*gang("short", 8, range(5)), *gang("second", 70))
    rig.add(*(pod(f"single-{n}") for n in range(50)))
    rig.seen.wait_for("", 120)
    rig.says("second-0", 'group "second" needs nodes for 70 members')
    rig.says("short-0", "5 of 8 members exist")
    rig.queue_holds("", 75)
    rig.server.kill()
    rig.serve(GANGS)
    rig.delete(*rig.seen.running("first"))
    rig.seen.wait_for("second", 70)
    rig.settle()
    assert {name for name, each in rig.seen.pods.items() if gates(each)} == {
        f"short-{n}" for n in range(5)
    }
    assert tried(rig) == set()


def test_another_gate_and_another_scheduler_keep_their_pods(rig):
    rig.nodes(4)
    rig.start(GANGS)
    theirs, ours = [{"name": "example.com/quota"}], [{"name": "kubesched.io/queue"}]
    rig.add(pod("foreign", schedulerName="other", schedulingGates=ours))
    rig.add(*gang("train", 2, [0], schedulingGates=theirs), *gang("train", 2, [1]))
    rig.says("train-1", "1 of 2 members exist")
    patch = {"spec": {"schedulingGates": [{"name": "example.com/quota", "$patch": "delete"}]}}
    rig.cluster.kubectl("patch", "pod", "train-0", "-p", json.dumps(patch))
    rig.seen.wait_for("train", 2)
    assert gates(rig.seen.pods["foreign"]) == ["kubesched.io/queue"]


def test_the_policy_changes_nothing_else_in_a_pod(rig):
    """Charts often repeat a variable or a port, which the API server's own merging mishandles."""
    env = [{"name": "A", "value": "1"}, {"name": "B", "value": "$(A)"}, {"name": "A", "value": "2"}]
    ports = [{"containerPort": 80, "name": name} for name in "ab"]
    spec = {"initContainers": [{"name": "i", "image": "i", "env": env, "ports": ports}]}
    gated, plain = (admitted(rig.cluster, (), **spec, **more) for more in ({}, {"nodeName": "n"}))
    assert gated["spec"].pop("schedulingGates") == [{"name": "kubesched.io/queue"}]
    assert gated["spec"] | {"nodeName": "n"} == plain["spec"]


def test_a_strict_queue_keeps_its_order_and_the_scheduler_still_preempts(rig, tmp_path):
    source = (QUEUED / "plugin.py").read_text(encoding="utf-8").partition("    def evictable")[0]
    plugin = tmp_path / "plugin.py"
    plugin.write_text(source.replace(", PreemptionPlugin)", ")"), "utf-8")
    rig.nodes(1)
    rig.add(*on_nodes([pod("old")]))
    rig.start(plugin)
    rig.add(*(pod(f"job-{key}", wishes={"key": str(key), "queue": "q"}) for key in (2, 1)))
    rig.says("job-2", "behind job-1 in queue q")
    rig.says("job-1", "Insufficient cpu")
    rig.add(pod("urgent", priority=100))
    rig.seen.wait_for("urgent", 1)
    assert list(rig.seen.evicted) == ["old"]
    for leaving, following in (("urgent", "job-1"), ("job-1", "job-2")):
        rig.delete(leaving)
        until(lambda following=following: rig.seen.running() == [following])
    assert tried(rig).isdisjoint({"job-1", "job-2"})


def test_a_server_that_may_not_remove_the_gate_says_so_and_recovers(rig):
    rig.nodes(3)
    rig.rules = [GET_LEASE]
    rig.schedule_with(rig.config(GANGS), elect=True)
    rig.serve(GANGS).wait_for(r"verbs: \[patch\]")  # Its canary is gated too.
    rig.server.kill()
    rig.serve(GANGS, pod=socket.gethostname())  # As a replica, it needs no canary.
    rig.add(*gang("train", 2), pod("single"))
    for name in ("train-0", "single"):
        rig.says(name, "FailedUngating: the scheduling gate kubesched.io/queue cannot be removed")
        rig.says(name, "resources: [pods], verbs: [patch]")
    rig.says("train-0", "still had its scheduling gate")
    assert rig.server.log().count("cannot be removed") == 1
    served.grant(rig.cluster, rig.account, [UNGATE])
    rig.seen.wait_for("", 3)
    assert not any("canary" in name for name in rig.cluster.pods())
    rig.scheduler.__exit__(None, None, None)
    rig.cluster.request("DELETE", LEASE)
