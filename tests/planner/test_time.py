"""What time costs the planner and the API server, and what of it outlasts the server."""

import json
import math
from datetime import UTC, datetime, timedelta

import pytest

from kubesched import FilterPlugin, Status
from kubesched_extender.plugin_process.planner import explaining
from kubesched_scheduler.scheduling._backfill import Backfill as Planner
from kubesched_scheduler.scheduling._forecast import Forecast
from support.planner.histories import generate
from support.planner.offline import Offline
from support.planner.player import play
from support.planner.policies import Backfill, Gangs, Queues
from support.planner.world import START, Node, Pod

MEAN_LIFE = 3600 / math.log(2)


class Fair(Queues):
    usage_half_life = timedelta(hours=1)

    def __init__(self, config: str, handle):
        self.handle = handle

    def queue_key(self, pod):
        self.note("queue_key", pod)
        return (self.handle.usage(pod.metadata.namespace)["cpu"],)


class Opening(Gangs, FilterPlugin):
    def __init__(self, config: str, handle):
        self.handle = handle

    def filter(self, state, pod, node_info):
        opens = datetime.fromtimestamp(START + 100, UTC)
        self.handle.retry_at(opens)
        return Status.unschedulable("closed") if datetime.now(UTC) < opens else None


def outlook(pod):
    return pod.conditions.get("kubesched.io/Queued", {}).get("message")


def cpu_used(planner, account):
    return json.loads(planner.stages.dump_usage())["accounts"][account]["cpu"]


def test_a_pod_that_the_scheduler_places_is_retried_at_its_moment(world, either):
    world.add(Node("n", 1), pod := Pod("a"))
    planner = either(Opening)
    planner.wait(99)
    assert pod.pending
    planner.wait(2)
    assert pod.running
    assert not planner.missed_wakeups


def test_the_histories_notice_a_backfill_that_delays_a_head(monkeypatch):
    monkeypatch.setattr(Planner, "_delays", lambda *_: False)
    monkeypatch.setattr(Forecast, "fits_beside", lambda *_: True)
    found = (play(Offline, *generate(seed)).violation for seed in range(1, 400, 10))
    assert next(filter(None, found)).rule == 9


def test_a_preemptor_s_limit_counts_from_its_promise_and_not_from_its_nomination(world, served):
    world.add(Node("n", 1), Pod("low", node="n"), Pod("high", priority=1, limit=400))
    world.add(Pod("head", queue="q"))
    planner = served(Backfill)
    planner.wait(29)
    planner.stall_scheduler(3)
    planner.wait(2)
    assert "start at 2026-01-01T00:07:10Z" in str(planner.stages._scheduler.outlooks()["head"])


def test_a_long_queue_costs_few_tries_for_each_pod_that_ends(world):
    world.add(Node("n", 4), Pod("old", 3, limit=9000, node="n"), Pod("head", 4, queue="q"))
    world.add(*(Pod(f"long-{x}", queue="q", limit=10_000 + x) for x in range(100)))
    world.add(*(Pod(f"short-{x}", queue="q", limit=100 + x) for x in range(100)))
    with Offline(world, Backfill) as planner:
        planner.settle()
        planner.calls.clear()
        for number in range(10):
            world.remove(world.pods[f"short-{number}"])
            planner.settle()
            assert world.running() == ["old", f"short-{number + 1}"]
        assert len(planner.calls) <= 10 * 8


@pytest.mark.parametrize("queue", ["", "q"])
def test_an_order_by_usage_asks_for_few_keys(world, queue):
    world.add(Node("n", 1), *(Pod(f"j{x}", team=f"t{x % 4}", queue=queue) for x in range(200)))
    with Offline(world, Fair) as planner:
        planner.settle()
        planner.calls.clear()
        teams = []
        for _ in range(20):
            planner.wait(10)
            teams.append((pod := world.pods[world.running()[0]]).team)
            world.remove(pod)
        assert [teams.count(f"t{x}") for x in range(4)] == [5] * 4
        assert sum(hook == "queue_key" for hook, _ in planner.calls) <= 20 * 8


def test_the_condition_follows_the_queue_and_goes_when_the_pod_starts(world, served):
    old = Pod("old", limit=3600, node="n")
    a, b = (Pod(name, queue="q", limit=600) for name in "ab")
    world.add(Node("n", 1), old, a, b)
    planner = served(Backfill)
    planner.wait(15)
    assert outlook(a) == "number 1 in queue q; expected to start at 2026-01-01T01:00:00Z"
    assert outlook(b) == "number 2 in queue q; expected to start at 2026-01-01T01:10:00Z"
    world.remove(old)
    planner.wait(25)
    assert (a.running, outlook(a)) == (True, None)
    assert outlook(b) == "number 1 in queue q; expected to start at 2026-01-01T00:10:15Z"


