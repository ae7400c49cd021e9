import pytest

from kubesched import ActionType, ClusterEvent, Resource
from kubesched.testing import Event, LogLine, check_contract, make_node, make_pod

NODES = [make_node("node-1"), make_node("node-2")]


@pytest.mark.parametrize(
    ("name", "reverse", "scores"),
    [
        ("web-2", False, [0, 10]),
        ("web-2", True, [10, 0]),
        ("web", False, [10, 10]),
        ("web", True, [0, 0]),
    ],
)
def test_the_final_digits_decide(plugin, name, reverse, scores):
    outcome = plugin.with_config({"reverse": reverse}).schedule(make_pod(name), NODES)
    assert list(outcome.scores.values()) == scores


def test_it_logs_and_records_an_event(plugin):
    call = plugin.pre_score(make_pod("web-1"), NODES)
    assert call.events == [Event("Normal", "match lastNumber", "Continue", "", "web-1")]
    pairs = {"pod": "default/web-1"}
    assert call.logs == [LogLine("info", "execute PreScore on NodeNumber plugin", pairs)]


def test_it_never_fetches_a_node(plugin):
    assert "node" not in plugin.schedule(make_pod("web-1"), NODES).host_calls


def test_a_new_node_is_worth_another_try(plugin):
    wanted = [ClusterEvent(Resource.NODE, ActionType.ADD)]
    assert plugin.events_to_register().cluster_events == wanted


def test_the_contract(plugin):
    check_contract(plugin)
