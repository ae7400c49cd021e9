"""Which version's rules apply, and each way in which the versions differ."""

import json

import pytest

from kubesched.testing import Cluster as KitCluster
from kubesched.testing import Harness, make_devices, make_node, make_pod
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.profiles import API_VERSION, IN_TREE, KIND, stock_settings
from kubesched_scheduler.stock import NEWEST, VERSIONS, Stock, Version, defaults
from support import examples
from support.command import kubesched

ROOM = {"cpu": 4, "memory": "4Gi", "pods": 10}
BALANCE = "NodeResourcesBalancedAllocation"
STORAGE = "storage.k8s.io/v1"
RESTARTS = {
    "containers": [{"name": "app", "restartPolicyRules": [{"action": "RestartAllContainers"}]}]
}


def node(name="a", **fields):
    return make_node(name, allocatable=ROOM, **fields)


def other(kind, name, api_version="v1", namespace="", labels=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels or {}}
    return ApiObject.plain({"apiVersion": api_version, "kind": kind, "metadata": metadata} | fields)


def each_version(ask, *objects):
    """Return the answers of 1.34 to 1.37."""
    cluster = Store(getattr(each, "_object", each) for each in objects)
    return [ask(Stock(cluster, defaults(version))) for version in VERSIONS]


def refusers(pod, *objects):
    answers = each_version(lambda stock: stock.refusals(pod._object, ["a"]).get("a"), *objects)
    return [verdict and verdict.plugin for verdict in answers]


def scores(plugin, pod, *objects):
    return each_version(lambda stock: stock.scores(pod._object, ["a"])[plugin]["a"], *objects)


@pytest.mark.parametrize("text", ["1.36", "v1.36.3", "v1.36.3-eks-4096722", "1.36.0+k3s1"])
def test_a_version_is_read_as_clusters_write_it(text):
    assert Version.parse(text) == (1, 36)


def test_balance_scores_the_change_that_the_pod_makes_from_1_36():
    lopsided = make_pod("old", node="a", requests={"cpu": 2})
    assert scores(BALANCE, make_pod(requests={"memory": "2Gi"}), node(), lopsided) == [
        100,
        100,
        87,
        87,
    ]
    assert scores(BALANCE, make_pod(requests={"cpu": 2}), node()) == [75, 75, 62, 62]


def test_image_volumes_count_from_1_36():
    holder = node(status={"images": [{"names": ["model:1"], "sizeBytes": 1000 * 2**20}]})
    pod = make_pod(spec={"volumes": [{"name": "model", "image": {"reference": "model:1"}}]})
    assert scores("ImageLocality", pod, holder) == [0, 0, 100, 49]


@pytest.mark.parametrize(
    ("spec", "feature", "first"),
    [
        (RESTARTS, "RestartAllContainersOnContainerExits", 36),
        ({"hostNetwork": True, "hostUsers": False}, "UserNamespacesHostNetworkSupport", 36),
        (
            {"containers": [{"name": "app", "volumeMounts": [{"bindMountOptions": ["noexec"]}]}]},
            "VolumeBindMountOptions",
            37,
        ),
    ],
)
def test_a_node_must_declare_the_features_that_a_pod_needs(spec, feature, first):
    expected = ["NodeDeclaredFeatures" if each.minor >= first else None for each in VERSIONS]
    assert refusers(make_pod(spec=spec), node()) == expected
    assert not any(refusers(make_pod(spec=spec), node(status={"declaredFeatures": [feature]})))


def test_dynamic_resources_scores_with_a_weight_of_2_from_1_35():
    assert each_version(lambda stock: stock.weights.get("DynamicResources")) == [None, 2, 2, 2]


def test_a_device_class_provides_an_extended_resource_from_1_36():
    spec = {"extendedResourceName": "example.com/gpu"}
    objects = node(), other("DeviceClass", "gpu", "resource.k8s.io/v1", spec=spec)
    pod = make_pod(requests={"example.com/gpu": 1})
    assert refusers(pod, *objects) == ["NodeResourcesFit"] * 2 + ["DynamicResources"] * 2
    devices = ApiObject.plain(make_devices("a", 1)[1])
    assert refusers(pod, *objects, devices) == ["NodeResourcesFit"] * 2 + [None] * 2


