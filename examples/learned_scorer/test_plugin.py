from pathlib import Path

import pytest

from kubesched.testing import (
    PluginFailure,
    check_contract,
    load_nodes,
    load_pods,
    make_node,
    make_pod,
    strategies,
)

HERE = Path(__file__).parent
MODEL = (HERE / "config.json").read_text(encoding="utf-8")


def test_the_sample_cluster(plugin):
    pods, nodes = load_pods(HERE / "pods.yaml"), load_nodes(HERE / "nodes.yaml")
    web, compiler = plugin.with_config(MODEL).schedule_all(pods, nodes)
    assert web.scores == {"small": 84, "large-arm": 80, "gpu": 20}
    assert compiler.scores == {"small": 10, "large-arm": 68, "gpu": 14}


@pytest.mark.parametrize(("weight", "score"), [(40, 60), (1000, 100), (-1000, 0)])
def test_the_prediction_is_clamped(plugin, weight, score):
    plugin = plugin.with_config({"bias": 50, "weights": {"cpu_share": weight}})
    pod, node = make_pod(requests={"cpu": 1}), make_node(allocatable={"cpu": 4})
    assert plugin.score(pod, node).score == score


def test_an_unknown_feature_stops_the_start(plugin):
    with pytest.raises(PluginFailure, match="expected one of 'cpu_share'"):
        plugin.with_config({"weights": {"cpu": 1}}).start()


def test_the_contract(plugin):
    gpus = {"nvidia.com/gpu": [0, 1, 8]}
    nodes, pods = strategies.nodes(allocatable=gpus), strategies.pods(requests=gpus)
    check_contract(plugin.with_config(MODEL), strategies.clusters(nodes=nodes, pods=pods))
