"""Pods with device claims wait, start and preempt, as a test of a plugin sees it."""

import random
from datetime import timedelta

import pytest

from kubesched.testing import Cluster, Harness, make_claim, make_devices, make_node, make_pod
from kubesched_scheduler.stock.devices import ledger_of
from support import examples

PLAIN = examples.FOLDER / "bin_packing"
GRACE = timedelta(seconds=30)
CLAIMS = {count: make_claim(f"gpus-{count}", count) for count in (1, 2, 4, 6, 8)}
SHARED = make_claim("shared", 8, shared=True)
BACKFILLING = """
from datetime import timedelta
from kubesched import Pod, QueueSortPlugin

class Plugin(QueueSortPlugin):
    watches = (Pod,)

    def queue_key(self, pod):
        return (0,)

    def strict_queue(self, pod):
        return "all"

    def time_limit(self, pod):
        return timedelta(hours=int(pod.metadata.labels["hours"]))
"""


def equipped(plugin, nodes, cpu=64):
    cluster = Cluster(Harness(plugin))
    for name in nodes:
        cluster.add(make_node(name, allocatable={"cpu": cpu}), *make_devices(name, 8))
    cluster.add(*CLAIMS.values(), SHARED)
    return cluster


def gangs(nodes, **more):
    return equipped(examples.FOLDER / "gang", nodes, **more)


def pod(name, claim, priority=0, **more):
    return make_pod(
        name,
        claims=[CLAIMS.get(claim) if isinstance(claim, int) else claim],
        spec={"priority": priority},
        **more,
    )


def gang(name, size, claim, priority=0, **more):
    labels = {"example.com/gang": name, "example.com/gang-size": str(size)}
    return [pod(f"{name}-{n}", claim, priority, labels=labels, **more) for n in range(size)]


def running(cluster):
    return sorted(name for name, node in cluster.settle().items() if node)


def test_devices_run_out_and_come_back_with_their_pod():
    with equipped(PLAIN, "a") as cluster:
        cluster.add(pod("first", 6), pod("second", 4), pod("third", 2))
        assert running(cluster) == ["first", "third"]
        assert cluster.reason("second") == "0/1 nodes are available: 1 cannot allocate all claims."
        cluster.delete("first")
        assert running(cluster) == ["second", "third"]


def test_a_gang_takes_nothing_until_all_of_it_fits():
    with gangs("abcdef") as cluster:
        cluster.add(pod("old-0", 1, node="a"), pod("old-1", 1, node="b"), *gang("six", 6, 8))
        assert "needs nodes for 6 members, and 4 fit" in cluster.reason("six-0")
        cluster.add(*gang("four", 4, 8))
        assert len(running(cluster)) == 6
        for name in running(cluster):
            cluster.delete(name)
        assert len(running(cluster)) == 6


def test_a_gang_evicts_only_the_pods_whose_devices_it_needs_and_keeps_the_room():
    with gangs("ab") as cluster:
        cluster.add(
            pod("small", 2, node="a"), pod("big", 4, node="a"), pod("whole", 8, 50, node="b")
        )
        cluster.add(make_pod("web", node="a"), *gang("high", 3, 2, 10))
        cluster.settle()
        cluster.add(pod("sneak", 2))
        assert (running(cluster), cluster.evicted) == (["big", "small", "web", "whole"], ["big"])
        cluster.advance(GRACE)
        assert running(cluster) == ["high-0", "high-1", "high-2", "small", "web", "whole"]


@pytest.mark.parametrize("cpu", [0, 64])
def test_the_stock_scheduler_never_preempts_for_a_device(cpu):
    with equipped(PLAIN, "a") as cluster:
        cluster.add(pod("low", 8, node="a", requests={"cpu": cpu}))
        cluster.add(pod("high", 1, 100, requests={"cpu": cpu}))
        assert (running(cluster), cluster.evicted) == (["low"], [])


def test_a_shared_claim_keeps_its_pods_together_until_the_last_has_gone():
    with equipped(PLAIN, "ab", cpu=2) as cluster:
        cluster.add(*(pod(name, SHARED) for name in "xy"))
        [home] = {cluster.settle()[name] for name in "xy"}
        cluster.add(make_pod("busy", node=home, requests={"cpu": 2}))
        cluster.add(pod("z", SHARED, requests={"cpu": 1}))
        cluster.delete("x")
        assert "resourceclaim not available on the node" in cluster.reason("z")
        cluster.delete("y")
        assert cluster.settle()["z"] not in (home, None)


