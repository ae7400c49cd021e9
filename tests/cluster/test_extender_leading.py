"""A server acts only for its own scheduler, and only while that scheduler leads."""

import contextlib

import pytest

from kubesched_extender.needs import GET_LEASE, UNGATE
from support.cluster import ApiError, failure_of
from support.extender import until
from support.planned import GANGS, QUOTAS, Planned, gang, on_nodes, pod
from support.served import PODS, Rig

pytestmark = pytest.mark.cluster

LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-scheduler"
NAMED = "--scheduler-name=default-scheduler"
GATED = {"schedulingGates": [{"name": "kubesched.io/queue"}]}


@pytest.fixture
def stack(cluster):
    with contextlib.ExitStack() as made:
        yield made
    with contextlib.suppress(ApiError):
        cluster.request("DELETE", LEASE)


@pytest.fixture
def rig(cluster, tmp_path, stack):
    made = Planned(cluster, tmp_path, stack)
    made.rules = [GET_LEASE, UNGATE]
    return made


def evicted_by(server):
    return server.metric("kubesched_evictions_total", result="evicted")


def requests(server, verb):
    return server.metric("kubesched_request_duration_seconds_count", verb=verb)


def waits(server):
    until(lambda: "waiting for" in [x for x in server.log().splitlines() if "ing for " in x][-1])


def test_with_no_scheduler_nothing_in_the_cluster_changes(rig):
    def versions():
        return {name: x["metadata"]["resourceVersion"] for name, x in rig.cluster.pods().items()}

    rig.nodes(2)
    rig.add(*on_nodes([pod("low-0"), pod("low-1")]), *gang("high", 2, priority=100))
    rig.add(
        pod("foreign", schedulerName="other"), pod("refused"), *gang("gated", 1, cpu=0, **GATED)
    )
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    for name in ("foreign", "refused"):
        rig.cluster.request("PATCH", f"{PODS}/{name}/status", {"status": {"conditions": [refused]}})
    before = versions()
    server = rig.serve(GANGS)
    server.wait_for("waiting for a scheduler to call")
    until(lambda: server.metric("kubesched_outstanding_work") == 0)
    assert (versions(), rig.cluster.events()) == (before, [])

    rig.schedule_with(rig.config(GANGS))
    rig.seen.wait_for("high", 2)
    assert sorted(rig.seen.evicted) == ["low-0", "low-1"]
    assert versions()["foreign"] == before["foreign"]


@pytest.mark.parametrize("elect", [True, False])
def test_the_manuals_flow_on_a_full_cluster_through_restarts(rig, elect):
    rig.nodes(4)
    rig.add(*on_nodes([pod(f"low-{n}") for n in range(4)]))
    rig.seen.linger = None
    server = rig.serve(GANGS)
    scheduler = rig.schedule_with(rig.config(GANGS), elect=elect)
    rig.add(*gang("first", 2, priority=100))
    until(lambda: evicted_by(server) == 2)
    assert requests(server, "filter") == 0
    rig.seen.let_leave()
    rig.seen.wait_for("first", 2)

    # The scheduler tries this gang while the server is away, and then leaves it for minutes.
    server.kill()
    rig.add(*gang("second", 2, priority=100))
    until(lambda: all(failure_of(rig.cluster.pods()[f"second-{n}"]) for n in range(2)))
    server = rig.serve(GANGS)
    rig.seen.wait_for("second", 2)
    assert evicted_by(server) == 2

    scheduler.__exit__(None, None, None)
    waits(server)
    server.kill()
    rig.serve(GANGS).wait_for("waiting for a scheduler to call")


