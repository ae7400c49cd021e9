"""Has the scheduler try a rejected pod again, when something that the plugin sees has changed.

The scheduler does not know what that is, but it retries a pod whose own status changes.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus

from prometheus_client import Counter

from kubesched_extender.needs import RETRY
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.shared import log
from kubesched_extender.shared.protocol import PodHeader

CONDITION = "kubesched.io/Retried"
PER_SECOND = 20
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 30.0
_FORGET_SECONDS = 600
"""The scheduler itself tries a pod every 300 s, so after this it is no longer pending."""
_TICK = 0.25
_UNKNOWN = -1
"""A count of changes that differs from every real one."""


@dataclass
class _Rejection:
    pod: PodHeader
    changes: int | None
    """How many the plugin had seen. None once the pod has been retried."""
    when: float
    pause: float
    recalled: bool = False


class Retries:
    """`changes` returns a number that grows with each change."""

    def __init__(self, api: Api, changes: Callable[[], int], retried: Counter) -> None:
        self._api, self._changes, self._retried = api, changes, retried
        self._rejections: dict[str, _Rejection] = {}

    def rejected(self, pod: PodHeader, changes: int) -> None:
        pause = FIRST_PAUSE
        if (last := self._rejections.pop(pod.uid, None)) and not last.recalled:
            pause = last.pause if last.changes is not None else min(last.pause * 2, LONGEST_PAUSE)
        when = last.when if last and last.changes is not None else time.monotonic()
        self._rejections[pod.uid] = _Rejection(pod._replace(json=b""), changes, when, pause)

    def recall(self, pod: PodHeader) -> None:
        """Retry a pod that an earlier server may have rejected, after this server's own."""
        rejection = _Rejection(pod._replace(json=b""), _UNKNOWN, time.monotonic(), 0, recalled=True)
        self._rejections.setdefault(pod.uid, rejection)

    def forget(self, uid: str) -> None:
        self._rejections.pop(uid, None)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_TICK)
            now, changes = time.monotonic(), self._changes()
            due = []
            for uid, each in list(self._rejections.items()):
                if each.changes in (None, changes):
                    if now > each.when + _FORGET_SECONDS:
                        del self._rejections[uid]
                elif now > each.when + each.pause:
                    due.append(each)
            due.sort(key=lambda each: (each.recalled, each.when))
            await asyncio.gather(*map(self._retry, due[: int(PER_SECOND * _TICK)]))

    async def _retry(self, rejection: _Rejection) -> None:
        pod, changes = rejection.pod, rejection.changes
        rejection.changes, rejection.when = None, time.monotonic()
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        message = f"what the scheduler plugin watches had changed by {now}"
        condition = {"type": CONDITION, "status": "True", "message": message}
        patch = {"status": {"conditions": [condition]}}
        try:
            if await self._api.patch(f"{pod.path}/status", RETRY, pod.uid, patch):
                self._retried.inc()
        except ApiError as error:
            if error.transient or error.code == HTTPStatus.CONFLICT:
                rejection.changes = changes
            else:
                log.warn_once(f"rejected pods cannot be retried: {error}".replace(pod.name, "…"))
