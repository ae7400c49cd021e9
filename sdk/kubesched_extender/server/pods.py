"""The watch's copy of a pod. Any local program can send a request, so that copy is the truth."""

import asyncio

from kubesched import Pod
from kubesched_extender.needs import PODS
from kubesched_extender.server.leadership import Leadership
from kubesched_extender.server.object_cache import ObjectCache
from kubesched_extender.shared.protocol import PodHeader
from kubesched_extender.shared.recent import Recent
from kubesched_host.records import Event
from kubesched_scheduler.profiles import DEFAULT_SCHEDULER

_DEPARTURES = 10_000
_LOOK_SECONDS = 0.005


class WatchedPods:
    """For a server that binds, which keeps at least the pods that have no node."""

    def __init__(self, cache: ObjectCache, leadership: Leadership) -> None:
        self._cache, self._leadership = cache, leadership
        self.departed: Recent[str, bool] = Recent(_DEPARTURES, 0)
        """The UIDs of pods that were deleted before they had a node."""

    def get(self, pod: PodHeader) -> Pod | None:
        found = self._cache.get(PODS, pod.address)
        return found.view if found and found.uid == pod.uid else None

    async def wait_for(self, pod: PodHeader, seconds: float) -> Pod | None:
        """Give the watch time to show a version of a pod that the scheduler has seen first."""
        for _ in range(round(seconds / _LOOK_SECONDS)):
            found = self.get(pod)
            if found and _number(found.metadata.resource_version) >= _number(pod.version):
                return found
            if self.departed.get(pod.uid):
                break
            await asyncio.sleep(_LOOK_SECONDS)
        return self.get(pod)

    def may_write(self, pod: PodHeader) -> bool:
        """Return whether the server leads, and the pod is its own scheduler's."""
        found = self.get(pod) if self._leadership.leads else None
        return found is not None and scheduler_of(found) in self._leadership.names

    def is_for_another_scheduler(self, event: Event) -> bool:
        """Return whether the event is about a pod that waits for another scheduler."""
        about = event.regarding
        pod = self.get(PodHeader(about.namespace, about.name, about.uid))
        waiting = pod is not None and not pod.spec.node_name
        return bool(pod and waiting and scheduler_of(pod) not in self._leadership.names)


def scheduler_of(pod: Pod) -> str:
    return pod.spec.scheduler_name or DEFAULT_SCHEDULER


def _number(version: str) -> int:
    return int(version) if version.isdecimal() and len(version) < 30 else 0
