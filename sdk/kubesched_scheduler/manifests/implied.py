"""The objects that a cluster would hold because of the input's pods, but that no file gives.

The scheduler's own rules read three sorts of them:

- A pod's ReplicaSet or StatefulSet, whose selector says which pods are spread by default.
- The claims that controllers make from a StatefulSet's templates and for ephemeral volumes.
- A pod's Namespace, whose labels an affinity term may select.
"""

from collections.abc import Iterator

from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests.defaults import Manifest
from kubesched_scheduler.manifests.entries import READ_KINDS, Address
from kubesched_scheduler.manifests.objects import controller_reference
from kubesched_scheduler.manifests.workloads import REVISION_LABELS, Workload

_SPREADING_KINDS = ("ReplicaSet", "ReplicationController", "StatefulSet")
# A StatefulSet gives these to each of its pods, so its selector cannot have them.
_STATEFUL_SET_LABELS = (
    "apps.kubernetes.io/pod-index",
    "controller-revision-hash",
    "statefulset.kubernetes.io/pod-name",
)


class Implied:
    """Collects the implied objects while the pods are read."""

    def __init__(self) -> None:
        self._namespaces: dict[str, None] = {}
        self._claims: list[ApiObject] = []
        self._controllers: dict[Address, Manifest] = {}
        """The controllers whose selector is known, because their workload is in the input."""
        self._families: dict[Address, tuple[str, dict[str, str]]] = {}
        """For any other controller: its uid, and the labels that all of its pods share."""

    def add_pod(self, pod: Manifest) -> None:
        """Note the namespace and the controller of a checked pod."""
        metadata = pod["metadata"]
        self._namespaces[metadata["namespace"]] = None
        if owner := _spreading_controller(pod):
            address = Address(owner["kind"], metadata["namespace"], owner.get("name", ""))
            labels = metadata.get("labels", {})
            uid, shared = self._families.get(address, (owner.get("uid", ""), labels))
            self._families[address] = uid, dict(shared.items() & labels.items())

    def add_replica(self, workload: Workload, pod: Manifest) -> None:
        """Note the ReplicaSet or the claims that a workload's controller makes for this pod."""
        self.add_pod(pod)
        selector, namespace = workload.spec.get("selector", {}), pod["metadata"]["namespace"]
        if workload.kind == "StatefulSet":
            for template in workload.spec.get("volumeClaimTemplates", ()):
                name = f"{template.get('metadata', {}).get('name', '')}-{pod['spec']['hostname']}"
                claim = _claim(template, namespace, name)
                claim["metadata"]["labels"] |= selector.get("matchLabels", {})
                self._claims.append(ApiObject.plain(claim))
        elif (label := REVISION_LABELS.get(workload.kind)) and selector:
            [owner], labels = pod["metadata"]["ownerReferences"], pod["metadata"]["labels"]
            address = Address("ReplicaSet", namespace, owner["name"])
            if address not in self._controllers:
                matched = selector.get("matchLabels", {}) | {label: labels[label]}
                selector = selector | {"matchLabels": matched}
                made = self._controllers[address] = _controller(address, owner["uid"], labels)
                made["spec"] |= {"selector": selector, "replicas": workload.spec.get("replicas", 1)}
                parent = controller_reference(workload.kind, workload.name, namespace)
                parent |= {"apiVersion": READ_KINDS[workload.kind]}
                made["metadata"]["ownerReferences"] = [
                    parent | {"uid": workload.uid or parent["uid"]}
                ]

    def add_ephemeral_claims(self, pod: Manifest) -> None:
        """Note the claims that a new pod gets for its ephemeral volumes."""
        metadata = pod["metadata"]
        for volume in pod["spec"].get("volumes", ()):
            if template := volume.get("ephemeral", {}).get("volumeClaimTemplate"):
                name = f"{metadata['name']}-{volume.get('name', '')}"
                claim = _claim(template, metadata["namespace"], name)
                owner = {"apiVersion": "v1", "kind": "Pod", "controller": True}
                owner |= {key: metadata[key] for key in ("name", "uid")}
                claim["metadata"]["ownerReferences"] = [owner]
                self._claims.append(ApiObject.plain(claim))

    def objects(self) -> Iterator[ApiObject]:
        """Yield all of them, including those that the input turns out to have."""
        for name in self._namespaces:
            yield ApiObject.plain(
                {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
            )
        for address, (uid, shared) in self._families.items():
            labels = {key: shared[key] for key in sorted(shared)}
            if address.kind == "StatefulSet":
                labels = {k: v for k, v in labels.items() if k not in _STATEFUL_SET_LABELS}
            if address in self._controllers:
                yield ApiObject.plain(self._controllers[address])
            elif labels:
                yield ApiObject.plain(_controller(address, uid, labels))
        yield from self._claims


def _spreading_controller(pod: Manifest) -> Manifest | None:
    for owner in pod["metadata"].get("ownerReferences", ()):
        kind = owner.get("kind")
        if owner.get("controller") and kind in _SPREADING_KINDS:
            return owner if owner.get("apiVersion") == READ_KINDS[kind] else None
    return None


def _controller(address: Address, uid: str, labels: dict[str, str]) -> Manifest:
    """Return a controller that selects these labels. An API server insists on a template."""
    kind, namespace, name = address
    containers = [{"name": "unknown", "image": "unknown"}]
    return {
        "apiVersion": READ_KINDS[kind],
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace, "uid": uid, "labels": labels},
        "spec": {
            "selector": labels if kind == "ReplicationController" else {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}},
        },
    }


def _claim(template: Manifest, namespace: str, name: str) -> Manifest:
    stated = template.get("metadata", {})
    copied = {key: dict(stated.get(key, {})) for key in ("labels", "annotations")}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "namespace": namespace, **copied},
        "spec": {"volumeMode": "Filesystem"} | template.get("spec", {}),
        "status": {"phase": "Pending"},
    }
