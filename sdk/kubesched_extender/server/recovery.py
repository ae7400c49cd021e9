"""Reads back from the cluster what an earlier server knew, after a restart.

Two things would otherwise be lost, and both are found among the pods that have no node yet:

- Which pods the plugin rejected. The scheduler would leave them for five minutes. Each
  unschedulable pod is retried once, and the plugin's new answer says whether to keep track of it.
- The node reserved for a pod whose volumes are still being made there. Another pod could take that
  room, and the volumes cannot move.
"""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from http import HTTPStatus

import msgspec

from kubesched_extender.needs import LIST_PODS
from kubesched_extender.server.kube.canary import is_canary
from kubesched_extender.server.kube.claims import read_claim
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.server.kube.watcher import PAGE
from kubesched_extender.server.sync import Sync
from kubesched_extender.shared import log
from kubesched_extender.shared.protocol import PodHeader

_PENDING = "spec.nodeName=,status.phase=Pending"
_PAUSE_SECONDS = 1
_RESTORE_SECONDS = 2
"""How long a request waits for the reservations. The scheduler gives up after 5 s."""


class Recovery:
    def __init__(self, sync: Sync, api: Api) -> None:
        self._sync, self._api = sync, api
        self._asked, self._restored = asyncio.Event(), asyncio.Event()
        if not sync.needs.counts:
            self._restored.set()

    async def run(self) -> None:
        """Recover the pods of each profile, once that profile is known to be this server's."""
        known: set[str] = set()
        while True:
            names = await self._sync.leadership.names_beyond(known)
            known |= names
            await self._recover(names)

    async def _recover(self, names: Collection[str]) -> None:
        needs = self._sync.needs
        pods = await self._pending() if needs.rejects or needs.counts else []
        pods = [pod for pod in pods if pod.scheduler in names and not is_canary(pod.address)]
        for pod in pods:
            if pod.unschedulable:
                self._sync.retries.recall(pod)
        pods = [pod for pod in pods if pod.claims and needs.counts]
        if not pods:
            self._restored.set()
        # A standby scheduler's server gets no requests, and must not run the plugin's hooks.
        await self._asked.wait()
        await asyncio.gather(*map(self._reserve_again, pods))
        self._restored.set()

    async def restore_reservations(self) -> None:
        """Wait briefly, before the first requests, until the lost reservations are made again."""
        self._asked.set()
        if not self._restored.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._restored.wait(), _RESTORE_SECONDS)
            self._restored.set()

    async def _pending(self) -> list[PodHeader]:
        while True:
            try:
                return await self._list()
            except ApiError as error:
                if not (error.transient or error.code == HTTPStatus.GONE):
                    log.warn_once(f"pods rejected before this start cannot be retried: {error}")
                    return []
            except (ValueError, LookupError, TypeError):
                pass  # Not an API server's answer, which the watches report.
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _list(self) -> list[PodHeader]:
        pods: list[PodHeader] = []
        query: dict[str, str | int] = {"fieldSelector": _PENDING, "limit": PAGE}
        while True:
            page = await self._api.get("/api/v1/pods", LIST_PODS, query)
            listed = (PodHeader.of(msgspec.json.encode(item)) for item in page["items"] or ())
            pods += (pod if pod.claims else pod._replace(json=b"") for pod in listed)
            if not (rest := page["metadata"].get("continue")):
                return pods
            query["continue"] = rest

    async def _reserve_again(self, pod: PodHeader) -> None:
        placements = self._sync.placements
        try:
            claims = [await read_claim(self._api, pod, name) for name in pod.claims]
        except ApiError as error:
            log.write("warning", "a reservation may be lost", pod=pod.address, error=error)
            return
        node = next((claim.node for claim in claims if claim.node and not claim.bound), "")
        if node and pod.uid not in placements.live and not self._sync.pods.departed.get(pod.uid):
            placement = placements.start(pod, node)
            await placement.until(lambda: placement.reserved or placement.failure)
