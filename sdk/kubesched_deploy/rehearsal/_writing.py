"""Creates objects that come from another cluster, or from a test, in a throwaway API server."""

import copy
import json
import re
from functools import partial

from kubesched._internal import InputError
from kubesched_deploy.control_plane import ApiError, ControlPlane
from kubesched_extender.needs import Source
from kubesched_scheduler.manifests.admission import terms_with_label_keys
from kubesched_scheduler.manifests.defaults import Manifest
from kubesched_scheduler.manifests.objects import Warn
from kubesched_scheduler.scheduling import OUR_GATE

FLAGS = (
    # The objects have been admitted already, and need nothing that they refer to.
    "--disable-admission-plugins=DefaultStorageClass,DefaultTolerationSeconds,LimitRanger,"
    "MutatingAdmissionPolicy,MutatingAdmissionWebhook,PodSecurity,Priority,ResourceQuota,"
    "RuntimeClass,ServiceAccount,StorageObjectInUseProtection,TaintNodesByCondition,"
    "ValidatingAdmissionPolicy,ValidatingAdmissionWebhook",
    "--enable-priority-and-fairness=false",
)
"""The API server's flags."""
NEVER_LOADED = {"APIService", "CustomResourceDefinition"}
"""Objects of these kinds could have the API server call out."""

_METADATA = ("name", "generateName", "namespace", "uid", "labels", "annotations", "ownerReferences")
_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_UID = re.compile(r'(?<="uid": ")[^"]+')


def as_new(manifest: Manifest) -> Manifest:
    """Return the object without what belonged to the cluster that it came from."""
    metadata = manifest.get("metadata", {})
    new = manifest | {"metadata": {key: metadata[key] for key in _METADATA if key in metadata}}
    typed = new.get("apiVersion"), new.get("kind")
    if typed == ("v1", "Service"):
        new["spec"] = _without_addresses(copy.deepcopy(new.get("spec") or {}))
    elif typed == ("v1", "Namespace"):
        new.pop("status", None)  # Only a namespace that is being deleted may say Terminating.
    elif typed == ("v1", "Pod"):
        spec = new["spec"] = dict(new.get("spec", {}))
        spec.pop("ephemeralContainers", None)  # They can only be added to a pod that runs.
        if "schedulingGates" in spec:
            spec["schedulingGates"] = gates_of(spec)
        for key in spec.keys() & {"affinity", "topologySpreadConstraints"}:
            spec[key] = copy.deepcopy(spec[key])
        for term in terms_with_label_keys(spec):
            _unmerge_label_keys(term, metadata.get("labels", {}))
    return new


def gates_of(spec: Manifest) -> list[Manifest]:
    """Return a pod's scheduling gates without ours, which only the other cluster's server lifts."""
    return [gate for gate in spec.get("schedulingGates") or () if gate.get("name") != OUR_GATE]


def _without_addresses(spec: Manifest) -> Manifest:
    """A Service's addresses and ports are from the other cluster's ranges."""
    for key in ("clusterIPs", "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort"):
        spec.pop(key, None)
    if spec.get("clusterIP") != "None":
        spec.pop("clusterIP", None)
    for port in spec.get("ports") or ():
        port.pop("nodePort", None)
    return spec


def _unmerge_label_keys(term: Manifest, labels: Manifest) -> None:
    """The API server merges `matchLabelKeys` into the selector, and refuses to do so twice."""
    expressions = term.get("labelSelector", {}).get("matchExpressions", [])
    for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
        for key in list(term.get(field, ())):
            merged = {"key": key, "operator": operator, "values": [labels.get(key)]}
            if merged in expressions:
                expressions.remove(merged)
            elif any((e.get("key"), e.get("operator")) == (key, operator) for e in expressions):
                # The pod's label has changed since. The selector is what the scheduler goes by.
                term[field].remove(key)


class Writer:
    """The API server gives each object a new uid. References to the old uids are rewritten."""

    def __init__(self, plane: ControlPlane, warn: Warn) -> None:
        self._plane, self._warn = plane, warn
        self._uids: dict[str, str] = {}

    def define(self, watch: Source, *, namespaced: bool) -> None:
        """Give the API server a watched kind, unless it has that kind.

        A kind that was defined earlier with the other scope is replaced, with all its objects.
        """
        served = partial(self._plane.resource, watch.api_version, watch.kind)
        own = f"{_DEFINITIONS}/{watch.resource}.{watch.group}"
        if (found := served()) and found.namespaced != namespaced and self._plane.answers(own):
            self._plane.send("DELETE", own)

            def gone() -> bool:
                self._plane.forget_resources()
                return not (self._plane.answers(own) or served())

            self._plane.api_server.wait_for(gone, f"the kind {watch.kind} to be removed")
        if served() is None:
            try:
                self._plane.create(_definition(watch, namespaced))
            except ApiError as error:
                raise InputError(
                    f"the plugin watches {watch.kind} of {watch.api_version}, which this"
                    f" kube-apiserver does not have and cannot be given: {error}"
                ) from error
            self._plane.api_server.wait_for(served, f"the kind {watch.kind}")

    def create(self, manifest: Manifest) -> Manifest:
        """Create the object with its status, and return it. Raise ApiError if it is refused."""
        metadata, kind = manifest["metadata"], manifest["kind"]
        resource = self._plane.resource(manifest["apiVersion"], kind)
        if resource is None:
            raise ApiError(404, f"it has no such kind in {manifest['apiVersion']}")
        path = partial(resource.path, metadata.get("namespace"))
        created: Manifest = json.loads(self._plane.send("POST", path(), self.encoded(manifest)))
        if uid := metadata.get("uid"):
            self._uids[uid] = created["metadata"]["uid"]
        # Only a node keeps the status that it is created with.
        if resource.has_status and manifest.get("status") and kind != "Node":
            status = self.encoded({"status": manifest["status"]})
            try:
                answer = self._plane.send(
                    "PATCH", f"{path(created['metadata']['name'])}/status", status
                )
                created = json.loads(answer)
            except ApiError as error:
                if not error.code:
                    raise
                self._warn(
                    f"kube-apiserver refuses the status of a {kind}, which is loaded without it"
                )
        return created

    def encoded(self, manifest: Manifest) -> str:
        """Return JSON with the new uids: a volume names its claim by uid, and a claim its pod."""
        return _UID.sub(lambda old: self._uids.get(old[0], old[0]), json.dumps(manifest))


def _definition(watch: Source, namespaced: bool) -> Manifest:
    """Return a CustomResourceDefinition that takes any object of that kind."""
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": watch.api_version.rpartition("/")[2], "served": True, "storage": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{watch.resource}.{watch.group}",
            "annotations": {"api-approved.kubernetes.io": "unapproved"},
        },
        "spec": {
            "group": watch.group,
            "scope": "Namespaced" if namespaced else "Cluster",
            "names": {"kind": watch.kind, "plural": watch.resource},
            "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
        },
    }
