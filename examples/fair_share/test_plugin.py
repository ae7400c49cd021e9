from datetime import timedelta

from kubesched.testing import make_node, make_pod

GPU = "nvidia.com/gpu"
NODE = make_node("a", allocatable={GPU: 8})
HOUR = timedelta(hours=1)


def pod(name, namespace="lab", **more):
    return make_pod(name, namespace=namespace, requests={GPU: 8}, **more)


def running(cluster):
    return [name for name, node in cluster.settle().items() if node]


def test_the_namespace_that_has_used_least_goes_first(cluster):
    cluster.add(NODE, pod("lab-1"), pod("lab-2"), pod("shop-1", "shop"))
    cluster.advance(HOUR)
    cluster.delete("lab-1")
    assert running(cluster) == ["shop-1"]


def test_a_pod_that_has_waited_for_a_day_goes_first(cluster):
    cluster.add(NODE, pod("lab-1"), pod("lab-2"))
    cluster.advance(23 * HOUR)
    cluster.add(pod("shop-1", "shop"))
    assert cluster.outlook("lab-2") == "number 2 in the queue"
    cluster.advance(HOUR)
    assert cluster.outlook("lab-2") == "number 1 in the queue"


def test_a_pod_is_evicted_only_after_ten_minutes(cluster):
    cluster.add(NODE, pod("low"))
    cluster.settle()
    cluster.add(pod("high", spec={"priority": 100}))
    cluster.advance(timedelta(minutes=9, seconds=59))
    assert cluster.evicted == []
    cluster.advance(timedelta(seconds=1))
    assert cluster.evicted == ["low"]


def test_the_night_queue_opens_by_itself(cluster):
    cluster.advance(12 * HOUR)
    cluster.add(NODE, pod("owl", labels={"example.com/queue": "night"}))
    assert cluster.reason("owl") == "the night queue opens at 22:00 UTC"
    cluster.advance(10 * HOUR)
    assert running(cluster) == ["owl"]
