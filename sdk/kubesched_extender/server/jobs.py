"""Gives jobs their turns in the plugin's process. The event loop never waits for that process."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

from kubesched_extender.server.metrics import Metrics
from kubesched_extender.server.supervisor import Supervisor
from kubesched_extender.settings import PluginSettings
from kubesched_extender.shared.ipc import Reply, StageCall
from kubesched_extender.shared.protocol import ABANDONED, RequestFailed, RequestOutcome
from kubesched_extender.shared.stages import Stages

P = ParamSpec("P")
T = TypeVar("T")

TICK = 0.1
_HEARTBEAT_SECONDS = 1
_RETRY_SECONDS = 5
_FINISH_SECONDS = 1


class Jobs:
    def __init__(self, supervisor: Supervisor, metrics: Metrics) -> None:
        self.supervisor = supervisor
        self._metrics = metrics
        self._turn = asyncio.Lock()
        self._asked = 0.0

    async def ask(
        self, method: Callable[Concatenate[Any, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Return what a method of `Stages` does, or raise RequestFailed.

        Do not cancel it: the job would go on, and its effects be lost.
        """
        value: T = await self.run(StageCall(method, args, kwargs))
        return value

    async def run(self, job: StageCall, wanted: Callable[[], bool] = lambda: True) -> Any:
        """Return a job's result. A job that is no longer `wanted` at its turn fails unrun."""
        async with self._turn:
            if not wanted():
                raise RequestFailed(RequestOutcome.ABANDONED, ABANDONED)
            await self._revive()
            return (await self.exchange(job)).result()

    async def tend(self) -> None:
        """Replace a process that has ended or is stuck, even while no request comes."""
        while True:
            await asyncio.sleep(_RETRY_SECONDS if self.supervisor.problem else TICK)
            async with self._turn:
                await self._revive()
                await self.idle()
                if time.monotonic() > self._asked + _HEARTBEAT_SECONDS:
                    await self.exchange(StageCall(Stages.nothing))

    async def restart(self, settings: PluginSettings) -> None:
        """Replace the plugin's process with one that has these settings."""
        async with self._turn:
            await asyncio.to_thread(self.supervisor.retire, settings)
            await self._revive()

    async def finish(self) -> None:
        """Let the jobs that are waiting run, briefly, and start no other."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._turn.acquire(), _FINISH_SECONDS)

    def close(self) -> None:
        """Kill the plugin if it is still at work."""
        self.supervisor.interrupt()

    async def exchange(self, job: StageCall) -> Reply:
        """Send a job and return its reply. The caller must have the turn."""
        self._asked = time.monotonic()
        try:
            reply = await self.supervisor.ask(job)
        except RequestFailed as failure:
            return Reply(failure=failure)
        self._metrics.restarts.inc(reply.replaced)
        return reply

    async def restore(self) -> None:
        """Tell a new process what the last one knew."""

    async def idle(self) -> None:
        """Use a turn that no request wants."""

    async def _revive(self) -> None:
        if self.supervisor.ended:
            self._metrics.restarts.inc()
            if await asyncio.to_thread(self.supervisor.revive):
                await self.restore()
