"""With no plugin, `run --preempt` chooses the victims and the node that kube-scheduler does."""

import contextlib
import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from support import served, stage, stock_oracle
from support.cluster import failure_of, node_of
from support.command import kubesched
from support.extender import until
from support.planned import Planned, pod

pytestmark = pytest.mark.cluster

PRIORITIES = (0, 10, 20, 30, 100)
APPS = "abcd"
HOST = "kubernetes.io/hostname"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"


def random_pod(draw, name, priorities, cpus):
    made = pod(name, draw.choice(cpus), draw.choice(priorities), labels={"app": draw.choice(APPS)})
    if draw.random() < 0.15:
        made["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    if draw.random() < 0.2:
        term = {"labelSelector": {"matchLabels": {"app": draw.choice(APPS)}}, "topologyKey": HOST}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
        made["spec"]["affinity"] = {"podAntiAffinity": required}
    return made


@pytest.mark.parametrize("seed", range(3))
def test_the_victims_and_the_node_are_the_real_schedulers(cluster, tmp_path, seed):
    draw, epoch = random.Random(seed), datetime(2026, 1, 1, tzinfo=UTC)
    # The scheduler breaks a full tie at random, so no two pods start together.
    starts = iter(draw.sample(range(10**6), 1000))

    def start(name):
        status = {"startTime": (epoch + timedelta(seconds=next(starts))).isoformat()}
        cluster.request("PATCH", f"{served.PODS}/{name}/status", {"status": status})

    with contextlib.ExitStack() as stack:
        rig = Planned(cluster, tmp_path, stack, PRIORITIES)
        stack.callback(cluster.request, "DELETE", BUDGETS)
        served.create_nodes(
            cluster, [served.node(f"n{n}", 8, **{HOST: f"n{n}"}) for n in range(10)]
        )
        for number in range(10):
            room = 8
            while room:
                each = random_pod(
                    draw, f"old{number}-{room}", PRIORITIES[:-1], range(1, min(room, 3) + 1)
                )
                room -= int(each["spec"]["containers"][0]["resources"]["requests"]["cpu"])
                rig.add(each | {"spec": each["spec"] | {"nodeName": f"n{number}"}})
                start(each["metadata"]["name"])
        for app in APPS[:2]:
            spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}
            cluster.request("POST", BUDGETS, {"metadata": {"name": app}, "spec": spec})
            status = {"disruptionsAllowed": draw.randrange(2)}
            cluster.request("PATCH", f"{BUDGETS}/{app}/status", {"status": status})
        rig.schedule_with(stage.configuration({}))

        compared = 0
        for number in range(15):
            new = random_pod(draw, f"new{number}", PRIORITIES[1:], range(1, 7))
            expected = offline(cluster, tmp_path, new)
            node, victims = for_real(rig, new)
            assert victims == {
                each["name"] for each in expected.get("preemption", {}).get("victims", ())
            }
            assert node == expected["node"] if victims else bool(node) == bool(expected["node"])
            compared += bool(victims)
            if node:
                start(f"new{number}")
            else:
                rig.delete(f"new{number}")
        assert compared >= 5, "too dull"


def offline(cluster, folder, new):
    admitted = cluster.request("POST", f"{served.PODS}?dryRun=All", new)
    lists = [cluster.request("GET", path) for path in ("/api/v1/nodes", served.PODS, BUDGETS)]
    items = [
        {"apiVersion": each["apiVersion"], "kind": each["kind"].removesuffix("List"), **item}
        for each in lists
        for item in each["items"]
    ]
    nodes, pods = folder / "cluster.json", folder / "pod.json"
    nodes.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}), "utf-8")
    pods.write_text(json.dumps(admitted), "utf-8")
    version = f"--kubernetes-version={stock_oracle.version_of(cluster)}"
    done = kubesched(
        "run", "--stock", "--preempt", version, "--nodes", nodes, "--pods", pods, "-o", "json"
    )
    return done.json["pods"][0]


def for_real(rig, new):
    """Return the pod's node and its victims, once it is bound or preemption has found no room."""
    name, before = new["metadata"]["name"], set(rig.seen.evicted)
    rig.add(new)

    def decided():
        found = rig.seen.pods.get(name)
        return found and (node_of(found) or "preemption: 0/" in (failure_of(found) or "")) and found

    return node_of(until(decided)), set(rig.seen.evicted) - before
