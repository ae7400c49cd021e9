from datetime import timedelta

from kubesched.testing import make_node, make_pod

GPU, RACK = "nvidia.com/gpu", "example.com/rack"
HOUR = timedelta(hours=1)


def node(name):
    return make_node(name, labels={RACK: name[0]}, allocatable={GPU: 8})


def pod(name, gpus, hours=None, **more):
    spec = {"activeDeadlineSeconds": hours * 3600} if hours else None
    return make_pod(name, requests={GPU: gpus}, spec=spec, **more)


def gang(name, size, hours, **more):
    labels = {"batch.kubernetes.io/job-name": name, "example.com/gang-size": str(size)}
    return [pod(f"{name}-{index}", 8, hours, labels=labels, **more) for index in range(size)]


def running(cluster):
    return [name for name, node in cluster.settle().items() if node]


def test_only_a_job_that_ends_in_time_overtakes(cluster):
    cluster.add(node("a"), pod("first", 4, hours=2))
    cluster.add(pod("big", 8, hours=6), pod("long", 4, hours=3), pod("short", 4, hours=2))
    assert running(cluster) == ["first", "short"]
    assert cluster.outlook("big") == (
        "number 1 in queue default; expected to start at 2026-01-01T02:00:00Z"
    )
    assert cluster.reason("long") == "behind big in queue default"
    assert cluster.outlook("long") == (
        "number 2 in queue default; expected to start at 2026-01-01T08:00:00Z"
    )


def test_a_long_job_keeps_out_of_the_rack_that_a_gang_waits_for(cluster):
    cluster.add(*map(node, ["a0", "a1", "b0", "b1"]))
    cluster.add(pod("soon", 8, hours=1, node="a0"), pod("late", 8, hours=9, node="b0"))
    cluster.add(*gang("train", 2, hours=4, annotations={"example.com/gang-within": RACK}))
    cluster.add(pod("long", 8, hours=20), pod("longer", 8, hours=30))
    nodes = cluster.settle()
    assert (nodes["long"], nodes["longer"]) == ("b1", None)

    cluster.advance(HOUR)
    cluster.delete("soon")
    nodes = cluster.settle()
    assert {nodes["train-0"], nodes["train-1"]} == {"a0", "a1"}


def test_nobody_overtakes_a_job_that_waits_for_a_pod_without_a_limit(cluster):
    cluster.add(node("a"), pod("notebook", 1), pod("big", 8, hours=1), pod("short", 1, hours=1))
    assert running(cluster) == ["notebook"]
    assert cluster.outlook("big") == "number 1 in queue default"


def test_a_job_that_could_never_fit_blocks_nobody(cluster):
    cluster.add(node("a"), *gang("huge", 2, hours=1), pod("next", 8))
    assert running(cluster) == ["next"]


def test_a_mistake_in_the_label_says_what_to_write(cluster):
    cluster.add(node("a"), pod("wordy", 1, labels={"example.com/gang-size": "two"}))
    assert "must be a positive number" in cluster.reason("wordy")
