"""Creates, updates and deletes one test's objects, and clears them away afterwards."""

import json
from collections.abc import Collection
from http import HTTPStatus
from typing import NamedTuple, Self

from kubesched_deploy.control_plane import ApiError, ControlPlane
from kubesched_deploy.rehearsal._settling import Ledger
from kubesched_deploy.rehearsal._writing import NEVER_LOADED, Writer, as_new
from kubesched_extender.needs import Source
from kubesched_scheduler.manifests.defaults import Manifest
from kubesched_scheduler.manifests.objects import print_warning

_BUILT_IN_NAMESPACES = ("default", "kube-node-lease", "kube-public", "kube-system")


class Key(NamedTuple):
    api_version: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        metadata = manifest["metadata"]
        place = metadata.get("namespace") or "", metadata["name"]
        return cls(manifest["apiVersion"], manifest["kind"], *place)


class Inventory:
    """Each change is noted in the ledger, except a pod's, which the watch of pods reports."""

    def __init__(self, plane: ControlPlane, watches: Collection[Source], ledger: Ledger) -> None:
        self._plane, self._watches, self._ledger = plane, watches, ledger
        self._writer = Writer(plane, print_warning)
        self._present: dict[Key, None] = {}

    def has(self, kind: str) -> bool:
        return any(key.kind == kind for key in self._present)

    def define_kinds(self, coming: Collection[Key]) -> None:
        """Give the API server the watched custom kinds, each in the scope that its objects have."""
        for watch in self._watches:
            own = [key for key in (*self._present, *coming) if key[:2] == watch[:2]]
            if own or not self._plane.resource(watch.api_version, watch.kind):
                namespaced = watch.namespace or not own or any(key.namespace for key in own)
                self._writer.define(watch, namespaced=bool(namespaced))

    def put(self, manifest: Manifest) -> None:
        """Create or update an object, unless it is of a kind that nothing here would read."""
        key, new = Key.of(manifest), as_new(manifest)
        if key.kind in NEVER_LOADED or not self._plane.resource(key.api_version, key.kind):
            return
        if (
            key.namespace
            and (home := Key("v1", "Namespace", "", key.namespace)) not in self._present
        ):
            self.put(_bare(home))
        if self._plane.answers(self._path(key)):
            stored = self._update(key, new)
        else:
            stored = self._writer.create(new)
            self._ledger.events.update(["NodeAdd"] if key.kind == "Node" else [])
        self._present[key] = None
        self._note(key, stored)
        if key.kind == "Pod" and (metadata := manifest["metadata"]).get("deletionTimestamp"):
            grace = metadata.get("deletionGracePeriodSeconds")
            self._plane.send("DELETE", self._path(key), json.dumps({"gracePeriodSeconds": grace}))

    def delete(self, key: Key) -> None:
        """Remove an object at once, as if its kubelet or its controller had already cleaned up."""
        if key not in self._present:
            return
        del self._present[key]
        if key.kind == "Namespace" and key.name in _BUILT_IN_NAMESPACES:
            self._note(key, self._update(key, _bare(key)))
            return
        path = self._path(key)
        try:
            last = self._plane.request("GET", path)
            if last["metadata"].get("finalizers"):
                last = self._plane.request("PATCH", path, {"metadata": {"finalizers": None}})
            self._plane.send("DELETE", f"{path}?gracePeriodSeconds=0")
            if key.kind == "Namespace":
                last = self._plane.request("GET", path)
                self._plane.request("PUT", f"{path}/finalize", last | {"spec": {"finalizers": []}})
        except ApiError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise
        else:
            self._ledger.events.update(["NodeDelete"] if key.kind == "Node" else [])
            self._note(key, last, later=1)  # The answer does not give the deletion's own version.

    def clear(self) -> None:
        had_claims = self.has("PersistentVolumeClaim")
        for key in reversed([*self._present]):
            self.delete(key)
        if had_claims:  # Volumes may have been provisioned for them.
            self._plane.send("DELETE", "/api/v1/persistentvolumes")

    def _path(self, key: Key) -> str:
        resource = self._plane.resource(key.api_version, key.kind)
        assert resource is not None
        return resource.path(key.namespace, key.name)

    def _update(self, key: Key, new: Manifest) -> Manifest:
        path = self._path(key)
        old = self._plane.request("GET", path)
        own = {name: old["metadata"][name] for name in ("uid", "resourceVersion")}
        new = new | {"metadata": new["metadata"] | own}
        if key.kind == "Pod":
            # Nothing else in a pod's spec can be changed in a way that a scheduler would see.
            changed = {name: new["spec"].get(name) for name in ("schedulingGates", "tolerations")}
            new["spec"] = old["spec"] | changed
        stored: Manifest = json.loads(self._plane.send("PUT", path, self._writer.encoded(new)))
        resource = self._plane.resource(key.api_version, key.kind)
        if resource and resource.has_status and new.get("status"):
            kept = stored["status"] if key.kind == "Pod" else {}
            whole = self._writer.encoded(stored | {"status": kept | new["status"]})
            stored = json.loads(self._plane.send("PUT", f"{path}/status", whole))
        return stored

    def _note(self, key: Key, stored: Manifest, later: int = 0) -> None:
        for watch in self._watches if key.kind != "Pod" else ():
            if watch[:2] == key[:2] and watch.namespace in (None, key.namespace):
                self._ledger.versions[watch] = int(stored["metadata"]["resourceVersion"]) + later


def _bare(key: Key) -> Manifest:
    return {"apiVersion": key.api_version, "kind": key.kind, "metadata": {"name": key.name}}
