"""When a server may write to the cluster, on a mock API server. These tests play the scheduler."""

import json
import socket
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime

import pytest

from support import examples, served
from support.cluster import reserve_port
from support.extender import Server, args, until
from support.mock_api import MockApi

GANGS = examples.FOLDER / "gang"
OURS = "--scheduler-name=default-scheduler"
QUICK = {"leadership.POLL_SECONDS": 0.05}
UNCALLED, STANDBY = "waiting for a scheduler to call", "waiting for this server's scheduler to lead"
CALLED, ITS_POD_LEADS = (
    "acting for the scheduler that has",
    "acting for the scheduler that the flags",
)
CANNOT_ASK = "To let the server cause a request"
GATED = {"schedulingGates": [{"name": "kubesched.io/queue"}]}


class Host:
    """A cluster of one node, which `low` fills."""

    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack
        self.api = stack.enter_context(MockApi())
        self.api.own_pod = socket.gethostname()
        self.api.put("Node", served.node("n", 1))
        self.low = self.add("low", nodeName="n")

    def add(self, name, cpu=1, status=None, **spec):
        labels = {"example.com/gang": name, "example.com/gang-size": "1"}
        made = served.pod(name, cpu, labels=labels, **{"schedulerName": "default-scheduler"} | spec)
        made["metadata"] |= {"namespace": "default", "uid": name}
        self.api.put("Pod", made | {"status": status or {}})
        return made

    def serve(self, *flags, **options):
        log = self._folder / f"{time.monotonic_ns()}.log"
        given = self.api.kubeconfig(self._folder), "--timeout=60", *flags
        server = Server(log, GANGS, *given, **{"constants": QUICK} | options)
        self._stack.enter_context(server).wait_until_ready()
        return server

    def elect(self, host=None, name="kube-scheduler"):
        """Give the Lease to a new scheduler."""
        now = datetime.now(UTC).isoformat()
        holder = f"{host or socket.gethostname()}_{time.monotonic_ns()}"
        times = {"acquireTime": now, "renewTime": now, "leaseDurationSeconds": 3600}
        self.api.leases[name] = {"holderIdentity": holder, **times}

    def call(self, server, pod=None):
        assert server.post("filter", args(pod or self.low, ["n"]))[0] == 200

    def changed(self):
        """Return the UID of each pod that has been written to, or written about."""
        bodies = [body for _, body in self.api.writes]
        parts = ("regarding", "preconditions", "metadata")
        return {next(body[part] for part in parts if part in body)["uid"] for body in bodies}


@pytest.fixture
def host(tmp_path):
    with ExitStack() as stack:
        yield Host(tmp_path, stack)


def is_now(server, state):
    until(lambda: state in [x for x in server.log().splitlines() if "ing for " in x][-1])


def rests(server):
    until(lambda: server.metric("kubesched_outstanding_work") == 0)


def test_only_a_request_about_a_real_pod_sets_the_server_to_work(host):
    high = host.add("high", priority=9)
    server = host.serve()
    is_now(server, UNCALLED)
    made_up = served.pod("made-up") | {"metadata": {"name": "x", "namespace": "x", "uid": "x"}}
    host.call(server, made_up)
    rests(server)
    assert (host.api.writes, CALLED in server.log()) == ([], False)

    body = {"Pod": high, "NodeNameToMetaVictims": {"n": {"Pods": [{"UID": "low"}]}}}
    server.post("preempt", json.dumps(body))
    until(lambda: host.api.written("low"))


@pytest.mark.parametrize("flags", [(), (OURS,)])
def test_another_schedulers_pending_pods_are_left_alone(host, flags):
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    room = "room is kept on node n, from pods of priority 9 or lower"
    kept = {"type": "kubesched.io/RoomKept", "status": "True", "message": room}
    host.add("refused", 2, {"conditions": [refused]}, priority=9, schedulerName="other")
    host.add("kept", 2, {"conditions": [refused, kept]}, priority=9, schedulerName="other")
    host.add("gated", 0, schedulerName="other", **GATED)
    ours = host.add("ours", 2, {"conditions": [refused]})
    host.elect()
    server = host.serve(*flags)
    host.call(server, ours)
    host.add("last", 2, **GATED)
    until(lambda: {"ours", "last"} <= host.changed())
    rests(server)
    assert host.changed() == {"ours", "last"}


def test_a_restarted_server_goes_on_only_for_the_same_scheduler(host):
    port = f"--port={reserve_port(host)}"
    host.elect("elsewhere")
    first = host.serve(port)
    host.call(first, host.add("first", 2))
    first.kill()
    host.add("high", priority=9)
    second = host.serve(port)
    until(lambda: host.api.written("low"))
    second.kill()

    host.elect("elsewhere")
    third = host.serve(port)
    is_now(third, UNCALLED)


