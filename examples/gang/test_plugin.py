"""`pytest --wasm` runs these against the built file, and `--real-scheduler` on a control plane."""

from datetime import timedelta

import pytest

from kubesched.testing import check_contract, make_node, make_pod, strategies

NAME, SIZE = "example.com/gang", "example.com/gang-size"
GRACE = timedelta(seconds=1)


@pytest.fixture(autouse=True)
def room_for_four(cluster):
    cluster.add(*(make_node(name, allocatable={"cpu": 2}) for name in "ab"))


def pod(name, priority=0, labels=None, **more):
    spec = {"priority": priority, "terminationGracePeriodSeconds": GRACE.seconds}
    return make_pod(name, labels=labels, requests={"cpu": 1}, spec=spec, **more)


def gang(name, size, priority=0, **more):
    labels = {NAME: name, SIZE: str(size)}
    return [pod(f"{name}-{number}", priority, labels, **more) for number in range(size)]


def running(cluster):
    return sorted(name for name, node in cluster.settle().items() if node)


def test_a_gang_waits_until_all_of_it_exists(cluster):
    first, second = gang("train", 2)
    cluster.add(first)
    assert running(cluster) == []
    assert "1 of 2 members exist" in cluster.reason("train-0")
    cluster.add(second)
    assert running(cluster) == ["train-0", "train-1"]


def test_of_two_gangs_that_arrive_interleaved_one_starts_and_the_other_follows(cluster):
    cluster.add(*(pod for pair in zip(gang("x", 3), gang("y", 3), strict=True) for pod in pair))
    assert running(cluster) == ["x-0", "x-1", "x-2"]
    cluster.delete("x-0")
    cluster.delete("x-1")
    cluster.delete("x-2")
    assert running(cluster) == ["y-0", "y-1", "y-2"]


def test_a_gang_that_can_never_fit_takes_no_room(cluster):
    cluster.add(*gang("huge", 5), *gang("small", 2))
    assert running(cluster) == ["small-0", "small-1"]


def test_a_gang_evicts_nobody_unless_all_of_it_then_fits(cluster):
    cluster.add(*gang("low", 4))
    cluster.settle()
    cluster.add(*gang("high", 5, priority=100))
    cluster.advance(GRACE)
    assert (running(cluster), cluster.evicted) == (["low-0", "low-1", "low-2", "low-3"], [])


def test_a_running_gang_is_evicted_whole(cluster):
    cluster.add(*gang("low", 4))
    cluster.settle()
    cluster.add(pod("urgent", priority=100))
    cluster.advance(GRACE)
    assert running(cluster) == ["urgent"]
    assert sorted(cluster.evicted) == ["low-0", "low-1", "low-2", "low-3"]


def test_a_lone_pod_is_evicted_before_a_whole_gang(cluster):
    cluster.add(*gang("low", 3), pod("lone"))
    cluster.settle()
    cluster.add(pod("urgent", priority=100))
    cluster.advance(GRACE)
    assert (running(cluster), cluster.evicted) == (["low-0", "low-1", "low-2", "urgent"], ["lone"])


def test_a_replacement_joins_the_members_that_run_or_have_succeeded(cluster):
    labels = {NAME: "train", SIZE: "3"}
    cluster.add(
        pod("done", labels=labels, node="a", status={"phase": "Succeeded"}),
        pod("runs", labels=labels, node="a"),
        pod("replacement", labels=labels),
    )
    assert cluster.settle()["replacement"]


@pytest.mark.parametrize("wish", ["within", "near"])
def test_a_gang_takes_the_rack_that_holds_all_of_it(cluster, wish):
    for name in ("x0", "y0", "y1"):
        cluster.add(make_node(name, labels={"rack": name[0]}, allocatable={"cpu": 1}))
    cluster.add(*gang("train", 2, annotations={f"{NAME}-{wish}": "rack"}))
    assert sorted(cluster.settle().values()) == ["y0", "y1"]


def test_a_wrong_time_says_what_to_write(cluster):
    cluster.add(*gang("train", 1, annotations={f"{NAME}-restart-seconds": "10m"}))
    assert "must be a number of seconds" in cluster.reason("train-0")


def test_a_missing_size_says_what_to_write(cluster):
    cluster.add(pod("lost", labels={NAME: "train"}))
    assert SIZE in cluster.reason("lost")


def test_a_pod_group_gives_the_size(cluster):
    labels = {"scheduling.x-k8s.io/pod-group": "mpi"}
    cluster.add(pod("mpi-0", labels=labels), pod("mpi-1", labels=labels))
    assert 'the PodGroup "mpi" does not exist yet' in cluster.reason("mpi-0")
    cluster.add(
        {
            "apiVersion": "scheduling.x-k8s.io/v1alpha1",
            "kind": "PodGroup",
            "metadata": {"name": "mpi", "namespace": "default"},
            "spec": {"minMember": 2},
        }
    )
    assert running(cluster) == ["mpi-0", "mpi-1"]


def test_the_contract(plugin):
    pods = strategies.pods(labels={NAME: ["train"], SIZE: ["1", "2", "3", "many"]})
    check_contract(plugin, strategies.clusters(pods=pods, max_pods=3), max_examples=25)
