from pathlib import Path

from kubesched import Code
from kubesched.testing import check_contract, load_nodes, load_pods, make_pod, strategies

HERE = Path(__file__).parent
NODES = load_nodes(HERE / "nodes.yaml")
NAME, SIZE = "example.com/gang", "example.com/gang-size"


def member(name, size=2, gang="train", **more):
    return make_pod(name, labels={NAME: gang, SIZE: str(size)}, **more)


def test_a_gang_is_bound_only_if_all_of_it_fits(plugin):
    outcomes = plugin.schedule_all(load_pods(HERE / "pods.yaml"), NODES, fit=True)
    assert [outcome.node for outcome in outcomes] == ["a", "a", "b", None, None]
    assert "timeout after waiting 20s" in outcomes[3].status.reason


def test_when_one_member_gives_up_the_others_do_not_wait_on(plugin):
    first, second = plugin.schedule_all([member("one", 3), member("two", 3)], NODES)
    assert "timeout" in first.status.reason
    assert "removed" in second.status.reason


def test_a_replacement_joins_the_members_that_run(plugin):
    assert plugin.schedule(member("new"), NODES, existing=[member("old", node="b")]).node


def test_other_gangs_and_leaving_pods_do_not_count(plugin):
    existing = [
        member("other-gang", gang="tune", node="a"),
        member("other-namespace", namespace="research", node="a"),
        member("leaving", metadata={"deletionTimestamp": "2025-01-01T00:00:00Z"}, node="a"),
    ]
    assert plugin.schedule(member("new"), NODES, existing=existing).node is None


def test_other_pods_do_not_wait(plugin):
    assert plugin.schedule(make_pod(), NODES).node


def test_a_missing_size_says_what_to_write(plugin):
    status = plugin.pre_filter(make_pod(labels={NAME: "train"})).status
    assert (status.code, SIZE in status.reason) == (Code.UNSCHEDULABLE_AND_UNRESOLVABLE, True)


def test_the_contract(plugin):
    pods = strategies.pods(labels={NAME: ["train"], SIZE: ["1", "2", "3", "many"]})
    check_contract(plugin, strategies.clusters(pods=pods, max_pods=3), max_examples=25)
