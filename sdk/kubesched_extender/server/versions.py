"""Follows the cluster's version of Kubernetes, which says which stock rules apply."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from kubesched._internal import InputError
from kubesched_extender.needs import OLDEST_KUBERNETES
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.shared import log
from kubesched_scheduler.stock import NEWEST, Version, nearest_known

POLL_SECONDS = 60
_RETRY_SECONDS, _PATIENCE_SECONDS = 1, 5


class ClusterVersion:
    def __init__(self, api: Api) -> None:
        self.rules = NEWEST
        """The version whose rules apply."""
        self.known = False
        """Whether the cluster has answered, and the plugin's process has those rules."""
        self._api = api

    async def start(self) -> None:
        """Ask once. A server starts even while the API server is away."""
        if answer := await self._ask():
            self.rules, self.known = answer, True

    async def follow(self, apply: Callable[[Version], Awaitable[None]]) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS if self.known else _RETRY_SECONDS)
            if answer := await self._ask():
                if answer != self.rules:
                    log.write("info", "applying the rules of another Kubernetes", version=answer)
                    await apply(answer)
                self.rules, self.known = answer, True

    async def _ask(self) -> Version | None:
        """Return None if the question is worth asking again soon."""
        with suppress(TimeoutError):
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    version = Version.parse((await self._api.get("/version"))["gitVersion"])
            except (ApiError, InputError, ValueError, LookupError, TypeError) as error:
                if isinstance(error, ApiError) and error.transient:
                    return None
                log.warn_once(
                    f"the cluster does not say its version, so the rules of Kubernetes {self.rules}"
                    f" apply: {error}"
                )
                return self.rules
            if version.minor < OLDEST_KUBERNETES:
                log.warn_once(
                    f"this cluster runs Kubernetes {version}, whose scheduler retries a rejected"
                    " pod only every five minutes; upgrade the cluster"
                )
            return nearest_known(version, log.warn_once)
        return None
