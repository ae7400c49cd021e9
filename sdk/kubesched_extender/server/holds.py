"""Keeps the next pod waiting, briefly, until we know where the last one went.

The scheduler binds in the background, so it asks about the next pod first. Without a hold, that
pod would be judged on a cluster that lacks the last one.
"""

import asyncio
import time
from contextlib import suppress

from kubesched_extender.server.metrics import WatchMetrics

HOLD_SECONDS = 0.25


class Hold:
    def __init__(self, metrics: WatchMetrics) -> None:
        self._metrics = metrics
        self._uid = ""
        self._since = 0.0
        self._known = asyncio.Event()

    @property
    def expecting(self) -> bool:
        return bool(self._uid) and time.monotonic() < self._since + HOLD_SECONDS

    def expect(self, uid: str) -> None:
        self._known.set()
        self._uid, self._since, self._known = uid, time.monotonic(), asyncio.Event()

    def release(self, uid: str) -> float | None:
        """Return for how long that pod was expected, if it was."""
        if uid != self._uid:
            return None
        self._uid = ""
        self._known.set()
        return time.monotonic() - self._since

    async def wait(self, uid: str) -> None:
        began = time.monotonic()
        left = self._since + HOLD_SECONDS - began
        if self._uid not in ("", uid) and left > 0:
            known = self._known
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await known.wait()
            result = "placed" if known.is_set() else "expired"
            self._metrics.holds.labels(result).observe(time.monotonic() - began)
