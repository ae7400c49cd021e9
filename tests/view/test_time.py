"""Time, limits and usage as the host sees them, from source and in both built forms."""

import textwrap
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import kubesched
from kubesched import Code
from kubesched._internal import PluginError, exports_for
from kubesched.testing import Cluster, Harness, make_node, make_pod
from kubesched_extender.needs import Needs
from kubesched_scheduler.cycle import Cycle, Profile, filter_nodes
from kubesched_scheduler.plugins import USAGE, Plugin, native_guest
from kubesched_testing._cluster import START
from kubesched_testing._objects import cluster_of
from support.watching import FORMS, guest_in

NOON = datetime(1997, 3, 1, 12, tzinfo=UTC).timestamp()
NODES = cluster_of([make_node("a"), make_node("b")], (), ())


@pytest.fixture(scope="module", params=FORMS)
def guest(request):
    return guest_in(request.param, Path(__file__).parent)


@pytest.fixture(scope="module")
def plugin(guest):
    with Plugin(guest, now=NOON) as plugin:
        yield plugin


def call(plugin, export, **hooks):
    pod = make_pod(annotations=hooks)._object
    plugin.call("prefilter", NODES, pod)
    return plugin.call(export, NODES, pod, "a")


def key(plugin, source):
    made = call(plugin, "queuekey", queue_key=f"({source},)")
    assert made.reason == ""
    return made


def test_only_the_plugin_sees_the_virtual_date(plugin):
    asked = "started, time.time(), datetime.now(UTC).isoformat()"
    for micros in (0, 1, 123_457, 999_999):
        moment = datetime(2031, 3, 1, microsecond=micros, tzinfo=UTC)
        plugin.move_to(moment.timestamp())
        now = pytest.approx(moment.timestamp(), abs=1e-6)
        assert key(plugin, asked).answer == [NOON, now, moment.isoformat()]
        assert abs(time.time() - moment.timestamp()) > 1


def test_the_earliest_moment_counts(plugin):
    at = "handle.retry_at(datetime.fromisoformat('1997-03-01T{}')) or 0".format
    made = key(plugin, f"{at('14:00Z')}, {at('13:00+01:00')}, {at('15:00Z')}")
    assert (made.retry_at, plugin.take_retry(), plugin.take_retry()) == (NOON, NOON, None)
    each = make_pod(annotations={"filter": at("12:00:01Z")})._object
    plugin.call("prefilter", NODES, each)
    plugin.call_each("filter", NODES, each, ["a", "b"], bool)
    assert plugin.take_retry() == NOON + 1


@pytest.mark.parametrize(
    ("export", "hook", "source", "problem"),
    [
        ("filter", "filter", "handle.retry_at(datetime(2030, 1, 1))", "has no time zone"),
        ("filter", "filter", "handle.retry_at(timedelta(hours=1))", "takes a datetime, not time"),
        ("reserve", "reserve", "handle.retry_at(datetime.now(UTC))", "works only in the queue's"),
        ("timelimit", "time_limit", "timedelta(minutes=-1)", "a negative limit, -60 s"),
        ("timelimit", "time_limit", "60", "time_limit returned int"),
        ("account", "account", "None", "account returned None"),
    ],
)
def test_a_mistake_fails_only_its_own_call(plugin, export, hook, source, problem):
    failed = call(plugin, export, **{hook: source})
    assert (failed.code, failed.fault, plugin.take_retry()) == (Code.ERROR, None, None)
    assert problem in failed.reason
    assert call(plugin, export).code == Code.SUCCESS


def test_limits_and_accounts(plugin):
    limits = ("None", "timedelta()", "timedelta(hours=2)")
    assert [call(plugin, "timelimit", time_limit=x).answer for x in limits] == [None, 0, 7200]
    assert call(plugin, "account", account="'vision'").answer == "vision"


