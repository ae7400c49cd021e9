from pathlib import Path

import pytest

from kubesched.testing import (
    PluginFailure,
    check_contract,
    load_nodes,
    load_pods,
    make_node,
    make_pod,
)

HERE = Path(__file__).parent
NODES = load_nodes(HERE / "nodes.yaml")
CACHE, DATABASE, *WEB = load_pods(HERE / "pods.yaml")
GPU = "nvidia.com/gpu"


def test_the_fullest_node_with_room_wins(plugin):
    first, second = plugin.schedule_all(WEB, NODES, existing=[CACHE, DATABASE], fit=True)
    assert first.scores == {"empty": 24, "quiet": 37, "busy": 74}
    assert second.rejected["busy"].reason == "Insufficient cpu"
    assert (first.node, second.node) == ("busy", "quiet")


def test_pods_that_ask_for_nothing_still_fill_a_node(plugin):
    nodes = [make_node(name, allocatable={"cpu": 1}) for name in "ab"]
    outcome = plugin.schedule(make_pod(), nodes, existing=[make_pod("idle", node="b")])
    assert outcome.scores == {"a": 10, "b": 20}


def test_gpus_count_only_for_pods_that_ask_for_them(plugin):
    plugin = plugin.with_config({"weights": {"cpu": 1, GPU: 3}})
    nodes = [make_node(name, allocatable={"cpu": 10, GPU: 4}) for name in "ab"]
    existing = [make_pod("training", node="b", requests={"cpu": 0, GPU: 2})]

    def scores(requests):
        return plugin.schedule(make_pod(requests=requests), nodes, existing=existing).scores

    assert scores({"cpu": 1}) == {"a": 10, "b": 10}
    assert scores({"cpu": 1, GPU: 1}) == {"a": 21, "b": 58}


@pytest.mark.parametrize("weights", [{}, {"cpu": -1}])
def test_useless_weights_stop_the_start(plugin, weights):
    with pytest.raises(PluginFailure, match="weigh 1 or more"):
        plugin.with_config({"weights": weights}).schedule(make_pod(), NODES)


def test_the_contract(plugin):
    check_contract(plugin, max_examples=25)
