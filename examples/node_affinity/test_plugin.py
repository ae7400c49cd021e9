from pathlib import Path

from kubesched import Code
from kubesched.testing import check_contract, load_nodes, load_pods, make_pod

HERE = Path(__file__).parent
NODES = load_nodes(HERE / "nodes.yaml")
DATABASE, AGENT, ARCHIVE = load_pods(HERE / "pods.yaml")


def test_required_terms_filter_and_preferred_terms_score(plugin):
    outcome = plugin.schedule(DATABASE, NODES)
    assert list(outcome.rejected) == ["c-ssd"]
    assert outcome.scores == {"a-hdd": 0, "a-ssd": 75, "b-ssd": 100}


def test_a_pod_that_names_its_node_narrows_the_search(plugin):
    assert plugin.pre_filter(AGENT).node_names == ["c-ssd"]


def test_a_selector_can_match_nothing(plugin):
    assert plugin.schedule(ARCHIVE, NODES).status.code == Code.UNSCHEDULABLE


def test_other_pods_are_skipped(plugin):
    assert plugin.pre_filter(make_pod()).status.code == Code.SKIP


def test_the_contract(plugin):
    check_contract(plugin)