def test_node_name_runs_before_node_unschedulable_from_1_37():
    cordoned = node(spec={"unschedulable": True})
    assert refusers(make_pod(node="b"), cordoned) == ["NodeUnschedulable"] * 3 + ["NodeName"]


CLAIMING = make_pod(
    spec={"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}
)
WAITING_CLAIM = (
    other(
        "StorageClass",
        "fast",
        STORAGE,
        provisioner="disk",
        volumeBindingMode="WaitForFirstConsumer",
    ),
    other("PersistentVolumeClaim", "data", namespace="default", spec={"storageClassName": "fast"}),
)


def test_a_csi_driver_can_keep_pods_off_nodes_that_lack_it_from_1_37():
    strict = other("CSIDriver", "disk", STORAGE, spec={"preventPodSchedulingIfMissing": True})
    installed = other("CSINode", "a", STORAGE, spec={"drivers": [{"name": "disk"}]})
    assert refusers(CLAIMING, node(), *WAITING_CLAIM, strict) == [None] * 3 + ["NodeVolumeLimits"]
    assert not any(refusers(CLAIMING, node(), *WAITING_CLAIM, strict, installed))
    assert not any(refusers(CLAIMING, node(), *WAITING_CLAIM, other("CSIDriver", "disk", STORAGE)))


def test_the_score_by_storage_capacity_is_named_as_not_checked_from_1_37():
    named = each_version(lambda stock: stock.undecided(CLAIMING._object), node(), *WAITING_CLAIM)
    assert ["storage capacity" in text for [text] in named] == [False, False, False, True]


def test_a_portworx_volume_counts_on_a_node_that_has_not_migrated_from_1_36():
    drivers = [{"name": "pxd.portworx.com", "allocatable": {"count": 0}}]
    pod = make_pod(spec={"volumes": [{"name": "v", "portworxVolume": {"volumeID": "x"}}]})
    full = other("CSINode", "a", STORAGE, spec={"drivers": drivers})
    assert refusers(pod, node(), full) == [None] * 2 + ["NodeVolumeLimits"] * 2


def test_a_selector_for_what_a_namespace_lacks_selects_every_namespace_before_1_37():
    not_red = {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["red"]}]}
    term = {"topologyKey": "host", "labelSelector": {}, "namespaceSelector": not_red}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    objects = (
        node(labels={"host": "a"}),
        other("Namespace", "shop", labels={"team": "red"}),
        make_pod("old", node="a", namespace="shop"),
    )
    assert refusers(make_pod(spec={"affinity": apart}), *objects) == ["InterPodAffinity"] * 3 + [
        None
    ]


def test_containers_that_swap_sizes_count_for_their_greatest_sum_from_1_37():
    def sized(**cpus):
        return [{"name": k, "resources": {"requests": {"cpu": v}}} for k, v in cpus.items()]

    status = {"containerStatuses": sized(x=2, y=1), "resources": {"requests": {"cpu": 3}}}
    swapping = make_pod("old", node="a", spec={"containers": sized(x=1, y=2)}, status=status)
    pod = make_pod(requests={"cpu": 1})
    assert refusers(pod, node(), swapping) == ["NodeResourcesFit"] * 3 + [None]


def configuration(folder, **profile):
    file = folder / "config.json"
    file.write_text(json.dumps({"apiVersion": API_VERSION, "kind": KIND, "profiles": [profile]}))
    return file


@pytest.mark.parametrize("version", VERSIONS, ids=str)
def test_an_empty_profile_has_the_versions_defaults(tmp_path, version):
    [settings] = stock_settings(configuration(tmp_path), pytest.fail, version).values()
    assert settings == defaults(version)


@pytest.mark.parametrize(
    "name",
    ["GangScheduling", "TopologyPlacementGenerator", "PodGroupPodsCount", "DeferredPodScheduling"],
)
def test_plugins_behind_feature_gates_are_known_as_built_in(tmp_path, run, name):
    assert name in IN_TREE
    file = configuration(tmp_path, plugins={"multiPoint": {"enabled": [{"name": name}]}})
    assert (run("--config", file).status, run("--config", file).err) == (0, "")
    assert (
        f'"{name}" does not exist in Kubernetes 1.34'
        in run("--config", file, kubelets=["v1.34.0"]).err
    )


