from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubesched import Code
from kubesched.testing import check_contract, load_nodes, load_pods, make_node, make_pod, strategies

HERE = Path(__file__).parent
MINIMUM = "example.com/min-gpu-memory"
GPU_MEMORY = "nvidia.com/gpu.memory"


def test_the_sample_cluster(plugin):
    pods, nodes = load_pods(HERE / "pods.yaml"), load_nodes(HERE / "nodes.yaml")
    inference, training, too_large, _ = plugin.schedule_all(pods, nodes)
    assert inference.scores == {"l4": 100, "a100": 28}
    assert training.feasible == ["a100"]
    assert too_large.status.reason.endswith("4 node(s) had no GPU with enough memory.")


def test_other_pods_are_skipped_without_reading_a_node(plugin):
    outcome = plugin.schedule(make_pod(), load_nodes(HERE / "nodes.yaml"))
    assert (outcome.rejected, outcome.scores) == ({}, {})
    assert "node" not in outcome.host_calls


@pytest.mark.parametrize("asked", ["24GB", "24", "-1Gi", ""])
def test_a_malformed_request_says_what_to_write(plugin, asked):
    status = plugin.pre_filter(make_pod(annotations={MINIMUM: asked})).status
    assert status.code == Code.UNSCHEDULABLE_AND_UNRESOLVABLE
    assert "such as 24Gi" in status.reason


@settings(deadline=None)
@given(st.lists(st.integers(1, 200_000), min_size=1, max_size=5, unique=True), st.integers(1, 99))
def test_the_smallest_gpu_that_suffices_wins(plugin, sizes, gibibytes):
    nodes = [make_node(f"gpu-{size}", labels={GPU_MEMORY: str(size)}) for size in sizes]
    outcome = plugin.schedule(make_pod(annotations={MINIMUM: f"{gibibytes}Gi"}), nodes)
    enough = [size for size in sizes if size >= gibibytes * 1024]
    assert outcome.node == (f"gpu-{min(enough)}" if enough else None)


def test_the_contract(plugin):
    sizes = st.sampled_from(["15360", "81920"]) | strategies.label_values()
    asked = st.sampled_from(["8Gi", "40Gi"]) | strategies.quantities() | st.text()
    nodes = strategies.nodes(labels={GPU_MEMORY: sizes})
    pods = strategies.pods(annotations={MINIMUM: asked})
    check_contract(plugin, strategies.clusters(nodes=nodes, pods=pods))
