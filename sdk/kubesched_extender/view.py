"""Keeps the store in the plugin's process equal to what the watches and the placements say."""

import time
from collections.abc import Coroutine
from itertools import islice

from kubesched_extender.child import Job, Reply
from kubesched_extender.events import Events
from kubesched_extender.holds import Hold
from kubesched_extender.link import Link
from kubesched_extender.metrics import Metrics, WatchMetrics
from kubesched_extender.mirror import Mirror
from kubesched_extender.needs import PODS, Source
from kubesched_extender.placements import Placement, Placements
from kubesched_extender.recent import Recent
from kubesched_extender.retries import Retries
from kubesched_extender.stages import Stages
from kubesched_extender.watch import Api, Seen, Watcher
from kubesched_extender.worker import Worker

_BATCH = 1000
_DEPARTURES = 10_000
_NOTHING = Job(Stages.nothing)


class View(Link):
    """Every job is preceded by the changes that its process has not yet heard."""

    def __init__(self, worker: Worker, metrics: Metrics, api: Api) -> None:
        super().__init__(worker, metrics)
        self.needs = worker.plugin.needs
        self._mirror = mirror = Mirror(self.needs.watches)
        self._watchers = [Watcher(each, api, mirror, self) for each in self.needs.watches]
        self.metrics = WatchMetrics(metrics.registry, self._watchers, mirror)
        self.hold = Hold(self.metrics)
        self.placements = Placements(self, api, self.metrics, self._settle)
        self.retries = Retries(api, lambda: self.changes, self.metrics.retries)
        self.departed: Recent[str, bool] = Recent(_DEPARTURES, 0)
        """The UIDs of pods that were deleted before they had a node."""
        self._events = Events(api, self.metrics.events)
        self._settled: list[str] = []
        self._freed = 0
        self._fed = False

    @property
    def problem(self) -> str | None:
        """Why the watches cannot be trusted."""
        return "\n".join(filter(None, (each.problem for each in self._watchers))) or None

    @property
    def behind(self) -> bool:
        """Whether the plugin's process has yet to hear of a whole list."""
        return not self._fed

    @property
    def changes(self) -> int:
        """Grows with anything that could change the plugin's mind."""
        return self._mirror.changes + self._freed + self.worker.refreshes.successes

    def tasks(self) -> list[Coroutine[None, None, None]]:
        return [self.retries.run(), self._events.run(), *(each.run() for each in self._watchers)]

    # From the watches

    def shown(self, source: Source, new: Seen, deleted: bool) -> None:
        if source == PODS:
            self._follow(new, deleted)
        if deleted:
            self._mirror.delete(source, new.address)
        elif source != PODS or self.needs.keeps_pods:
            # A retry updates a pending pod, and must not be the reason for another.
            pending = source == PODS and not new.node
            self._mirror.put(source, new.address, new.uid, new.node, new.data, quiet=pending)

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
            self.departed.put(new.uid, True, 0)

    def listed(self, source: Source, began: float) -> None:
        self._fed = False
        if source == PODS:
            for placement in self.placements.live.values():
                if placement.seen < began:
                    placement.set(shown=True)
                    placement.give_up("the pod has been deleted")

    # To the plugin's process

    async def exchange(self, job: Job) -> Reply:
        while len(changes := list(islice(self._mirror.drain(), _BATCH))) == _BATCH:
            await super().exchange(_NOTHING._replace(changes=changes))
        # Only now, so that an assumed pod is never missing before the watch's takes its place.
        settled, self._settled = self._settled, []
        whole = self.problem is None
        reply = await super().exchange(job._replace(changes=changes, settled=settled))
        self._fed = self._fed or (whole and not self.worker.ended)
        self.placements.hear(reply.news)
        for event in reply.news.events:
            self._events.add(event)
        return reply

    async def restore(self) -> None:
        self._fed = False
        self._mirror.resend()
        await self.placements.restore()

    async def idle(self) -> None:
        if self._mirror.unsent or self._settled or self.behind:
            await self.exchange(_NOTHING)

    def _settle(self, placement: Placement) -> None:
        self._settled.append(placement.pod.uid)
        self._freed += not placement.bound
