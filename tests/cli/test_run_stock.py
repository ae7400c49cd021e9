"""What `kubesched run --fit` and `--stock` make of the scheduler's default profile."""

import json

import pytest

from support import examples, stage
from support.command import kubesched

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
UNITS = "vendor.example/units"
LIKES_A = """
from kubesched import *

class Plugin(ScorePlugin):
    def score(self, state, pod, node_info):
        return 10 if node_info.node.metadata.name == "a" else 0
"""


def node(name, cpu=4):
    made = stage.node(name)
    made["metadata"]["labels"] = {HOSTNAME: name, ZONE: f"zone-{name[0]}"}
    made["status"]["allocatable"] |= {"cpu": cpu, "memory": "4Gi"}
    return made


def pod(name, limits=None, status=None, **spec):
    made = stage.pod(name, **spec) | {"status": status}
    made["metadata"]["labels"] = {"app": "web"}
    made["spec"]["containers"][0]["resources"] = {"limits": limits}
    return made


def other(kind, name, version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def apart(key, **term):
    term = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": key, **term}
    return {"podAntiAffinity": {REQUIRED: [term]}}


def claiming(name):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]


def with_args(name, **args):
    return stage.configuration({"pluginConfig": [{"name": name, "args": args}]})


@pytest.fixture
def run(tmp_path):
    def run(*objects, flags=("--fit",), config=None, plugin=True, output="json"):
        items = [node("a"), node("b"), *objects]
        (tmp_path / "all").write_text(json.dumps({"kind": "List", "items": items}))
        (tmp_path / "likes_a.py").write_text(LIKES_A)
        (tmp_path / "config").write_text(json.dumps(config))
        source = ["--config", tmp_path / "config"] if config else [tmp_path / "likes_a.py"] * plugin
        files = "--nodes", tmp_path / "all", "--pods", tmp_path / "all"
        return kubesched("run", *source, *files, *flags, "-o", output)

    return run


def last(done):
    return done.json["pods"][-1]


def test_replicas_with_anti_affinity_get_two_nodes(run):
    replicas = [pod(name, affinity=apart(HOSTNAME)) for name in ("one", "two")]
    assert [each["node"] for each in run(*replicas).json["pods"]] == ["a", "b"]
    blind = run(*replicas, flags=["--no-fit"])
    assert "two on a: node(s) didn't match pod anti-affinity rules" in blind.err


def test_a_running_pod_keeps_a_new_one_out_of_its_zone(run):
    done = run(node("a2"), pod("old", nodeName="a2", affinity=apart(ZONE)), pod("new"))
    assert last(done)["node"] == "b"
    assert last(done)["nodes"]["a"]["status"] == {
        "code": "Unschedulable",
        "reason": "node(s) didn't satisfy existing pods anti-affinity rules",
    }


def test_a_pod_goes_to_the_zone_of_its_volume(run):
    term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["zone-b"]}]}
    affinity = {"required": {"nodeSelectorTerms": [term]}}
    volume = other("PersistentVolume", "disk", spec={"nodeAffinity": affinity})
    claim = other("PersistentVolumeClaim", "data", spec={"volumeName": "disk"})
    result = last(run(volume, claim, pod("p", volumes=claiming("data"))))
    assert (result["node"], result.get("notChecked")) == ("b", None)


def test_a_pod_whose_claim_does_not_exist_is_unschedulable(run):
    done = run(pod("p", volumes=claiming("data")))
    reason = '0/2 nodes are available: persistentvolumeclaim "data" not found.'
    assert (last(done)["node"], last(done)["status"]["reason"]) == (None, reason)
    assert "kubectl get pvc,pv" in done.err
    assert run(pod("p", volumes=claiming("data")), flags=()).err == ""


def test_a_malformed_volume_is_named(run):
    volume = other("PersistentVolume", "disk", spec={"nodeAffinity": ["b"]})
    claim = other("PersistentVolumeClaim", "data", spec={"volumeName": "disk"})
    done = run(volume, claim, pod("p", volumes=claiming("data")))
    assert done.status == 2
    assert 'the PersistentVolume "disk": spec.nodeAffinity: expected a mapping' in done.err
    assert run(volume, claim, pod("p", volumes=claiming("data")), flags=["--no-fit"]).status == 0


IGNORING = {"urlPrefix": "", "managedResources": [{"name": UNITS, "ignoredByScheduler": True}]}


@pytest.mark.parametrize(
    ("config", "place"),
    [
        (stage.configuration({}), None),
        (with_args("NodeResourcesFit", ignoredResources=[UNITS]), "a"),
        (with_args("NodeResourcesFit", ignoredResourceGroups=["vendor.example"]), "a"),
        (stage.configuration({}) | {"extenders": [IGNORING]}, "a"),
        (stage.configuration({"plugins": {"filter": {"disabled": [{"name": "*"}]}}}), "a"),
    ],
)
def test_ignored_resources(run, config, place):
    assert last(run(pod("p", {UNITS: 1}), config=config))["node"] == place


def test_added_affinity_is_obeyed(run):
    term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["zone-b"]}]}
    config = with_args("NodeAffinity", addedAffinity={REQUIRED: {"nodeSelectorTerms": [term]}})
    result = last(run(pod("p"), config=config))
    assert result["node"] == "b"
    assert "scheduler-enforced" in result["nodes"]["a"]["status"]["reason"]


