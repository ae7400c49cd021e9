"""Has the scheduler try a rejected pod again, when something that the plugin sees has changed.

The scheduler does not know what that is, but it retries a pod whose own status changes.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http import HTTPStatus

from prometheus_client import Counter

from kubesched_extender.needs import RETRY
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.shared import log
from kubesched_extender.shared.protocol import RETRIED, PodHeader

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
    nominate: str | None = None
    """The node to nominate with the retry. An empty name clears the pod's nomination."""
    moment: float = math.inf
    """The Unix time that the plugin gave `handle.retry_at`."""
    heard: float = field(default_factory=time.monotonic)


class Retries:
    """`changes` returns a number that grows with each change."""

    def __init__(self, api: Api, changes: Callable[[], int], retried: Counter) -> None:
        self._api, self._changes, self._retried = api, changes, retried
        self._rejections: dict[str, _Rejection] = {}
        self.nominating: set[str] = set()
        """The UIDs of the pods for which a change of nomination is on its way."""
        self._moments: dict[str, float] = {}

    def note_moments(self, moments: Mapping[str, float]) -> None:
        """Hear when the plugin wants these pods again. A call of `rejected` follows for each."""
        self._moments |= moments

    def rejected(self, pod: PodHeader, changes: int) -> None:
        last, moment = self._rejections.get(pod.uid), self._moments.pop(pod.uid, None)
        if last and last.changes == _UNKNOWN and not last.recalled:
            return  # `again` has asked for a retry, which has yet to be sent.
        pause = FIRST_PAUSE
        if (last := self._rejections.pop(pod.uid, None)) and not last.recalled:
            pause = last.pause if last.changes is not None else min(last.pause * 2, LONGEST_PAUSE)
        when = last.when if last and last.changes is not None else time.monotonic()
        self._rejections[pod.uid] = _Rejection(pod._replace(json=b""), changes, when, pause)
        self._rejections[pod.uid].moment = moment or (last.moment if last else math.inf)

    def again(
        self, pod: PodHeader, after: float | None = None, nominate: str | None = None
    ) -> None:
        """Retry a rejected pod even if nothing changes: `after` seconds, or after its own pause."""
        if rejection := self._rejections.get(pod.uid):
            rejection.changes, rejection.nominate = _UNKNOWN, nominate
            if after is not None:
                rejection.pause = FIRST_PAUSE
                rejection.when = time.monotonic() + after - FIRST_PAUSE
            elif rejection.pause == FIRST_PAUSE:
                rejection.when = time.monotonic()  # An earlier call may have made it due.

    def recall(self, pod: PodHeader) -> None:
        """Retry a pod that an earlier server may have rejected, after this server's own."""
        rejection = _Rejection(pod._replace(json=b""), _UNKNOWN, time.monotonic(), 0, recalled=True)
        self._rejections.setdefault(pod.uid, rejection)

    def forget(self, uid: str) -> None:
        self._rejections.pop(uid, None)
        self._moments.pop(uid, None)

    @property
    def due(self) -> int:
        """How many pods will be retried, even if nothing more changes."""
        current = None, self._changes()
        return sum(each.changes not in current for each in list(self._rejections.values()))

    async def wake(self, pod: PodHeader, nominate: str | None) -> None:
        """Retry a pod now. The planner asks again if the scheduler does not come."""
        await self._retry(_Rejection(pod, None, 0, 0, nominate=nominate))

    async def run(self, until_leading: Callable[[], Awaitable[None]]) -> None:
        while True:
            await asyncio.sleep(_TICK)
            await until_leading()
            now, changes = time.monotonic(), self._changes()
            due = []
            for uid, each in list(self._rejections.items()):
                if time.time() >= each.moment and now > each.heard + FIRST_PAUSE:
                    each.moment, each.changes, each.when = math.inf, _UNKNOWN, now - each.pause
                    due.append(each)
                elif each.changes in (None, changes):
                    if now > each.heard + _FORGET_SECONDS:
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
        status: dict[str, object] = {}
        if rejection.nominate is not None:
            status["nominatedNodeName"] = rejection.nominate or None
        if rejection.nominate:
            message = f"{_nominating(rejection.nominate)} at {now}"
        condition = {"type": RETRIED, "status": "True", "message": message}
        patch = {"status": status | {"conditions": [condition]}}
        if rejection.nominate is not None:
            self.nominating.add(pod.uid)
        try:
            if await self._api.patch(f"{pod.path}/status", RETRY, pod.uid, patch):
                self._retried.inc()
        except ApiError as error:
            if error.transient or error.code == HTTPStatus.CONFLICT:
                rejection.changes = changes
            else:
                log.warn_once(f"rejected pods cannot be retried: {error}".replace(pod.name, "…"))
        finally:
            self.nominating.discard(pod.uid)


def is_nominated_by_us(pod: PodHeader) -> bool:
    """Return whether a retry gave the pod its nomination. The pod says so, even after a restart."""
    return bool(pod.nominated) and pod.retry_note.startswith(_nominating(pod.nominated))


def _nominating(node: str) -> str:
    return f"the scheduler plugin refused a sample of the nodes, and nominated {node} instead,"
