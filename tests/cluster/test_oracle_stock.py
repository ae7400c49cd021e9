"""On random clusters, `--stock` gives what a real kube-scheduler gives, for every pod.

That is the feasible nodes, the reasons for the other nodes, how many of those preemption may try,
and each plugin's score and the total for each feasible node.
"""

import pytest

from kubesched_scheduler.stock import facts_of
from support import full_cluster, stage, stock_oracle
from support.cluster import failure_of

pytestmark = pytest.mark.cluster


def check(cluster, folder, seed, **sizes):
    scenario = full_cluster.generate(seed, version=stock_oracle.version_of(cluster), **sizes)
    recording = stock_oracle.record(cluster, scenario)
    assert stock_oracle.replay(recording, folder) == recording["answers"]
    assert sum(bool(each["totals"]) for each in recording["answers"].values()) >= 5, "too dull"


@pytest.mark.parametrize("seed", range(100, 116))  # The recordings have the first seeds.
def test_small_clusters(cluster, tmp_path, seed):
    check(cluster, tmp_path, seed, pods=60)


def test_a_cluster_of_more_than_100_nodes(cluster, tmp_path):
    check(cluster, tmp_path, 1000, nodes=120, pods=40)


def test_the_plugins_that_we_warn_of_fail_without_their_first_point(cluster):
    profiles = {
        f"{name}-{first}".lower(): {"plugins": {first: {"disabled": [{"name": name}]}}}
        for name, facts in facts_of(stock_oracle.version_of(cluster)).items()
        for first in (f"pre{point.title()}" for point in facts.prepared)
    }
    config = stage.configuration(*({"schedulerName": k, **v} for k, v in profiles.items()))
    cluster.create_nodes([stage.node("a"), stage.node("b")])
    with cluster.scheduler(config, verbosity=2) as scheduler:
        tried = scheduler.schedule([stage.pod(name, schedulerName=name) for name in profiles])
    for name, pod in tried.items():
        assert str(failure_of(pod)).startswith("running "), name  # As a plugin's error starts.