@pytest.mark.parametrize(("priority", "place"), [(5, "b"), (-5, "a")])
def test_a_nominated_pod_counts_against_pods_of_no_higher_priority(run, priority, place):
    waiting = pod("waiting", {"cpu": 3}, {"nominatedNodeName": "a"}, priority=priority)
    assert run(pod("p", {"cpu": 2}), waiting).json["pods"][0]["node"] == place


def storage_class(**fields):
    fields = {"volumeBindingMode": "WaitForFirstConsumer", "provisioner": "disk.example", **fields}
    return other("StorageClass", "fast", "storage.k8s.io/v1", **fields)


CLAIM = other("PersistentVolumeClaim", "data", spec={"storageClassName": "fast"})
IN_B = [{"matchLabelExpressions": [{"key": ZONE, "values": ["zone-b"]}]}]
RED = {"matchLabels": {"team": "red"}}


@pytest.mark.parametrize(
    ("objects", "place", "words"),
    [
        ([pod("p", resourceClaims=[{"name": "gpu"}])], "a", 'device claim "gpu"'),
        ([CLAIM, pod("p", volumes=claiming("data"))], "a", 'claim "data", whose volume is yet'),
        (
            [storage_class(allowedTopologies=IN_B), CLAIM, pod("p", volumes=claiming("data"))],
            "b",
            'claim "data", whose volume is yet',
        ),
        ([pod("p", affinity=apart(ZONE, namespaceSelector=RED))], "a", "a namespace selector"),
    ],
)
def test_what_cannot_be_decided_is_named(run, objects, place, words):
    result = last(run(*objects))
    [text] = result["notChecked"]
    assert (result["node"], text[: len(words)]) == (place, words)
    assert f"  not checked: {text}\n" in run(*objects, output="table").out


def test_stock_scores_show_the_weight_that_a_plugin_needs(run):
    objects = pod("old", {"cpu": 2, "memory": "2Gi"}, nodeName="a"), pod("new", {"cpu": 1})
    result = last(run(*objects, flags=["--stock"]))
    assert result["node"] == "b"
    assert result["nodes"]["a"]["scores"] == {
        "likes_a": 10,
        "TaintToleration": 300,
        "NodeResourcesFit": 35,
        "NodeResourcesBalancedAllocation": 68,
        "ImageLocality": 0,
    }
    assert [each["total"] for each in result["nodes"].values()] == [413, 453]
    assert last(run(*objects, flags=["--stock", "--weight", "6"]))["node"] == "a"


def test_stock_needs_no_plugin(run):
    done = run(pod("one"), pod("two"), flags=["--stock", "--explain"], plugin=False)
    assert [each["node"] for each in done.json["pods"]] == ["a", "b"]
    assert "or --stock" in run(pod("p"), plugin=False).err


def test_only_what_is_not_applied_is_left_out(run):
    done = run(pod("p"), flags=["--stock"], config=stage.configuration({}))
    assert "DynamicResources" not in done.json["leftOut"]
    assert {"NodeResourcesFit", "VolumeZone"}.isdisjoint(done.json["leftOut"])


def test_an_invalid_selector_is_named(run):
    wrong = {"matchExpressions": [{"key": "app", "operator": "Among"}]}
    reason = last(run(pod("p", affinity=apart(ZONE, labelSelector=wrong))))["status"]["reason"]
    assert "the operator 'Among' is none of" in reason
    preferred = [{"weight": 1, "preference": wrong}]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    reason = last(run(pod("p", affinity=affinity), flags=["--stock"]))["status"]["reason"]
    assert reason.startswith('running PreScore plugin "NodeAffinity": invalid selector')


def strategy(kind, **fields):
    return with_args("NodeResourcesFit", scoringStrategy={"type": kind, **fields})


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (strategy("Fullest"), 'scoringStrategy.type: "Fullest" is not supported'),
        (strategy("RequestedToCapacityRatio"), "shape: missing"),
        (strategy("MostAllocated", resources=[{"name": "cpu", "weight": 101}]), "use 1 to 100"),
        (with_args("NodeResourcesFit", ignoredResources=UNITS), "expected a list"),
        (with_args("PodTopologySpread", defaultConstraints=[{}]), "must be List"),
        (with_args("InterPodAffinity", hardPodAffinityWeight=-1), "use 0 to 100"),
    ],
)
def test_args_that_the_scheduler_refuses_are_refused(run, config, words):
    done = run(pod("p"), config=config)
    assert done.status == 2
    assert words in done.err


def test_a_filter_without_its_pre_filter_gets_a_warning(run):
    config = stage.configuration({"plugins": {"preFilter": {"disabled": [{"name": "NodePorts"}]}}})
    assert '"NodePorts" runs at filter but not at preFilter' in run(pod("p"), config=config).err


def test_a_profile_for_a_later_kubernetes_is_accepted(run):
    plugins = {
        "multiPoint": {"enabled": [{"name": "NodeDeclaredFeatures"}]},
        "score": {"enabled": [{"name": "DynamicResources", "weight": 4}]},
        "podGroupPostFilter": {"enabled": [{"name": "DefaultPreemption"}]},
    }
    done = run(pod("p"), flags=["--stock"], config=stage.configuration({"plugins": plugins}))
    assert (done.status, done.err, last(done)["node"]) == (0, "", "a")


@pytest.mark.parametrize("name", examples.NAMES)
def test_each_examples_sample_nodes_have_room_under_the_stock_filters(name):
    folder = examples.FOLDER / name
    files = "--nodes", folder / "nodes.yaml", "--pods", folder / "pods.yaml"
    done = kubesched("run", folder, "--guest-config", examples.config(name), *files, "--fit")
    assert " -> " in done.out
    assert "Too many pods" not in done.out
