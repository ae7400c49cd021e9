"""Listens, and stops in good order."""

import asyncio
import ipaddress
import signal
import ssl
from contextlib import suppress

from aiohttp import web

from kubesched._errors import InputError
from kubesched_extender import log, tls
from kubesched_extender.endpoints import Endpoints
from kubesched_extender.settings import PluginSettings, ServerSettings
from kubesched_extender.worker import Worker

DRAIN_SECONDS = 20
"""With the time to send the last answers, less than the 30 s that Kubernetes gives a pod."""
_SEND_SECONDS = 3


def serve(plugin: PluginSettings, settings: ServerSettings) -> None:
    """Return after SIGTERM or Ctrl-C. Call it from the main thread."""
    context = tls.server_context(settings)
    with Worker(plugin) as worker:
        if uncarried := ", ".join(worker.plugin.uncarried):
            message = (
                f"the extender protocol cannot carry these hooks, so they never run: {uncarried}"
            )
            log.write("warning", message)
        asyncio.run(_serve(worker, settings, context))


async def _serve(worker: Worker, settings: ServerSettings, context: ssl.SSLContext | None) -> None:
    stop = _stop_on_signals()
    endpoints = Endpoints(worker, settings.body_limit)
    runner = web.AppRunner(
        endpoints.application(),
        access_log=None,
        logger=log.logger,
        auto_decompress=False,
        handler_cancellation=True,
        shutdown_timeout=_SEND_SECONDS,
    )
    await runner.setup()
    try:
        site = web.TCPSite(runner, settings.host, settings.port, ssl_context=context)
        try:
            await site.start()
        except (OSError, UnicodeError) as error:
            raise InputError(
                f"cannot listen on {settings.host} port {settings.port}: "
                f"{getattr(error, 'strerror', error)}; pass another --host or --port"
            ) from error
        for host, port, *_ in runner.addresses:
            _announce(worker.plugin.name, host, port, settings)
        await stop.wait()
        await site.stop()
        log.write("info", "stopping")
        # aiohttp's own shutdown would stop reading the bodies that are still arriving.
        with suppress(TimeoutError):
            await asyncio.wait_for(endpoints.idle.wait(), DRAIN_SECONDS)
    finally:
        await runner.cleanup()
        endpoints.close()


def _announce(name: str, host: str, port: int, settings: ServerSettings) -> None:
    address = ipaddress.ip_address(host)
    if not (address.is_loopback or settings.client_ca_file):
        log.write(
            "warning", "anyone who can reach this port can run the plugin; see --client-ca-file"
        )
    scheme = "https" if settings.cert_file else "http"
    place = f"[{host}]" if address.version == 6 else host
    log.write("info", "serving", plugin=name, url=f"{scheme}://{place}:{port}")


def _stop_on_signals() -> asyncio.Event:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        try:
            loop.add_signal_handler(number, stop.set)
        except NotImplementedError:  # Windows
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    return stop
