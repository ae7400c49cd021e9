"""Gives the planner its turns, and carries out its orders."""

import asyncio
import time
from collections.abc import Callable
from http import HTTPStatus

from kubesched_extender.needs import RETRY
from kubesched_extender.server.evictions import Evictions
from kubesched_extender.server.jobs import Jobs
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.server.kube.events import Events
from kubesched_extender.server.kube.gates import Gates
from kubesched_extender.server.kube.retries import Retries
from kubesched_extender.server.leadership import Leadership
from kubesched_extender.server.metrics import PlanningMetrics
from kubesched_extender.server.pods import WatchedPods
from kubesched_extender.server.tasks import Tasks
from kubesched_extender.shared import log
from kubesched_extender.shared.ipc import Reply, StageCall
from kubesched_extender.shared.orders import Planned, Preemption
from kubesched_extender.shared.protocol import PodHeader, RequestFailed
from kubesched_extender.shared.stages import PlannerStages

_TICK = 0.05
QUARANTINE_SECONDS = 60
"""For how long the planner leaves out a pod for which a hook ran away."""


class Planning:
    def __init__(
        self,
        jobs: Jobs,
        api: Api,
        events: Events,
        retries: Retries,
        metrics: PlanningMetrics,
        leadership: Leadership,
        pods: WatchedPods,
    ) -> None:
        self._api, self._leadership, self._pods = api, leadership, pods
        self._adopted: frozenset[str] = frozenset()
        self.last = Planned(True, 1, 0, 0, None)
        self._jobs, self._retries, self._metrics = jobs, retries, metrics
        self._evictions = Evictions(api, jobs, events, metrics, self._may_carry_out)
        self._gates = Gates(api, events, pods.may_write)
        self._quarantined: dict[str, float] = {}
        self.tasks = Tasks()

    @property
    def outstanding(self) -> int:
        return (self.last.outstanding if self._leadership.leads else 0) + len(self.tasks)

    async def run(self, may_plan: Callable[[], bool]) -> None:
        while True:
            await asyncio.sleep(0 if self.last.busy else _TICK)
            if not (self._leadership.leads and may_plan()):
                await asyncio.sleep(_TICK)
                continue
            try:
                if (names := self._leadership.names) != self._adopted:
                    await self._jobs.ask(PlannerStages.adopt, names)
                    self._adopted = names
                refreshes = self._jobs.supervisor.refreshes.successes
                self.last = await self._jobs.ask(
                    PlannerStages.plan, refreshes, self._still_quarantined()
                )
            except RequestFailed as failure:
                log.write("error", "planning failed", pod=failure.pod, error=failure)
                await asyncio.sleep(1)
            else:
                self._metrics.observe(self.last)

    def hear(self, reply: Reply, *, has_news: bool) -> None:
        """`has_news` says that the job may have given the planner something new to act on."""
        if has_news:
            self.last = self.last._replace(outstanding=self.last.outstanding or 1)
        orders = reply.news.orders
        killed = [reply.failure.pod] if reply.failure and self._jobs.supervisor.ended else []
        for address in filter(None, (*(orders.faulty if orders else ()), *killed)):
            self._quarantined[address] = time.monotonic() + QUARANTINE_SECONDS
        if orders:
            for pod, disruption in orders.unmark if self._leadership.leads else ():
                self.tasks.start(self._evictions.unmark(pod, disruption))
            for preemption in orders.preemptions:
                self.tasks.start(self._evictions.carry_out(preemption))
            for pod, node in orders.wakes:
                if self._pods.may_write(pod):
                    self.tasks.start(self._retries.wake(pod, node))
            for pod in orders.ungate:
                self.tasks.start(self._gates.open(pod))
            for pod, changes in orders.explanations:
                if self._pods.may_write(pod):
                    self.tasks.start(self._explain(pod, changes))

    def recollection(self) -> StageCall:
        """Return the job that tells a new process what its predecessor had under way."""
        self._adopted = frozenset()
        return StageCall(
            PlannerStages.recall, (self._evictions.doomed(), self._still_quarantined())
        )

    async def _may_carry_out(self, order: Preemption) -> bool:
        preemptors = {room.pod for room in order.rooms}
        preemptors.update(each.preemptor for each in order.victims if each.preemptor)
        if order.victims:
            await self._leadership.look()
        return self._leadership.leads and all(map(self._pods.may_write, preemptors))

    async def _explain(self, pod: PodHeader, changes: list[dict[str, str]]) -> None:
        """The version keeps this from a pod that has just been bound. The planner asks again."""
        metadata = {"resourceVersion": pod.version} if pod.version else {}
        patch = {"metadata": metadata, "status": {"conditions": changes}}
        try:
            await self._api.patch(f"{pod.path}/status", RETRY, pod.uid, patch)
        except ApiError as error:
            if not (error.transient or error.code == HTTPStatus.CONFLICT):
                log.warn_once(f"reasons cannot be written: {error}".replace(pod.name, "…"))

    def _still_quarantined(self) -> list[str]:
        now = time.monotonic()
        self._quarantined = {
            address: end for address, end in self._quarantined.items() if end > now
        }
        return list(self._quarantined)