def test_a_gang_with_one_claim_finds_the_node_that_holds_all_of_it():
    with gangs("a", cpu=2) as cluster:
        cluster.add(make_node("b", allocatable={"cpu": 30}), *make_devices("b", 8))
        cluster.add(make_pod("busy", node="b", requests={"cpu": 27}))
        cluster.add(*gang("g", 3, SHARED, requests={"cpu": 1}))
        assert set(cluster.settle().values()) == {"b"}


@pytest.mark.parametrize("lacking", ["ResourceSlice", "DeviceClass", "ResourceClaimTemplate"])
def test_a_waiting_pod_starts_when_what_it_lacks_arrives(lacking):
    objects = [*make_devices("a", 1), CLAIMS[1]]
    with Cluster(Harness(PLAIN)) as cluster:
        cluster.add(make_node("a"), *(x for x in objects if x["kind"] != lacking), pod("p", 1))
        assert running(cluster) == []
        cluster.add(*objects)
        assert running(cluster) == ["p"]


def test_a_device_that_every_node_can_use_wakes_a_pod_on_another_node():
    device_class, devices = make_devices("a", 1)
    del devices["spec"]["nodeName"]
    devices["spec"]["allNodes"] = True
    with Cluster(Harness(PLAIN)) as cluster:
        cluster.add(make_node("a"), make_node("b", allocatable={"cpu": 1}), device_class, devices)
        cluster.add(CLAIMS[1], pod("old", 1, node="a"), pod("new", 1, requests={"cpu": 1}))
        assert running(cluster) == ["old"]
        cluster.delete("old")
        assert cluster.settle() == {"new": "b"}


def test_backfill_lends_devices_only_to_a_job_that_ends_in_time(tmp_path):
    (tmp_path / "plugin.py").write_text(BACKFILLING, encoding="utf-8")
    with equipped(tmp_path / "plugin.py", "a") as cluster:
        cluster.add(pod("old", 4, labels={"hours": "2"}))
        cluster.settle()
        for name, count, hours in ("head", 8, "1"), ("long", 2, "3"), ("short", 2, "1"):
            cluster.add(pod(name, count, labels={"hours": hours}))
        assert running(cluster) == ["old", "short"]


@pytest.mark.parametrize("seed", [*range(6), 54, 90])
def test_random_gangs_come_to_rest_with_each_device_given_once_and_nobody_stranded(seed):
    draw, model = random.Random(seed), 'device.attributes["gpu.example.com"].m == "x"'
    claims = []
    for number in range(7):
        count, selector = draw.choice([1, 1, 2, 3, 4]), draw.choice([None, None, model])
        claims.append(make_claim(f"c{number}", count, selector=selector, shared=number > 4))

    def new_gang(number):
        size, priority, usual = map(draw.choice, ([1, 1, 2, 3], [0, 0, 5, 10], claims))
        labels = {"example.com/gang": f"g{number}", "example.com/gang-size": str(size)}
        more = {"labels": labels if size > 1 else None, "requests": {"cpu": 1 + number % 2}}
        for at in range(size):
            claim = usual if draw.random() < 0.8 else draw.choice(claims)
            yield pod(f"g{number}-{at}", claim, priority, **more)

    with gangs("") as cluster:
        cluster.add(*claims)
        for name in "abc":
            device_class, devices = make_devices(name, 4)
            for each in devices["spec"]["devices"]:
                each["attributes"] = {"m": {"string": draw.choice("xy")}}
            if name == "c" and seed % 3 == 0:
                devices["spec"]["allNodes"] = bool(devices["spec"].pop("nodeName"))
            cluster.add(make_node(name, allocatable={"cpu": 6}), device_class, devices)
        numbers = iter(range(1, 99))
        for _ in range(25):
            pods, luck = cluster.settle(), draw.random()
            if luck < 0.55:
                cluster.add(*new_gang(next(numbers)))
            elif luck < 0.8 and pods:
                prefix = draw.choice(sorted(pods)).partition("-")[0] + "-"
                for name in filter(lambda name: name.startswith(prefix), pods):
                    cluster.delete(name)
            else:
                cluster.advance(timedelta(seconds=draw.choice([30, 400])))
            cluster.settle()
            ledger = ledger_of(cluster._store)
            assert all(map(ledger.allocations, cluster._store.pods))
            assert set(ledger.taken.whole.values()) <= {1}
            assert cluster._scheduler.missed_wakeups == 0
