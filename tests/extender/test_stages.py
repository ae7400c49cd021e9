"""The stages of a watched cycle, in this process."""

import json

import pytest

from kubesched import FilterPlugin, Pod, PreFilterPlugin, QueueSortPlugin, Status
from kubesched_extender.plugin_process.planner.stages import PlanningStages
from kubesched_extender.plugin_process.stages import PluginStages
from kubesched_extender.settings import PlannerSettings
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.plugins import Plugin, native_guest
from support.extender import node, pod
from support.mock_api import encode


class BesideTheCache(PreFilterPlugin, FilterPlugin):
    watches = (Pod,)

    def __init__(self, config: str, handle):
        self.handle = handle

    def pre_filter(self, state, pod):
        nodes = self.handle.nodes.values()
        state["good"] = {n.name for n in nodes for p in n.pods if "cache" in p.metadata.name}

    def filter(self, state, pod, node_info):
        return None if node_info.name in state["good"] else Status.unschedulable("no cache")


def placed(name, on, **metadata):
    manifest = pod(name) | {"spec": {"nodeName": on}}
    manifest["metadata"] |= metadata
    return ApiObject.of("Pod", encode("Pod", manifest))


def test_preemption_does_not_evict_what_pre_filter_counted_on():
    nodes = [ApiObject.of("Node", encode("Node", node(name))) for name in ("n1", "n2")]
    pods = placed("cache1", "n1"), placed("cache2", "n2"), placed("batch", "n2")
    with Plugin(native_guest(BesideTheCache, "beside")) as plugin:
        stages = PluginStages(plugin, print)
        stages.update([(each, "") for each in (*nodes, *pods)], ())
        victims = {"n1": ["uid-cache1"], "n2": ["uid-batch"]}
        assert stages.preempt(json.dumps(pod()).encode(), victims) == ["n2"]


def test_a_deletion_also_removes_an_earlier_pod_of_that_name():
    with Plugin(native_guest(BesideTheCache, "beside")) as plugin:
        stages = PluginStages(plugin, print)
        stages.update([(placed("db-0", "n1"), "n1"), (placed("db-0", "n1", uid="new"), None)], ())
        assert not stages.cluster.pods


class NamesTheSource(FilterPlugin):
    watches = (Pod,)

    def filter(self, state, pod, node_info):
        return Status.unschedulable(pod.metadata.labels["from"])


@pytest.mark.parametrize(
    ("watched", "asked", "source"),
    [("7", "7", "watch"), ("7", "8", "request"), ("8", "7", "request"), ("", "", "request")],
)
def test_the_watch_stands_in_only_for_the_same_version_of_a_pod(watched, asked, source):
    seen = placed("web", "", resourceVersion=watched, labels={"from": "watch"})
    sent = pod("web")
    sent["metadata"] |= {"resourceVersion": asked, "labels": {"from": "request"}}
    with Plugin(native_guest(NamesTheSource, "source")) as plugin:
        stages = PluginStages(plugin, print)
        stages.update([(seen, ""), (ApiObject.of("Node", encode("Node", node("n1"))), "")], ())
        assert stages.filter(json.dumps(sent).encode(), ["n1"]).refused["n1"].reason == source


class InTurn(QueueSortPlugin):
    watches = (Pod,)

    def queue_key(self, pod):
        return (0,)

    def strict_queue(self, pod):
        return "line"


@pytest.mark.parametrize(("watched", "first", "second"), [(True, "a", "b"), (False, "b", "a")])
def test_pods_of_one_second_queue_as_the_watch_gave_them_or_else_by_version(watched, first, second):
    """The scheduler has updated `a` after `b` was created, and both arrive together."""
    pods = {}
    for name, version in (("a", "9"), ("b", "8")):
        made = pod(name) | {"spec": {"schedulerName": "default-scheduler"}}
        made["metadata"] |= {
            "resourceVersion": version,
            "creationTimestamp": "2026-01-01T00:00:00Z",
        }
        pods[name] = made
    with Plugin(native_guest(InTurn, "turn")) as plugin:
        stages = PlanningStages(plugin, bool, PlannerSettings(), bool)
        stages.update([(ApiObject.of("Node", encode("Node", node("full"))), "")], ())
        if watched:
            stages.plan(0, ())
        stages.update([(ApiObject.of("Pod", encode("Pod", x)), "") for x in pods.values()], ())
        refused = stages.filter(json.dumps(pods[second]).encode(), ["full"]).refused
        assert refused["full"].reason == f"behind {first} in queue line"
