from kubesched import Code
from kubesched.testing import check_contract, make_node, make_pod


def test_only_a_tolerating_pod_passes_a_taint(plugin):
    node = make_node(taints=["gpu=a100:NoSchedule"])
    tolerating = make_pod(spec={"tolerations": [{"key": "gpu", "operator": "Exists"}]})
    assert plugin.filter(make_pod(), node).status.code == Code.UNSCHEDULABLE_AND_UNRESOLVABLE
    assert plugin.filter(tolerating, node).status.code == Code.SUCCESS


def test_fewer_soft_taints_score_higher(plugin):
    soft = ["spot:PreferNoSchedule", "old:PreferNoSchedule"]
    nodes = [make_node(f"node-{count}", taints=soft[:count]) for count in (2, 1, 0)]
    outcome = plugin.schedule(make_pod(), nodes)
    assert outcome.raw_scores == {"node-2": 2, "node-1": 1, "node-0": 0}
    assert outcome.scores == {"node-2": 0, "node-1": 50, "node-0": 100}


def test_the_contract(plugin):
    check_contract(plugin)