def test_a_long_queue_that_moves_costs_under_one_write_a_second(world, served, monkeypatch):
    """The scheduler's own writes count, and the front of the queue is still kept up to date."""
    monkeypatch.setattr(explaining, "_WRITES_FOR_ALL", 100)  # So that 130 pods are a long queue.
    pods = [Pod(f"j{x}", 2, queue="q") for x in range(130)]
    world.add(Node("n", 3), Node("small", 2, cordoned=True), *pods)
    planner = served(Queues)
    for _ in range(15):
        planner.wait(1)
    assert [outlook(x) for x in pods[1:]] == [f"number {x} in queue q" for x in range(1, 130)]
    updates, update = [], world.update
    world.update = lambda pod, **fields: (updates.append(pod), update(pod, **fields))
    for ended in pods[:3]:
        world.remove(ended)
        for _ in range(20):
            planner.wait(1)
    assert 0 < sum(pod.pending for pod in updates) <= 60
    assert outlook(pods[4]) == "number 1 in queue q"


def test_the_history_goes_on_from_a_dump_and_counts_running_pods_meanwhile(world, served):
    world.add(Node("n", 2), ended := Pod("ended", team="lab"), Pod("runs", team="shop"))
    planner = served(Fair)
    planner.wait(600)
    world.remove(ended)
    planner.settle()
    dump, before = planner.stages.dump_usage(), cpu_used(planner, "lab")
    planner.kill(down_for=3600)
    planner.wait(3600)
    assert planner.stages.load_usage(dump) == ""
    assert cpu_used(planner, "lab") == pytest.approx(before / 2)
    assert cpu_used(planner, "shop") == pytest.approx(MEAN_LIFE * (1 - 2 ** (-4200 / 3600)))


@pytest.mark.parametrize(
    "data",
    [
        b'{"format":1,"at":0,"acc',
        b'{"format":2,"at":0,"accounts":{}}',
        b'{"format":1,"at":0,"accounts":{"lab":{"cpu":-1}}}',
        b'{"format":1,"at":0,"accounts":{"\xff":{}}}',
    ],
)
def test_a_damaged_history_is_named_and_the_ledger_starts_afresh(world, served, data):
    world.add(Node("n", 1), Pod("runs", team="shop"))
    planner = served(Fair)
    planner.wait(60)
    assert planner.stages.load_usage(data)
    assert cpu_used(planner, "shop") == pytest.approx(60, rel=0.01)


def test_the_metrics_count_each_account(world, served):
    world.add(Node("n", 1), Pod("runs", team="shop"), *(Pod(x, team="lab") for x in "ab"))
    planner = served(Fair)
    planner.wait(10)
    world.now += 1
    found = planner._ask("plan", 0, []).accounts
    assert {name: each.pods for name, each in found.items()} == {"lab": 2, "shop": 0}
    assert found["shop"].usage["cpu"] == pytest.approx(11, rel=0.01)


def test_a_pod_that_cannot_be_read_harms_neither_the_history_nor_its_queue(world, served):
    class Both(Fair, Backfill):
        pass

    world.add(Node("n", 2), Node("m", 1), Pod("runs", unreadable=True, node="m", limit=60))
    world.add(Pod("huge", unreadable=True, queue="q"), pod := Pod("next", queue="q", limit=60))
    planner = served(Both)
    planner.wait(10)
    assert pod.running
    assert planner.stages.load_usage(planner.stages.dump_usage()) == ""


def test_a_head_with_no_moment_leaves_the_caches_of_most_nodes_alone(world):
    counted = []

    def count(node_info):
        counted.append(node_info.name)
        return len(node_info.pods)

    class Counting(Backfill):
        def __init__(self, config: str, handle):
            self.handle = handle

        def pre_filter(self, state, pod):
            sum(node_info.cached(count) for node_info in self.handle.nodes.values())

    world.add(*(Node(f"n{x}", 1) for x in range(50)))
    world.add(*(Pod(f"p{x}", node=f"n{x}") for x in range(50)), Pod("head", queue="q"))
    with Offline(world, Counting) as planner:
        planner.settle()
    assert 50 <= len(counted) <= 55
