"""Keeps the store in the plugin's process equal to what the watches and the placements say."""

import time
from collections.abc import Coroutine
from itertools import islice

from kubesched import Pod
from kubesched_extender.needs import NODES, PODS, Source
from kubesched_extender.server.history import History
from kubesched_extender.server.holds import Hold
from kubesched_extender.server.jobs import Jobs
from kubesched_extender.server.kube.canary import is_canary
from kubesched_extender.server.kube.client import Api
from kubesched_extender.server.kube.events import Events
from kubesched_extender.server.kube.retries import Retries
from kubesched_extender.server.kube.watcher import Watcher
from kubesched_extender.server.kube.wire import Seen
from kubesched_extender.server.leadership import Leadership
from kubesched_extender.server.metrics import Metrics, PlanningMetrics, WatchMetrics
from kubesched_extender.server.object_cache import ObjectCache
from kubesched_extender.server.placements import Placement, Placements
from kubesched_extender.server.planning import Planning
from kubesched_extender.server.pods import WatchedPods
from kubesched_extender.server.supervisor import Supervisor
from kubesched_extender.server.versions import ClusterVersion
from kubesched_extender.shared import log
from kubesched_extender.shared.ipc import Reply, StageCall
from kubesched_extender.shared.protocol import RequestFailed, RequestOutcome
from kubesched_extender.shared.stages import PlannerStages, Stages

_BATCH = 1000
_NOTHING = StageCall(Stages.nothing)
_IDLE = Stages.nothing, Stages.warm
_WARMING_TRIES = 2
_COLD_SECONDS = 10
"""With no request for so long, as on a standby, the caches are brought up to date with changes."""


