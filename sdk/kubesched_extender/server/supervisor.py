"""Keeps the plugin's process alive, and within its time.

No thread can stop a plugin that is blocked in C, and one that holds the GIL or crashes would take
the server with it. A process can be killed, and started again.

Two limits cover a job. The process must start the job's hooks within `PICKUP_SECONDS` beyond
`--timeout`, and must then finish them within `--timeout`. The server times both, so a process that
can do nothing at all is still replaced.
"""

import asyncio
import math
import multiprocessing
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Self

from prometheus_client import Metric

from kubesched._internal import KubeschedError, PluginError
from kubesched_extender.settings import PluginSettings
from kubesched_extender.shared import ipc, log
from kubesched_extender.shared.channel import Channel
from kubesched_extender.shared.ipc import Refreshes, over_time
from kubesched_extender.shared.protocol import RequestFailed, RequestOutcome
from kubesched_extender.shared.stages import Stages

GRACE = 0.5
"""Seconds past the timeout in which the process can still end the request itself."""
PICKUP_SECONDS = 5
"""Generous, because a `refresh` that parses a large file holds the GIL, and is not stuck."""
START_SECONDS = 300
_LOOK_SECONDS = 0.1
_EXIT_PATIENCE = 2.0
_CLOSE_PATIENCE = 5.0
_SCRAPE_PATIENCE = 2.0
_SPAWN = multiprocessing.get_context("spawn")


