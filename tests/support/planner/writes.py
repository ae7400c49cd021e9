"""Turns the planner's orders into changes of a world, through the server's own code."""

import asyncio
from unittest.mock import AsyncMock, Mock

from kubesched_extender.server.kube.client import ApiError
from kubesched_extender.server.kube.retries import Retries
from kubesched_extender.server.planning import Planning
from kubesched_extender.shared.ipc import Reply
from kubesched_extender.shared.protocol import PodHeader


class _Ignored:
    """Stands for the metrics and the events."""

    def __getattr__(self, _):
        return self

    def __call__(self, *_, **__):
        return self


class Writes:
    """One server's writes. It stands for that server's API client too.

    `ask(method, *arguments)` runs a job in the plugin's process.
    """

    def __init__(self, world, ask):
        self.left = None
        """How many more writes reach the API server before this server is killed, if it is."""
        self.forbidden_until = 0
        """Until when deletions are refused."""
        self.conflicts = 0
        """How many of the next explanations meet a newer version of their pod."""
        self.last = 0
        self._world, self._ask, self._loop = world, ask, asyncio.new_event_loop()
        self._retries = Retries(self, lambda: 0, _Ignored())
        jobs = Mock(ask=self._job)
        leading = Mock(leads=True, look=AsyncMock())
        given = _Ignored(), self._retries, _Ignored(), leading, Mock(get=lambda _: None)
        self._planning = Planning(jobs, self, *given)
        self._news = []

    def close(self):
        for task in asyncio.all_tasks(self._loop):
            task.cancel()
        self._loop.run_until_complete(asyncio.sleep(0))
        self._loop.close()

    def hear(self, news):
        if news.orders and any(vars(news.orders).values()):
            self._news.append(news)

    def flush(self):
        if self._news:
            self._loop.run_until_complete(self._flush())

    def recollection(self):
        return self._planning.recollection()

    def retry(self, pod):
        header = PodHeader(pod.team, pod.name, pod.name)
        self._loop.run_until_complete(self._retries.wake(header, None))

    async def _flush(self):
        while self._news:
            self._planning.hear(Reply(news=self._news.pop(0)), has_news=False)
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    async def _job(self, method, *arguments):
        return None if self.left == 0 else self._ask(method.__name__, *arguments)

    # The API client

    async def patch(self, path, rule, uid, body):
        if self.conflicts and "PodScheduled" in str(body):
            self.conflicts -= 1
            raise ApiError(409, "the object has been modified")
        if pod := self._reached(uid):
            before = pod.manifest()
            status = body.get("status", {})
            pod.nominated = status.get("nominatedNodeName", pod.nominated) or ""
            for each in status.get("conditions", ()):
                old = pod.conditions.pop(each["type"], {})
                if each.get("$patch") != "delete":
                    pod.conditions[each["type"]] = old | each
            annotations = pod.annotations | body.get("metadata", {}).get("annotations", {})
            pod.annotations = {key: text for key, text in annotations.items() if text is not None}
            if pod.manifest() != before:
                self._world.update(pod)
        return bool(pod)

    async def delete(self, path, rule, uid):
        if self._world.now < self.forbidden_until:
            raise ApiError(403, "deleting it is forbidden")
        if (pod := self._reached(uid)) and not pod.leaves:
            self._world.evict(pod)
        return bool(pod)

    def _reached(self, uid):
        if self.left == 0:
            return None
        self.left, self.last = self.left and self.left - 1, self._world.now
        return self._world.pods.get(uid)
