"""What `kubesched run` makes of the pods that are already there, and of the nodes' room."""

import json
import subprocess
import sys

import pytest

from kubesched_scheduler.profiles import API_VERSION, KIND
from support.command import kubesched

AT_MOST = """
from kubesched import *

class Plugin(FilterPlugin):
    watches = [Pod, Watch("v1", "ConfigMap")]

    def __init__(self, config, handle):
        self.limits = handle.objects("ConfigMap")

    def filter(self, state, pod, node_info):
        if len(node_info.pods) >= int(self.limits["default/limits"]["data"]["most"]):
            return Status.unschedulable("full")
"""
ANYWHERE = """
from kubesched import *

def costly():
    return sorted(range(50_000), key=str)

class Plugin(PreFilterPlugin, FilterPlugin):
    def pre_filter(self, state, pod):
        if "quota" in pod.metadata.name:
            return Status.unschedulable("over quota")

    def filter(self, state, pod, node_info):
        costly() if pod.metadata.name == "slow" else None
"""
LIMITS = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "limits"},
    "data": {"most": "1"},
}


def node(name, allocatable=None, **spec):
    status = {"allocatable": allocatable}
    return {"kind": "Node", "metadata": {"name": name}, "spec": spec, "status": status}


def pod(name, requests=None, **spec):
    containers = [{"name": "app", "resources": {"limits": requests}}]
    return {"kind": "Pod", "metadata": {"name": name}, "spec": {"containers": containers, **spec}}


@pytest.fixture
def run(tmp_path):
    def run(source, nodes, pods, *flags):
        (tmp_path / "demo.py").write_text(source)
        for name, items in (("nodes", nodes), ("pods", pods)):
            (tmp_path / name).write_text(json.dumps({"kind": "List", "items": items}))
        plugin = [] if "--config" in flags else [tmp_path / "demo.py"]
        files = "--nodes", tmp_path / "nodes", "--pods", tmp_path / "pods"
        return kubesched("run", *plugin, *files, *flags)

    return run


def places(done):
    return {each["name"]: each["node"] for each in done.json["pods"]}


def test_bound_pods_of_either_file_and_placements_take_room(run):
    nodes = [*map(node, "abc"), pod("with-nodes", nodeName="a"), LIMITS]
    pods = [pod("one"), pod("two"), pod("listed-last", nodeName="b")]
    done = run(AT_MOST, nodes, pods, "-o", "json")
    assert places(done) == {"one": "c", "two": None, "listed-last": "b"}


def test_a_nominated_pod_takes_room_from_its_equals(run):
    nominated = pod("nominated") | {"status": {"nominatedNodeName": "a"}}
    done = run(AT_MOST, [*map(node, "ab"), LIMITS], [pod("first"), nominated], "-o", "json")
    assert places(done) == {"first": "b", "nominated": "a"}


GPU = {"nvidia.com/gpu": 1}
ROOM = {"cpu": 4, "pods": 10}
TAINT = [{"key": "gpu", "effect": "NoSchedule"}]


def test_the_default_filters_apply_unless_they_are_turned_off(run):
    nodes = [node("cordoned", ROOM, unschedulable=True, taints=TAINT), node("gpu", ROOM | GPU)]
    pods = [pod("one", GPU), pod("two", GPU)]
    blind = run(ANYWHERE, nodes, pods, "--no-fit")
    assert "would refuse 2 placements; --no-fit turns them off" in blind.err
    assert "default/one on cordoned: node(s) were unschedulable" in blind.err
    assert run(ANYWHERE, nodes, pods, "--no-fit", "--stock").status == 2
    done = run(ANYWHERE, nodes, pods, "-o", "json")
    assert (places(done), done.err) == ({"one": "gpu", "two": None}, "")
    assert done.json["pods"][1]["status"]["reason"] == (
        "0/2 nodes are available: 1 Insufficient nvidia.com/gpu, 1 node(s) were unschedulable."
    )


@pytest.mark.parametrize(
    ("allocatable", "place"), [(None, "a"), ({"cpu": 4}, "a"), ({"cpu": 1}, None)]
)
def test_what_a_node_leaves_out_counts_only_with_fit(run, allocatable, place):
    given = ANYWHERE, [node("a", allocatable)], [pod("p", {"cpu": 2})], "-o", "json"
    assert (places(done := run(*given)), done.err) == ({"p": place}, "")
    assert places(run(*given, "--fit")) == {"p": None}


def test_so_does_a_claim_that_is_left_out(run):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "absent"}}]
    nodes = [node("tainted", ROOM, taints=TAINT), node("a", ROOM)]
    given = ANYWHERE, nodes, [pod("p", volumes=volumes)], "-o", "json"
    assert places(run(*given)) == {"p": "a"}
    assert places(run(*given, "--fit")) == {"p": None}


def test_replicas(run):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod("")["spec"]}
    spec = {"replicas": 3, "selector": {"matchLabels": {"app": "web"}}, "template": template}
    web = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}
    nodes = [*map(node, "ab"), LIMITS]
    assert [*places(run(AT_MOST, nodes, [web], "-o", "json")).values()] == ["a"]
    assert [*places(run(AT_MOST, nodes, [web], "--replicas", "-o", "json")).values()] == [
        *"ab",
        None,
    ]


def test_reschedule_shows_present_nodes_and_counts_moves(run):
    nodes = [*map(node, "abc"), LIMITS]
    pods = [pod("crowded", nodeName="a"), pod("stays", nodeName="a"), pod("new")]
    table = run(AT_MOST, nodes, pods, "--reschedule").out
    assert "default/crowded -> b\n  moves from a\n" in table
    assert "default/stays -> a\n  stays on a\n" in table
    assert table.endswith("1 of 2 pods with a node would move\n")
    done = run(AT_MOST, nodes, [pod("p", nodeName="c")], "--reschedule", "-o", "json").json
    assert (done["pods"][0]["presentNode"], done["moves"], done["movesByTie"]) == ("c", 1, 1)


