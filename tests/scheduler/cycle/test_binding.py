from datetime import timedelta

import pytest

from kubesched import Status
from kubesched_scheduler.cycle import Profile
from kubesched_scheduler.scheduling import schedule
from support.shim import called, cluster, plugin, pod, run

BINDING = ("reserve", "unreserve", "permit", "prebind", "bind", "postbind")
METHODS = ("reserve", "permit", "pre_bind", "post_bind")


def binder(name, **hooks):
    return plugin(name, **{method: lambda *_: None for method in METHODS} | hooks)


def steps(cycle):
    return " ".join(called(cycle, *BINDING)).replace("(n1)", "")


def waits(**seconds):
    def permit(state, pod, node_name):
        if pod.metadata.name in seconds:
            return Status.wait(timedelta(seconds=seconds[pod.metadata.name]))
        return None

    return permit


def test_the_whole_way_with_the_assumed_pod():
    cycle = run(binder("a"))
    assert steps(cycle) == "a.reserve a.permit a.prebind a.bind a.postbind"
    assert (cycle.status.name, cycle.node, cycle.warnings) == ("Success", "n1", {})
    assert [call.pod.view.spec.node_name for call in cycle.calls[-5:]] == ["n1"] * 5


@pytest.mark.parametrize("method", ["reserve", "permit", "pre_bind", "bind"])
@pytest.mark.parametrize("status", [Status.unschedulable("no"), Status.error("no")])
def test_any_failure_unreserves_every_plugin_in_reverse(method, status):
    cycle = run(binder("a", **{method: lambda *_: status}), binder("b"))
    assert steps(cycle).endswith(f"a.{method.replace('_', '')} b.unreserve a.unreserve")
    assert (cycle.status.code, cycle.status.plugin, cycle.node) == (status.code, "a", None)
    assert bool(cycle.failures) == (cycle.status.name == "Error")


def test_a_rejection_at_reserve_is_worded_as_the_schedulers():
    cycle = run(binder("a", reserve=lambda *_: Status.unschedulable("full")))
    assert cycle.status.reason == "0/1 nodes are available: 1 full."


def test_the_first_bind_plugin_that_does_not_skip_is_the_last():
    cycle = run(binder("a"), binder("b", bind=lambda *_: None), binder("c"))
    assert called(cycle, "bind") == ["a.bind(n1)", "b.bind(n1)"]
    assert (cycle.status.name, cycle.status.plugin, cycle.node) == ("Error", "b", None)
    assert "return Status.skip()" in cycle.failures[0]
    assert steps(cycle).endswith("c.unreserve b.unreserve a.unreserve")


def test_skipping_bind_without_the_default_binder_is_an_error():
    profile = Profile(Profile.of(binder("a")).points, default_binder=False)
    [cycle] = schedule(profile, cluster("n1"), [pod()])
    assert cycle.status[:2] == (1, "every bind plugin answered Skip; enable DefaultBinder")


def test_an_exception_in_post_bind_is_a_failure_but_the_pod_is_bound():
    cycle = run(binder("a", post_bind=lambda *_: 1 / 0))
    assert (cycle.status.name, cycle.node) == ("Success", "n1")
    [failure] = cycle.failures
    assert failure.startswith('plugin "a" failed in postbind: ')
    assert "ZeroDivisionError" in failure


def test_waiting_pods_time_out_shortest_first_and_are_reported_in_order():
    order = []
    guest = binder(
        "gate",
        permit=waits(slow=86_400, quick=1.5),
        unreserve=lambda state, pod, node: order.append(pod.metadata.name),
    )
    slow, quick, free = run(guest, pods=[pod("slow"), pod("quick"), pod("free")])
    assert order == ["quick", "slow"]
    assert "timeout after waiting 15m0s at plugin gate" in slow.status.reason
    assert "timeout after waiting 1.5s at plugin gate" in quick.status.reason
    assert [cycle.node for cycle in (slow, quick, free)] == [None, None, "n1"]
    assert slow.failures == []


def test_a_later_pod_reads_and_rejects_a_waiting_one():
    seen = []

    def pre_filter(state, pod):
        handle = guest.handles[-1]
        held = handle.get_waiting_pod("held")
        seen.append((held and held.spec.node_name, handle.reject_waiting_pod("held")))

    guest = binder("gate", permit=waits(held=60), pre_filter=pre_filter)
    held, *_ = run(guest, pods=[pod("held"), pod("second"), pod("third")])
    assert seen == [(None, False), ("n1", True), (None, False)]
    assert held.status[:2] == (2, "0/1 nodes are available: 1 removed.")
    assert steps(held) == "gate.reserve gate.permit gate.unreserve"


def test_a_wait_of_zero_is_over_before_the_next_pod():
    nodes = cluster("n1")
    cycles = schedule(Profile.of(binder("a", permit=waits(a=0))), nodes, [pod("a"), pod("b")])
    assert "after waiting 0s" in next(cycles).status.reason
    assert nodes.waiting == {}


def test_instances_never_outnumber_the_pods_binding_at_once():
    guest = binder("gate", permit=waits(p3=1, p7=1))
    run(guest, pods=[pod(f"p{number}") for number in range(200)])
    assert guest.instances == 3
