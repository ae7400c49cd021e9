"""The HTTP endpoints. The event loop only moves bytes, so /healthz answers while a plugin works."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus
from weakref import WeakKeyDictionary

from aiohttp import web
from prometheus_client.exposition import choose_encoder

from kubesched_build.limits import MIB
from kubesched_extender.server.callers import Caller, Callers
from kubesched_extender.server.metrics import Metrics, WithoutNames
from kubesched_extender.server.tasks import Tasks
from kubesched_extender.server.verbs import Verbs
from kubesched_extender.settings import ServerSettings
from kubesched_extender.shared import log
from kubesched_extender.shared.protocol import (
    ABANDONED,
    Answer,
    RequestFailed,
    RequestOutcome,
    Verb,
)

MAX_IN_FLIGHT = 128
"""Each holds its body in memory. A scheduler has one at a time, apart from its binds."""
MAX_BINDS = 10_000
BODY_SECONDS = 30
_OTHER_USER = (
    "the caller runs as another user than kubesched serve; if it is the scheduler, give the server"
    " --scheduler-user"
)


class Endpoints:
    def __init__(self, service: Verbs, metrics: Metrics, settings: ServerSettings) -> None:
        self.idle = asyncio.Event()
        self.idle.set()
        self._service, self._metrics, self._body_limit = service, metrics, settings.body_limit
        self._callers, self._public = Callers(settings.scheduler_users), settings.public_metrics
        self._known: WeakKeyDictionary[object, Caller] = WeakKeyDictionary()
        """By the task that serves a connection."""
        self._supervisor = service.jobs.supervisor
        self._in_flight = self._binds = 0
        self.tasks = Tasks()
        # Scrapes wait for a stuck plugin, which the loop's own threads must be free to kill.
        self._scrapers = ThreadPoolExecutor()
        metrics.expect(service.verbs)
        metrics.in_flight.set_function(lambda: self._in_flight)
        metrics.ready.set_function(lambda: not self._unready())

    def probes(self) -> web.Application:
        """Return the endpoints that change nothing."""
        application = web.Application(client_max_size=self._body_limit + 1)
        application.router.add_get("/healthz", partial(_probe, lambda: self._supervisor.problem))
        application.router.add_get("/readyz", partial(_probe, self._unready))
        application.router.add_get("/metrics", self._expose)
        return application

    def application(self) -> web.Application:
        application = self.probes()
        for verb in self._service.verbs:
            application.router.add_post(f"/{verb}", partial(self._extend, verb))
        return application

    async def _extend(self, verb: Verb, request: web.Request) -> web.Response:
        started = time.monotonic()
        self._in_flight += 1
        self._binds += verb == "bind"
        self.idle.clear()
        left: asyncio.Future[None] = asyncio.Future()
        try:
            body = await self._read(verb, request)
            # The work is told that its client has left, and is never cut off in the middle.
            task = self.tasks.start(self._answer(verb, body, left, started, _peer(request)))
            answer = await asyncio.shield(task)
        except RequestFailed as failure:
            answer = Answer.failure(failure.outcome, str(failure))
            self._record(verb, answer, started)
        finally:
            left.set_result(None)
            self._in_flight -= 1
            self._binds -= verb == "bind"
            if not self._in_flight:
                self.idle.set()
        status = answer.status(verb)
        return web.Response(body=answer.body, status=status, content_type="application/json")

    def _caller(self, request: web.BaseRequest) -> Caller:
        if request.transport and request.task not in self._known:
            self._known[request.task] = self._callers.identify(request.transport)
        return self._known.get(request.task, Caller.OTHER_USER)

    async def _read(self, verb: Verb, request: web.Request) -> bytes:
        if self._caller(request) is Caller.OTHER_USER:
            raise RequestFailed(RequestOutcome.FORBIDDEN, _OTHER_USER)
        count, most = self._in_flight - self._binds, MAX_IN_FLIGHT
        if verb == "bind":
            count, most = self._binds, MAX_BINDS
        if count > most:
            problem = f"{most} requests are already waiting for the plugin; try again"
            raise RequestFailed(RequestOutcome.OVERLOADED, problem)
        try:
            if (request.content_length or 0) <= self._body_limit:
                async with asyncio.timeout(BODY_SECONDS):
                    body = await request.read()
                if len(body) <= self._body_limit:
                    return body
        except web.HTTPRequestEntityTooLarge:
            pass
        except TimeoutError:
            problem = f"the body did not arrive within {BODY_SECONDS} s"
            raise RequestFailed(RequestOutcome.MALFORMED, problem) from None
        except web.RequestPayloadError as error:
            raise RequestFailed(
                RequestOutcome.MALFORMED, f"the body cannot be read: {error}"
            ) from error
        raise RequestFailed(
            RequestOutcome.TOO_LARGE,
            f"the body is larger than the limit of {self._body_limit / MIB:g} MiB; raise"
            " --body-limit",
        )

    async def _answer(
        self,
        verb: Verb,
        body: bytes,
        left: asyncio.Future[None],
        started: float,
        peer: tuple[str, int] | None,
    ) -> Answer:
        # Recorded here, so that a failure counts even if the scheduler has stopped waiting.
        answer = await self._service.answer(verb, body, left, peer)
        if left.done() and answer.outcome == RequestOutcome.OK:
            answer = answer._replace(outcome=RequestOutcome.ABANDONED, problem=ABANDONED)
        self._record(verb, answer, started)
        return answer

    def _record(self, verb: Verb, answer: Answer, started: float) -> None:
        self._metrics.observe(verb, answer, time.monotonic() - started)
        if answer.outcome == RequestOutcome.REFUSED:
            log.write("info", "refused", verb=verb, pod=answer.pod, reason=answer.problem)
        elif answer.problem:
            about = {"verb": verb, "pod": answer.pod, "outcome": answer.outcome}
            log.write("error", "request failed", **about, error=answer.problem)

    def _unready(self) -> str | None:
        restarting = "the plugin's process is being replaced" if self._supervisor.down else None
        return self._supervisor.problem or restarting or self._service.problem

    async def _expose(self, request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        loop = asyncio.get_running_loop()
        named = self._public or self._caller(request) is Caller.TRUSTED
        metrics = self._metrics if named else WithoutNames(self._metrics)
        body = await loop.run_in_executor(self._scrapers, encode, metrics)
        return web.Response(body=body, headers={"Content-Type": content_type})


def _peer(request: web.Request) -> tuple[str, int] | None:
    address = request.get_extra_info("peername")
    return (address[0], address[1]) if address else None


async def _probe(problem: Callable[[], str | None], request: web.Request) -> web.Response:
    if found := problem():
        return web.Response(text=f"{found}\n", status=HTTPStatus.SERVICE_UNAVAILABLE)
    return web.Response(text="ok\n")
