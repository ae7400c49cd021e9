"""Puts a dump into an empty API server."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus

from kubesched._internal import InputError
from kubesched_deploy.compare import _objects
from kubesched_deploy.compare._devices import DeviceClaims
from kubesched_deploy.compare._dump import Dump, Manifest, Role
from kubesched_deploy.control_plane import ApiError, ControlPlane
from kubesched_deploy.rehearsal import Writer, address_of, as_new, pod_path
from kubesched_extender.needs import Source
from kubesched_scheduler.manifests.objects import Warn

_THREADS = 8


class Loader:
    def __init__(self, dump: Dump, watches: Collection[Source], warn: Warn) -> None:
        self._dump, self._watches, self._warn = dump, watches, warn
        self._objects = _objects.other_objects(dump, watches)
        self._pods = _objects.pods(dump, self._objects, warn)
        self.refused = DeviceClaims(dump, self._pods, self._objects).lacking
        """Why each pod that is left out of the comparison is left out."""
        self._stood_in: dict[str, str] = {}
        if self.refused:
            reason = next(iter(self.refused.values()))
            advice = "add deviceclasses,resourceslices,resourceclaims,resourceclaimtemplates"
            self._leave_out(
                f"cannot make the device claims of the Pod {_some(self.refused)}",
                f"{reason}; {advice} to the dump",
            )

    def load(
        self, plane: ControlPlane, profiles: Sequence[str], progress: Callable[[int, int], None]
    ) -> None:
        """A pod that names none of the profiles is given to the first."""
        writer = Writer(plane, self._warn)
        for watch in self._watches:
            typed = watch.api_version, watch.kind
            own = [each for each in self._dump.objects if (each.api_version, each.kind) == typed]
            namespaced = watch.namespace or not own or any(each.namespace for each in own)
            writer.define(watch, namespaced=bool(namespaced))
        stages = self._stages(profiles)
        done, total = 0, sum(map(len, stages))
        with ThreadPoolExecutor(_THREADS) as pool:
            for stage in stages:
                problems = {}
                answers = pool.map(partial(self._create, plane, writer), stage)
                for manifest, problem in zip(stage, answers, strict=True):
                    progress(done := done + 1, total)
                    if problem:
                        problems[address_of(manifest)] = problem
                if problems:
                    self._report(stage[0]["kind"], problems)
        if stood_in := dict(sorted(self._stood_in.items())):
            self._warn(
                f"kube-apiserver refuses the running Pod {_some(stood_in)}, so a plain pod with the"
                f" same labels and requests takes its room: {next(iter(stood_in.values()))}"
            )
        for address in self._dump.having(Role.TERMINATING).keys() - self.refused.keys():
            plane.send("DELETE", f"{pod_path(address)}?gracePeriodSeconds=86400")

    def _stages(self, profiles: Sequence[str]) -> list[list[Manifest]]:
        """Return the objects by kind, so ordered that each refers only to uids that are known."""
        pods = [pod for address, pod in self._pods.items() if address not in self.refused]
        for pod in pods:  # Running pods too, or the plugin would spare them as another scheduler's.
            if pod["spec"].get("schedulerName") not in profiles:
                pod["spec"]["schedulerName"] = profiles[0]
        kinds: dict[str, list[Manifest]] = defaultdict(list)
        for manifest in self._objects:
            kinds[manifest["kind"]].append(manifest)
        named = {each["metadata"].get("namespace") for each in (*pods, *self._objects)} - {None, ""}
        namespace = {"apiVersion": "v1", "kind": "Namespace"}
        return [
            kinds.pop("Namespace", []),
            [namespace | {"metadata": {"name": name}} for name in named],
            [as_new(node) for node in self._dump.nodes.values()],
            pods,
            kinds.pop(_objects.CLAIM, []),
            *kinds.values(),
        ]

    def _create(self, plane: ControlPlane, writer: Writer, manifest: Manifest) -> str | None:
        """Return why the server refuses the object, if it does."""
        problem = _refusal(plane, writer, manifest)
        if problem and manifest["kind"] == "Pod" and "nodeName" in manifest["spec"]:
            address = address_of(manifest)
            if not _refusal(plane, writer, _objects.stand_in(self._dump.pods[address])):
                self._stood_in[address] = problem
                return None
        return problem

    def _report(self, kind: str, problems: dict[str, str]) -> None:
        message = f"kube-apiserver refuses the {kind} {_some(problems)}"
        problem = next(iter(problems.values()))
        if kind == "Node":
            raise InputError(f"{message}: {problem}")
        if kind == "Pod":
            self.refused |= problems
        self._leave_out(message, problem)

    def _leave_out(self, message: str, problem: str) -> None:
        if self._dump.scheduled.keys() <= self.refused.keys():
            raise InputError(f"{message}, which leaves none to schedule: {problem}")
        self._warn(f"{message}, so every run goes without: {problem}")


def _refusal(plane: ControlPlane, writer: Writer, manifest: Manifest) -> str | None:
    try:
        writer.create(manifest)
    except ApiError as error:
        if not error.code:
            plane.check()
            raise
        # The server makes some namespaces, classes and services itself.
        return None if error.code == HTTPStatus.CONFLICT else str(error)
    return None


def _some(addresses: Collection[str]) -> str:
    others = f" and {len(addresses) - 1:,} more" if len(addresses) > 1 else ""
    return f"{next(iter(addresses))}{others}"
