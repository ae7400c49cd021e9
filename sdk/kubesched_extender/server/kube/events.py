"""Creates a plugin's Events, off the request path and at a bounded rate."""

import asyncio
import socket
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from http import HTTPStatus
from urllib.parse import quote

from prometheus_client import Counter

from kubesched_extender.needs import EVENTS
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.shared import log
from kubesched_extender.shared.protocol import PodHeader
from kubesched_extender.shared.recent import Recent
from kubesched_host.records import Event, Reference

PER_SECOND = 50
QUEUED = 1000
REPEAT_SECONDS = 360
"""As long as client-go counts the same event as one series."""
_TRIES = 12
"""As many as client-go gives an Event."""
_LONGEST_NOTE = 1024
_HOSTS_SLIP = "%!(EXTRA <nil>)"
"""The wasm host ends every note with this, and so does our copy of it."""


class Events:
    def __init__(self, api: Api, results: Counter) -> None:
        self._api = api
        self._created, self._dropped = results.labels("created"), results.labels("dropped")
        self._queue: asyncio.Queue[tuple[Event, datetime]] = asyncio.Queue(QUEUED)
        self._sent: Recent[Event, float] = Recent(4 * QUEUED, 2**24)
        self._instance = socket.gethostname()[:128]

    def add(self, event: Event) -> None:
        regarding, related = (r._replace(resource_version="") for r in event[-2:])
        same, now = event._replace(regarding=regarding, related=related), time.monotonic()
        if now < (self._sent.get(same) or 0):
            return
        if self._queue.full():
            self._dropped.inc()
        else:
            self._sent.put(same, now + REPEAT_SECONDS, len(event.note))
            self._queue.put_nowait((event, datetime.now(UTC)))

    async def run(self, until_leading: Callable[[], Awaitable[None]]) -> None:
        while True:
            event, when = await self._queue.get()
            await until_leading()
            namespace = quote(event.regarding.namespace or "default", safe="")
            path = f"/apis/events.k8s.io/v1/namespaces/{namespace}/events"
            try:
                await self._create(path, self._manifest(event, when))
                self._created.inc()
            except ApiError as error:
                self._dropped.inc()
                log.warn_once(f"an Event was not created: {error}")
            await asyncio.sleep(1 / PER_SECOND)

    async def _create(self, path: str, manifest: dict[str, object]) -> None:
        """Create an Event, and try again while the API server gives no answer."""
        for tries in range(1, _TRIES + 1):
            try:
                await self._api.send("POST", path, EVENTS, manifest)
                return
            except ApiError as error:
                if error.code == HTTPStatus.CONFLICT:
                    return  # The name is unique, so an earlier try has arrived.
                if error.code or tries == _TRIES:
                    raise
            await asyncio.sleep(tries)

    def _manifest(self, event: Event, when: datetime) -> dict[str, object]:
        name = event.regarding.name[:200].rstrip(".-") or "kubesched"
        return {
            "metadata": {"name": f"{name}.{time.time_ns():x}"},
            "eventTime": when.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "reportingController": "kubesched",
            "reportingInstance": self._instance,
            "type": event.type,
            "reason": event.reason,
            "action": event.action,
            "note": event.note.removesuffix(_HOSTS_SLIP)
            .encode()[:_LONGEST_NOTE]
            .decode(errors="ignore"),
            "regarding": _as_manifest(event.regarding),
            "related": _as_manifest(event.related) if event.related.name else None,
        }


def reference(pod: PodHeader) -> Reference:
    return Reference("Pod", "v1", pod.name, pod.namespace, pod.uid)


def _as_manifest(reference: Reference) -> dict[str, str]:
    keys = "kind", "apiVersion", "name", "namespace", "uid", "resourceVersion"
    return dict(zip(keys, reference, strict=True))
