"""Evicts a plan's victims, in an order that is safe to cut short at any point.

1. Write each preemptor's room. If a preemptor is gone, nobody is evicted. A later server reads the
   room back, and keeps it.
2. Mark every victim, with `DisruptionTarget` and with a condition of our own.
3. Delete every victim. If only part of a group is deleted, a later server finds the marks on the
   rest, and finishes the group. It removes any other mark.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from kubesched_extender.needs import EVICT, RETRY
from kubesched_extender.server.jobs import Jobs
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.server.kube.events import Events, reference
from kubesched_extender.server.metrics import PlanningMetrics
from kubesched_extender.shared import conditions, log
from kubesched_extender.shared.orders import Preemption, Room, Victim
from kubesched_extender.shared.protocol import PodHeader, RequestFailed
from kubesched_extender.shared.stages import PlannerStages
from kubesched_host.records import Event, Reference

_TRIES = 5
_WATCH_LAG = 10
"""Seconds after which the watch has surely shown a deletion."""


class Evictions:
    def __init__(
        self,
        api: Api,
        jobs: Jobs,
        events: Events,
        metrics: PlanningMetrics,
        allowed: Callable[[Preemption], Awaitable[bool]],
    ) -> None:
        self._allowed = allowed
        self._api, self._jobs, self._events, self._metrics = api, jobs, events, metrics
        self._doomed: dict[str, float] = {}
        self._writing = asyncio.Lock()
        """Keeps the writes to one pod's conditions in order."""

    def doomed(self) -> list[str]:
        """Return the UIDs of the victims whose deletion the watch may not have shown yet."""
        now = time.monotonic()
        self._doomed = {uid: end for uid, end in self._doomed.items() if end > now}
        return list(self._doomed)

    def carry_out(self, order: Preemption) -> Coroutine[None, None, None]:
        if not order.dry_run:
            self.doomed()
            self._doomed |= dict.fromkeys((each.pod.uid for each in order.victims), math.inf)
        return self._carry_out(order)

    async def _carry_out(self, order: Preemption) -> None:
        rooms, victims, dry_run = order
        if dry_run:
            for victim in victims if await self._allowed(order) else ():
                self._announce(victim, "WouldPreempt", "dry_run")
            return
        problem = "a pod that the room was for has been deleted, or is another server's to place"
        try:
            allowed = asyncio.ensure_future(self._allowed(order))  # It may take some seconds.
            async with self._writing:
                wanted = await allowed and await _all(map(self._keep, rooms))
            if wanted:
                await _all(map(self._mark, victims))
                await _all(map(self._delete, victims))
        except ApiError as error:
            problem = f"its victims could not be evicted: {error}"
            log.write("error", "a preemption failed", error=error)
        spared = [x.pod.uid for x in victims if self._doomed.get(x.pod.uid) == math.inf]
        if spared:
            self._metrics.evictions.labels("spared").inc(len(spared))
            for uid in spared:
                del self._doomed[uid]
            with suppress(RequestFailed):  # A new process starts with none of this.
                await self._jobs.ask(
                    PlannerStages.spare, spared, [x.pod.uid for x in rooms], problem
                )

    async def unmark(self, pod: PodHeader, disruption: bool) -> None:
        kinds = [conditions.EVICTING, *[conditions.DISRUPTION] * disruption]
        try:
            async with self._writing:
                await self._patch(
                    pod, {"conditions": [conditions.condition(x, None) for x in kinds]}
                )
        except ApiError as error:
            log.write("error", "a pod stays marked as a victim", pod=pod.address, error=error)

    async def _keep(self, room: Room) -> bool:
        kept = conditions.condition(conditions.ROOM_KEPT, room.kept)
        node = room.kept.node if room.kept else None
        return await self._patch(room.pod, {"nominatedNodeName": node, "conditions": [kept]})

    async def _mark(self, victim: Victim) -> bool:
        if victim.preemptor is None:
            return True
        disruption = {
            "type": conditions.DISRUPTION,
            "status": "True",
            "reason": conditions.BY_SCHEDULER,
            "message": f"{conditions.OUR_EVICTION}{victim.preemptor.address}: {victim.why}",
            "lastTransitionTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        }
        ours = conditions.condition(conditions.EVICTING, victim.mark)
        return await self._patch(victim.pod, {"conditions": [disruption, ours]})

    async def _delete(self, victim: Victim) -> bool:
        pod = victim.pod
        if await _persisting(partial(self._api.delete, pod.path, EVICT, pod.uid)):
            self._announce(victim, "Preempted", "evicted")
        self._doomed[pod.uid] = time.monotonic() + _WATCH_LAG
        return True

    async def _patch(self, pod: PodHeader, status: Mapping[str, object]) -> bool:
        path = f"{pod.path}/status"
        return await _persisting(partial(self._api.patch, path, RETRY, pod.uid, {"status": status}))

    def _announce(self, victim: Victim, reason: str, result: str) -> None:
        pod, node, why, preemptor, _ = victim
        verb = "Would be preempted" if result == "dry_run" else "Preempted"
        by = f" by pod {preemptor.address}" if preemptor else ""
        related = reference(preemptor) if preemptor else Reference()
        note = f"{verb}{by} on node {node}: {why}"
        self._events.add(Event("Normal", reason, "Preempting", note, reference(pod), related))
        self._metrics.evictions.labels(result).inc()
        log.write("info", note, pod=pod.address)


async def _all(calls: Iterable[Awaitable[bool]]) -> bool:
    """Let every call finish before the first failure is raised."""
    results = await asyncio.gather(*calls, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return all(results)


async def _persisting(call: Callable[[], Awaitable[bool]]) -> bool:
    """Each of these writes names its pod's UID, so sending it twice does no harm."""
    for pause in range(1, _TRIES):
        try:
            return await call()
        except ApiError as error:
            if not error.transient:
                raise
        await asyncio.sleep(pause)
    return await call()
