"""What goes on in the plugin's process beside the requests: `refresh`, its metrics, its threads."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from types import FrameType
from typing import cast

import prometheus_client

from kubesched._internal import Host
from kubesched._internal import log as plugin_log
from kubesched_extender.shared import log
from kubesched_extender.shared.ipc import Refreshes
from kubesched_host.host import log_pairs
from kubesched_host.records import LogLine
from kubesched_scheduler.plugins import Call, Plugin

_LAST_REFRESH_PATIENCE = 1.0


@contextmanager
def refreshing(plugin: Plugin, tally: Refreshes) -> Iterator[None]:
    """Refresh on a thread until the block ends. The plugin's start has done so once."""
    interval, stop = plugin.guest.refresh_interval, threading.Event()
    if interval is None:
        yield
        return

    def count(call: Call) -> None:
        log.relay(call)
        if call.unheard_failure:
            tally.failures += 1
        else:
            tally.successes += 1
            tally.last_success = time.time()

    def repeat() -> None:
        while not stop.wait(min(interval, threading.TIMEOUT_MAX)):
            count(plugin.refresh())

    count(plugin.starts[-1])
    thread = threading.Thread(target=repeat, name="kubesched-refresh", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(_LAST_REFRESH_PATIENCE)


def expose_metrics(server: Connection) -> None:
    """Answer each number from the server with it, and the metrics that the plugin registered."""
    registry = prometheus_client.REGISTRY
    for collector in ("PROCESS_COLLECTOR", "PLATFORM_COLLECTOR", "GC_COLLECTOR"):
        with suppress(KeyError):
            registry.unregister(getattr(prometheus_client, collector))

    def answer() -> None:
        with suppress(EOFError, OSError):
            while True:
                number = server.recv()
                try:
                    server.send((number, list(registry.collect())))
                except Exception as error:
                    log.warn_once(f"the plugin's metrics cannot be collected: {error!r}")
                    server.send((number, []))

    threading.Thread(target=answer, name="kubesched-metrics", daemon=True).start()


class _DirectHost:
    """The part of a host that a log needs. It writes each line at once."""

    def __init__(self, severity: int) -> None:
        self._severity = severity

    def severity(self) -> int:
        return self._severity

    def log(self, severity: int, message: str) -> None:
        self.logs(severity, message, "")

    def logs(self, severity: int, message: str, pairs: str) -> None:
        log.relay_line(LogLine(severity, message, tuple(log_pairs(pairs))))


def log_from_threads(severity: int) -> None:
    """Give every thread that starts from now on the log that a hook has."""
    host = cast(Host, _DirectHost(severity))

    def adopt(frame: FrameType, event: str, arg: object) -> None:
        if event == "call":  # By then the thread is in its own context.
            sys.setprofile(None)
            plugin_log.current.set(plugin_log.Log(host))

    threading.setprofile(adopt)
