"""On a loaded cluster, `--fit` and two examples do what kube-scheduler's default plugins do.

The scheduler breaks ties at random, so each of our cycles starts from its earlier placements.
"""

import json
import re
from typing import NamedTuple

import pytest

from kubesched import Code
from kubesched.testing import Harness, load_nodes, load_pods
from support import examples, loaded_cluster, stage, stock_oracle
from support.cluster import failure_of, node_of

pytestmark = pytest.mark.cluster


class Result(NamedTuple):
    feasible: set
    scores: dict
    message: str = ""
    resolvable: int = 0
    """If no node is feasible, how many have the code that lets preemption try them."""


def path_of(pod):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def load(cluster, nodes, bound):
    """Create the objects. Of the pods, one is then finished and two are being deleted."""
    cluster.create_nodes(nodes)
    finished, *others = cluster.create_pods(bound)
    finished["status"]["phase"] = "Succeeded"
    cluster.request("PUT", f"{path_of(finished)}/status", finished)
    for pod in others[:2]:
        cluster.request("DELETE", path_of(pod))


def theirs(cluster, profile, pending, scorer):
    settled = {}
    with cluster.scheduler(stage.configuration(profile)) as scheduler:
        for pod in pending:
            settled |= scheduler.schedule([pod])
            # A retry would land at a moment that we could not tell.
            if not node_of(settled[pod["metadata"]["name"]]):
                cluster.request("DELETE", path_of(pod))
        scores = scheduler.scores()
    results = {}
    for name, pod in settled.items():
        if node_of(pod):
            by_node = scores.get(name, {})
            scored = {node: by[scorer] for node, by in by_node.items() if scorer in by}
            results[name] = Result({*by_node, node_of(pod)}, scored)
        else:
            message = failure_of(pod)
            tried = re.search(r"(\d+) No preemption victims", message)
            first = re.sub(r"\. .*", ".", message)
            results[name] = Result(set(), {}, first, int(tried[1]) if tried else 0)
    return results


def ours(plugin, nodes, pending, final):
    later, results = {pod.metadata.name for pod in pending}, {}
    for pod in pending:
        existing = [each for each in final if each.metadata.name not in later]
        outcome = plugin.schedule(pod, nodes, existing=existing, fit=True)
        later.remove(pod.metadata.name)
        codes = [status.code for status in outcome.rejected.values()]
        resolvable = 0 if outcome.feasible else codes.count(Code.UNSCHEDULABLE)
        result = Result(set(outcome.feasible), outcome.scores, outcome.status.reason, resolvable)
        results[pod.metadata.name] = result
    return results


@pytest.fixture
def compare(cluster, tmp_path):
    def saved(objects, kind):
        items = [{"apiVersion": "v1", "kind": kind, **each} for each in objects]
        file = tmp_path / "objects.json"
        file.write_text(json.dumps({"kind": "List", "items": items}), encoding="utf-8")
        return file

    def run(plugin, profile, scorer, nodes, bound, pending):
        load(cluster, nodes, bound)
        expected = theirs(cluster, profile, pending, scorer)
        final = load_pods(saved(cluster.pods().values(), "Pod"))
        inputs = load_nodes(saved(nodes, "Node")), load_pods(saved(pending, "Pod"))
        plugin = plugin.with_kubernetes_version(str(stock_oracle.version_of(cluster)))
        assert ours(plugin, *inputs, final) == expected
        return expected.values()

    return run


def distinct_scores(results):
    return len({score for result in results for score in result.scores.values()})


def packing(weights):
    """Return the example, the profile and the built-in plugin that should agree."""
    resources = [{"name": name, "weight": weight} for name, weight in weights.items()]
    args = {"scoringStrategy": {"type": "MostAllocated", "resources": resources}}
    profile = {"pluginConfig": [{"name": "NodeResourcesFit", "args": args}]}
    plugin = Harness(examples.FOLDER / "bin_packing").with_config({"weights": weights})
    return plugin, profile, "NodeResourcesFit"


@pytest.mark.parametrize(("seed", "rare"), [(0, "terms conflict"), (1, "satisfy plugin")])
def test_the_basic_filters(compare, seed, rare):
    objects = loaded_cluster.generate(seed, pods=70, crowded=True)
    results = compare(*packing({"cpu": 1, "memory": 1}), *objects)
    messages = " ".join(result.message for result in results)
    reasons = ["were unschedulable", "untolerated taint", "affinity/selector", "free ports"]
    reasons += [rare, "Too many pods", "cpu", "memory", "storage", loaded_cluster.GPU]
    assert [reason for reason in reasons if reason not in messages] == [], "too dull a cluster"


@pytest.mark.parametrize(
    "weights",
    [{"cpu": 1, "memory": 1}, {"cpu": 2, "ephemeral-storage": 1, loaded_cluster.GPU: 5}],
    ids=["the default weights", "other resources"],
)
def test_bin_packing_is_most_allocated(compare, weights):
    results = compare(*packing(weights), *loaded_cluster.generate(len(weights)))
    assert distinct_scores(results) > 25, "too dull a cluster"


@pytest.mark.parametrize("seed", [4, 5])
def test_topology_spread_is_pod_topology_spread(compare, seed):
    name = "PodTopologySpread"
    profile = {"plugins": {"multiPoint": {"enabled": [{"name": name, "weight": 1}]}}}
    objects = loaded_cluster.generate(seed, nodes=12, pods=60, spread=True)
    results = compare(Harness(examples.FOLDER / "topology_spread"), profile, name, *objects)
    assert distinct_scores(results) > 10, "too dull a cluster"
    assert any("topology spread" in result.message for result in results), "too dull a cluster"