def test_usage_comes_from_the_ledger(plugin):
    plugin.read_usage_from(lambda account: {"cpu": 1.5} if account == "x" else {})
    made = key(plugin, "handle.usage('x')['cpu'], handle.usage('y')['cpu']")
    assert (made.answer, made.accounts_read, made.kinds_read) == ([1.5, 0], {"x", "y"}, {USAGE})


def test_the_constructor_may_replace_the_half_life(guest, plugin):
    assert Needs.of(guest).keeps_usage
    assert plugin.usage_half_life == 86_400
    with Plugin(guest, config="timedelta(hours=1)") as other:
        assert other.usage_half_life == 3600
    with pytest.raises(PluginError, match="usage_half_life is 7"):
        Plugin(guest, config="7")


class Plain(kubesched.QueueSortPlugin, kubesched.RefreshPlugin):
    watches = (kubesched.Pod,)
    refresh_interval = timedelta(minutes=1)

    def __init__(self, config, handle):
        self.handle, self.refreshed = handle, []

    def refresh(self):
        self.refreshed.append(time.time() - NOON)

    def queue_key(self, pod):
        return (*self.refreshed, *(self.handle.usage("x") if pod.metadata.annotations else ()))


def test_what_is_not_written_is_not_exported_and_usage_names_what_it_needs():
    assert {"timelimit", "account", "halflife"}.isdisjoint(exports_for(Plain))
    with Plugin(native_guest(Plain, "plain")) as plugin:
        plugin.read_usage_from(lambda _: {})
        assert "`usage_half_life = " in call(plugin, "queuekey", usage="").reason


@pytest.mark.parametrize(
    "use", ["self.handle.retry_at(datetime.now(UTC))", "self.handle.usage('lab')"]
)
def test_a_verdict_that_time_can_change_is_not_reused(use):
    class Evening(kubesched.PreFilterPlugin, kubesched.FilterPlugin):
        watches, usage_half_life = (kubesched.Pod,), timedelta(days=1)

        def __init__(self, config, handle):
            self.handle = handle

        def pre_filter(self, state, pod):
            self.handle.reuse_results("all alike")

        def filter(self, state, pod, node_info):
            eval(use)
            return kubesched.Status.unschedulable("early") if time.time() == NOON else None

    feasible = []
    with Plugin(native_guest(Evening, "evening")) as plugin:
        for now in (NOON, NOON + 1):
            plugin.move_to(now)
            cycle = Cycle(Profile.of(plugin), NODES, make_pod()._object)
            filter_nodes(cycle)
            feasible.append(cycle.feasible)
    assert feasible == [[], ["a", "b"]]


def test_refresh_follows_the_virtual_clock():
    with Plugin(native_guest(Plain, "plain"), now=NOON) as plugin:
        for seconds in (59, 60, 61, 200, 239, 240):
            plugin.move_to(NOON + seconds)
        assert call(plugin, "queuekey").answer == [0, 60, 200, 240]
        assert plugin.next_refresh == NOON + 300


def test_the_manuals_filter_starts_a_pod_in_the_evening_with_no_other_event(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "api.md").read_text(encoding="utf-8")
    sample = page.partition("## Time")[2].split("```")[1].removeprefix("python")
    (tmp_path / "plugin.py").write_text(
        "from datetime import *\nfrom kubesched import *\nclass Plugin(FilterPlugin):\n"
        "    watches = [Pod]\n    def __init__(self, config, handle): self.handle = handle"
        + textwrap.indent(sample, "    ")
    )
    with Cluster(Harness(tmp_path)) as cluster:
        cluster.add(make_node("a", allocatable={"cpu": 1}), make_pod("job"))
        assert cluster.settle() == {"job": None}
        cluster.advance(timedelta(hours=20, seconds=-START % 86_400 - 1))
        assert cluster.settle() == {"job": None}
        cluster.advance(timedelta(seconds=1))
        assert cluster.settle() == {"job": "a"}
