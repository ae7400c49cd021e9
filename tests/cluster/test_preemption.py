"""Preemption by the plugin's rule on the stock scheduler. Nobody may be evicted in vain."""

import contextlib
import random
from collections import Counter

import pytest

from kubesched_extender.needs import Rule
from support import examples, served
from support.cluster import node_of
from support.extender import until
from support.planned import GANGS, QUOTAS, Planned, gang, on_nodes, pod

pytestmark = pytest.mark.cluster

QUEUED, MIXED = served.PLUGINS / "queued", served.PLUGINS / "mixed"
NAMED = ["--scheduler-name=default-scheduler"]
"""On a full cluster with no pod of lower priority, the scheduler never calls the server."""


@pytest.fixture
def rig(cluster, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Planned(cluster, tmp_path, stack)


def pods(team, count, first=0, **more):
    return [pod(f"{team}-{first + n}", team=team, **more) for n in range(count)]


def test_a_burst_of_owners_takes_back_its_quota_from_victims_that_are_slow_to_leave(rig):
    rig.nodes(110, cpu=2)
    rig.quotas(research=(180, 220), shop=(40, 60))
    rig.add(*on_nodes(pods("research", 220), per_node=2))
    rig.seen.linger, rig.flags = None, NAMED
    rig.start(QUOTAS)
    rig.add(*pods("shop", 50))
    until(lambda: len(rig.seen.evicted) >= 40)
    # The borrower's controller replaces its pods, and the server is killed meanwhile.
    rig.add(*pods("research", 40, first=220, priority=0))
    rig.server.kill()
    rig.serve(QUOTAS)
    rig.settle()
    assert (len(rig.seen.evicted), rig.seen.running("shop")) == (40, [])

    rig.seen.let_leave()
    rig.seen.wait_for("shop", 40)
    rig.settle()
    assert [len(rig.seen.running(team)) for team in ("research", "shop")] == [180, 40]
    assert len(rig.seen.evicted) == 40
    last_bound = max(rig.seen.bound[name] for name in rig.seen.running("shop"))
    print(f"the last owner was bound {last_bound - max(rig.seen.left.values()):.1f} s later")


def test_only_the_plugins_filter_blocks_a_pod_and_a_lower_pod_makes_room(rig):
    gpu = "example.com/gpu-milli"

    def sharing(name, milli, index=None, **more):
        made = pod(name, "100m", wishes=index and {"example.com/gpu-index": index}, **more)
        made["spec"]["containers"][0]["resources"]["limits"] = {gpu: str(milli)}
        return made

    node = served.node("n0")
    node["status"]["capacity"][gpu] = "2000"
    served.create_nodes(rig.cluster, [node])
    rig.add(*on_nodes([sharing("low", 600, "0"), sharing("mid", 600, "1", priority=10)], 2))
    rig.start(examples.FOLDER / "gpu_sharing")
    rig.add(sharing("urgent", 700, priority=100))
    rig.seen.wait_for("urgent", 1)
    assert list(rig.seen.evicted) == ["low"]
    assert rig.seen.pods["urgent"]["metadata"]["annotations"]["example.com/gpu-index"] == "0"


def test_the_room_of_a_deleted_preemptor_goes_to_others_and_a_dry_run_evicts_nobody(rig):
    rig.nodes(2)
    rig.add(*on_nodes([pod("low-0"), pod("low-1")]))
    rig.quotas(shop=(1, 1), default=(1, 2))
    rig.seen.linger, rig.flags = None, NAMED
    rig.start(QUOTAS, "--dry-run-evictions")
    rig.add(pod("owner", team="shop"), pod("next"))
    until(lambda: "Would be preempted by pod shop/owner" in str(rig.cluster.events()), pause=0.2)
    rig.settle()
    assert (rig.server.metric("kubesched_evictions_total", result="dry_run"), rig.seen.evicted) == (
        1,
        {},
    )

    rig.server.kill()
    rig.serve(QUOTAS)
    until(lambda: rig.seen.evicted)
    rig.says("owner", "waiting for pods to leave n")
    rig.delete("owner")
    rig.seen.let_leave()
    rig.seen.wait_for("next", 1)
    assert (
        len(rig.seen.evicted)
        == rig.server.metric("kubesched_evictions_total", result="evicted")
        == 1
    )


@pytest.mark.parametrize("fault", ["raise", "hang"])
def test_a_hook_that_fails_evicts_nobody_and_other_pods_go_on(rig, fault):
    rig.nodes(3, cpu=2)
    rig.add(*on_nodes([pod(f"low-{n}") for n in range(6)], per_node=2))
    rig.start(QUEUED, "--timeout=2")
    rig.add(pod("faulty", 2, priority=100, wishes={"fault": fault}))
    rig.says("faulty", "KeyError" if fault == "raise" else "limit")
    assert rig.seen.evicted == {}
    rig.add(pod("sound", priority=10))
    rig.seen.wait_for("sound", 1)
    assert len(rig.seen.evicted) == 1


def test_evictions_keep_to_their_rate_and_a_standby_makes_none(rig):
    rig.nodes(8)
    rig.add(*on_nodes([pod(f"low-{n}") for n in range(8)]))
    rules = [Rule("coordination.k8s.io", "leases", ("get",))]
    flags = "--scheduler-name=default-scheduler", "--lease=default/leader"
    rig.canary = False
    rig.serve(GANGS, "--evictions-per-second=0.4", *flags, rules=rules, pod="replica")
    standby = rig.server
    lease = {"metadata": {"name": "leader"}, "spec": {"holderIdentity": "another-host_1"}}
    rig.ensure("coordination.k8s.io/v1", "Lease", **lease)
    rig.add(*gang("high", 2, priority=100))
    until(lambda: standby.watched("Pod") == 11 and not standby.metric("kubesched_outstanding_work"))
    assert rig.seen.evicted == {}

    # No scheduler runs, so the server learns all that it knows from its watch.
    path = "/apis/coordination.k8s.io/v1/namespaces/default/leases/leader"
    rig.cluster.request("PATCH", path, {"spec": {"holderIdentity": "replica_2"}})
    rig.add(*gang("next", 2, priority=100), *gang("last", 2, priority=100))
    until(lambda: len(rig.seen.evicted) == 6)
    times = list(rig.seen.evicted.values())
    assert times[-1] - times[0] > 2  # After the first two, each pair waits for five seconds.


STEPS = {"claim": ("PATCH", "high-"), "mark": ("PATCH", "low-"), "delete": ("DELETE", "low-")}


@pytest.mark.parametrize("step", STEPS)
def test_a_server_killed_part_way_through_an_eviction_is_followed_by_one_that_finishes_it(
    rig, step
):
    method, prefix = STEPS[step]
    rig.nodes(6)
    rig.add(*on_nodes([*gang("low", 4), pod("other-0", priority=10), pod("other-1", priority=10)]))
    rig.seen.linger = None
    # It dies once the first write of that step has been made.
    rig.serve(GANGS, prelude=DYING.format(method=method, prefix=prefix))
    rig.schedule_with(rig.config(GANGS))
    rig.add(*gang("high", 2, priority=100))
    assert rig.server.process.wait(120) == -9
    assert len(rig.seen.evicted) <= (step == "delete")

    rig.serve(GANGS)
    until(lambda: len(rig.seen.evicted) >= 4)
    rig.seen.let_leave()
    rig.seen.wait_for("high", 2)
    rig.settle()
    assert rig.seen.running() == ["high-0", "high-1", "other-0", "other-1"]


DYING = """
import asyncio, os
from kubesched_extender.server.kube.client import Api
send, one = Api.send, asyncio.Lock()
async def dying(self, method, path, *more, **options):
    if method != "{method}" or "/pods/{prefix}" not in path:
        return await send(self, method, path, *more, **options)
    async with one:
        await send(self, method, path, *more, **options)
        os.kill(os.getpid(), 9)
Api.send = dying
"""


@pytest.mark.parametrize("gated", [False, True])
def test_a_burst_of_gangs_quotas_and_priorities_with_a_kill_in_the_middle(rig, gated):
    if gated:
        rig.gate()
    draw = random.Random(23)
    rig.nodes(104, cpu=2)
    rig.quotas(research=(104, 208), shop=(104, 208))
    low = [
        *(x for n in range(20) for x in gang(f"old{n}", 4, team="research")),
        *pods("research", 128),
    ]
    draw.shuffle(low)
    rig.add(*on_nodes(low, per_node=2))
    rig.seen.linger = 1
    rig.start(MIXED)
    burst = [
        *(x for n in range(12) for x in gang(f"new{n}", 6, team="shop")),
        *pods("shop", 20),
        *(x for n in range(3) for x in gang(f"high{n}", 4, team="research", priority=100)),
        *gang("huge", 150, range(150), team="shop")[:3],
    ]
    draw.shuffle(burst)
    rig.add(*burst)
    until(lambda: len(rig.seen.running("new")) >= 6)
    rig.server.kill()
    rig.serve(MIXED)
    rig.seen.wait_for("new", 72)
    rig.seen.wait_for("shop", 20)
    rig.seen.wait_for("high", 12)
    rig.settle()

    running = rig.seen.running()
    gangs = Counter(name.rpartition("-")[0] for name in running)
    assert {count for name, count in gangs.items() if name.startswith("old")} <= {4}
    assert "huge" not in gangs
    assert max(Counter(node_of(rig.seen.pods[name]) for name in running).values()) <= 2
    # Only pods that were there before were evicted, and little more than the newcomers' 104 CPUs:
    # the last gang to go may have freed more than was needed.
    assert set(rig.seen.evicted) <= {each["metadata"]["name"] for each in low}
    assert 104 <= len(rig.seen.evicted) < 104 + 4
