"""examples/gang and its sample Job, with the real Job controller."""

import contextlib
import threading

import pytest
import yaml

from support import served
from support.cluster import ApiError, control_plane, controller_manager, node_of
from support.extender import until
from support.planned import GANGS, Planned, pod

pytestmark = pytest.mark.cluster

CONTROLLERS = "job,pod-garbage-collector-controller"
RACK, MISSING = "topology.example.com/rack", "kubesched_group_missing_members"


@pytest.fixture
def rig(tmp_path):
    """A control plane of its own, as the controllers would act on what other tests have left."""
    (tmp_path / "cluster").mkdir()
    with control_plane(tmp_path / "cluster") as cluster, contextlib.ExitStack() as stack:
        stack.enter_context(controller_manager(cluster, CONTROLLERS))
        rig = Planned(cluster, tmp_path, stack, priorities=())
        rig.seen.linger, rig.lost = None, set()
        over = threading.Event()
        thread = threading.Thread(target=kubelets, args=(rig, over))
        thread.start()
        stack.callback(thread.join)
        stack.callback(over.set)
        yield rig


def kubelets(rig, over):
    """Start and stop the pods of every node that is not lost."""
    while not over.wait(0.1):
        for name, each in list(rig.seen.pods.items()):
            if node_of(each) in (None, *rig.lost):
                continue
            with contextlib.suppress(ApiError):
                if "deletionTimestamp" in each["metadata"]:
                    end(rig, name, "Failed")
                    rig.cluster.request("DELETE", f"{served.PODS}/{name}?gracePeriodSeconds=0")
                elif each["status"]["phase"] == "Pending":
                    set_status(rig, name, phase="Running")


def set_status(rig, name, **status):
    rig.cluster.request("PATCH", f"{served.PODS}/{name}/status", {"status": status})


def end(rig, name, phase):
    """The time is long past, so that the Job's back-off, which doubles from 10 s, is over."""
    ended = {"exitCode": int(phase == "Failed"), "finishedAt": "2020-01-01T00:00:00Z"}
    container = {"name": "app", "state": {"terminated": ended}}
    set_status(rig, name, phase=phase, containerStatuses=[container])


def submit(rig, name):
    """One failure that counted would end this Job."""
    job = yaml.safe_load((GANGS / "job.yaml").read_text(encoding="utf-8"))
    job["metadata"]["name"], job["spec"]["backoffLimit"] = name, 0
    job["spec"]["template"]["metadata"]["annotations"]["example.com/gang-restart-seconds"] = "3"
    rig.cluster.create(job)


def running(rig, job):
    """Return the Job's running pods, by node."""
    pods = ((x, rig.seen.pods.get(x)) for x in rig.seen.running(job))
    return {node_of(each): x for x, each in pods if each and each["status"]["phase"] == "Running"}


def taint(rig, node, key):
    taints = [{"key": f"node.kubernetes.io/{key}", "effect": "NoExecute"}]
    rig.cluster.request("PATCH", f"/api/v1/nodes/{node}", {"spec": {"taints": taints}})


def evict(rig, name):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    rig.cluster.request("POST", f"{served.PODS}/{name}/eviction", eviction)


def missing(rig):
    return {x.labels["group"]: x.value for x in rig.server.samples() if x.name == MISSING}


def test_a_gang_outlives_a_node_and_the_server_and_its_next_run_starts_whole(rig):
    a, b = {"a0", "a1", "a2"}, {"b0", "b1", "b2", "b3"}
    served.create_nodes(rig.cluster, [served.node(x, 8, **{RACK: x[0]}) for x in a | b])
    rig.start(GANGS)
    submit(rig, "first")
    until(lambda: running(rig, "first").keys() == a)
    members = running(rig, "first")

    rig.lost.add("a2")
    taint(rig, "a2", "unreachable")
    evict(rig, members["a2"])  # As the node's controllers do, five minutes later.
    until(lambda: missing(rig) == {"train": 1}, pause=0.2)
    event = 'GroupBelowMinimum: group "train" runs 1 below its minimum of 3'
    until(lambda: any(event in rig.describe(x) for x in members.values()), pause=0.2)
    assert list(rig.seen.evicted) == [members["a2"]]

    taint(rig, "a2", "out-of-service")  # Only now does the pod fail, and get a replacement.
    until(lambda: len(running(rig, "first").keys() & b) == 3)
    assert rig.seen.evicted.keys() == set(members.values())
    assert 'group "train" is to start again' in rig.describe(members["a0"])
    until(lambda: missing(rig) == {}, pause=0.2)

    done, drained, kept = running(rig, "first").values()
    end(rig, done, "Succeeded")
    rig.server.kill()
    evict(rig, drained)
    rig.serve(GANGS)
    until(lambda: {*running(rig, "first").values()} - {done, drained, kept})
    assert kept in running(rig, "first").values()
    assert running(rig, "first").keys() < b

    for name in running(rig, "first").values():
        end(rig, name, "Succeeded")
    path = "/apis/batch/v1/namespaces/default/jobs/first"
    until(lambda: rig.cluster.request("GET", path)["status"].get("completionTime"), pause=0.2)
    rig.add(*(pod(f"lone-{node}", 8, nodeName=node) for node in ("b0", "b1")))
    submit(rig, "second")
    name = until(lambda: next((x for x in [*rig.seen.pods] if x.startswith("second")), None))
    rig.says(name, f'group "train" needs nodes for 3 members within one {RACK}, and 2 fit')
    assert rig.seen.running("second") == []
    rig.delete("lone-b0")
    until(lambda: running(rig, "second").keys() == b - {"b1"})
