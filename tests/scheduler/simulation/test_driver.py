"""What happens at each instant, and that a run always ends."""

import pytest

from support.simulating import node, pod, simulate

RIVALS = """
class Plugin(PreemptionPlugin):
    watches = [Pod]

    def evictable(self, state, pod, node_info):
        return node_info.pods
"""
NEVER_ALLOWED = """
from datetime import timedelta

class Plugin(PermitPlugin):
    def permit(self, state, pod, node_name):
        if pod.metadata.name.startswith("held"):
            return Status.wait(timedelta(milliseconds=100), "for a friend")
"""
RESTLESS = """
from itertools import cycle

class Plugin(FilterPlugin, PostFilterPlugin):
    nodes = cycle("ab")

    def filter(self, state, pod, node_info):
        if pod.metadata.name == "restless":
            return Status.unschedulable("not here")

    def post_filter(self, state, pod, codes):
        return PostFilterResult(next(self.nodes))
"""
NEWEST_FIRST = """
class Plugin(QueueSortPlugin):
    watches = [Pod]

    def queue_key(self, pod):
        return (-pod.metadata.creation_timestamp.timestamp(),)
"""


@pytest.fixture
def run(tmp_path):
    def run(pods, nodes=None, source=None):
        outcome = simulate(tmp_path, nodes or [node("a")], pods, "-o", "json", source=source)
        assert outcome.status == 0, outcome.err
        (run.result,) = outcome.json["runs"]
        return {each["name"]: each for each in run.result["pods"]}

    return run


def spans(pods):
    return {name: (each["start"], each["end"]) for name, each in pods.items()}


def test_finished_pods_leave_before_arrivals_are_scheduled(run):
    pods = run([pod("a", "0.1", "0.2"), pod("b", "0.3", "0"), pod("c", "0.3")])
    assert spans(pods) == {"a": (0.1, 0.3), "b": (0.3, 0.3), "c": (0.3, None)}
    assert run.result["waited"] == 0


def test_ties_go_to_the_first_pod_and_the_first_node(run):
    pods = run([pod(name, duration="1m") for name in "zyx"], [node("n2"), node("n1")])
    assert [(each["node"], each["start"]) for each in pods.values()] == [
        ("n2", 0),
        ("n1", 0),
        ("n2", 60),
    ]


def test_a_plugin_sees_when_each_pod_arrived(run):
    pods = [pod(name, f"{index}s", "1m") for index, name in enumerate("abc")]
    assert spans(run(pods, source=NEWEST_FIRST)) == {"a": (0, 60), "b": (120, 180), "c": (60, 120)}


def test_pods_that_never_start_have_their_reasons(run):
    gated = pod("gated", schedulingGates=[{"name": "example.com/quota"}])
    pods = run([pod("for-ever"), pod("behind", "1h"), gated])
    assert spans(pods) == {"for-ever": (0, None), "behind": (None, None), "gated": (None, None)}
    assert "Insufficient cpu" in pods["behind"]["reason"]
    assert "example.com/quota" in pods["gated"]["reason"]


def test_the_pods_of_the_cluster_hold_room_until_their_duration_is_over(run):
    pods = run([pod("new", "1m", "1m")], [node("a"), pod("old", duration="1h", nodeName="a")])
    assert spans(pods) == {"new": (3600, 3660)}
    assert run.result["allocation"]["cpu"] == {"mean": 1, "peak": 1}


def test_a_victim_leaves_after_its_grace_period_and_starts_again_from_nothing(run):
    victim = pod("victim", "0s", "1000s", terminationGracePeriodSeconds=45)
    pods = run([victim, pod("urgent", "100s", "10s", priority=1)])
    assert spans(pods) == {"victim": (155, 1155), "urgent": (145, 155)}
    (eviction,) = pods["victim"]["evictions"]
    assert (eviction["time"], eviction["end"]) == (100, 145)
    assert eviction["preemptor"] == "default/urgent"
    assert (pods["victim"]["wait"], run.result["evictions"]) == (10, 1)


