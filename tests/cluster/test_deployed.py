"""Built plugins work in upstream's scheduler, and are safe from its hazards."""

import json
import subprocess
import sys

import pytest
import yaml

from support import examples, guests, stage, upstream
from support.cluster import failure_of, node_of
from support.stage import node, pod

pytestmark = pytest.mark.upstream


def kubesched(*arguments):
    command = [sys.executable, "-m", "kubesched_cli", *arguments]
    return subprocess.check_output(command, encoding="utf-8")


def manifests(path):
    documents = filter(None, yaml.safe_load_all(path.read_text(encoding="utf-8")))
    return [item for document in documents for item in document.get("items", [document])]


# The one left out goes by a pod's creation time, which the API server sets anew.
@pytest.mark.parametrize("name", [name for name in examples.NAMES if name != "maintenance_window"])
def test_an_example_schedules_its_sample_cluster_as_in_the_shim(cluster, name):
    binary, folder = upstream.scheduler(), examples.FOLDER / name
    settings = ["--guest-config", examples.config(name)]
    config = yaml.safe_load(kubesched("config", examples.built(name).core, *settings))
    # Built-in plugins would have their own say, and the samples leave out what they need.
    chosen = config["profiles"][0]["plugins"]["multiPoint"]
    chosen["enabled"] += [{"name": "PrioritySort"}, {"name": "DefaultBinder"}]
    chosen["disabled"] = [{"name": "*"}]
    files = ["--nodes", folder / "nodes.yaml", "--pods", folder / "pods.yaml"]
    expected = json.loads(kubesched("run", folder, "--no-fit", *settings, *files, "-o", "json"))[
        "pods"
    ]

    cluster.create_nodes(manifests(folder / "nodes.yaml"))
    with cluster.scheduler(config, binary) as scheduler:
        settled = scheduler.schedule(manifests(folder / "pods.yaml"))
        scores = scheduler.scores()

    assert len(expected) == len(settled) > 0
    for outcome in expected:
        real = settled[outcome["name"]]
        feasible = {name: each for name, each in outcome["nodes"].items() if each["feasible"]}
        best = max((each["total"] for each in feasible.values()), default=None)
        winners = [name for name, each in feasible.items() if each["total"] == best]
        assert node_of(real) in (winners or [None])
        assert (failure_of(real) or "") == outcome["status"]["reason"]
        scored = {name: each["scores"] for name, each in feasible.items() if each["scores"]}
        assert scores.get(outcome["name"], {}) == scored


@pytest.fixture
def run(cluster):
    """Run the scheduler with its default plugins and these classes, each named after itself."""
    binary = upstream.scheduler()

    def run(*classes, **points):
        shared = {name: guests.shared(f"hazards:{name}", "lowered") for name in classes}
        files = {name: (each.path, each.config()) for name, each in shared.items()}
        return cluster.scheduler(stage.configuration(stage.profile(files, **points)), binary)

    return run


def test_normalized_scores_reach_the_right_nodes(cluster, run):
    cluster.create_nodes(node(f"n{digit}") for digit in range(10))
    with run("LastDigit") as scheduler:
        settled = scheduler.schedule([pod("short", {"drop": ""}), pod("web")])
        scores = {name: by["LastDigit"] for name, by in scheduler.scores()["web"].items()}
    assert scores == {f"n{digit}": digit for digit in range(10)}
    assert "removed the node" in failure_of(settled["short"])


def test_a_filter_leaves_preemption_on_and_hears_of_every_event(cluster, run):
    cluster.create_nodes([node("n1", pods=1)])
    with run("Picky", postFilter={"enabled": [{"name": "Picky"}]}) as scheduler:
        assert stage.retried_on_annotation(cluster, scheduler, "n1")
        cluster.request("DELETE", "/api/v1/namespaces/default/pods/rejected")
        assert stage.preempts(cluster, scheduler)


def test_the_binding_cycle_keeps_pods_apart_and_gives_instances_back(cluster, run):
    cluster.create_nodes([node("n1", pods=1000)])
    with run("Ledger") as scheduler:
        for number in range(20):
            scheduler.schedule([pod(f"single-{number}")])
        assert len(scheduler.entries("instance started")) <= 3

        held = [pod(f"held-{number}", {"wait": "0.05"}) for number in range(5)]
        settled = scheduler.schedule([*held, *(pod(f"web-{number}") for number in range(100))])
        lines = scheduler.entries("ledger")
    assert all(bool(node_of(each)) != name.startswith("held") for name, each in settled.items())
    undone = [line for line in lines if line["msg"] == "ledger unreserve"]
    assert {line["pod"] for line in undone} == {each["metadata"]["name"] for each in held}
    assert all(line["owner"] in (line["pod"], "nobody") for line in undone)
    assert all(line["owner"] == line["pod"] for line in lines if line not in undone)


def test_logs_events_node_names_and_waiting_pods(cluster, run):
    cluster.create_nodes([node("n1")])
    with run("Chatty", "Gate") as scheduler:
        [held] = cluster.create_pods([pod("held", {"wait": "600", "pad": "x" * 200_000})])
        settled = scheduler.schedule(
            [
                pod("talks", {"log": "", "note": "100% done"}),
                pod("nowhere", {"nowhere": ""}),
                pod("peeks", {"peek": held["metadata"]["uid"]}),
            ]
        )
        said = {entry["msg"].strip(): entry for entry in scheduler.entries("said")}
        [event] = scheduler.wait_for(
            lambda: [each for each in cluster.events() if each["reason"] == "Chatty"], "an event"
        )
    assert list(said) == ["said info", "said warning", "said error", "said fatal", "said pairs"]
    assert (said["said pairs"]["a"], said["said pairs"]["b"]) == ('""', "2")
    assert event["message"] == "100% done%!(EXTRA <nil>)"
    assert "no nodes to consider" in failure_of(settled["nowhere"])
    assert "saw held: 200" in failure_of(settled["peeks"])
