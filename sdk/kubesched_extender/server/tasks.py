"""Work that goes on in the background. A bug in any of it stops the server."""

import asyncio
from collections.abc import Coroutine
from typing import TypeVar

T = TypeVar("T")


class Tasks:
    """Keeps each task until it ends. `run` raises the first exception that one of them raised.

    A task that dies leaves pods half evicted or half bound. A new server reads those back from the
    cluster, which this one would never do.
    """

    def __init__(self) -> None:
        self._running: set[asyncio.Task[object]] = set()
        self._failures: asyncio.Queue[BaseException] = asyncio.Queue()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, work: Coroutine[None, None, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._ended)
        return task

    async def run(self) -> None:
        raise await self._failures.get()

    def _ended(self, task: asyncio.Task[object]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (failure := task.exception()):
            self._failures.put_nowait(failure)