def test_a_victim_that_finishes_within_its_grace_period_does_not_run_again(run):
    pods = run([pod("victim", "0s", "110s"), pod("urgent", "100s", "10s", priority=1)])
    assert spans(pods) == {"victim": (0, 110), "urgent": (110, 120)}


def test_a_victim_without_a_grace_period_moves_at_once(run):
    victim = pod("victim", duration="1m", terminationGracePeriodSeconds=0)
    urgent = pod("urgent", "10s", priority=1, nodeSelector={"fast": "yes"})
    pods = run([victim, urgent], [node("a", {"fast": "yes"}), node("b")])
    assert spans(pods) == {"victim": (10, 70), "urgent": (10, None)}
    assert pods["victim"]["node"] == "b"


def test_a_pod_of_the_cluster_can_be_evicted(run):
    run([pod("urgent", "0s", "1m", priority=1)], [node("a"), pod("old", nodeName="a")])
    (old,) = run.result["existingPods"]
    assert (old["name"], old["start"], len(old["evictions"])) == ("old", 90, 1)


@pytest.mark.parametrize("grace", [0, 30])
def test_two_pods_that_evict_each_other_do_not_go_on_for_ever(run, grace):
    pods = run([pod(name, terminationGracePeriodSeconds=grace) for name in "ab"], source=RIVALS)
    assert "evicted 20 times" in pods["a"]["reason"]
    assert pods["b"]["node"] == "a"


def test_pods_that_keep_timing_out_at_permit_do_not_go_on_for_ever(run):
    pods = [pod("held-1", cpu=3), pod("held-2", cpu=3), pod("late", "30d", "1s", cpu=1)]
    pods = run(pods, source=NEVER_ALLOWED)
    assert spans(pods)["late"] == (30 * 86_400, 30 * 86_400 + 1)
    assert pods["held-1"]["start"] is pods["held-2"]["start"] is None
    assert pods["held-1"]["reason"]


def test_a_pod_that_is_tried_without_end_does_not_stop_the_run(run):
    pods = [pod("restless"), pod("later", "1h", "1s", priority=1)]
    pods = run(pods, [node("a"), node("b")], source=RESTLESS)
    assert "default/restless was tried 200 times" in pods["restless"]["reason"]
    assert pods["later"]["end"] == 3601


AT_NIGHT = """
from datetime import UTC, datetime, timedelta

class Plugin(PreEnqueuePlugin):
    watches = [Pod]

    def __init__(self, config, handle):
        self.handle = handle

    def pre_enqueue(self, pod):
        now = datetime.now(UTC)
        if now.hour < 20 or pod.metadata.name == "never":
            self.handle.retry_at(now + timedelta(hours=1))
            return Status.unschedulable("not now")
"""
OPENS_LATER = """
from datetime import timedelta

class Plugin(FilterPlugin, RefreshPlugin):
    refresh_interval = timedelta(hours=1)
    refreshes = 0

    def refresh(self):
        self.refreshes += 1

    def filter(self, state, pod, node_info):
        if self.refreshes < 4 or pod.metadata.name == "never":
            return Status.unschedulable("not yet")
"""


@pytest.mark.parametrize(
    ("source", "hour"), [(AT_NIGHT, 20), (OPENS_LATER, 3)], ids=["retry", "refresh"]
)
def test_time_alone_starts_a_pod_and_does_not_keep_a_run_going(run, source, hour):
    pods = run([pod("job", duration="1s"), pod("never")], source=source)
    assert spans(pods) == {"job": (hour * 3600, hour * 3600 + 1), "never": (None, None)}
    assert "stopped scheduling" not in pods["never"]["reason"]


def test_a_constructor_sees_the_start_of_the_run(run):
    source = """
import time

class Plugin(FilterPlugin):
    def __init__(self, config, handle):
        self.born = time.time()

    def filter(self, state, pod, node_info):
        return Status.unschedulable(f"{time.time() - self.born:g} s old")
"""
    assert "60 s old" in run([pod("x", "60s")], source=source)["x"]["reason"]