class Sync(Jobs):
    """Every job is preceded by the changes that its process has not yet heard."""

    def __init__(
        self,
        supervisor: Supervisor,
        metrics: Metrics,
        api: Api,
        leadership: Leadership,
        version: ClusterVersion,
    ) -> None:
        super().__init__(supervisor, metrics)
        self.needs = supervisor.plugin.needs
        self._cache = cache = ObjectCache(
            self.needs.watches, None if self.needs.keeps_pods else PODS
        )
        self.leadership, self.pods = leadership, WatchedPods(cache, leadership)
        self._watchers = [
            Watcher(each, api, cache, self, succeeded=self.needs.groups)
            for each in self.needs.watches
        ]
        self.metrics = WatchMetrics(metrics.registry, self._watchers, cache)
        self.hold = Hold(self.metrics)
        self.placements = Placements(self, api, self.metrics, self._settle)
        self.retries = Retries(api, lambda: self.changes, self.metrics.retries)
        self.events = Events(api, self.metrics.events)
        self.planning: Planning | None = None
        if self.needs.plans:
            given = self.events, self.retries, PlanningMetrics(metrics.registry)
            self.planning = Planning(self, api, *given, leadership, self.pods)
        self.history = (
            History(self, api, self.events, leadership) if self.needs.keeps_usage else None
        )
        self.metrics.outstanding.set_function(self._outstanding)
        self._settled: list[str] = []
        self._freed = 0
        self._fed = self._warm = False
        self._warming_failures = 0
        self._used = 0.0
        """When the caches were last filled, by a request or by `Stages.warm`."""
        self._version = version

    @property
    def problem(self) -> str | None:
        """Why the watches cannot be trusted."""
        if problems := "\n".join(filter(None, (each.problem for each in self._watchers))):
            return problems
        too_early = self.planning and not self._version.known
        return "the cluster has yet to say its version" if too_early else None

    @property
    def behind(self) -> bool:
        """Whether the plugin's process has yet to hear of a whole list."""
        return not self._fed

    @property
    def nodes(self) -> int:
        """How many nodes the cluster has."""
        return self._cache.count(NODES)

    @property
    def changes(self) -> int:
        """Grows with anything that could change the plugin's mind."""
        return self._cache.changes + self._freed + self.supervisor.refreshes.successes

    def tasks(self) -> list[Coroutine[None, None, None]]:
        until_leading = self.leadership.until_leading
        tasks = [self.retries.run(until_leading), self.events.run(until_leading)]
        tasks += self.leadership.run(lambda: self._cache.pods_wait), self.placements.tasks.run()
        tasks += (each.run() for each in self._watchers)
        if self.planning:
            tasks += self.planning.run(self._may_plan), self.planning.tasks.run()
        if self.history:
            tasks.append(self.history.run(lambda: not (self.problem or self.behind)))
        return tasks

    def _may_plan(self) -> bool:
        """A plan needs the whole cluster, and must not take room that a pod is about to bind to."""
        unread = self.history and self.history.awaited
        return not (self.problem or self.behind or self.hold.expecting or unread)

    def _outstanding(self) -> int:
        unsent = self._cache.unsent or self._settled or self.behind
        planned = self.planning.outstanding if self.planning else 0
        return bool(unsent) + self.retries.due * self.leadership.leads + planned

    # From the watches

    def shown(self, source: Source, new: Seen, deleted: bool) -> None:
        if source == PODS:
            if is_canary(new.address):
                return
            self._follow(new, deleted)
        pending = source == PODS and not new.node
        if pending and self.needs.sees_pods and not self.planning:
            self._follow_nomination(new)
        if deleted or not (source != PODS or pending or self.needs.keeps_pods):
            self._cache.delete(source, new.address)
        else:
            self._cache.put(source, new.address, new.uid, new.node, new.data, pending=pending)

    def _follow_nomination(self, new: Seen) -> None:
        """A nominated pod counts on its node, so the end of a nomination frees room."""
        old = self._cache.get(PODS, new.address)
        if old and (node := old.view.status.nominated_node_name):
            self._freed += Pod(new.data).status.nominated_node_name != node

    def _follow(self, new: Seen, deleted: bool) -> None:
        """Tell those who wait for news of a pod."""
        node = new.node
        left = deleted or (not node and new.terminating)
        if placement := self.placements.live.get(new.uid):
            placement.seen = placement.seen if placement.shown else time.monotonic()
            if node or left:
                placement.set(shown=True)
                placement.give_up("the pod has been deleted" if left else f"it is bound to {node}")
        if node or left:
            self.retries.forget(new.uid)
            lag = self.hold.release(new.uid)
            if lag is not None and not (left or self.needs.binds):
                self.metrics.lag.observe(lag)
        if left and not node:
            self.pods.departed.put(new.uid, True, 0)

    def listed(self, source: Source, began: float) -> None:
        self._fed = False
        if source == PODS:
            for placement in self.placements.live.values():
                if placement.seen < began:
                    placement.set(shown=True)
                    placement.give_up("the pod has been deleted")

    # To the plugin's process

    async def exchange(self, job: StageCall) -> Reply:
        whole = self.problem is None
        # A new process first hears which pods to leave out.
        while whole and self._is_cold and job.method is not PlannerStages.recall:
            reply = await self._send(StageCall(Stages.warm))
            self._warm, self._used = bool(reply.value or reply.failure), time.monotonic()
            if reply.failure:
                log.write("error", "the plugin's caches could not be filled", error=reply.failure)
            if reply.failure or self.supervisor.down:
                self._warming_failures += 1
            elif self._warm:
                self._warming_failures = 0
            if self.supervisor.down:
                problem = "the plugin's process is being replaced"
                return Reply(failure=RequestFailed(RequestOutcome.NOT_READY, problem))
        reply = await self._send(job)
        self._fed = self._fed or (whole and not self.supervisor.ended)
        return reply

    @property
    def _is_cold(self) -> bool:
        """If filling the caches has cost several processes, the next ones go without."""
        return not self._warm and self._warming_failures < _WARMING_TRIES

    async def _send(self, job: StageCall) -> Reply:
        while len(changes := list(islice(self._cache.drain(), _BATCH))) == _BATCH:
            await super().exchange(_NOTHING._replace(changes=changes))
        # Only now, so that an assumed pod is never missing before the watch's takes its place.
        settled, self._settled = self._settled, []
        bound, self.placements.bound = self.placements.bound, []
        reply = await super().exchange(job._replace(changes=changes, settled=settled, bound=bound))
        self.retries.note_moments(reply.news.retry_at)
        self.placements.hear(reply.news)
        if job.method in (Stages.filter, Stages.score):
            self._used = time.monotonic()
        if self.planning:
            self.planning.hear(reply, has_news=job.method not in _IDLE or bool(changes))
        for event in reply.news.events:
            # The planner looks at every pending pod, whatever its scheduler.
            if not (self.planning and self.pods.is_for_another_scheduler(event)):
                self.events.add(event)
        return reply

    async def restore(self) -> None:
        self._fed = self._warm = False
        self._cache.resend()
        if self.planning:
            await self.exchange(self.planning.recollection())
        if self.history:
            await self.exchange(self.history.recollection())
        await self.placements.restore()

    async def idle(self) -> None:
        if self._cache.unsent or self._settled or self.behind:
            if time.monotonic() > self._used + _COLD_SECONDS:
                self._warm = False
            await self.exchange(_NOTHING)

    def _settle(self, placement: Placement) -> None:
        self._settled.append(placement.pod.uid)
        self._freed += not placement.bound
