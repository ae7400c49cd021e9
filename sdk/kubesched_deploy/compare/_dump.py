"""What a dump holds, and the part that each pod plays in a comparison."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

from kubesched import Quantity
from kubesched.helpers import pod_requests
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.manifests import (
    Inputs,
    device_objects,
    quota_name,
    reason_to_stay,
    to_manifest,
)
from kubesched_scheduler.stock import device_capacity

Manifest = dict[str, Any]

_DEFAULT_PODS = "110"
"""What a kubelet offers. A node that was written by hand seldom says, and would take no pod."""


class Role(StrEnum):
    SCHEDULED = "scheduled"
    STAYS = "stays"
    TERMINATING = "terminating"
    """It keeps its room until a pod is nominated for its node."""
    FINISHED = "finished"


@dataclass(frozen=True)
class Pod:
    manifest: Manifest
    role: Role
    node: str
    """Where the dump has it."""
    requests: dict[str, int]
    """In thousandths."""
    belongs_to_node: bool
    """Whether it is a DaemonSet's or a static pod, which no scheduler can put elsewhere."""

    @cached_property
    def controller(self) -> Manifest:
        owners = self.manifest["metadata"].get("ownerReferences", ())
        return next((owner for owner in owners if owner.get("controller")), {})

    @property
    def workload(self) -> str:
        metadata = self.manifest["metadata"]
        name = self.controller.get("name") or metadata.get("generateName", "").rstrip("-")
        if revision := metadata.get("labels", {}).get("pod-template-hash"):
            name = name.removesuffix(f"-{revision}")
        return f"{metadata['namespace']}/{name or metadata['name']}"


class Dump:
    def __init__(self, inputs: Inputs, *, reschedule: bool) -> None:
        self.nodes = {node.name: to_manifest(node) for node in inputs.nodes}
        for node in self.nodes.values():
            status = node.setdefault("status", {})
            status.setdefault("allocatable", {}).setdefault("pods", _DEFAULT_PODS)
        self.pods = {pod.address: _pod(pod, False) for pod in inputs.existing}
        self.pods |= {pod.address: _pod(pod, reschedule) for pod in inputs.pods}
        self.objects = inputs.objects
        self.has_devices = any(each.kind in device_objects.KINDS for each in inputs.objects)
        self._store = Store([*inputs.nodes, *inputs.objects] if self.has_devices else ())

    def having(self, role: Role) -> dict[str, Pod]:
        return {address: pod for address, pod in self.pods.items() if pod.role is role}

    @property
    def scheduled(self) -> dict[str, Pod]:
        return self.having(Role.SCHEDULED)

    @cached_property
    def allocatable(self) -> dict[str, dict[str, int]]:
        """By node and resource, in thousandths."""
        return {
            name: {key: Quantity(n).milli_value for key, n in node["status"]["allocatable"].items()}
            for name, node in self.nodes.items()
        }

    def devices(self, nodes: Collection[str]) -> dict[str, int]:
        """Return how many these nodes can use, under their names in a quota, in thousandths."""
        counts = device_capacity(self._store, nodes)
        return {quota_name(name): 1000 * count for name, count in counts.items()}

    def labels(self, node: str) -> dict[str, str]:
        return dict(self.nodes[node]["metadata"].get("labels", {}))


def _pod(source: ApiObject, reschedule: bool) -> Pod:
    manifest = to_manifest(source)
    manifest["metadata"].setdefault("namespace", "default")
    node = manifest.setdefault("spec", {}).get("nodeName", "")
    requests = {name: amount.milli_value for name, amount in pod_requests(source.view).items()}
    # A DaemonSet's pod that is still pending will belong to whichever node it gets.
    stays = reason_to_stay(source.on_node(node or "any").view) is not None
    if manifest.get("status", {}).get("phase") in ("Succeeded", "Failed"):
        role = Role.FINISHED
    elif manifest["metadata"].get("deletionTimestamp"):
        role = Role.TERMINATING if node else Role.FINISHED
    elif node and (stays or not reschedule):
        role = Role.STAYS
    else:
        role = Role.SCHEDULED
    return Pod(manifest, role, node, requests | {"pods": 1000}, stays)
