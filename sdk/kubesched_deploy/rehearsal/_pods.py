"""Follows the API server's pods, as an informer does."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple, Self

from kubesched_deploy.control_plane import ApiError, Client
from kubesched_scheduler.manifests.defaults import Manifest

_PODS = "/api/v1/pods"
# Neither the scheduler nor `serve` sees a pod that has finished.
_UNFINISHED = "fieldSelector=status.phase!=Succeeded,status.phase!=Failed"
_PAUSE = 0.1


class PodState(NamedTuple):
    """The part of a pod that matters for following a scheduler."""

    address: str
    uid: str
    version: int
    labels: dict[str, str]
    node: str
    nominated_node: str
    failure: str | None
    """The scheduler's last message about why it did not place the pod."""
    erred: bool
    """Whether that attempt ended in an error."""
    preempted: bool
    grace_seconds: int | None
    """None unless the pod is terminating."""
    gone: bool = False

    @classmethod
    def of(cls, pod: Manifest) -> Self:
        metadata, status = pod["metadata"], pod.get("status", {})
        conditions = {(each["type"], each["status"]): each for each in status.get("conditions", ())}
        failed = conditions.get(("PodScheduled", "False"), {})
        disrupted = conditions.get(("DisruptionTarget", "True"), {})
        return cls(
            address_of(pod),
            metadata["uid"],
            int(metadata["resourceVersion"]),
            metadata.get("labels", {}),
            pod["spec"].get("nodeName", ""),
            status.get("nominatedNodeName", ""),
            failed.get("message", "") if failed else None,
            failed.get("reason") == "SchedulerError",
            disrupted.get("reason") == "PreemptionByScheduler",
            metadata.get("deletionGracePeriodSeconds"),
        )

    @property
    def leaving(self) -> bool:
        return self.gone or self.grace_seconds is not None


class PodWatch:
    """Lists the pods, and then watches them in a thread until it or the API server is stopped."""

    def __init__(self, api: Client) -> None:
        self._api = api
        self._changes: SimpleQueue[tuple[float, PodState]] = SimpleQueue()
        self._version, self._latest = self.list()
        self.pods = dict(self._latest)
        """By uid, as of the last change that has been taken."""
        self._stopped = False
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        """End the thread, when the next change to a pod wakes it."""
        self._stopped = True

    def is_current(self) -> bool:
        """Return whether `pods` is what the API server has now."""
        return self.list()[1] == self.pods

    def take(self, seconds: float) -> Iterator[tuple[float, PodState]]:
        """For that long, yield each change to a pod, with the time at which it arrived."""
        due = time.monotonic() + seconds
        with suppress(Empty):
            while (left := due - time.monotonic()) > 0:
                when, pod = self._changes.get(timeout=left)
                _apply(self.pods, pod)
                yield when, pod

    def list(self) -> tuple[str, dict[str, PodState]]:
        """Ask the API server for its pods. Return the list's version, and the pods by uid."""
        pods: dict[str, PodState] = {}
        rest = ""
        while True:
            page = self._api.request("GET", f"{_PODS}?{_UNFINISHED}&limit=2000&continue={rest}")
            pods |= {pod.uid: pod for pod in map(PodState.of, page["items"])}
            if not (rest := page["metadata"].get("continue")):
                return page["metadata"]["resourceVersion"], pods

    def _run(self) -> None:
        while not self._stopped and self._api.answers("/livez"):
            with suppress(ApiError):
                if not self._version:
                    self._list_again()
                self._watch()
            time.sleep(_PAUSE)

    def _watch(self) -> None:
        """After an error such as 410 Gone, the version is of no use, and is forgotten."""
        version, self._version = self._version, ""
        for event in self._api.watch(f"{_PODS}?watch&{_UNFINISHED}&resourceVersion={version}"):
            if event["type"] == "ERROR" or self._stopped:
                return
            pod = PodState.of(event["object"])._replace(gone=event["type"] == "DELETED")
            version = str(pod.version)
            self._report(pod)
        self._version = version

    def _list_again(self) -> None:
        self._version, listed = self.list()
        for uid in self._latest.keys() - listed.keys():
            self._report(self._latest[uid]._replace(gone=True))
        for uid, pod in listed.items():
            if pod != self._latest.get(uid):
                self._report(pod)

    def _report(self, pod: PodState) -> None:
        _apply(self._latest, pod)
        self._changes.put((time.monotonic(), pod))


def _apply(pods: dict[str, PodState], pod: PodState) -> None:
    if pod.gone:
        pods.pop(pod.uid, None)
    else:
        pods[pod.uid] = pod


def address_of(manifest: Manifest) -> str:
    """Return `namespace/name`, or the name alone."""
    return "/".join(filter(None, map(manifest["metadata"].get, ("namespace", "name"))))


def pod_path(address: str) -> str:
    namespace, _, name = address.partition("/")
    return f"/api/v1/namespaces/{namespace}/pods/{name}"