class Supervisor:
    """Raises KubeschedError if the plugin does not start. One job runs at a time."""

    _process: BaseProcess
    _channel: Channel
    _scraper: Connection
    _looking: asyncio.TimerHandle

    def __init__(self, run_plugin: Callable[..., None], settings: PluginSettings) -> None:
        """`run_plugin` is what the plugin's process runs."""
        self.refreshes: Refreshes = _SPAWN.RawValue(Refreshes)
        self.problem: str | None = None
        """Why the last restart failed."""
        self.down = False
        """Whether the process has been stopped, and no new one has started yet."""
        self._run_plugin, self._settings = run_plugin, settings
        self._begun: ipc.Begun = _SPAWN.RawValue(ipc.Begun)
        self._lock = threading.Lock()
        self._closed = self._busy = False
        self._scraping, self._scrapes = threading.Lock(), 0
        self._copies = ExitStack()
        self.plugin = self._start(settings.path)

    @property
    def pid(self) -> int:
        return self._process.pid or 0

    @property
    def ended(self) -> bool:
        return not (self._closed or self._process.is_alive())

    async def ask(self, job: ipc.StageCall) -> ipc.Reply:
        """Raise RequestFailed if the process gives no reply."""
        if self.problem:
            raise RequestFailed(RequestOutcome.PLUGIN_ERROR, self.problem)
        with self._working():
            reply = await self._exchange(job)
        if reply.spent:
            self._channel.close()
            await asyncio.to_thread(self._stop, _EXIT_PATIENCE)
        return reply

    def revive(self) -> bool:
        """Start the plugin again, with the code that it first had. Return whether it started."""
        log.write("warning", "starting the plugin again", plugin=self.plugin.name)
        self.down = True
        self._channel.close()
        self._copies.close()
        try:
            path, code = self._settings.path, self.plugin.code
            if not code.intact:
                folder = tempfile.TemporaryDirectory(prefix="kubesched-")
                path = code.write(Path(self._copies.enter_context(folder)))
            self._start(path)
            self.problem, self.down = None, False
        except (KubeschedError, OSError) as error:
            self.problem = f"the plugin did not start again: {error}"
            log.write("error", self.problem)
        return self.problem is None

    def retire(self, settings: PluginSettings) -> None:
        """End the idle process, so that the next one starts with these settings."""
        self._settings = settings
        self._channel.close()
        self._stop(_CLOSE_PATIENCE)

    def scrape(self) -> list[Metric]:
        """Return the plugin's own metrics, or none if it cannot answer. Any thread may ask."""
        if self._scraping.acquire(timeout=_SCRAPE_PATIENCE):
            try:
                with suppress(EOFError, OSError):
                    scraper, self._scrapes = self._scraper, self._scrapes + 1
                    scraper.send(self._scrapes)
                    while scraper.poll(_SCRAPE_PATIENCE):
                        number, families = scraper.recv()
                        if number == self._scrapes:
                            return list(families)
            finally:
                self._scraping.release()
        return []

    def interrupt(self) -> None:
        """Allow no further start, and kill the process if it is at work."""
        with self._lock:
            self._closed = True
            if self._busy:
                self._process.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # At the end of its channel an idle process exits in good order, and runs atexit hooks.
        self._channel.close()
        self._stop(_CLOSE_PATIENCE)
        self._copies.close()

    async def _exchange(self, job: ipc.StageCall) -> ipc.Reply:
        begun = self._begun
        begun.at, begun.pod = 0, b""
        pickup = self._settings.timeout + PICKUP_SECONDS
        try:
            async with asyncio.timeout(None) as limit:
                self._look(limit, pickup if self._settings.timeout else math.inf)
                reply: ipc.Reply = await self._channel.ask(job)
                return reply
        except TimeoutError:
            await asyncio.to_thread(self._stop, 0)
            outcome = RequestOutcome.TIMEOUT
            problem = f"timed out, and was killed: {over_time(begun.timeout)}"
            if not begun.at or job.method is Stages.nothing:
                problem = (
                    "was stuck outside its hooks, and was killed; look in refresh and in the"
                    " plugin's threads for a long call that holds the GIL, such as a regular"
                    " expression"
                )
        except (EOFError, OSError):
            outcome = RequestOutcome.PLUGIN_ERROR
            problem = f"crashed: {await asyncio.to_thread(self._stop, _EXIT_PATIENCE)}"
        finally:
            self._looking.cancel()
        problem = f'plugin "{self.plugin.name}" {problem}'
        if job.method is Stages.nothing and not self._closed:  # No request will report it.
            log.write("error", problem)
        raise RequestFailed(outcome, problem, begun.pod.decode(errors="replace"))

    def _look(self, limit: asyncio.Timeout, pickup: float) -> None:
        """End the wait for a reply once the job has had its time, or else look again soon.

        `pickup` is what remains of the time to start the hooks. It runs down by looks and not by
        the clock, so that a pause of the whole machine does not count against the plugin.
        """
        begun = self._begun
        overdue = begun.timeout and time.monotonic() > begun.at + begun.timeout + GRACE
        if overdue if begun.at else pickup < 0:
            limit.reschedule(0)
        else:
            later = asyncio.get_running_loop().call_later
            self._looking = later(_LOOK_SECONDS, self._look, limit, pickup - _LOOK_SECONDS)

    def _start(self, path: Path) -> ipc.Started:
        (ours, theirs), (self._scraper, scraped) = socket.socketpair(), _SPAWN.Pipe()
        self._channel = Channel(ours)
        with theirs, scraped:
            given = theirs, scraped, self._begun, self.refreshes, replace(self._settings, path=path)
            process = _SPAWN.Process(target=self._run_plugin, args=given)
            process.start()
        self._process = process
        try:
            with self._working():
                patience = START_SECONDS if self._settings.timeout else None
                message: ipc.Started | KubeschedError = self._channel.receive(patience)
        except TimeoutError:
            self._stop(0)
            problem = f"still starting after {START_SECONDS} s; find what it waits for"
            raise PluginError(f"{self._settings.path}: {problem}") from None
        except (EOFError, OSError):
            ending = self._stop(_EXIT_PATIENCE)
            raise PluginError(f"{self._settings.path}: crashed as it started: {ending}") from None
        except BaseException:
            self._stop(0)
            raise
        if isinstance(message, KubeschedError):
            self._stop(_EXIT_PATIENCE)
            raise message
        return message

    @contextmanager
    def _working(self) -> Iterator[None]:
        with self._lock:
            self._busy = True
            if self._closed:
                self._process.kill()
        try:
            yield
        finally:
            self._busy = False

    def _stop(self, patience: float) -> str:
        """Make sure that the process is gone, and say how it ended."""
        self.down = True
        self._process.join(patience)
        self._process.kill()
        self._process.join()
        code = self._process.exitcode or 0
        ending = f"was ended by signal {-code}" if code < 0 else f"exited with status {code}"
        return f"its process {ending}"
