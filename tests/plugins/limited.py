"""A plugin with a hook for everything that a watch carries. A pod's annotations steer it."""

import os
from datetime import timedelta

from kubesched import (
    FilterPlugin,
    PermitPlugin,
    Pod,
    PostBindPlugin,
    PreBindPlugin,
    PreFilterExtensions,
    PreFilterPlugin,
    ReservePlugin,
    ScorePlugin,
    Status,
    Watch,
    klog,
)


class Plugin(
    PreFilterPlugin,
    PreFilterExtensions,
    FilterPlugin,
    ScorePlugin,
    ReservePlugin,
    PermitPlugin,
    PreBindPlugin,
    PostBindPlugin,
):
    """Packs pods, but no more to a node than the ConfigMap `limit` says, or two."""

    watches = (Pod, Watch("v1", "ConfigMap", "default"))

    def __init__(self, config: str, handle):
        self.handle = handle

    def pre_filter(self, state, pod):
        state["limit"], state["removed"] = 2, set()
        if settings := self.handle.objects("ConfigMap").get("default/limit"):
            state["limit"] = int(settings["data"]["pods"])
        if pod.metadata.annotations.get("do") == "crash":
            os._exit(7)

    def add_pod(self, state, pod, pod_to_add, node_info):
        state["removed"].discard(pod_to_add.metadata.uid)

    def remove_pod(self, state, pod, pod_to_remove, node_info):
        state["removed"].add(pod_to_remove.metadata.uid)

    def filter(self, state, pod, node_info):
        wishes = pod.metadata.annotations
        if "zone" in wishes and node_info.node.metadata.labels.get("zone") != wishes["zone"]:
            return Status.unschedulable("in another zone")
        if len(state["removed"]) > int(wishes.get("most-victims", 99)):
            return Status.unschedulable("too many victims")
        if len(node_info.pods) >= state["limit"]:
            return Status.unschedulable(f"has {len(node_info.pods)} pods")
        return None

    def score(self, state, pod, node_info):
        return min(3 + 45 * len(node_info.pods), 100)

    def reserve(self, state, pod, node_name):
        state["seat"] = f"{pod.metadata.name} on {node_name}"
        self.handle.annotate(pod, {"example.com/seat": state["seat"]})
        return self._step("reserve", pod)

    def unreserve(self, state, pod, node_name):
        self._step("unreserve", pod)

    def permit(self, state, pod, node_name):
        wishes = pod.metadata.annotations
        if "allow" in wishes:
            self.handle.allow_waiting_pod(wishes["allow"])
        if "reject" in wishes:
            self.handle.reject_waiting_pod(wishes["reject"])
        if "wait" in wishes:
            return Status.wait(timedelta(seconds=float(wishes["wait"])))
        return self._step("permit", pod)

    def pre_bind(self, state, pod, node_name):
        return self._step("pre_bind", pod)

    def post_bind(self, state, pod, node_name):
        self._step("post_bind", pod)
        if "announce" in pod.metadata.annotations:
            self.handle.record_event(pod, "Normal", "Seated", "Binding", state["seat"])

    def _step(self, hook, pod):
        klog.info("ran", hook=hook, pod=pod)
        if pod.metadata.annotations.get("raise") == hook:
            raise ValueError("no good")
        refused = pod.metadata.annotations.get("refuse") == hook
        return Status.unschedulable(f"not at {hook}") if refused else None
