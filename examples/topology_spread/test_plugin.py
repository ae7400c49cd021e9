from pathlib import Path

from kubesched import Code
from kubesched.testing import check_contract, load_nodes, load_pods, make_node, make_pod, strategies

HERE = Path(__file__).parent
NODES = load_nodes(HERE / "nodes.yaml")
*RUNNING, STRICT, LENIENT = load_pods(HERE / "pods.yaml")


def rule(action):
    return {
        "maxSkew": 1,
        "topologyKey": "topology.kubernetes.io/zone",
        "whenUnsatisfiable": action,
        "labelSelector": {"matchLabels": {"app": "web"}},
    }


def test_a_strict_constraint_leaves_only_the_emptiest_zone(plugin):
    assert plugin.schedule(STRICT, NODES, existing=RUNNING).feasible == ["c-1"]


def test_a_lenient_constraint_prefers_it(plugin):
    outcome = plugin.schedule(LENIENT, NODES, existing=RUNNING)
    assert outcome.scores == {"a-1": 0, "a-2": 0, "b-1": 33, "c-1": 100}


def test_each_placement_counts_for_the_next(plugin):
    spec = {"topologySpreadConstraints": [rule("DoNotSchedule")]}
    pods = [make_pod(f"web-{number}", labels={"app": "web"}, spec=spec) for number in range(6)]
    assert [outcome.node[0] for outcome in plugin.schedule_all(pods, NODES)] == list("abcabc")


def test_a_node_in_no_zone_is_refused_for_good(plugin):
    status = plugin.filter(STRICT, make_node()).status
    assert status.code == Code.UNSCHEDULABLE_AND_UNRESOLVABLE


def test_the_contract(plugin):
    rules = [[rule("DoNotSchedule")], [rule("ScheduleAnyway")]]
    pods = strategies.pods(labels={"app": ["web"]}, spec={"topologySpreadConstraints": rules})
    check_contract(plugin, strategies.clusters(pods=pods), max_examples=25)
