"""Plugins written with no thought for the host's hazards. The SDK has to keep them safe."""

import logging
from datetime import timedelta

import kubesched
from kubesched import (
    ActionType,
    BindPlugin,
    ClusterEvent,
    EnqueueExtensions,
    EventType,
    FilterPlugin,
    PermitPlugin,
    PostBindPlugin,
    PostFilterPlugin,
    PreBindPlugin,
    PreFilterExtensions,
    PreFilterPlugin,
    PreFilterResult,
    ReservePlugin,
    Resource,
    ScoreExtensions,
    ScorePlugin,
    Status,
    klog,
)
from kubesched._runtime.hooks import HOOKS

HUGE = 32 * 2**30


class LastDigit(ScorePlugin, ScoreExtensions):
    """Ends up scoring a node by the last digit of its name, by way of scores beyond int32."""

    def score(self, state, pod, node_info):
        return int(node_info.name[-1]) * HUGE

    def normalize_score(self, state, pod, scores):
        for name in scores:
            scores[name] //= HUGE
        if "drop" in pod.metadata.annotations:
            scores.popitem()


class Picky(EnqueueExtensions, FilterPlugin):
    """Rejects every node for the pod named "rejected", and retries on any change to a node."""

    def events_to_register(self):
        return [ClusterEvent(Resource.NODE, ActionType.ALL)]

    def filter(self, state, pod, node_info):
        return Status.unschedulable() if pod.metadata.name == "rejected" else None


class Gate(PermitPlugin):
    """Holds a pod for the seconds in its `wait` annotation, and refuses one marked `refuse`."""

    def __init__(self, config, handle):
        klog.info("instance started")
        self.handle = handle

    def permit(self, state, pod, node_name):
        annotations = pod.metadata.annotations
        if "wait" in annotations:
            return Status.wait(timedelta(seconds=float(annotations["wait"])))
        return Status.unschedulable("refused") if "refuse" in annotations else None


class Ledger(Gate, PreFilterPlugin, FilterPlugin, PostFilterPlugin, ReservePlugin, PreBindPlugin):
    """Logs which pod each hook is given, and whose state."""

    def say(self, hook, state, pod):
        klog.info(f"ledger {hook}", pod=pod.metadata.name, owner=state.get("owner", "nobody"))

    def pre_filter(self, state, pod):
        state["owner"] = pod.metadata.name

    def filter(self, state, pod, node_info):
        self.say("filter", state, pod)

    def post_filter(self, state, pod, codes):
        self.say("post_filter", state, pod)
        return Status.unschedulable()

    def reserve(self, state, pod, node_name):
        self.say("reserve", state, pod)

    def unreserve(self, state, pod, node_name):
        self.say("unreserve", state, pod)

    def pre_bind(self, state, pod, node_name):
        self.say("pre_bind", state, pod)


class OnlyPreBind(PreBindPlugin):
    def pre_bind(self, state, pod, node_name):
        klog.info("pre_bind", pod=pod.metadata.name)


class ReadsNodesLate(ReservePlugin, PreBindPlugin, BindPlugin, PostBindPlugin):
    def __init__(self, config, handle):
        self.handle = handle

    def reserve(self, state, pod, node_name):
        state["info"] = self.handle.nodes[node_name]

    def pre_bind(self, state, pod, node_name):
        self.handle.nodes[node_name]

    def bind(self, state, pod, node_name):
        len(state["info"].image_states)

    def post_bind(self, state, pod, node_name):
        len(self.handle.nodes)

    def unreserve(self, state, pod, node_name):
        self.handle.nodes[node_name]


class CountsVictims(PreFilterPlugin, PreFilterExtensions, FilterPlugin):
    def pre_filter(self, state, pod):
        state["pods"] = 0

    def add_pod(self, state, pod, pod_to_add, node_info):
        state["pods"] += 1

    def remove_pod(self, state, pod, pod_to_remove, node_info):
        state["pods"] -= 1

    def filter(self, state, pod, node_info):
        return Status.unschedulable(f"{state['pods']} pods")


class BrokenEnqueue(Picky):
    def events_to_register(self):
        raise KeyError("events")


class Chatty(PreFilterPlugin):
    """Does in `pre_filter` what the pod's annotations ask."""

    def __init__(self, config, handle):
        self.handle = handle

    def pre_filter(self, state, pod):
        annotations = pod.metadata.annotations
        if "log" in annotations:
            klog.info("said info")
            klog.warning("said warning")
            klog.error("said error")
            logging.critical("said fatal")
            klog.error("said pairs", a="", b=2)
        if "note" in annotations:
            kind = annotations.get("type", EventType.NORMAL)
            self.handle.record_event(pod, kind, "Chatty", "Test", annotations["note"])
        if "peek" in annotations:
            waiting = self.handle.get_waiting_pod(annotations["peek"])
            seen = waiting and f"{waiting.metadata.name}: {len(waiting._data)} bytes"
            return Status.unschedulable(f"saw {seen}")
        return PreFilterResult([]) if "nowhere" in annotations else None


class Subset:
    """Becomes a plugin with the interfaces that the configuration names. Each hook logs itself."""

    def __new__(cls, config: list[str], handle):
        return subset(config)()


def subset(names):
    def method(export):
        def hook(self, *arguments):
            klog.info(export)
            return {"enqueue": [], "postfilter": Status.unschedulable(), "score": 1}.get(export)

        return hook

    interfaces = tuple(getattr(kubesched, name) for name in names)
    own = [hook for hook in HOOKS.values() if hook.interface in interfaces]
    return type("Plugin", interfaces, {hook.method: method(hook.export) for hook in own})
