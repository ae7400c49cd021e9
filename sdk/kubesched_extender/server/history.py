"""Keeps the planner's usage history in a ConfigMap, beside the scheduler's Lease.

Only the leading server writes. A server reads the history when it begins to lead, and never writes
before it has read: a failed read must not look like an empty history.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from kubesched_extender.server.jobs import TICK, Jobs
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.server.kube.events import Events
from kubesched_extender.server.leadership import Leadership
from kubesched_extender.shared import log
from kubesched_extender.shared.ipc import StageCall
from kubesched_extender.shared.protocol import RequestFailed
from kubesched_extender.shared.stages import PlannerStages
from kubesched_extender.usage import KEEP_USAGE, usage_maps
from kubesched_host.records import Event, Reference

PERIOD_SECONDS = 20
_RETRY_SECONDS = 5
_WAIT_SECONDS = 2
"""How long a request waits for the history. The scheduler gives up after 5 s."""
_KEY = "usage.json"


class History:
    def __init__(self, jobs: Jobs, api: Api, events: Events, leadership: Leadership) -> None:
        self._jobs, self._api, self._events, self._leadership = jobs, api, events, leadership
        self.awaited = True
        """Whether planning must wait, since this leader has yet to ask for the history."""
        self._is_read = False
        self._newest = b""
        """The last dump, for a new process of the plugin."""
        self._stored: dict[str, Any] = {}
        """What the ConfigMap had when this server last read or wrote it."""
        self._due = 0.0

    async def wait(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_SECONDS):
                while self.awaited and self._leadership.leads:
                    await asyncio.sleep(TICK / 10)

    def recollection(self) -> StageCall:
        return StageCall(PlannerStages.load_usage, (self._newest,))

    async def run(self, has_cluster: Callable[[], bool]) -> None:
        while True:
            await asyncio.sleep(TICK)
            if not self._leadership.leads:
                self.awaited, self._is_read = True, False
            elif has_cluster() and (self.awaited or time.monotonic() >= self._due):
                try:
                    await self._keep()
                except (ApiError, RequestFailed) as error:
                    self._due = time.monotonic() + _RETRY_SECONDS
                    log.warn_once(f"the usage history is only in memory for now: {error}")
                self.awaited = False

    async def _keep(self) -> None:
        namespace, _, lease = self._leadership.lease.partition("/")
        name, spare = usage_maps(lease)
        try:
            if not self._is_read:
                await self._read(namespace, name, spare)
                self._is_read, self.awaited = True, False
        finally:
            self._newest = await self._jobs.ask(PlannerStages.dump_usage)
        if self._leadership.leads and self._newest and time.monotonic() >= self._due:
            content = {"data": {_KEY: self._newest.decode()}}
            await self._write(namespace, name, content)
            self._stored, self._due = content, time.monotonic() + PERIOD_SECONDS

    async def _read(self, namespace: str, name: str, spare: str) -> None:
        try:
            rule = KEEP_USAGE._replace(namespace=namespace)
            found = await self._api.get(_path(namespace, name), rule)
        except ApiError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise
            found = {}
        content = {part: found[part] for part in ("data", "binaryData") if found.get(part)}
        if not content or content == self._stored:
            return  # What is in memory is no older.
        data = content.get("data", {}).get(_KEY, "").encode()
        problem = await self._jobs.ask(PlannerStages.load_usage, data)
        if problem := problem if data else f"it has no {_KEY}":
            note = f"the usage history is damaged, and starts afresh; {spare} keeps it: {problem}"
            await self._write(namespace, spare, content)
            log.write("error", note, configmap=f"{namespace}/{name}")
            about = Reference("ConfigMap", "v1", name, namespace, found["metadata"].get("uid", ""))
            self._events.add(Event("Warning", "UsageDamaged", "Loading", note, about, Reference()))
        self._stored, self._newest = content, b"" if problem else data

    async def _write(self, namespace: str, name: str, content: dict[str, Any]) -> None:
        manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, **content}
        rule = KEEP_USAGE._replace(namespace=namespace)
        await self._api.apply(_path(namespace, name), rule, manifest)


def _path(namespace: str, name: str) -> str:
    return f"/api/v1/namespaces/{namespace}/configmaps/{name}"
