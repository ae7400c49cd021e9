"""Starts the pods of a gang together, or not at all.

A pod joins a gang with the labels `example.com/gang: NAME` and `example.com/gang-size: "3"`, or
with the label that names a PodGroup of kubernetes-sigs/scheduler-plugins. A gang takes no room
until all of it fits. Three annotations say where it goes:

    example.com/gang-within: topology.example.com/rack    all members share this node label
    example.com/gang-near: kubernetes.io/hostname,topology.example.com/rack    as close as can be
    example.com/gang-restart-seconds: "600"    move the gang if a replacement waits this long

This plugin evicts pods. A gang of higher priority evicts lower pods only if the whole gang then
fits, and a running gang is evicted whole. Remove `PreemptionPlugin` to leave preemption to the
stock scheduler, which then evicts only for pods that are in no gang.
"""

from datetime import timedelta

from kubesched import (
    Group,
    GroupPlugin,
    Handle,
    Pod,
    PreemptionPlugin,
    PreEnqueuePlugin,
    Status,
    Watch,
)

NAME = "example.com/gang"
SIZE = "example.com/gang-size"
POD_GROUP = "scheduling.x-k8s.io/pod-group"
WITHIN = "example.com/gang-within"
NEAR = "example.com/gang-near"
RESTART = "example.com/gang-restart-seconds"


def number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 10 else None


def gang(pod: Pod, name: str, size: int) -> Group:
    wishes = pod.metadata.annotations
    near = [label.strip() for label in wishes.get(NEAR, "").split(",") if label.strip()]
    seconds = number(wishes.get(RESTART, ""))
    after = None if seconds is None else timedelta(seconds=seconds)
    return Group(name, size, within=wishes.get(WITHIN) or None, near=near, restart_after=after)


class Plugin(PreEnqueuePlugin, GroupPlugin, PreemptionPlugin):
    watches = (Pod, Watch("scheduling.x-k8s.io/v1alpha1", "PodGroup", optional=True))

    def __init__(self, config: str, handle: Handle) -> None:
        self.pod_groups = handle.objects("PodGroup")

    def group(self, pod: Pod) -> Group | None:
        labels = pod.metadata.labels
        if name := labels.get(NAME):
            size = number(labels.get(SIZE, ""))
            return gang(pod, name, size) if size else None
        name = labels.get(POD_GROUP)
        if name and (found := self.pod_groups.get(f"{pod.metadata.namespace}/{name}")):
            return gang(pod, name, max(found.get("spec", {}).get("minMember", 1), 1))
        return None

    def pre_enqueue(self, pod: Pod) -> Status | None:
        """Keep a pod from starting alone when its gang's size is not known."""
        labels = pod.metadata.labels
        if labels.get(NAME) and not self.group(pod):
            return Status.unschedulable(f"the label {SIZE} must be a number, 1 or more")
        if labels.get(POD_GROUP) and not self.group(pod):
            return Status.unschedulable(f'the PodGroup "{labels[POD_GROUP]}" does not exist yet')
        if number(pod.metadata.annotations.get(RESTART, "0")) is None:
            return Status.unschedulable(f"the annotation {RESTART} must be a number of seconds")
        return None
