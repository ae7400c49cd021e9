"""`stock=True` in the testing kit."""

from kubesched.testing import Harness, make_node, make_pod
from support import examples

ROOM = {"cpu": 4, "memory": "4Gi", "pods": 10}


def test_the_stock_scores_are_beside_the_plugins():
    plugin = Harness(examples.FOLDER / "bin_packing")
    nodes = [make_node(name, allocatable=ROOM) for name in ("empty", "busy")]
    existing = [make_pod("old", node="busy", requests={"cpu": 1, "memory": "1Gi"})]
    pod = make_pod(requests={"cpu": 1, "memory": "1Gi"}, spec={"resourceClaims": [{"name": "gpu"}]})
    outcome = plugin.schedule(pod, nodes, existing=existing, stock=True)
    assert outcome.scores == {"empty": 25, "busy": 50}
    assert outcome.stock_scores["NodeResourcesFit"] == {"empty": 75, "busy": 50}
    assert outcome.stock_scores["TaintToleration"] == {"empty": 300, "busy": 300}
    assert outcome.totals == {"empty": 475, "busy": 475}
    assert outcome.not_checked == ['device claim "gpu"']
    assert plugin.schedule(pod, nodes, existing=existing, fit=True).stock_scores == {}