def test_a_gated_pod_is_skipped_before_any_hook(run):
    gated = pod("gated", schedulingGates=[{"name": "example.com/quota"}])
    (result,) = run(ANYWHERE, [node("a")], [gated], "--explain", "-o", "json").json["pods"]
    assert (result["node"], result["status"]["code"], result["calls"]) == (None, "Skip", [])
    assert "example.com/quota" in result["status"]["reason"]


def test_our_own_gate_in_a_dump_holds_no_pod(run):
    gated = pod("gated", schedulingGates=[{"name": "kubesched.io/queue"}])
    assert "default/gated -> a" in run(ANYWHERE, [node("a")], [gated]).out


def test_unschedulable_in_pre_filter_warns_of_preemption_where_it_could_happen(run):
    warning = "may evict pods for nothing; return Status.unschedulable_and_unresolvable"
    assert warning in run(ANYWHERE, [node("a")], [pod("quota", priority=1000)]).err
    assert run(ANYWHERE, [node("a")], [pod("quota")]).err == ""


def test_any_scheduler_name(run, tmp_path):
    def attempt(names, *flags):
        plugins = {"multiPoint": {"enabled": [{"name": "demo"}]}}
        profiles = [{"schedulerName": "plain"}]
        profiles += [{"schedulerName": name, "plugins": plugins} for name in names]
        config = tmp_path / "config.json"
        config.write_text(
            json.dumps({"apiVersion": API_VERSION, "kind": KIND, "profiles": profiles})
        )
        stand_in = "--plugin", f"demo={tmp_path / 'demo.py'}"
        pods = [pod("p"), pod("quota")]
        return run(ANYWHERE, [node("a")], pods, "--config", config, *stand_in, "-o", "json", *flags)

    assert "pass --any-scheduler-name" in attempt(["x"]).err
    assert places(attempt(["x"], "--any-scheduler-name")) == {"p": "a", "quota": None}
    assert places(attempt(["x"], "--any-scheduler-name", "plain")) == {"p": "a", "quota": "a"}
    for unclear in (attempt("xy", "--any-scheduler-name"), attempt("x", "--any-scheduler-name=z")):
        assert (unclear.status, "name one of the profiles" in unclear.err) == (2, True)


def test_explain_gives_each_hooks_time(run):
    cluster = ANYWHERE, [*map(node, "ab")], [pod("slow")]
    _, time = run(*cluster, "--explain", "-o", "json").json["hookTimes"]
    assert (time["plugin"], time["hook"], time["calls"]) == ("demo", "filter", 2)
    assert time["seconds"] > time["longest"] >= time["seconds"] / 2
    rows = run(*cluster, "--explain").out.partition("Time in hooks\n")[2].splitlines()
    assert [row.split()[:3] for row in rows[1:3]] == [
        ["demo", "prefilter", "1"],
        ["demo", "filter", "2"],
    ]


def test_profile_lists_the_plugins_functions_and_leaves_the_output_alone(run):
    done = run(ANYWHERE, [*map(node, "ab")], [pod("slow")], "--profile", "-o", "json")
    rows = [row.split(None, 3)[2:] for row in done.err.splitlines()[2:5]]
    assert rows == [
        ["2", "Plugin.filter (demo.py:12)"],
        ["2", "costly (demo.py:4)"],
        ["2", "built-in method builtins.sorted"],
    ]
    assert places(done) == {"slow": "a"}


def test_fit_says_why_a_node_without_allocatable_takes_no_pod(run):
    assert 'add pods: "110"' in run(ANYWHERE, [node("a")], [pod("p")], "--fit").err


def test_the_table_counts_most_of_a_dumps_bound_pods(run):
    cluster = ANYWHERE, [node("a")], [*(pod(f"p{n}", nodeName="a") for n in range(25)), pod("new")]
    table = run(*cluster).out
    assert (table.count("already on"), "and 15 more pods" in table) == (10, True)
    assert "default/new -> a" in table
    assert run(*cluster, "--all-nodes").out.count("already on") == 25


def test_the_projects_plugin_with_one_dump_on_standard_input_and_a_talking_thread(tmp_path):
    source = ANYWHERE.replace('costly() if pod.metadata.name == "slow" else None', "talk()")
    source += "def talk():\n    from threading import Thread\n"
    source += "    (thread := Thread(target=print, args=['hello'])).start()\n    thread.join()\n"
    (tmp_path / "demo.py").write_text(source)
    (tmp_path / "pyproject.toml").write_text('[tool.pytest]\nkubesched_plugin = "demo.py"')
    command = [sys.executable, "-m", "kubesched_cli", "run", "--nodes=-", "--pods=-", "-ojson"]
    dump = json.dumps({"kind": "List", "items": [node("a"), pod("p")]})
    done = subprocess.run(command, cwd=tmp_path, input=dump, capture_output=True, text=True)
    assert (json.loads(done.stdout)["pods"][0]["node"], done.stderr) == ("a", "hello\n")


def test_a_custom_resource_that_lacks_its_namespace_is_pointed_out(run):
    source = AT_MOST.replace(
        "[Pod, ", '[Pod, Watch("example.com/v1", "Gang", namespace="default"), '
    )
    gang = {"apiVersion": "example.com/v1", "kind": "Gang", "metadata": {"name": "g"}}
    assert 'the Gang "g" is in no watched' in run(source, [node("a"), LIMITS, gang], [pod("p")]).err
