"""Puts a dump into an empty API server."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from kubesched._errors import InputError
from kubesched_deploy.compare import _objects
from kubesched_deploy.compare._dump import Dump, Manifest, Role
from kubesched_deploy.control_plane import ApiError, ControlPlane
from kubesched_extender.needs import Source
from kubesched_scheduler.manifests.objects import Warn

FLAGS = (
    # The dump's objects have been admitted, and need nothing that they refer to.
    "--disable-admission-plugins=DefaultStorageClass,DefaultTolerationSeconds,LimitRanger,"
    "MutatingAdmissionPolicy,MutatingAdmissionWebhook,PodSecurity,Priority,ResourceQuota,"
    "RuntimeClass,ServiceAccount,TaintNodesByCondition,ValidatingAdmissionPolicy,"
    "ValidatingAdmissionWebhook",
    "--enable-priority-and-fairness=false",
)
_THREADS = 8
_CONFLICT = 409
_UID = re.compile(r'(?<="uid": ")[^"]+')


class Loader:
    def __init__(self, dump: Dump, watches: Collection[Source], warn: Warn) -> None:
        self._dump, self._watches, self._warn = dump, watches, warn
        self._objects = _objects.other_objects(dump, watches)
        self._pods = _objects.pods(dump, self._objects, warn)
        self._uids: dict[str, str] = {}
        self.refused: dict[str, str] = {}
        """The API server's reasons for the pods that it would not take."""

    def load(
        self, plane: ControlPlane, profiles: Sequence[str], progress: Callable[[int, int], None]
    ) -> None:
        """A pod that names none of the profiles is given to the first."""
        self._uids.clear()
        self._define(plane)
        pods = list(self._pods.values())
        for pod in pods:
            if "nodeName" not in pod["spec"] and pod["spec"].get("schedulerName") not in profiles:
                pod["spec"]["schedulerName"] = profiles[0]
        kinds: dict[str, list[Manifest]] = defaultdict(list)
        for manifest in self._objects:
            kinds[manifest["kind"]].append(manifest)
        named = {each["metadata"].get("namespace") for each in (*pods, *self._objects)} - {None, ""}
        namespace = {"apiVersion": "v1", "kind": "Namespace"}
        # In this order, each refers only to uids that are known by then.
        stages = [
            kinds.pop("Namespace", []),
            [namespace | {"metadata": {"name": name}} for name in named],
            [_objects.as_new(node) for node in self._dump.nodes.values()],
            pods,
            kinds.pop(_objects.CLAIM, []),
            *kinds.values(),
        ]
        done, total = 0, sum(map(len, stages))
        with ThreadPoolExecutor(_THREADS) as pool:
            for stage in stages:
                problems = []
                for manifest, problem in zip(
                    stage, pool.map(partial(self._create, plane), stage), strict=True
                ):
                    progress(done := done + 1, total)
                    if problem:
                        problems.append((manifest, problem))
                self._report(problems)
        for address in self._dump.having(Role.TERMINATING).keys() - self.refused.keys():
            plane.send("DELETE", f"{pod_path(address)}?gracePeriodSeconds=86400")

    def _define(self, plane: ControlPlane) -> None:
        for watch in {watch[:2]: watch for watch in self._watches}.values():
            served = partial(plane.resource, watch.api_version, watch.kind)
            if served() is None:
                try:
                    plane.create(_objects.definition(watch, self._dump))
                except ApiError as error:
                    raise InputError(
                        f"the plugin watches {watch.kind} of {watch.api_version}, which this"
                        f" kube-apiserver does not have and cannot be given: {error}"
                    ) from error
                plane.api_server.wait_for(served, f"the kind {watch.kind}")

    def _create(self, plane: ControlPlane, manifest: Manifest) -> str | None:
        """Return why the server refuses it, if it does."""
        metadata = manifest["metadata"]
        resource = plane.resource(manifest["apiVersion"], manifest["kind"])
        if resource is None:
            return f"it has no such kind in {manifest['apiVersion']}"
        path = partial(resource.path, metadata.get("namespace"))
        try:
            created = json.loads(plane.send("POST", path(), self._encoded(manifest)))
            if uid := metadata.get("uid"):
                self._uids[uid] = created["metadata"]["uid"]
            # Only a node keeps the status that it is created with.
            if resource.has_status and manifest.get("status") and manifest["kind"] != "Node":
                status = self._encoded({"status": manifest["status"]})
                self._set_status(plane, path(created["metadata"]["name"]), status, manifest["kind"])
        except ApiError as error:
            if not error.code:
                plane.check()
                raise
            # The server makes some namespaces, classes and services itself.
            return None if error.code == _CONFLICT else str(error)
        return None

    def _set_status(self, plane: ControlPlane, path: str, status: str, kind: str) -> None:
        try:
            plane.send("PATCH", f"{path}/status", status)
        except ApiError as error:
            if not error.code:
                raise
            self._warn(f"kube-apiserver refuses the status of a {kind}, which is loaded without it")

    def _encoded(self, manifest: Manifest) -> str:
        """A volume names its claim by uid, and an ephemeral claim its pod."""
        return _UID.sub(lambda old: self._uids.get(old[0], old[0]), json.dumps(manifest))

    def _report(self, problems: Sequence[tuple[Manifest, str]]) -> None:
        if not problems:
            return
        first, problem = problems[0]
        others = f" and {len(problems) - 1:,} more" if problems[1:] else ""
        message = f"kube-apiserver refuses the {first['kind']} {address_of(first)}{others}"
        if first["kind"] == "Node":
            raise InputError(f"{message}: {problem}")
        if first["kind"] == "Pod":
            self.refused |= {address_of(pod): reason for pod, reason in problems}
            if self._dump.scheduled.keys() <= self.refused.keys():
                raise InputError(f"{message}, which leaves none to schedule: {problem}")
        self._warn(f"{message}, so both sides go without: {problem}")


def address_of(manifest: Manifest) -> str:
    return "/".join(filter(None, map(manifest["metadata"].get, ("namespace", "name"))))


def pod_path(address: str) -> str:
    namespace, _, name = address.partition("/")
    return f"/api/v1/namespaces/{namespace}/pods/{name}"
