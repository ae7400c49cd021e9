"""Gives the planner its turns, and carries out its orders."""

import asyncio
import time
from collections.abc import Callable, Coroutine

from kubesched_extender.server.evictions import Evictions
from kubesched_extender.server.jobs import Jobs
from kubesched_extender.server.kube.client import Api
from kubesched_extender.server.kube.events import Events
from kubesched_extender.server.kube.gates import Gates
from kubesched_extender.server.kube.lease import Lease
from kubesched_extender.server.kube.retries import Retries
from kubesched_extender.server.metrics import PlanningMetrics
from kubesched_extender.shared import log
from kubesched_extender.shared.ipc import Job, Reply
from kubesched_extender.shared.orders import Planned
from kubesched_extender.shared.protocol import RequestFailed
from kubesched_extender.shared.stages import PlannerStages

_TICK = 0.05
SHUN_SECONDS = 60
"""For how long the planner leaves out a pod for which a hook ran away."""


class Planning:
    def __init__(
        self,
        jobs: Jobs,
        api: Api,
        events: Events,
        retries: Retries,
        metrics: PlanningMetrics,
        lease: Lease,
    ) -> None:
        self.lease = lease
        self.last = Planned(True, 1, 0, None)
        self._jobs, self._retries, self._metrics = jobs, retries, metrics
        self._evictions = Evictions(api, jobs, events, metrics)
        self._gates = Gates(api, events)
        self._shunned: dict[str, float] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def outstanding(self) -> int:
        return (self.last.outstanding if self.lease.held else 0) + len(self._tasks)

    async def run(self, may_plan: Callable[[], bool]) -> None:
        while True:
            await asyncio.sleep(0 if self.last.busy else _TICK)
            if not (self.lease.held and may_plan()):
                await asyncio.sleep(_TICK)
                continue
            try:
                refreshes = self._jobs.supervisor.refreshes.successes
                self.last = await self._jobs.ask(
                    PlannerStages.plan, refreshes, self._still_shunned()
                )
            except RequestFailed as failure:
                log.write("error", "planning failed", pod=failure.pod, error=failure)
                await asyncio.sleep(1)
            else:
                self._metrics.observe(self.last)

    def hear(self, reply: Reply, *, stirred: bool) -> None:
        """`stirred` says that the job may have given the planner something new to act on."""
        if stirred:
            self.last = self.last._replace(outstanding=self.last.outstanding or 1)
        orders = reply.news.orders
        killed = [reply.failure.pod] if reply.failure and self._jobs.supervisor.ended else []
        for address in filter(None, (*(orders.faulty if orders else ()), *killed)):
            self._shunned[address] = time.monotonic() + SHUN_SECONDS
        if orders:
            for preemption in orders.preemptions:
                self._spawn(self._evictions.carry_out(preemption))
            for pod, node in orders.wakes:
                self._spawn(self._retries.wake(pod, node))
            for pod in orders.ungate:
                self._spawn(self._gates.open(pod))

    def recollection(self) -> Job:
        """Return the job that tells a new process what its predecessor had under way."""
        return Job(PlannerStages.recall, (self._evictions.doomed(), self._still_shunned()))

    def _still_shunned(self) -> list[str]:
        now = time.monotonic()
        self._shunned = {address: end for address, end in self._shunned.items() if end > now}
        return list(self._shunned)

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