def two_pairs(rig, stack, folder, plugin, *flags, lease="kube-scheduler"):
    """Return the leading pair, and the standby. The standby's files are in `folder`."""
    folder.mkdir(exist_ok=True)
    other = Rig(rig.cluster, folder, stack)
    other.rules, other.canary = rig.rules, rig.canary
    times = {"leaseDuration": "15s", "renewDeadline": "10s", "retryPeriod": "500ms"}
    for pair in (rig, other):
        election = times | {"resourceName": lease}
        pair.schedule_with(pair.config(plugin) | {"leaderElection": election}, elect=True)
        until(lambda: rig.cluster.answers(LEASE.replace("kube-scheduler", lease)))
    for pair in (other, rig):
        pair.serve(plugin, *flags)
    return rig, other


@pytest.mark.parametrize(
    "flags",
    [
        ("--lease=kube-system/kube-scheduler",),
        (NAMED,),
        (),
    ],
    ids=["lease", "name", "no flag"],
)
def test_of_two_pairs_on_one_host_only_the_leader_evicts(rig, stack, tmp_path, flags):
    rig.nodes(48)
    rig.add(*on_nodes([pod(f"low-{n}") for n in range(48)]))
    leader, standby = two_pairs(rig, stack, tmp_path, GANGS, *flags)
    rig.add(*(each for n in range(4) for each in gang(f"high{n}", 8, priority=100)))
    rig.seen.wait_for("high", 32)
    assert (evicted_by(leader.server), evicted_by(standby.server)) == (32, 0)

    leader.scheduler.__exit__(None, None, None)
    waits(leader.server)
    rig.add(*gang("late", 8, priority=100))
    rig.seen.wait_for("late", 8)
    assert (evicted_by(leader.server), evicted_by(standby.server)) == (32, 8)
    assert len(rig.seen.evicted) == 40


@pytest.mark.parametrize("lease", ["kube-scheduler", "unusual"])
def test_on_a_full_cluster_the_leaders_server_evicts_though_no_pod_causes_a_request(
    rig, stack, tmp_path, lease
):
    """The two servers share no files, as if they were in two containers."""
    rig.nodes(2)
    rig.quotas(research=(0, 2), shop=(2, 2))
    rig.add(*on_nodes([pod(f"borrower-{n}", team="research") for n in range(2)]))
    rig.add(pod("owner-0", team="shop"))  # Of the same priority, so the scheduler cannot preempt.
    leader, standby = two_pairs(rig, stack, tmp_path / "apart", QUOTAS, NAMED, lease=lease)
    rig.seen.wait_for("owner", 1)
    assert (evicted_by(leader.server), evicted_by(standby.server)) == (1, 0)

    leader.scheduler.__exit__(None, None, None)
    waits(leader.server)
    rig.add(pod("owner-1", team="shop"))
    rig.seen.wait_for("owner", 2)
    assert (evicted_by(leader.server), evicted_by(standby.server)) == (1, 1)
    until(lambda: sorted(rig.cluster.pods()) == ["owner-0", "owner-1"])
    assert not any("canary" in name for name in rig.seen.bound)


def test_a_standby_that_can_learn_nothing_of_the_leader_evicts_nobody(rig, stack, tmp_path):
    """The two servers share a host's name and no files, and may not create a canary."""
    rig.canary = False
    rig.nodes(2)
    rig.quotas(research=(0, 2), shop=(2, 2))
    rig.add(*on_nodes([pod(f"borrower-{n}", team="research") for n in range(2)]))
    rig.add(pod("owner", team="shop"))
    leader, standby = two_pairs(rig, stack, tmp_path / "apart", QUOTAS, NAMED)
    for pair in (leader, standby):
        pair.server.wait_for("To let the server cause a request")
    assert not rig.seen.evicted

    rig.add(pod("small", cpu=0, team="shop"))  # It fits, so the leader calls.
    rig.seen.wait_for("owner", 1)
    assert (evicted_by(leader.server), evicted_by(standby.server)) == (1, 0)


def test_gated_pods_start_though_neither_server_has_been_called(rig, stack, tmp_path):
    rig.nodes(2)
    two_pairs(rig, stack, tmp_path, GANGS, NAMED)
    rig.add(*gang("gated", 2, **GATED))
    rig.seen.wait_for("gated", 2)
