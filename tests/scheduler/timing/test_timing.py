"""Timers, backfill and usage, through the testing kit. `nox -s slow` runs these in wasm too."""

import math
import random
from datetime import UTC, datetime, timedelta

import pytest

from kubesched.testing import PluginFailure, make_node, make_pod

START, HOUR, SECOND = datetime(2026, 1, 1, tzinfo=UTC), timedelta(hours=1), timedelta(seconds=1)
MEAN_LIFE = 10 * 3600 / math.log(2)
BY_USAGE = "(used(),)"


def pod(name, cpu=1, node=None, spec=None, **hooks):
    annotations = {hook: str(source) for hook, source in hooks.items()}
    return make_pod(name, node=node, requests={"cpu": cpu}, annotations=annotations, spec=spec)


def job(name, cpu, hours=None, **more):
    return pod(name, cpu, **{"queue": "q", "hours": hours} | more)


def node(name="n", cpu=1, **labels):
    return make_node(name, labels=labels, allocatable={"cpu": cpu})


def running(cluster):
    return [name for name, node in cluster.settle().items() if node]


def expected(cluster, name):
    _, _, date = cluster.outlook(name).partition("expected to start at ")
    return (datetime.fromisoformat(date) - START) / HOUR if date else None


# handle.retry_at


@pytest.mark.parametrize("hook", ["pre_enqueue", "pre_filter", "filter"])
def test_a_refusal_ends_at_its_moment_with_no_other_event(cluster, hook):
    cluster.add(
        node(cpu=2), pod("late", **{hook: "closed(90)"}), pod("soon", **{hook: "closed(7)"})
    )
    for seconds, names in (6, []), (1, ["soon"]), (82, ["soon"]), (1, ["late", "soon"]):
        cluster.advance(seconds * SECOND)
        assert running(cluster) == names


def test_a_pod_that_has_aged_becomes_the_head_and_starts(cluster):
    cluster.add(node(cpu=2), pod("old"), job("big", 2, queue_key="(1,)"))
    cluster.add(job("small", 1, queue_key="(2 if waits(60) else 0,)"))
    cluster.advance(59 * SECOND)
    assert running(cluster) == ["old"]
    cluster.advance(SECOND)
    assert running(cluster) == ["old", "small"]


def test_a_group_may_lower_its_minimum_after_a_while(cluster):
    cluster.add(node(), *(pod(x, group="Group('g', 2 if waits(60) else 1)") for x in "ab"))
    assert running(cluster) == []
    cluster.advance(60 * SECOND)
    assert running(cluster) == ["a"]


@pytest.mark.parametrize("hook", ["pre_enqueue", "filter"])
def test_a_moment_that_has_passed_does_not_spin(cluster, hook):
    refusal = "handle.retry_at(datetime(1999, 1, 1, tzinfo=UTC)) or Status.unschedulable('no')"
    cluster.add(node(), pod("a", **{hook: f"datetime.now().second < 3 and ({refusal}) or None"}))
    cluster.advance(3 * SECOND)
    assert running(cluster) == ["a"]


@pytest.mark.parametrize(
    ("hooks", "words"),
    [
        ({"queue_key": "handle.retry_at(datetime.now()) or ()"}, "has no time zone"),
        ({"filter": "handle.retry_at(datetime.now())"}, "has no time zone"),
        ({"hours": -1}, "a negative limit"),
    ],
)
def test_a_mistake_about_time_harms_only_its_pod(cluster, hooks, words):
    cluster.add(node(), job("wrong", 1, **hooks), job("right", 1))
    with pytest.raises(PluginFailure, match=words):
        cluster.settle()
    assert running(cluster) == ["right"]


def test_a_running_pod_with_a_negative_limit_counts_as_having_none(cluster):
    cluster.add(node(), job("wrong", 1, -1, node="n"), job("next", 1))
    with pytest.raises(PluginFailure, match="a negative limit"):
        cluster.settle()
    assert cluster.outlook("next") == "number 1 in queue q"


# Backfill


def test_long_jobs_take_only_the_room_that_the_head_leaves(cluster):
    cluster.add(node(cpu=10), job("old", 5, 1), job("head", 8, 1))
    cluster.add(job("wide", 3, 9), job("a", 1, 9), job("b", 1), job("c", 1, 9), job("short", 3, 1))
    assert running(cluster) == ["old", "a", "b", "short"]


