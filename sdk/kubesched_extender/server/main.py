"""Listens, and stops in good order."""

import asyncio
import ipaddress
import signal
import socket
import ssl
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, ExitStack, suppress
from functools import partial

from aiohttp import web

from kubesched._internal import InputError
from kubesched_extender.server import tls
from kubesched_extender.server.http import Endpoints
from kubesched_extender.server.kube.client import Api
from kubesched_extender.server.leadership import Leadership
from kubesched_extender.server.metrics import Metrics
from kubesched_extender.server.supervisor import Supervisor
from kubesched_extender.server.sync import Sync
from kubesched_extender.server.verbs import Verbs
from kubesched_extender.server.versions import ClusterVersion
from kubesched_extender.settings import ClusterSettings, PluginFor, ServerSettings
from kubesched_extender.shared import log
from kubesched_scheduler.stock import Version

DRAIN_SECONDS = 20
"""With the time to send the last answers, less than the 30 s that Kubernetes gives a pod."""
_SEND_SECONDS = 3
_BACKLOG = 1024
"""A gang's binds each have a connection."""


def main(
    run_plugin: Callable[..., None],
    plugin: PluginFor,
    settings: ServerSettings,
    cluster: ClusterSettings,
) -> None:
    context = tls.server_context(settings)
    api = Api(cluster)
    version = ClusterVersion(api)
    with asyncio.Runner() as loop, ExitStack() as stack:
        stack.callback(lambda: loop.run(api.close()))
        loop.run(version.start())
        supervisor = stack.enter_context(Supervisor(run_plugin, plugin(version.rules)))
        if uncarried := ", ".join(supervisor.plugin.needs.uncarried):
            problem = "the extender protocol cannot carry these hooks, so they never run"
            log.write("warning", f"{problem}: {uncarried}")
        metrics = Metrics(supervisor)
        name, plans = supervisor.plugin.name, supervisor.plugin.needs.plans
        leadership = Leadership(api, cluster, name, plans=plans)
        service = Verbs(Sync(supervisor, metrics, api, leadership, version), api, cluster)
        if "bind" in service.verbs and not (settings.client_ca_file or _is_local(settings.host)):
            raise InputError(
                f"--host {settings.host}: this plugin binds pods, so anyone who reached the port"
                " could bind them with the server's credentials; stay on loopback, or pass"
                " --client-ca-file. For probes and metrics, pass --probe-host and --probe-port"
            )
        endpoints = Endpoints(service, metrics, settings)

        async def apply(new: Version) -> None:
            if supervisor.plugin.needs.rejects:  # No other plugin meets the stock rules.
                await service.jobs.restart(plugin(new))

        loop.run(_serve(service, endpoints, settings, context, partial(version.follow, apply)))


async def _serve(
    service: Verbs,
    endpoints: Endpoints,
    settings: ServerSettings,
    context: ssl.SSLContext | None,
    follow_version: Callable[[], Coroutine[None, None, None]],
) -> None:
    stop = _stop_on_signals()
    async with AsyncExitStack() as stack:
        stack.callback(service.jobs.close)
        if settings.probe_port is not None:
            place = settings.probe_host, settings.probe_port
            _, runner = await _listen(stack, endpoints.probes(), *place, None, "--probe-")
            for host, port, *_ in runner.addresses:
                log.write("info", "serving probes and metrics", host=host, port=port)
        place = settings.host, settings.port
        site, runner = await _listen(stack, endpoints.application(), *place, context, "--")
        service.jobs.leadership.listen_on(runner.addresses[0][1])
        for host, port, *_ in runner.addresses:
            _announce(service.jobs.supervisor.plugin.name, host, port, settings)
        work = *service.tasks(), endpoints.tasks.run(), follow_version(), _wait(stop)
        tasks = [asyncio.create_task(each) for each in work]
        for task in tasks:
            stack.callback(task.cancel)
        # Only a signal ends one. A server must not go on after a bug has ended part of its work.
        for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
            task.result()
        await site.stop()
        log.write("info", "stopping")
        service.stop()
        # aiohttp's own shutdown would stop reading the bodies that are still arriving.
        with suppress(TimeoutError):
            await asyncio.wait_for(endpoints.idle.wait(), DRAIN_SECONDS)
        await service.jobs.finish()
        with suppress(TimeoutError):
            await asyncio.wait_for(service.jobs.leadership.stop(), _SEND_SECONDS)


async def _wait(event: asyncio.Event) -> None:
    await event.wait()


async def _listen(
    stack: AsyncExitStack,
    application: web.Application,
    host: str,
    port: int,
    context: ssl.SSLContext | None,
    flag: str,
) -> tuple[web.TCPSite, web.AppRunner]:
    runner = web.AppRunner(
        application,
        access_log=None,
        logger=log.logger,
        auto_decompress=False,
        handler_cancellation=True,
        shutdown_timeout=_SEND_SECONDS,
    )
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    site = web.TCPSite(runner, host, port, ssl_context=context, backlog=_BACKLOG)
    try:
        await site.start()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"cannot listen on {host} port {port}: "
            f"{getattr(error, 'strerror', error)}; pass another {flag}host or {flag}port"
        ) from error
    return site, runner


def _is_local(host: str) -> bool:
    with suppress(OSError, UnicodeError):
        found = socket.getaddrinfo(host, None)
        return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)
    return False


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
