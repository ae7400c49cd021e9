"""Starts the plugin, and then does the server's jobs one at a time."""

import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections import deque
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection

import psutil

from kubesched._internal import KubeschedError, diverted
from kubesched_extender.needs import Needs
from kubesched_extender.plugin_process import background
from kubesched_extender.plugin_process.planner.stages import PlanningStages
from kubesched_extender.plugin_process.stages import PluginStages
from kubesched_extender.settings import PluginSettings
from kubesched_extender.shared import log
from kubesched_extender.shared.channel import Channel
from kubesched_extender.shared.ipc import (
    ADDRESS_BYTES,
    Begun,
    Refreshes,
    Reply,
    StageCall,
    Started,
    unpacked,
)
from kubesched_extender.shared.pinned import Pinned
from kubesched_extender.shared.protocol import RequestFailed, RequestOutcome
from kubesched_extender.shared.stages import PlannerStages, Stages
from kubesched_host import stack
from kubesched_host.limits import Limits
from kubesched_host.records import Event
from kubesched_scheduler.cycle import CycleFailed
from kubesched_scheduler.plugins import Plugin, identify, open_guest

if sys.platform != "win32":
    import resource

_UNSENT_EVENTS = 1000
_LOADING = Stages.warm, PlannerStages.adopt, PlannerStages.load_usage
"""These go through every pod. Each call of the plugin in them still has its own time limit."""
_LOADING_SECONDS = 300


def main(
    end: socket.socket,
    scraper: Connection,
    begun: Begun,
    tally: Refreshes,
    settings: PluginSettings,
) -> None:
    parent = Channel(end)
    # These may be sent to the whole group, and the parent still has requests to finish.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    _end_with_server()
    background.log_from_threads(settings.severity)
    background.expose_metrics(scraper)
    events: deque[Event] = deque(maxlen=_UNSENT_EVENTS)
    with suppress(EOFError, ConnectionError), diverted(), ExitStack() as running:
        try:
            guest = open_guest(settings.path, Limits(settings.timeout, settings.memory))
            identity, code = identify(settings.path), Pinned.of(settings.path)
            plugin = Plugin(guest, config=settings.config, severity=settings.severity)
        except KubeschedError as error:
            parent.send(error)
            return
        running.callback(_close, plugin)
        log.relay(plugin.starts[0])
        events += plugin.starts[0].events
        running.enter_context(background.refreshing(plugin, tally))
        refreshes = guest.refresh_interval is not None
        parent.send(Started(plugin.name, identity, Needs.of(guest), refreshes, code))
        work = _Work(parent, begun, plugin, events, settings)
        stack.run(work.do_all, deep=guest.kind != "native")


class _Work:
    def __init__(
        self,
        parent: Channel,
        begun: Begun,
        plugin: Plugin,
        events: deque[Event],
        settings: PluginSettings,
    ) -> None:
        self._parent, self._begun, self._plugin, self._events = parent, begun, plugin, events
        self._stages: PluginStages
        if Needs.of(plugin.guest).plans:
            self._stages = PlanningStages(plugin, events.append, settings.planner, self._renew)
        else:
            self._stages = PluginStages(plugin, events.append, settings.planner.version)
        self._process = psutil.Process()
        self._peak: int = self._process.memory_info().rss
        self._kept = self._faults = 0

    def do_all(self) -> None:
        while True:
            self._parent.send(self._do(self._parent.receive()))

    def _do(self, job: StageCall) -> Reply:
        stages, before = self._stages, self._plugin.replaced
        for uid in job.bound:
            stages.post_bind(uid)
        stages.update(map(unpacked, job.changes), job.settled)
        try:
            self._begin(
                stages.timeout and _LOADING_SECONDS if job.method in _LOADING else stages.timeout
            )
            reply = Reply(getattr(stages, job.method.__name__)(*job.args, **job.kwargs))
        except RequestFailed as failure:
            reply = Reply(failure=failure)
        except CycleFailed as failure:
            reply = Reply(failure=RequestFailed(RequestOutcome.PLUGIN_ERROR, str(failure)))
        if job.method in _LOADING:
            self._rise()  # That memory follows the cluster's size, and is no leak.
        news = stages.news()
        while self._events:
            news.events.append(self._events.popleft())
        replaced = self._plugin.replaced - before
        if self._plugin.guest.kind == "native":
            # What source keeps in its modules outlives an instance.
            spent = bool(replaced) or self._is_full()
        else:
            # Only a new process is told of the reservations again.
            spent = bool(replaced and stages.has_reservations)
        return reply._replace(news=news, spent=spent, replaced=0 if spent else replaced)

    def _begin(self, timeout: float) -> None:
        self._rise()
        self._begun.timeout = timeout
        self._begun.at = time.monotonic()

    def _renew(self, pod: str) -> None:
        """Restart the time limit. With no pod, planning is over: its memory is not the plugin's."""
        if not pod:
            self._rise()
        self._begun.pod = pod.encode(errors="replace")[:ADDRESS_BYTES]
        self._begun.at = time.monotonic()

    def _is_full(self) -> bool:
        """Source has no memory of its own, so it is charged for each new peak in its hooks."""
        self._kept += self._rise()
        limits = self._plugin.guest.limits
        if full := self._kept > limits.memory:
            log.write("error", "the plugin is full", error=limits.over_memory)
        return full

    def _rise(self) -> int:
        if sys.platform != "win32":
            # Memory grows only by page faults, which are far cheaper to count than it is to read.
            usage = resource.getrusage(resource.RUSAGE_SELF)
            seen, self._faults = self._faults, usage.ru_minflt + usage.ru_majflt
            if seen == self._faults:
                return 0
        before, self._peak = self._peak, max(self._peak, self._process.memory_info().rss)
        return self._peak - before


def _close(plugin: Plugin) -> None:
    plugin.close()
    if plugin.closing:
        log.relay(plugin.closing)


def _end_with_server() -> None:
    """Arrange for this process to end when the server does, even if the server is killed."""
    server = multiprocessing.parent_process()
    assert server
    if sys.platform == "linux":
        import fcntl

        # The sentinel is a pipe whose other end closes with the server. The kernel then kills us,
        # even while a plugin holds the GIL. PR_SET_PDEATHSIG would follow a thread of the server.
        fcntl.fcntl(server.sentinel, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(server.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(server.sentinel, fcntl.F_SETFL, os.O_ASYNC)

    def wait() -> None:
        server.join()
        os._exit(1)

    threading.Thread(target=wait, name="kubesched-orphan", daemon=True).start()
