"""Keeps the plugin's process alive, and within its time.

No thread can stop a plugin that is blocked in C, and one that holds the GIL or crashes would take
the server with it. A process can be killed, and started again.
"""

import multiprocessing
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Self

from kubesched._errors import KubeschedError, PluginError
from kubesched_extender import child, log
from kubesched_extender.cycles import over_time
from kubesched_extender.protocol import Answer, Outcome, Verb
from kubesched_extender.settings import PluginSettings

GRACE = 0.5
"""Seconds past the timeout in which the child can still end the request itself."""
START_SECONDS = 300
_EXIT_PATIENCE = 2.0


class Worker:
    """Raises KubeschedError if the plugin does not start. One thread asks; any interrupts."""

    _process: BaseProcess
    _pipe: Connection

    def __init__(self, settings: PluginSettings) -> None:
        self.on_restart: Callable[[], None] = lambda: None
        self.problem: str | None = None
        """Why the last restart failed."""
        self._settings = settings
        self._lock = threading.Lock()
        self._closed = self._busy = False
        self.plugin = self._start()

    @property
    def pid(self) -> int:
        return self._process.pid or 0

    def ask(self, verb: Verb, body: bytes) -> Answer:
        self.revive()
        if self.problem:
            return Answer.failure(Outcome.PLUGIN_ERROR, self.problem)
        with self._working():
            return self._exchange(verb, body)

    def revive(self) -> None:
        """Start the plugin again if its process has ended."""
        if self._closed or self._process.is_alive():
            return
        self.on_restart()
        log.write("warning", "starting the plugin again", plugin=self.plugin.name)
        self._pipe.close()
        try:
            self.plugin, self.problem = self._start(), None
        except (KubeschedError, OSError) as error:
            self.problem = f"the plugin did not start again: {error}"
            log.write("error", self.problem)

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
        self._stop(_EXIT_PATIENCE)

    def _exchange(self, verb: Verb, body: bytes) -> Answer:
        pod, timeout = "", self._settings.timeout
        try:
            self._pipe.send(verb)
            self._pipe.send_bytes(body)
            message: str | Answer = self._pipe.recv()
            if isinstance(message, Answer):
                return message
            pod = message
            # Some systems cannot wait for longer than a 32-bit count of milliseconds.
            if self._pipe.poll(timeout + GRACE if 0 < timeout < 2e6 else None):
                answer: Answer = self._pipe.recv()
                return answer
        except (EOFError, OSError):
            problem = f'plugin "{self.plugin.name}" crashed: {self._stop(_EXIT_PATIENCE)}'
            return Answer.failure(Outcome.PLUGIN_ERROR, problem, pod)
        self._stop(0)
        problem = f'plugin "{self.plugin.name}" timed out, and was killed: {over_time(timeout)}'
        return Answer.failure(Outcome.TIMEOUT, problem, pod)

    def _start(self) -> child.Ready:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        with theirs:
            process = context.Process(target=child.main, args=(theirs, self._settings))
            process.start()
        self._process = process
        try:
            with self._working():
                if not self._pipe.poll(START_SECONDS if self._settings.timeout else None):
                    problem = f"still starting after {START_SECONDS} s; find what it waits for"
                    raise PluginError(f"{self._settings.path}: {problem}")
                message: child.Ready | KubeschedError = self._pipe.recv()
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