@pytest.mark.parametrize("flags", [(OURS,), (OURS, "--lease=kube-system/kube-scheduler")])
def test_a_server_follows_a_lease_that_names_its_pod_with_no_request(host, flags):
    host.elect("elsewhere")
    host.add("high", priority=9)
    server = host.serve(*flags)
    is_now(server, STANDBY)
    rests(server)
    assert host.api.writes == []
    host.elect()
    until(lambda: host.api.written("low"))
    host.elect("elsewhere")
    is_now(server, STANDBY)


def test_the_lease_is_read_from_the_schedulers_configuration(host, tmp_path):
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    (tmp_path / "config").write_text(json.dumps(config | {"leaderElection": {"resourceName": "x"}}))
    host.elect()
    host.add("high", priority=9)
    server = host.serve(f"--scheduler-config={tmp_path / 'config'}")
    rests(server)
    host.elect("elsewhere", "x")
    is_now(server, STANDBY)
    host.elect(name="x")
    is_now(server, ITS_POD_LEADS)
    assert CANNOT_ASK not in server.log()  # A replica that starts before its scheduler needs none.


def test_of_two_servers_on_one_host_only_one_that_was_called_in_this_term_evicts(host):
    host.elect()
    first, second = host.serve(OURS), host.serve(OURS)
    is_now(first, CANNOT_ASK), is_now(second, CANNOT_ASK)
    high = host.add("high", priority=9)
    rests(first), rests(second)
    assert host.api.writes == []
    assert "resources: [pods], verbs: [create, delete]" in first.log()
    host.call(second, high)
    until(lambda: second.metric("kubesched_evictions_total", result="evicted"))
    is_now(first, STANDBY)

    host.elect()
    is_now(first, CANNOT_ASK), is_now(second, CANNOT_ASK)
    second.kill()  # Its scheduler may be the one that leads.
    host.elect()
    host.add("higher", priority=99)
    rests(first)
    assert ITS_POD_LEADS not in first.log().rpartition(STANDBY)[2]


def test_a_lease_that_cannot_be_found_is_no_reason_to_evict(host):
    host.elect("elsewhere", "unusual")
    host.add("high", priority=9)
    server = host.serve(OURS)
    is_now(server, CANNOT_ASK)
    rests(server)
    assert host.api.writes == []


def test_with_no_lease_the_request_of_a_scheduler_in_another_container_counts_briefly(host):
    unseen = (
        "from kubesched_extender.server.neighbours import Program\n"
        "Program.connected_from = lambda _: None"
    )
    brief = QUICK | {"leadership._TRUSTED_SECONDS": 1}
    server = host.serve(constants=brief, prelude=unseen)
    host.call(server, host.add("pending", 2))
    server.wait_for(CALLED)
    is_now(server, CANNOT_ASK)


@pytest.mark.parametrize("own_pod", [None, "on-the-hosts-network"])
def test_a_hosts_name_is_no_reason_to_evict(host, own_pod):
    """The standby's server may know nothing of the leader's, as when another user runs it."""
    host.api.own_pod = own_pod
    host.elect()
    high = host.add("high", priority=9)
    server = host.serve(OURS)
    is_now(server, CANNOT_ASK)
    rests(server)
    assert host.api.writes == []
    host.call(server, high)
    until(lambda: host.api.written("low"))


def test_a_scheduler_that_holds_no_election_always_leads(host, tmp_path):
    host.api.own_pod = None
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    config["leaderElection"] = {"leaderElect": False}
    (tmp_path / "config").write_text(json.dumps(config))
    host.add("high", priority=9)
    host.serve(f"--scheduler-config={tmp_path / 'config'}")
    until(lambda: host.api.written("low"))


BUG = """
from kubesched_extender.server.{module} import {cls}
async def bug(*_):
    raise ZeroDivisionError("a bug")
{cls}.{method} = bug
"""


@pytest.mark.parametrize(
    ("module", "cls", "method"),
    [
        ("evictions", "Evictions", "_carry_out"),
        ("kube.gates", "Gates", "open"),
        ("placements", "Placements", "_prepare"),
        ("verbs", "Verbs", "answer"),
    ],
)
def test_a_bug_in_background_work_stops_the_server(host, module, cls, method):
    host.elect()
    server = host.serve(OURS, prelude=BUG.format(module=module, cls=cls, method=method))
    specs = {"Evictions": {"priority": 9}, "Gates": {"cpu": 0, **GATED}}
    pod = host.add("p", **specs.get(cls, {"cpu": 0}))
    with suppress(OSError):
        server.send("POST", "/filter", args(pod, ["n"]))
        named = {"PodName": "p", "PodNamespace": "default", "PodUID": "p", "Node": "n"}
        server.send("POST", "/bind", json.dumps(named))
    assert until(server.process.poll) != 0
    assert "ZeroDivisionError: a bug" in server.log()
