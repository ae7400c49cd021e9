"""Keeps the plugin's process alive, and within its time.

No thread can stop a plugin that is blocked in C, and one that holds the GIL or crashes would take
the server with it. A process can be killed, and started again.
"""

import multiprocessing
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Self

from prometheus_client import Metric

from kubesched._errors import KubeschedError, PluginError
from kubesched_extender import child, log
from kubesched_extender.background import Refreshes
from kubesched_extender.cycles import over_time
from kubesched_extender.protocol import Outcome, RequestFailed
from kubesched_extender.settings import PluginSettings

GRACE = 0.5
"""Seconds past the timeout in which the child can still end the request itself."""
START_SECONDS = 300
_EXIT_PATIENCE = 2.0
_CLOSE_PATIENCE = 5.0
_SCRAPE_PATIENCE = 2.0
_SPAWN = multiprocessing.get_context("spawn")


class Worker:
    """Raises KubeschedError if the plugin does not start. One thread asks; any interrupts."""

    _process: BaseProcess
    _pipe: Connection
    _scraper: Connection

    def __init__(self, settings: PluginSettings) -> None:
        self.refreshes: Refreshes = _SPAWN.RawValue(Refreshes)
        self.problem: str | None = None
        """Why the last restart failed."""
        self._settings = settings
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

    def ask(self, job: child.Job) -> child.Reply:
        """Raise RequestFailed if the process gives no reply."""
        if self.problem:
            raise RequestFailed(Outcome.PLUGIN_ERROR, self.problem)
        with self._working():
            reply = self._exchange(job)
        if reply.spent:
            self._pipe.close()
            self._stop(_EXIT_PATIENCE)
        return reply

    def revive(self) -> bool:
        """Start the plugin again, with the code that it first had. Return whether it started."""
        log.write("warning", "starting the plugin again", plugin=self.plugin.name)
        self._pipe.close()
        self._copies.close()
        try:
            path, code = self._settings.path, self.plugin.code
            if not code.intact:
                folder = tempfile.TemporaryDirectory(prefix="kubesched-")
                path = code.write(Path(self._copies.enter_context(folder)))
            self._start(path)
            self.problem = None
        except (KubeschedError, OSError) as error:
            self.problem = f"the plugin did not start again: {error}"
            log.write("error", self.problem)
        return self.problem is None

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
        # At the end of its pipe an idle child exits in good order, with the plugin's atexit hooks.
        self._pipe.close()
        self._stop(_CLOSE_PATIENCE)
        self._copies.close()

    def _exchange(self, job: child.Job) -> child.Reply:
        pod = ""
        try:
            self._pipe.send(job)
            message: child.Begun | child.Reply = self._pipe.recv()
            if isinstance(message, child.Reply):
                return message
            pod, timeout = message
            # Some systems cannot wait for longer than a 32-bit count of milliseconds.
            if self._pipe.poll(timeout + GRACE if 0 < timeout < 2e6 else None):
                reply: child.Reply = self._pipe.recv()
                return reply
        except (EOFError, OSError):
            problem = f'plugin "{self.plugin.name}" crashed: {self._stop(_EXIT_PATIENCE)}'
            raise RequestFailed(Outcome.PLUGIN_ERROR, problem, pod) from None
        self._stop(0)
        problem = f'plugin "{self.plugin.name}" timed out, and was killed: {over_time(timeout)}'
        raise RequestFailed(Outcome.TIMEOUT, problem, pod)

    def _start(self, path: Path) -> child.Started:
        (self._pipe, theirs), (self._scraper, scraped) = _SPAWN.Pipe(), _SPAWN.Pipe()
        with theirs, scraped:
            given = theirs, scraped, self.refreshes, replace(self._settings, path=path)
            process = _SPAWN.Process(target=child.main, args=given)
            process.start()
        self._process = process
        try:
            with self._working():
                if not self._pipe.poll(START_SECONDS if self._settings.timeout else None):
                    problem = f"still starting after {START_SECONDS} s; find what it waits for"
                    raise PluginError(f"{self._settings.path}: {problem}")
                message: child.Started | KubeschedError = self._pipe.recv()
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
        self._process.join(patience)
        self._process.kill()
        self._process.join()
        code = self._process.exitcode or 0
        ending = f"was ended by signal {-code}" if code < 0 else f"exited with status {code}"
        return f"its process {ending}"
