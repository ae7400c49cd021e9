from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubesched.testing import check_contract, load_nodes, load_pods, make_node, make_pod, strategies

HERE = Path(__file__).parent
NODES = load_nodes(HERE / "nodes.yaml")
NOTEBOOK, EMBEDDER, *PENDING = load_pods(HERE / "pods.yaml")
GPU, CHOSEN = "example.com/gpu-milli", "example.com/gpu-index"


def asking(amount, name="pod", **more):
    return make_pod(name, requests={GPU: amount}, **more)


def place(outcome):
    return outcome.node, outcome.annotations.get(CHOSEN)


def test_the_sample_cluster(plugin):
    outcomes = plugin.schedule_all(PENDING, NODES, existing=[NOTEBOOK, EMBEDDER])
    assert list(map(place, outcomes)) == [("shared", "1"), ("idle", "0,1"), (None, None)]


def test_best_fit_takes_the_fullest_gpu_whatever_that_strands(plugin):
    plugin = plugin.with_config({"policy": "BestFit"})
    outcome = plugin.schedule(PENDING[0], NODES, existing=[NOTEBOOK, EMBEDDER])
    assert place(outcome) == ("shared", "0")


def test_a_pod_without_a_gpu_leaves_the_cpu_that_gpu_pods_need(plugin):
    plugin = plugin.with_config({"typicalPods": [{"gpuMilli": 1000, "cpu": "8"}]})
    nodes = [make_node(f"cpu-{cpu}", allocatable={"cpu": cpu, GPU: 1000}) for cpu in (10, 16)]
    outcome = plugin.schedule(make_pod(requests={"cpu": 4}), nodes)
    assert outcome.scores == {"cpu-10": 26, "cpu-16": 50}
    assert place(outcome) == ("cpu-16", None)


@pytest.mark.parametrize("annotations", [{}, {CHOSEN: "7"}, {CHOSEN: "first"}])
def test_a_pod_on_an_unknown_gpu_still_takes_room(plugin, annotations):
    stranger = asking(500, "stranger", node="idle", annotations=annotations)
    assert plugin.schedule(asking(2000), NODES, existing=[stranger]).feasible == ["shared"]


def test_more_than_one_gpu_cannot_be_shared(plugin):
    assert "must be whole GPUs" in plugin.pre_filter(asking(1500)).status.reason


def test_the_refusal_says_that_containers_are_summed(plugin):
    containers = [{"name": name, "resources": {"limits": {GPU: 600}}} for name in ("a", "b")]
    refusal = plugin.pre_filter(make_pod(spec={"containers": containers})).status
    assert "summed over the pod's containers" in refusal.reason


@pytest.mark.parametrize("policy", ["FGD", "BestFit", "Random"])
@settings(deadline=None, max_examples=20)
@given(amounts=st.lists(st.integers(1, 1000) | st.just(2000), min_size=1, max_size=12))
def test_no_gpu_is_ever_overfull(plugin, policy, amounts):
    pods = [asking(amount, f"pod-{number}") for number, amount in enumerate(amounts)]
    outcomes = plugin.with_config({"policy": policy}).schedule_all(pods, NODES)
    used = Counter()
    for amount, (node, chosen) in zip(amounts, map(place, outcomes), strict=True):
        for gpu in chosen.split(",") if node else ():
            used[node, gpu] += min(amount, 1000)
    assert 0 < max(used.values()) <= 1000


def test_the_contract(plugin):
    nodes = strategies.nodes(allocatable={GPU: [1000, 2000, 8000]})
    pods = strategies.pods(requests={GPU: [250, 700, 1000, 1500, 2000]})
    check_contract(plugin, strategies.clusters(nodes=nodes, pods=pods), max_examples=25)