def test_a_head_moves_to_another_node_for_a_long_job(cluster):
    cluster.add(node("a", 2, pool="x"), node("b", 2))
    cluster.add(job("on-a", 1, 1, node="a"), job("on-b", 2, 1, node="b"), job("head", 2, 1))
    cluster.add(job("long", 1, 9, spec={"nodeSelector": {"pool": "x"}}))
    assert (cluster.settle()["long"], expected(cluster, "head")) == ("a", 1)


def test_a_head_without_a_moment_keeps_only_the_nodes_that_it_could_use(cluster):
    cluster.add(node("big", 4), node("tiny", 1), job("endless", 1, node="big"), job("head", 4, 1))
    cluster.add(job("a", 1, 1), job("b", 1, 1))
    assert cluster.settle() == {"endless": "big", "head": None, "a": "tiny", "b": None}


def test_the_job_behind_a_hopeless_one_gets_the_reservation(cluster):
    cluster.add(node(cpu=2), job("old", 1, 1), job("huge", 3, 1), job("head", 2, 1))
    cluster.add(job("long", 1, 2))
    assert (running(cluster), cluster.reason("long")) == (["old"], "behind head in queue q")
    cluster.add(node("m", 3))
    assert cluster.settle()["huge"] == "m"


def test_a_head_that_only_a_daemon_keeps_out_blocks_nobody(cluster):
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "d"}
    daemon = make_pod("d", node="n", requests={"cpu": 1}, metadata={"ownerReferences": [owner]})
    cluster.add(node(cpu=2), daemon, job("whole", 2, 1), job("next", 1))
    assert running(cluster) == ["d", "next"]


def test_a_head_that_the_plugin_refuses_blocks_nobody_until_it_may_start(cluster):
    cluster.add(node(cpu=3), job("old", 1, 2), job("night", 3, 1, filter="closed(3600)"))
    cluster.add(job("early", 1, 3))
    cluster.advance(HOUR)
    cluster.add(job("late", 1, 3))
    assert (running(cluster), expected(cluster, "night")) == (["old", "early"], 3)


def test_a_job_that_overtakes_delays_no_other_queue_s_head(cluster):
    cluster.add(node(cpu=4), job("old", 2, 1), job("older", 1, 5))
    cluster.add(job("head", 4, 1), job("other", 3, 1, queue="r"), job("three-hours", 1, 3))
    assert running(cluster) == ["old", "older"]
    cluster.delete("other")
    assert running(cluster) == ["old", "older", "three-hours"]


def test_a_pod_past_its_limit_runs_on_and_counts_as_about_to_end(cluster):
    cluster.add(node(cpu=4), job("late", 2, 1), job("later", 1, 2), job("head", 3, 1))
    cluster.add(job("long", 1, 9))
    cluster.advance(2 * HOUR - SECOND)
    assert running(cluster) == ["late", "later"]
    cluster.advance(SECOND)
    assert running(cluster) == ["late", "later", "long"]


def test_a_new_limit_of_a_running_pod_moves_the_estimates(cluster):
    cluster.add(node(), job("old", 1, 1), job("a", 1, 2), job("b", 1), job("c", 1, 1))
    assert [expected(cluster, name) for name in "abc"] == [1, 3, None]
    cluster.add(job("old", 1, 4))
    assert [expected(cluster, name) for name in "abc"] == [4, 6, None]


