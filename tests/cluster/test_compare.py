"""`kubesched compare`, as a user runs it."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

from kubesched.testing import make_claim, make_devices
from kubesched_deploy.rehearsal import PodWatch
from support import examples, stage, upstream
from support.cluster import PATIENCE, program

pytestmark = pytest.mark.cluster

ZONE = "topology.kubernetes.io/zone"
PLUGIN = """
from kubesched import FilterPlugin, Pod, ScorePlugin, Status, Watch

print("loading")

class Plugin(FilterPlugin, ScorePlugin):
    watches = (Pod, Watch("example.com/v1", "Outage"))

    def __init__(self, config, handle):
        self.handle, self.most = handle, int(config)

    def filter(self, state, pod, node_info):
        if any(each["spec"]["node"] == node_info.name for each in self.outages()):
            return Status.unschedulable_and_unresolvable("node(s) had an outage")
        if pod.metadata.name == "greedy" and len(node_info.pods) < self.most:
            return Status.unschedulable_and_unresolvable("node(s) were too quiet")

    def outages(self):
        return self.handle.objects("Outage").values()

    def score(self, state, pod, node_info):
        return min(100, 10 * len(node_info.pods))
"""


def thing(api_version, kind, name, namespace=None, metadata=None, **body):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), **(metadata or {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def node(name, **labels):
    status = {"allocatable": {"cpu": "10", "memory": "10Gi", "pods": "110"}}
    return thing("v1", "Node", name, metadata={"labels": labels}, status=status)


def pod(name, cpu="1", metadata=None, **spec):
    spec["containers"] = [{"name": "app", "image": "app", "resources": {"requests": {"cpu": cpu}}}]
    return thing("v1", "Pod", name, "dumped", metadata, spec=spec)


def owned_by(kind, name):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": True}
    return {"ownerReferences": [owner], "labels": {"app": name}}


def saved(path, *items):
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}), "utf-8")
    return path


@pytest.fixture
def compare(tmp_path):
    """Starts the command, and checks afterwards that it left no process and no file."""
    for name in ("etcd", "kube-apiserver", "kube-scheduler"):
        program(name)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    # Whatever read this would fail.
    (kubeconfig := tmp_path / "kubeconfig").write_text("{", "utf-8")
    env = os.environ | {"TMPDIR": str(scratch), "KUBECONFIG": str(kubeconfig)}
    env["XDG_STATE_HOME"] = str(scratch)
    started = []

    def start(dump, *arguments):
        command = [
            sys.executable,
            "-m",
            "kubesched_cli",
            "compare",
            "--nodes",
            dump,
            "--pods",
            dump,
        ]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        started.append(subprocess.Popen([*command, *arguments], env=env, process_group=0, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.wait(PATIENCE)

    def left():
        every = psutil.process_iter(["environ"])
        ours = (p for p in every if str(scratch) in (p.info["environ"] or {}).get("TMPDIR", ""))
        return [*ours, *scratch.iterdir()]

    deadline = time.monotonic() + 30
    while left() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert left() == []


def dump_of_a_cluster(cluster):
    """Nine nodes for any pod, and two full ones for those that ask for them."""
    nodes = [node(f"n{n}", **{ZONE: "abc"[n % 3]}) for n in range(9)]
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    late = {"provisioner": "example.com/disk", "volumeBindingMode": "WaitForFirstConsumer"}
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    for manifest in (
        *nodes,
        node("full", pool="full"),
        node("guarded", pool="full"),
        thing("v1", "Namespace", "dumped"),
        thing("v1", "Namespace", "leaving"),
        thing("scheduling.k8s.io/v1", "PriorityClass", "dumped", value=1000),
        thing("storage.k8s.io/v1", "StorageClass", "dumped", **late),
        thing(
            "v1",
            "PersistentVolumeClaim",
            "data",
            "dumped",
            spec=claim | {"storageClassName": "dumped"},
        ),
        *(
            pod(f"agent-{n}", "100m", owned_by("DaemonSet", "agent"), nodeName=f"n{n}")
            for n in range(9)
        ),
        pod("static", "100m", {"annotations": {"kubernetes.io/config.mirror": "x"}}, nodeName="n0"),
        pod("finished", "10", nodeName="n1"),
        pod("terminating", "100m", nodeName="n2"),
        # The scheduler would take the pod of lower priority, but for the budget that covers it.
        thing("scheduling.k8s.io/v1", "PriorityClass", "middle", value=5),
        pod("victim", "10", {"labels": {"app": "a"}}, nodeName="full", priorityClassName="middle"),
        pod("spared", "10", {"labels": {"app": "b"}}, nodeName="guarded"),
        *(
            thing(
                "policy/v1",
                "PodDisruptionBudget",
                app,
                "dumped",
                spec={"selector": {"matchLabels": {"app": app}}, "maxUnavailable": most},
            )
            for app, most in (("a", 1), ("b", 0))
        ),
        pod("urgent", "10", priorityClassName="dumped", nodeSelector={"pool": "full"}),
        pod("huge", "11"),
        pod("gated", schedulingGates=[{"name": "example.com/quota"}]),
        pod("stored", volumes=[volume], schedulingGates=[{"name": "kubesched.io/queue"}]),
        pod("greedy", schedulerName="another"),
        *(pod(f"web-{n}", "500m", owned_by("ReplicaSet", "web")) for n in range(36)),
    ):
        cluster.create(manifest)
    pods = "/api/v1/namespaces/dumped/pods"
    cluster.request("PATCH", f"{pods}/finished/status", {"status": {"phase": "Succeeded"}})
    cluster.request("DELETE", f"{pods}/terminating?gracePeriodSeconds=3600")
    cluster.request("DELETE", "/api/v1/namespaces/leaving")
    kinds = "nodes,pods,namespaces,priorityclasses,pvc,pv,storageclasses,services,pdb"
    return json.loads(cluster.kubectl("get", kinds, "-A", "-o", "json"))["items"]


def test_a_whole_dump_with_a_plugin_that_watches(cluster, compare, tmp_path):
    outage = thing("example.com/v1", "Outage", "power", spec={"node": "n0"})
    dump = saved(tmp_path / "cluster.json", *dump_of_a_cluster(cluster), outage)
    (plugin := tmp_path / "packing.py").write_text(PLUGIN, "utf-8")
    process = compare(dump, plugin, "--guest-config=99", "--weight=20", "-o", "json")
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert "Baseline again: scheduling" in err
    assert "warning" not in err

    result = json.loads(out)
    baseline, ours = result["baseline"], result["plugin"]
    assert (baseline["placed"], baseline["pending"], baseline["nodesUsed"]) == (39, 2, 11)
    assert (ours["placed"], ours["pending"]) == (38, 3)
    assert ours["nodesUsed"] <= 6
    assert "n0" not in ours["placements"].values()
    assert ours["reasons"]["node(s) were too quiet"] == 1
    for run in (baseline, ours):
        assert run["evictedPods"] == ["dumped/victim"]
        eviction = {"node": "full", "preemptor": "dumped/urgent", "by": "scheduler"}
        assert run["evictions"] == {"dumped/victim": eviction | {"brokenBudget": None}}
        assert run["placements"]["dumped/urgent"] == "full"
        assert "dumped/stored" in run["placements"]
        assert "Insufficient cpu" in run["pendingPods"]["dumped/huge"]
        assert "example.com/quota" in run["pendingPods"]["dumped/gated"]
    # The agents, the static pod, spared, urgent, stored, greedy and web.
    assert baseline["allocation"]["cpu"]["requested"] == 0.9 + 0.1 + 10 + 10 + 1 + 1 + 18
    assert "Nodes used" in [change["figure"] for change in result["changes"]]
    assert {"dumped/web", "dumped/greedy"} <= {each["name"] for each in result["workloads"]}


def test_a_dump_of_another_version_than_the_programs_is_noted(compare, tmp_path):
    old = node("n1")
    old["status"]["nodeInfo"] = {"kubeletVersion": "v1.20.4-eks-4096722"}
    process = compare(saved(tmp_path / "cluster.json", old, pod("web")), examples.FOLDER / "zone")
    note = process.stderr.readline()
    assert re.search(r"kube-scheduler on PATH is of Kubernetes 1\.3\d, .* is of 1\.20", note)
    assert "kubesched servers 1.20." in note


def test_the_table_shows_whom_the_plugin_would_evict(compare, tmp_path):
    def quota(team):
        spec = {"min": {"cpu": "5"}, "max": {"cpu": "10"}}
        return thing("scheduling.x-k8s.io/v1alpha1", "ElasticQuota", "quota", team, spec=spec)

    # Both pods have one priority, so the scheduler alone evicts nobody.
    placed = {"nodeName": "n1", "schedulerName": "elastic-quota"}
    borrowers = [pod(name, "5", {"labels": {"app": "a"}}, **placed) for name in "ab"]
    budget = {"selector": {"matchLabels": {"app": "a"}}, "minAvailable": 2}
    dump = saved(
        tmp_path / "cluster.json",
        *(node("n1"), quota("dumped"), quota("shop"), *borrowers),
        pod("owner", "5", {"namespace": "shop"}),
        thing("policy/v1", "PodDisruptionBudget", "quorum", "dumped", spec=budget),
    )
    process = compare(dump, examples.FOLDER / "elastic_quota")
    out, err = process.communicate()
    assert (process.returncode, "warning" in err) == (0, False), err
    assert re.search(r"Pods placed +0 +0 +1 +\+1\n", out), out
    assert "Pods a second" not in out
    assert re.search(r"dumped/[ab] +0 +n1 +shop/owner +plugin +quorum\n", out), out
    assert "evicted in the baseline" not in out


def test_a_gang_evicts_for_its_devices_and_the_report_counts_them(compare, tmp_path):
    def claiming(name, template, *metadata, **spec):
        claims = [{"name": "gpu", "resourceClaimTemplateName": template}]
        return pod(name, "1", *metadata, resourceClaims=claims, **spec)

    gang = {"labels": {"example.com/gang": "g", "example.com/gang-size": "2"}}
    dump = saved(
        tmp_path / "cluster.json",
        *(node("n1"), *make_devices("n1", 8)),
        *(make_claim(f"gpus-{count}", count, namespace="dumped") for count in (3, 4)),
        claiming("low", "gpus-4", nodeName="n1"),
        *(claiming(name, "gpus-3", gang, priority=100) for name in "ab"),
    )
    process = compare(dump, examples.FOLDER / "gang", "-o", "json")
    out, err = process.communicate()
    assert (process.returncode, "warning" in err) == (0, False), err
    runs = [json.loads(out)[name] for name in ("baseline", "plugin")]
    assert [(run["placed"], run["evictedPods"]) for run in runs] == [(1, []), (2, ["dumped/low"])]
    shares = [
        run["allocation"]["gpu.example.com.deviceclass.resource.k8s.io/devices"] for run in runs
    ]
    assert [(each["requested"], each["allocatable"]) for each in shares] == [(7, 8), (6, 8)]


def devices():
    """One node with one device, and a template for claims of it."""
    version, request = "resource.k8s.io/v1", {"name": "gpu", "exactly": {"deviceClassName": "gpu"}}
    pool = {"name": "gpus", "generation": 1, "resourceSliceCount": 1}
    offered = {"driver": "example.com", "nodeName": "gpus", "pool": pool}
    claim = {"spec": {"devices": {"requests": [request]}}}
    return [
        node("gpus"),
        thing(version, "DeviceClass", "gpu", spec={}),
        thing(version, "ResourceSlice", "gpus", spec=offered | {"devices": [{"name": "gpu-0"}]}),
        thing(version, "ResourceClaimTemplate", "one-gpu", "dumped", spec=claim),
    ]


def test_pods_that_an_empty_cluster_does_not_simply_take(cluster, compare, tmp_path):
    term = {"topologyKey": ZONE, "labelSelector": {}, "matchLabelKeys": ["app"]}
    merged = {
        "topologySpreadConstraints": [term | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
    }
    labelled, full = {"labels": {"app": "web"}}, {"pool": "full"}
    stored = cluster.create_pods(
        pod(name, "3", labelled, nodeName="full", **merged) for name in ("merged", "relabelled")
    )
    stored[1]["metadata"]["labels"]["app"] = "debug"
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = [
        {"metadata": {"name": name}, "spec": claim | {"storageClassName": name}}
        for name in ("at-once", "unknown")
    ]
    template = {"metadata": {"labels": {"app": "db"}}, "spec": pod("")["spec"]}
    store = {"selector": {"matchLabels": {"app": "db"}}, "template": template}

    def claiming(name, template):
        return pod(name, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": template}])

    dump = saved(
        tmp_path / "cluster.json",
        node("full", **full),
        *stored,
        pod("invalid", "4", nodeName="full", dnsPolicy="OfTheFuture"),
        pod("Misnamed", "4", nodeName="full"),
        pod("late", nodeSelector=full),
        *devices(),
        claiming("trainer", "one-gpu"),
        claiming("lacking", "absent"),
        thing("storage.k8s.io/v1", "StorageClass", "at-once", provisioner="example.com/disk"),
        thing("apps/v1", "StatefulSet", "db", spec=store | {"volumeClaimTemplates": claims}),
    )
    (config := tmp_path / "config.json").write_text(json.dumps(stage.configuration({})), "utf-8")
    process = compare(dump, "--config", config, "--namespace=shop", "-o", "json")
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert "refuses the running Pod dumped/invalid, so a plain pod" in err
    assert "device claims of the Pod dumped/lacking, so every run goes without" in err
    assert "such as shop/db, or their volumes or storage classes, are not in the files" in err

    result = json.loads(out)
    assert result["refused"].keys() == {"dumped/lacking", "dumped/Misnamed"}
    for run in (result["baseline"], result["plugin"]):
        assert run["placements"] == {"dumped/trainer": "gpus", "shop/db": "gpus"}
        assert "Insufficient cpu" in run["pendingPods"]["dumped/late"]
        assert run["allocation"]["cpu"]["requested"] == 3 + 3 + 4 + 1 + 1


def test_a_watch_that_is_too_old_lists_again(cluster, monkeypatch):
    old, _ = cluster.create_pods([pod("old"), pod("kept")])
    watch, resume, paths = cluster.watch, threading.Event(), []

    def late(path):
        """The first watch starts after the changes below, and is told that its version is gone.

        When a real server forgets a version depends on the age and the number of its changes.
        """
        resume.wait()
        paths.append(path)
        gone = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "reason": "Expired"}}
        return iter([gone]) if len(paths) == 1 else watch(path)

    monkeypatch.setattr(cluster, "watch", late)
    pods = PodWatch(cluster)
    cluster.request("DELETE", "/api/v1/namespaces/dumped/pods/old")
    cluster.create_pods([pod("new")])
    resume.set()
    changes = pods.take(PATIENCE)
    seen = [next(changes)[1] for _ in range(2)]
    assert [(each.address, each.gone) for each in seen] == [
        ("dumped/old", True),
        ("dumped/new", False),
    ]
    assert seen[0].uid == old["metadata"]["uid"]
    cluster.create_pods([pod("later")])
    assert (next(changes)[1].address, len(paths)) == ("dumped/later", 2)


@pytest.mark.parametrize("how", ["Ctrl-C", "SIGTERM in teardown", "SIGKILL"])
def test_an_interruption_leaves_nothing(compare, tmp_path, how):
    dump = saved(tmp_path / "cluster.json", node("n1"), pod("web"), pod("huge", "11"))
    process = compare(dump, examples.FOLDER / "zone")
    next(line for line in process.stderr if "scheduling" in line)
    ours = psutil.Process(process.pid)
    while not (found := [each for each in ours.children() if each.name() == "kube-scheduler"]):
        assert process.poll() is None
        time.sleep(0.05)
    if how == "SIGTERM in teardown":
        while found[0].is_running():  # The scheduler is the first to be stopped.
            time.sleep(0.001)
    if how == "Ctrl-C":
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.send_signal(signal.SIGKILL if how == "SIGKILL" else signal.SIGTERM)
    out, err = process.communicate(timeout=PATIENCE)
    assert (process.returncode, out) == (-signal.SIGKILL if how == "SIGKILL" else 130, "")
    assert "Traceback" not in err


def test_a_plugin_that_does_not_start_is_reported(compare, tmp_path):
    (plugin := tmp_path / "packing.py").write_text(PLUGIN, "utf-8")
    dump = saved(tmp_path / "cluster.json", node("n1"), pod("web"))
    process = compare(dump, plugin, "--guest-config=many")
    _, err = process.communicate()
    assert process.returncode == 1
    assert "invalid literal for int()" in err


@pytest.mark.upstream
def test_the_wasm_scheduler(compare, tmp_path):
    nodes = [node(f"node{n}") for n in range(10)]
    dump = saved(tmp_path / "cluster.json", *nodes, *(pod(f"web{n}3", "10m") for n in range(20)))
    module = examples.built("nodenumber").core
    process = compare(
        dump, module, "--wasm-scheduler", upstream.scheduler(), "--weight=50", "-ojson"
    )
    out, err = process.communicate()
    assert process.returncode == 0, err
    result = json.loads(out)
    assert set(result["plugin"]["placements"].values()) == {"node3"}
    assert result["baseline"]["nodesUsed"] > 5
