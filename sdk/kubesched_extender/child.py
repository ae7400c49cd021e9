"""The process in which the plugin runs.

It sends `Ready` or a KubeschedError. Then, for each verb and body that it receives, it sends the
pod's name when the hooks start, unless the request is refused before that, and an `Answer`.
"""

import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

from kubesched._errors import KubeschedError
from kubesched._runtime.hooks import HOOKS
from kubesched_extender import log
from kubesched_extender.cycles import Extender
from kubesched_extender.settings import PluginSettings
from kubesched_host import stack
from kubesched_host.guests import Guest
from kubesched_host.limits import Limits
from kubesched_scheduler.plugins import Plugin, open_guest


class Ready(NamedTuple):
    name: str
    uncarried: tuple[str, ...]
    """The plugin's methods that no request leads to."""


def main(parent: Connection, settings: PluginSettings) -> None:
    # These may be sent to the whole group, and the parent still has requests to finish.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, name="kubesched-orphan", daemon=True).start()
    with suppress(EOFError, ConnectionError):
        try:
            guest = open_guest(settings.path, Limits(settings.timeout, settings.memory))
            plugin = Plugin(guest, config=settings.config, severity=settings.severity)
        except KubeschedError as error:
            parent.send(error)
            return
        with plugin:
            log.relay(plugin.starts[0])
            parent.send(Ready(plugin.name, _uncarried(guest)))
            stack.run(lambda: _answer_all(parent, Extender(plugin)), deep=guest.kind != "native")


def _answer_all(parent: Connection, extender: Extender) -> None:
    while True:
        verb = parent.recv()
        parent.send(extender.answer(verb, parent.recv_bytes(), parent.send))


def _uncarried(guest: Guest) -> tuple[str, ...]:
    own = {*(guest.implemented or guest.exports)}
    left = (hook for hook in HOOKS.values() if hook.phase not in ("filter", "score"))
    return tuple(hook.method for hook in left if hook.export in own)


def _exit_with_parent() -> None:
    """End a plugin that is stuck when the parent is killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