def test_a_curve_beside_another_strategy_is_refused_from_1_36(tmp_path, run):
    curve = {"shape": [{"utilization": 0, "score": 1}]}
    args = {"scoringStrategy": {"type": "MostAllocated", "requestedToCapacityRatio": curve}}
    file = configuration(tmp_path, pluginConfig=[{"name": "NodeResourcesFit", "args": args}])
    done = [run("--config", file, "--kubernetes-version", each) for each in ("1.35", "1.36")]
    assert [each.status for each in done] == [0, 2]
    assert "requestedToCapacityRatio: is only for the type" in done[1].err


@pytest.fixture
def run(tmp_path):
    """Schedule a pod that fits only before 1.36, since no node declares what it needs."""

    def command(*flags, kubelets=("",), verb=("run", "--stock")):
        statuses = ({"allocatable": ROOM, "nodeInfo": {"kubeletVersion": x}} for x in kubelets)
        items = [
            {"kind": "Node", "metadata": {"name": f"n{number}"}, "status": status}
            for number, status in enumerate(statuses)
        ]
        items.append({"kind": "Pod", "metadata": {"name": "pod"}, "spec": RESTARTS})
        dump = tmp_path / "dump.json"
        dump.write_text(json.dumps({"kind": "List", "items": items}))
        return kubesched(*verb, "--nodes", dump, "--pods", dump, "-o", "json", *flags)

    return command


@pytest.mark.parametrize("verb", [("run", "--stock"), ("simulate", "none")])
@pytest.mark.parametrize(
    ("given", "kubelets", "placed", "warning"),
    [
        (None, [""], False, None),
        (None, ["v1.35.4-gke.100", "fake"], True, None),
        (None, ["v1.35.4", "v1.36.0", "v1.33.1"], False, None),
        ("1.35", ["v1.37.0"], True, None),
        ("1.99", ["v1.35.4"], False, f"not of 1.99, so it applies the rules of {NEWEST}"),
        (None, ["v1.99.0", "v1.99.1"], False, f"not of 1.99, so it applies the rules of {NEWEST}"),
        (None, ["v1.31.0"], True, "not of 1.31, so it applies the rules of 1.34"),
    ],
)
def test_the_version_is_the_flags_or_the_nodes_or_the_newest(
    run, verb, given, kubelets, placed, warning
):
    done = run(*(["--kubernetes-version", given] if given else []), kubelets=kubelets, verb=verb)
    [pod] = done.json.get("runs", [done.json])[0]["pods"]
    assert bool(pod["node"]) == placed
    assert done.err.count(warning) == 1 if warning else done.err == ""


@pytest.mark.parametrize("text", ["", "latest", "2.0", "1.x"])
def test_a_bad_version_is_refused(run, text):
    done = run("--kubernetes-version", text)
    assert done.status == 2
    assert f'--kubernetes-version: "{text}" is not a version of Kubernetes' in done.err


def test_the_kit_takes_its_own_version_or_the_nodes_or_the_newest():
    plugin, pod = Harness(examples.FOLDER / "bin_packing"), make_pod("pod", spec=RESTARTS)
    old = node(status={"nodeInfo": {"kubeletVersion": "v1.35.4"}})

    def placed(harness, host):
        with KitCluster(harness) as cluster:
            cluster.add(pod, host)
            return cluster.settle()["pod"], harness.schedule(pod, [host], fit=True).node

    assert placed(plugin, node()) == (None, None)
    assert placed(plugin, old) == ("a", "a")
    assert placed(plugin.with_kubernetes_version("1.35"), node()) == ("a", "a")
    assert placed(plugin.with_kubernetes_version("1.36"), old) == (None, None)
    with pytest.warns(UserWarning, match="not of 1.99"):
        assert placed(plugin.with_kubernetes_version("1.99"), old) == (None, None)
    with pytest.raises(ValueError, match="not a version of Kubernetes"):
        plugin.with_kubernetes_version("latest")
