"""Lists one kind in pages, watches it from the list's version, and starts again when it must."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import Protocol
from urllib.parse import quote

from kubesched_extender.needs import NODES, PODS, READ, Rule, Source
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.server.kube.wire import Json, Protobuf, Seen
from kubesched_extender.server.object_cache import ObjectCache
from kubesched_extender.shared import log

PAGE = 500
STALE_SECONDS = 5
"""How long a watch may be broken before its objects are no longer trusted."""
WATCH_SECONDS = 30
"""The server ends each watch after this, which shows that the connection is alive."""
_SILENCE_SECONDS = WATCH_SECONDS + 10
_LIST_SECONDS = 70
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 3.0
_ABSENT_SECONDS = 2
"""How often to look for an optional kind that the cluster lacks."""
_UPGRADE_SECONDS = 30
"""Likewise for a kind that only an upgrade of Kubernetes would bring."""
_UNFAILED = "status.phase!=Failed"
_UNFINISHED = f"status.phase!=Succeeded,{_UNFAILED}"


class Listener(Protocol):
    def shown(self, source: Source, new: Seen, deleted: bool) -> None:
        """Hear of an object, and put it in the cache if it is to be kept."""

    def listed(self, source: Source, began: float) -> None:
        """Hear that every object which has existed since `began` has been shown."""


class _Absent(Exception):
    """The cluster does not serve an optional kind."""


class Watcher:
    def __init__(
        self,
        source: Source,
        api: Api,
        cache: ObjectCache,
        listener: Listener,
        *,
        succeeded: bool = False,
    ) -> None:
        """With `succeeded`, a watch of pods shows those that have succeeded too."""
        self.source = source
        self.lists = 0
        self.heard = time.monotonic()
        """When the API server last sent anything."""
        self._api, self._cache, self._listener = api, cache, listener
        self._wire = (Protobuf if source in (NODES, PODS) else Json)(source)
        self._query = (
            {"fieldSelector": _UNFAILED if succeeded else _UNFINISHED} if source == PODS else {}
        )
        self._path = self._version = self._failure = ""
        self._rule = Rule(source.group, source.resource, READ, source.namespace)
        self._trusted_until = 0.0
        self._synced = False

    @property
    def problem(self) -> str | None:
        """Why its objects cannot be trusted."""
        if time.monotonic() < self._trusted_until:
            return None
        state = "is stale" if self._synced else "has not synced"
        return f"the watch of {self.source.kind} {state}: {self._failure or 'listing'}"

    @property
    def version(self) -> int:
        """The resource version up to which it has seen every change, or 0."""
        return int(self._version) if self._version.isdecimal() else 0

    async def run(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            began, told = time.monotonic(), 0
            try:
                if not self._version:
                    await self._list()
                await self._watch()
            except _Absent:
                await self._do_without()
                continue
            except ApiError as error:
                if error.code in (HTTPStatus.GONE, HTTPStatus.NOT_FOUND):
                    self._version = ""
                told = error.retry_after or 0
                self._fail(str(error))
            except (ValueError, LookupError, TypeError) as error:
                self._version = ""
                self._fail(f"the answer is not an API server's: {error!r}")
            self._trusted_until = min(self._trusted_until, self._lapse())
            if time.monotonic() - began > _LONGEST_PAUSE:
                pause = _FIRST_PAUSE
            await asyncio.sleep(max(pause * random.uniform(0.5, 1), told))
            pause = min(pause * 2, _LONGEST_PAUSE)

    async def _do_without(self) -> None:
        for address in self._cache.addresses(self.source):
            self._cache.delete(self.source, address)
        self.heard, self._failure = time.monotonic(), ""
        self._trusted_until, self._synced = self.heard + _SILENCE_SECONDS, True
        built_in = self.source.group in ("resource.k8s.io", "storage.k8s.io")
        await asyncio.sleep(_UPGRADE_SECONDS if built_in else _ABSENT_SECONDS)

    def _lapse(self) -> float:
        # Once events are known to be lost, there is no grace.
        return time.monotonic() + STALE_SECONDS if self._version else 0.0

    def _fail(self, problem: str) -> None:
        if problem != self._failure:
            log.write("warning", "the watch failed", kind=self.source.kind, error=problem)
        self._failure = problem

    async def _locate(self) -> None:
        api_version, kind, namespace, *_ = self.source
        prefix = f"/{'apis' if self.source.group else 'api'}/{quote(api_version)}"
        try:
            served = (await self._api.get(prefix))["resources"]
        except ApiError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise
            served = []
        for each in served:
            if each["kind"] == kind and "/" not in each["name"]:
                if not set(READ) <= set(verbs := each.get("verbs", READ)):
                    raise ApiError(
                        HTTPStatus.METHOD_NOT_ALLOWED,
                        f"{kind} of {api_version} cannot be watched, since the API server allows"
                        f" only {', '.join(verbs)} on it; remove it from `watches`",
                    )
                if each["name"] != self.source.resource:
                    log.warn_once(
                        f"the plural of {kind} is {each['name']}, but `kubesched manifests` grants"
                        f' access to {self.source.resource}; add plural="{each["name"]}" to the'
                        " Watch"
                    )
                namespace = namespace if each["namespaced"] else None
                scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
                self._path = f"{prefix}{scope}/{each['name']}"
                self._rule = Rule(self.source.group, each["name"], READ, namespace)
                return
        if self.source.optional:
            raise _Absent
        problem = f"the cluster has no {kind} in {api_version}; install it, or correct `watches`"
        raise ApiError(HTTPStatus.NOT_FOUND, problem)

    async def _list(self) -> None:
        await self._locate()
        began, gone, rest = time.monotonic(), self._cache.addresses(self.source), ""
        while True:
            chunks = self._get({"limit": PAGE, "continue": rest}, _LIST_SECONDS)
            page = self._wire.page(b"".join([chunk async for chunk in chunks]))
            for each in page.objects:
                gone.discard(each.address)
                self._listener.shown(self.source, each, False)
            if not (rest := page.rest):
                break
        for address in gone:
            self._cache.delete(self.source, address)
        self._listener.listed(self.source, began)
        self._version = page.version
        self.lists += 1

    async def _watch(self) -> None:
        query: dict[str, str | int] = {"watch": "true", "allowWatchBookmarks": "true"}
        query |= {"resourceVersion": self._version, "timeoutSeconds": WATCH_SECONDS}
        buffer = bytearray()
        async for chunk in self._get(query, _SILENCE_SECONDS):
            buffer += chunk
            for frame in self._wire.frames(buffer):
                if frame.object is None:  # 410, or another reason why this version is no use.
                    raise ApiError(HTTPStatus.GONE, frame.problem)
                if frame.type != "BOOKMARK":
                    self._listener.shown(self.source, frame.object, frame.type == "DELETED")
                self._version = frame.object.version
            self._trusted_until, self._synced = self.heard + _SILENCE_SECONDS, True
            if self._failure:
                log.write("info", "the watch has resumed", kind=self.source.kind)
                self._failure = ""

    async def _get(self, query: dict[str, str | int], patience: float) -> AsyncIterator[bytes]:
        query = {**query, **self._query}
        accept = self._wire.accept
        async for chunk in self._api.stream(self._path, self._rule, accept, query, patience):
            self.heard = time.monotonic()
            yield chunk
