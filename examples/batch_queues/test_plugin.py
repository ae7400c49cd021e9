from pathlib import Path

import pytest

from kubesched.testing import Cluster, check_contract, load_nodes, make_pod, strategies

HERE = Path(__file__).parent
NODES = load_nodes(HERE / "nodes.yaml")
GANG_SIZE, JOB = "example.com/gang-size", "batch.kubernetes.io/job-name"


def pod(name, gpus, pool="research", seconds=None, labels=None):
    return make_pod(
        name,
        labels=labels,
        annotations={"example.com/expected-seconds": str(seconds)} if seconds else None,
        requests={"nvidia.com/gpu": gpus},
        spec={"nodeSelector": {"example.com/pool": pool}},
    )


def gang(name, size):
    labels = {JOB: name, GANG_SIZE: str(size)}
    return [pod(f"{name}-{index}", 8, labels=labels) for index in range(size)]


def test_a_gang_that_does_not_fit_takes_nothing_and_blocks_only_its_own_pool(cluster):
    cluster.add(*NODES, pod("running", 1))
    cluster.settle()
    cluster.add(*gang("big", 3), pod("small", 1), pod("elsewhere", 1, pool="product"))
    started = [name for name, node in cluster.settle().items() if node]
    assert started == ["running", "elsewhere"]
    assert cluster.reason("small") == "behind big in queue research"

    cluster.delete("running")
    nodes = cluster.settle()
    assert len({nodes["big-0"], nodes["big-1"], nodes["big-2"]} - {None}) == 3
    assert nodes["small"] is None


def test_lone_pods_share_a_node_and_leave_the_others_whole(plugin):
    existing = [make_pod("old", node="research-2", requests={"nvidia.com/gpu": 4})]
    assert plugin.schedule(pod("new", 2), NODES, existing=existing, fit=True).node == "research-2"


@pytest.mark.parametrize(("order", "winner"), [("fifo", "unknown"), ("shortest", "short")])
def test_the_order_decides_who_gets_the_next_free_node(plugin, order, winner):
    with Cluster(plugin.with_config({"order": order})) as cluster:
        cluster.add(*NODES, pod("running", 8, "product"))
        cluster.settle()
        waiting = {"unknown": "soon", "long": 3600, "short": 60}
        cluster.add(*(pod(name, 8, "product", seconds) for name, seconds in waiting.items()))
        cluster.delete("running")
        assert [name for name, node in cluster.settle().items() if node] == [winner]


def test_a_mistake_in_the_labels_says_what_to_write_and_blocks_nobody(cluster):
    cluster.add(*NODES, pod("wordy", 1, labels={JOB: "x", GANG_SIZE: "two"}))
    cluster.add(pod("jobless", 1, labels={GANG_SIZE: "2"}), pod("fine", 1))
    assert cluster.settle() == {"wordy": None, "jobless": None, "fine": "research-1"}
    assert "must be a positive number" in cluster.reason("wordy")
    assert "must belong to a Job" in cluster.reason("jobless")


def test_the_contract(plugin):
    pods = strategies.pods(labels={JOB: ["train"], GANG_SIZE: ["1", "2", "0", "many"]})
    check_contract(plugin, strategies.clusters(pods=pods, max_pods=3), max_examples=10)