@pytest.mark.parametrize("seed", range(4))
def test_no_head_starts_later_than_it_was_told(cluster, seed):
    """Jobs and gangs, some within a rack, arrive each hour, and all keep to their limits."""
    draw, jobs, ends, told, overtook = random.Random(seed), {}, {}, {}, 0
    cluster.add(*(node(f"n{x}", 4, rack=f"r{x % 2}") for x in range(5)))
    for hour in range(24):
        for name in [name for name, end in ends.items() if end == hour]:
            for member in jobs.pop(name)[0]:
                cluster.delete(member)
        for name in (f"j{hour}-{x}" for x in range(draw.randint(1, 2))):
            size, cpu, limit = draw.choice([1, 1, 2, 3]), draw.randint(1, 4), draw.randint(1, 8)
            group = f"Group({name!r}, {size}, within={draw.choice([None, 'rack'])!r})"
            jobs[name] = [f"{name}-{x}" for x in range(size)], draw.randint(1, limit)
            cluster.add(*(job(x, cpu, limit, group=group) for x in jobs[name][0]))
        nodes, head = cluster.settle(), None
        for name, (members, hours) in jobs.items():
            if not nodes[members[0]]:
                head = head or name
            elif name not in ends:
                ends[name], overtook = hour + hours, overtook + bool(head)
        if head:
            start = expected(cluster, jobs[head][0][0])
            assert hour < start <= told.get(head, start)
            told[head] = start
        cluster.advance(HOUR)
    assert overtook


# Usage


def usage(cluster, account, resource="cpu"):
    source = f"Status.unschedulable(str(used({resource!r})))"
    cluster.add(pod("asking", account=account, pre_enqueue=source))
    found = float(cluster.reason("asking"))
    cluster.delete("asking")
    return found


def test_usage_grows_while_a_pod_runs_and_then_halves_with_each_half_life(cluster):
    cluster.add(node(cpu=2), pod("a", "1500m", account="lab"), pod("waits", account="lab"))
    cluster.advance(10 * HOUR)
    assert usage(cluster, "lab") == pytest.approx(1.5 * MEAN_LIFE / 2)
    cluster.delete("waits")
    cluster.delete("a")
    cluster.advance(20 * HOUR)
    assert usage(cluster, "lab") == pytest.approx(1.5 * MEAN_LIFE / 8)
    assert usage(cluster, "lab", "pods") == pytest.approx(MEAN_LIFE / 8)
    assert usage(cluster, "shop") == usage(cluster, "lab", "memory") == 0


def test_a_pod_that_was_running_before_counts_from_its_start(cluster):
    status = {"startTime": (START - 10 * HOUR).strftime("%FT%TZ")}
    hooks = {"annotations": {"account": "lab"}, "requests": {"cpu": 1}}
    cluster.add(node(), make_pod("a", node="n", status=status, **hooks))
    assert usage(cluster, "lab") == pytest.approx(MEAN_LIFE / 2)


@pytest.mark.parametrize("hook", ["pre_enqueue", "pre_filter"])
def test_a_budget_frees_as_usage_fades(cluster, hook):
    cluster.add(node(), pod("spent", account="lab"))
    cluster.advance(HOUR)
    cluster.delete("spent")
    over = "Status.unschedulable('over') if used() > 3300 else None"
    cluster.add(pod("next", account="lab", **{hook: over}))
    cluster.advance(0.7 * HOUR)
    assert running(cluster) == []
    cluster.advance(0.2 * HOUR)
    assert running(cluster) == ["next"]


@pytest.mark.parametrize("each", [5, 30], ids=["short", "long"])
@pytest.mark.parametrize("queue", [{}, {"queue": "q"}], ids=["loose", "strict"])
def test_the_account_that_has_used_least_goes_next(cluster, each, queue):
    """Each pod of lab runs for 250 s, and each of shop for 100 s."""
    cluster.add(node())
    for name in "lab", "shop":
        cluster.add(
            *(pod(f"{name}-{x}", account=name, queue_key=BY_USAGE, **queue) for x in range(each))
        )
    order = []
    for _ in range(6):
        order += running(cluster)
        cluster.advance((250 if order[-1].startswith("lab") else 100) * SECOND)
        cluster.delete(order[-1])
    assert order == ["lab-0", "shop-0", "shop-1", "shop-2", "lab-1", "shop-3"]


def test_usage_changes_the_head_with_no_other_event(cluster):
    cluster.add(node(cpu=2), pod("spent", account="shop"))
    cluster.advance(HOUR)
    cluster.delete("spent")
    cluster.add(pod("endless", account="lab"), job("big", 2, account="lab", queue_key=BY_USAGE))
    cluster.add(job("small", 1, account="shop", queue_key=BY_USAGE))
    cluster.advance(0.9 * HOUR)
    assert running(cluster) == ["endless"]
    cluster.advance(0.2 * HOUR)
    assert running(cluster) == ["endless", "small"]
