"""`kubesched serve` with a watch, behind the stock scheduler with its default plugins on.

The server has only the permissions that `Needs.rules` names, and the scheduler's configuration is
what `kubesched config` prints.
"""

import contextlib
from collections import Counter

import pytest

from kubesched_extender.needs import Needs
from kubesched_scheduler.plugins import open_guest
from support import examples
from support.cluster import node_of
from support.extender import Server, until
from support.served import GANG, LIMITED, PODS, Rig, create, create_nodes, grant, node, pod

pytestmark = pytest.mark.cluster

ZONE, PACKING = (examples.FOLDER / name for name in ("zone", "bin_packing"))


@pytest.fixture
def rig(cluster, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Rig(cluster, tmp_path, stack)


def test_the_default_scores_still_see_the_pods(rig):
    create_nodes(rig.cluster, [node("busy", 128), node("idle", 64)])
    create(rig.cluster, [pod("hog", 96, nodeName="busy")])
    scheduler = rig.start(ZONE)
    settled = scheduler.schedule([pod(f"p{n}", 4) for n in range(6)])
    assert {node_of(each) for each in settled.values()} == {"idle"}


def test_nothing_is_evicted_in_vain(rig):
    cluster = rig.cluster
    urgent = {"metadata": {"name": "urgent"}, "value": 1000}
    cluster.create({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"} | urgent)
    create_nodes(cluster, [node(f"n{n}", 4, zone="bc"[n == 4]) for n in range(6)])
    low = [pod(f"low{n}", 2, nodeName=f"n{n // 2}") for n in range(12)]
    create(
        cluster,
        [each | {"spec": each["spec"] | {"terminationGracePeriodSeconds": 0}} for each in low],
    )
    rig.start(LIMITED)

    create(cluster, [pod("nowhere", 2, {"zone": "a"}, priorityClassName="urgent")])
    until(lambda: rig.server.metric("kubesched_requests_total", verb="preempt", outcome="ok"))
    rig.failure("nowhere", "preemption")
    assert len(rig.placed()) == 12

    # It passes only without its victim, which leaves one pod of the two that the plugin allows.
    wishes = {"zone": "c", "most-victims": "1"}
    create(cluster, [pod("somewhere", 2, wishes, priorityClassName="urgent")])
    until(lambda: "somewhere" in rig.placed())
    assert rig.placed()["somewhere"] == "n4"
    assert Counter(rig.placed().values()) == {f"n{n}": 2 for n in range(6)}


def test_a_plugin_that_only_scores_gives_exact_scores_and_may_be_down(rig):
    create_nodes(rig.cluster, [node("n1", 10), node("n2", 100)])
    rig.serve(PACKING, '--guest-config={"weights": {"cpu": 1}}')
    config = rig.config(PACKING, "--scheduler-name=cheap")
    # The default scheduler holds its lease throughout.
    default = {key: config[key] for key in ("apiVersion", "kind")}
    rig.schedule_with(default, elect=True).schedule([pod("plain", 0)])
    rig.cluster.request("DELETE", f"{PODS}/plain?gracePeriodSeconds=0")
    until(lambda: rig.server.watched("Pod") == 0)
    scheduler = rig.schedule_with(config, elect=True, verbosity=10)

    assert node_of(scheduler.schedule([pod("up", "3700m", schedulerName="cheap")])["up"])
    scores = scheduler.scores()["up"]
    assert {name: by[rig.server.url] for name, by in scores.items()} == {"n1": 37, "n2": 3}

    rig.server.kill()
    assert node_of(scheduler.schedule([pod("down", schedulerName="cheap")])["down"])


def test_a_served_score_counts_exactly_as_much_as_the_same_plugin_in_the_scheduler(rig):
    plugin = examples.FOLDER / "taint_toleration"
    taints = [{"key": f"k{n}", "effect": "PreferNoSchedule"} for n in range(7)]
    create_nodes(rig.cluster, [node(f"n{n}") | {"spec": {"taints": taints[:n]}} for n in range(8)])
    rig.serve(plugin)
    scheduler = rig.schedule_with(rig.config(plugin, "--weight=3"), verbosity=10)
    scheduler.schedule([pod("web")])
    totals, sent = scheduler.totals()["web"], set()
    for name, by in scheduler.scores()["web"].items():
        sent.add(by.pop(rig.server.url))
        assert totals[name] - sum(by.values()) == by["TaintToleration"]
    assert sent == {100, 86, 72, 58, 43, 29, 15, 0}


def burst(rig, interrupt=lambda: None):
    """Return each pod's node, after 200 have been put on 100 nodes that take two each."""
    create_nodes(rig.cluster, [node(f"n{n}") for n in range(100)])
    create(rig.cluster, [pod(f"p{n}") for n in range(200)])
    rig.start(LIMITED)
    interrupt()
    placed = rig.wait_for_placed(200)
    assert set(Counter(placed.values()).values()) == {2}
    # The annotation is written with the binding, so this is the reservation that bound it.
    for name, each in rig.cluster.pods().items():
        assert each["metadata"]["annotations"]["example.com/seat"] == f"{name} on {placed[name]}"


def test_a_burst_breaks_no_limit_and_a_change_retries_the_rejected(rig):
    burst(rig)
    server, cluster = rig.server, rig.cluster
    assert server.metric("kubesched_hold_duration_seconds_count", result="placed") > 0
    until(lambda: server.metric("kubesched_watch_lag_seconds_count") == 200)

    create(cluster, [pod("extra", wishes={"announce": ""})])
    rig.failure("extra", "100 has 2 pods")
    limit = {"metadata": {"name": "limit"}, "data": {"pods": "3"}}
    cluster.create({"apiVersion": "v1", "kind": "ConfigMap"} | limit)
    try:
        placed = rig.wait_for_placed(201)  # The scheduler itself would wait for 300 s.
    finally:
        cluster.request("DELETE", "/api/v1/namespaces/default/configmaps/limit")
    (event,) = until(lambda: [each for each in cluster.events() if each["reason"] == "Seated"])
    assert event["message"] == f"extra on {placed['extra']}"
    assert event["involvedObject"]["name"] == "extra"


@pytest.mark.parametrize("victim", ["plugin", "server", "API server"])
def test_a_kill_in_the_middle_of_a_burst(rig, victim):
    def kill():
        until(lambda: rig.server.log().count("hook=post_bind") >= 40)
        if victim == "API server":
            with rig.cluster.api_server_down():
                assert rig.server.log().count("hook=post_bind") < 200
                until(lambda: b"is stale" in rig.server.send("GET", "/readyz")[1])
            return
        (rig.server.kill_plugin if victim == "plugin" else rig.server.kill)()
        assert rig.server.log().count("hook=post_bind") < 200
        if victim == "server":
            rig.serve(LIMITED)

    burst(rig, kill)
    bound = Counter(e["pod"]["name"] for e in rig.scheduler.entries("Successfully bound pod"))
    assert set(bound.values()) == {1}
    assert rig.server.metric("kubesched_plugin_restarts_total") == (victim == "plugin")
    until(lambda: rig.server.metric("kubesched_reserved_pods") == 0)


def test_pods_with_unbound_volumes_keep_to_the_limit(rig):
    cluster, host = rig.cluster, "kubernetes.io/hostname"
    claims = "/api/v1/namespaces/default/persistentvolumeclaims"
    late = {"provisioner": "example.com/disks", "volumeBindingMode": "WaitForFirstConsumer"}
    kind = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass"}
    cluster.create(kind | {"metadata": {"name": "late"}} | late)
    create_nodes(cluster, [node(f"n{n}", **{host: f"n{n}"}) for n in range(3)])
    disk = {"accessModes": ["ReadWriteOnce"], "storageClassName": "late"}
    names, size = [f"p{n}" for n in range(6)], {"storage": "1Gi"}
    asked = disk | {"resources": {"requests": size}}
    create(cluster, [{"metadata": {"name": name}, "spec": asked} for name in names], claims)
    rig.start(LIMITED)
    volumes = {
        name: [{"name": "v", "persistentVolumeClaim": {"claimName": name}}] for name in names
    }
    create(cluster, [pod(name, volumes=volumes[name]) for name in names])

    def selected():
        notes = (each["metadata"] for each in cluster.request("GET", claims)["items"])
        key = "volume.kubernetes.io/selected-node"
        found = {each["name"]: each.get("annotations", {}).get(key) for each in notes}
        return all(found.values()) and found

    chosen = rig.scheduler.wait_for(selected, "a node for each volume")
    assert Counter(chosen.values()) == {"n0": 2, "n1": 2, "n2": 2}
    for name, place in chosen.items():  # As a provisioner would.
        term = {"matchExpressions": [{"key": host, "operator": "In", "values": [place]}]}
        spec = disk | {"capacity": size, "local": {"path": "/disk"}}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
        create(cluster, [{"metadata": {"name": name}, "spec": spec}], "/api/v1/persistentvolumes")
        done = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
        cluster.request(
            "PATCH", f"{claims}/{name}", {"metadata": done, "spec": {"volumeName": name}}
        )
    assert rig.wait_for_placed(6) == chosen


def test_gangs_complete_lose_a_member_and_time_out(rig):
    def members(gang, size, numbers):
        labels = {"example.com/gang": gang, "example.com/gang-size": str(size)}
        create(rig.cluster, [pod(f"{gang}{n}", labels=labels) for n in numbers])

    def waiting():
        return rig.server.metric("kubesched_waiting_pods")

    create_nodes(rig.cluster, [node(f"n{n}") for n in range(3)])
    rig.serve(GANG, '--guest-config={"timeout_seconds": 600}')
    scheduler = rig.schedule_with(rig.config(GANG, "--permit-timeout=600"))
    members("big", 150, range(149))
    until(lambda: waiting() == 149)
    assert node_of(scheduler.schedule([pod("loner")])["loner"])
    assert list(rig.placed()) == ["loner"]
    members("big", 150, [149])
    rig.wait_for_placed(151)

    members("lossy", 3, [0, 1])
    until(lambda: waiting() == 2)
    rig.cluster.request("DELETE", f"{PODS}/lossy0")
    rig.failure("lossy1", "the plugin rejected it while it waited")
    members("lossy", 3, [2])
    until(lambda: waiting() == 2)
    assert len(rig.placed()) == 151
    members("lossy", 3, [3])
    rig.wait_for_placed(154)

    rig.server.kill()
    rig.serve(GANG, '--guest-config={"timeout_seconds": 1}')
    members("short", 2, [0])
    rig.failure("short0", "rejected due to timeout after waiting 1s at plugin gang")
    assert len(rig.placed()) == 154


def test_the_gpu_example_fills_each_gpu_and_none_beyond_its_size(rig):
    gpu, index = "example.com/gpu-milli", "example.com/gpu-index"
    nodes = [node(f"n{n}") for n in range(3)]
    for each in nodes:
        each["status"]["capacity"][gpu] = "2000"
    create_nodes(rig.cluster, nodes)
    pods = [pod(f"p{n}") for n in range(13)]
    for each in pods:
        each["spec"]["containers"][0]["resources"]["limits"] = {gpu: "400"}
    create(rig.cluster, pods)
    rig.start(examples.FOLDER / "gpu_sharing")
    placed = rig.wait_for_placed(12)
    # The scheduler's own count has room for five on a node, but two GPUs hold only four.
    (left,) = rig.cluster.pods().keys() - placed.keys()
    rig.failure(left, "no GPU with enough room")
    notes = {name: each["metadata"].get("annotations") for name, each in rig.cluster.pods().items()}
    seats = Counter((place, notes[name][index]) for name, place in placed.items())
    assert seats == {(f"n{n}", number): 2 for n in range(3) for number in "01"}


def test_the_spread_example_keeps_a_burst_even_in_place_of_the_schedulers_own(rig):
    zone, web = "topology.kubernetes.io/zone", {"app": "web"}
    zones = {f"n{n}": "abc"[min(n, 2)] for n in range(12)}
    create_nodes(rig.cluster, [node(name, **{zone: value}) for name, value in zones.items()])
    rule = {"maxSkew": 1, "topologyKey": zone, "whenUnsatisfiable": "DoNotSchedule"}
    rules = [rule | {"labelSelector": {"matchLabels": web}}]
    create(
        rig.cluster, [pod(f"p{n}", labels=web, topologySpreadConstraints=rules) for n in range(30)]
    )
    plugin = examples.FOLDER / "topology_spread"
    rig.serve(plugin)
    config = rig.config(plugin)
    points = config["profiles"][0].setdefault("plugins", {})
    points["filter"] = {"disabled": [{"name": "PodTopologySpread"}]}
    rig.schedule_with(config)
    assert Counter(map(zones.get, rig.wait_for_placed(30).values())) == dict.fromkeys("abc", 10)


def test_a_missing_permission_is_named_with_its_rule(cluster, tmp_path):
    flag = f"--kubeconfig={cluster.kubeconfig(cluster.token_for('default', 'powerless'))}"
    with Server(tmp_path / "log", LIMITED, flag) as server:

        def problem():
            return server.send("GET", "/readyz")[1].decode()

        # Nodes, pods, the plugin's ConfigMaps, and three kinds for the pods' devices.
        until(lambda: problem().count("add this rule") == 6)
        rule = "{apiGroups: [''], resources: [configmaps], verbs: [list, watch]}"
        assert f"add this rule to a Role in default of that user: {rule}" in problem()
        assert rule in server.log()
        grant(cluster, "powerless", Needs.of(open_guest(LIMITED)).rules)
        server.wait_until_ready()
