"""Removes our scheduling gate from the pods that the planner has let through."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus

from kubesched_extender.needs import UNGATE
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.server.kube.events import Events, reference
from kubesched_extender.shared import log
from kubesched_extender.shared.protocol import PodHeader
from kubesched_host.records import Event, Reference
from kubesched_scheduler.scheduling import OUR_GATE

_AT_ONCE = 4
"""Few enough to leave the client's other turns to the bindings."""
_PAUSE_SECONDS, _RETRIES_PER_SECOND = 1, 20
WITHOUT_OUR_GATE = {"spec": {"schedulingGates": [{"name": OUR_GATE, "$patch": "delete"}]}}


class Gates:
    def __init__(self, api: Api, events: Events, may_write: Callable[[PodHeader], bool]) -> None:
        self._api, self._events, self._may_write = api, events, may_write
        self._opening: set[str] = set()
        self._turns, self._retrying = asyncio.Semaphore(_AT_ONCE), asyncio.Lock()

    async def open(self, pod: PodHeader) -> None:
        """Try for as long as the pod is this server's. Nothing else would ever start the pod."""
        if pod.uid in self._opening:
            return
        self._opening.add(pod.uid)
        while self._may_write(pod) and not await self._try(pod):
            await asyncio.sleep(_PAUSE_SECONDS)
            async with self._retrying:
                await asyncio.sleep(1 / _RETRIES_PER_SECOND)
        self._opening.remove(pod.uid)

    async def _try(self, pod: PodHeader) -> bool:
        try:
            async with self._turns:
                await self._api.patch(pod.path, UNGATE, pod.uid, WITHOUT_OUR_GATE)
        except ApiError as error:
            if not (error.transient or error.code == HTTPStatus.CONFLICT):
                note = f"the scheduling gate {OUR_GATE} cannot be removed: {error}"
                log.warn_once(note.replace(f'"{pod.name}"', '"…"'))
                about = reference(pod), Reference()
                self._events.add(Event("Warning", "FailedUngating", "Scheduling", note, *about))
            return False
        return True
