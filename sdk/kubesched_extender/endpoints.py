"""The HTTP endpoints. The event loop only moves bytes, so /healthz answers while a plugin works."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus

from aiohttp import web
from prometheus_client.exposition import choose_encoder

from kubesched_build.limits import MIB
from kubesched_extender import log
from kubesched_extender.metrics import Metrics
from kubesched_extender.protocol import VERBS, Answer, Outcome, RequestFailed, Verb
from kubesched_extender.worker import Worker

MAX_IN_FLIGHT = 128
"""Each holds its body in memory. A scheduler has one at a time."""
BODY_SECONDS = 30


class Endpoints:
    def __init__(self, worker: Worker, body_limit: int) -> None:
        self.idle = asyncio.Event()
        self.idle.set()
        self._worker = worker
        self._body_limit = body_limit
        self._metrics = Metrics(worker)
        self._in_flight = 0
        self._metrics.in_flight.set_function(lambda: self._in_flight)
        # Its one thread gives the requests their turns. One whose client has left loses its turn.
        self._turns = ThreadPoolExecutor(1, "kubesched-turns")

    def application(self) -> web.Application:
        application = web.Application(client_max_size=self._body_limit + 1)
        for verb in VERBS:
            application.router.add_post(f"/{verb}", partial(self._extend, verb))
        application.router.add_get("/healthz", self._health)
        application.router.add_get("/metrics", self._expose)
        return application

    def close(self) -> None:
        """Drop the waiting requests, and kill the plugin if it is still at work."""
        self._turns.shutdown(wait=False, cancel_futures=True)
        self._worker.interrupt()
        self._turns.shutdown()

    async def _extend(self, verb: Verb, request: web.Request) -> web.Response:
        started = time.monotonic()
        self._in_flight += 1
        self.idle.clear()
        try:
            try:
                body = await self._read(request)
            except RequestFailed as failure:
                answer = Answer.failure(failure.outcome, str(failure))
                self._record(verb, answer, started)
            else:
                turn = self._turns.submit(self._ask, verb, body, started)
                # If this request costs the plugin its process, start another at once.
                self._turns.submit(self._worker.revive)
                answer = await asyncio.wrap_future(turn)
        finally:
            self._in_flight -= 1
            if not self._in_flight:
                self.idle.set()
        status = answer.status(verb)
        return web.Response(body=answer.body, status=status, content_type="application/json")

    async def _read(self, request: web.Request) -> bytes:
        if self._in_flight > MAX_IN_FLIGHT:
            problem = f"{MAX_IN_FLIGHT} requests are already waiting for the plugin; try again"
            raise RequestFailed(Outcome.OVERLOADED, problem)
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
            raise RequestFailed(Outcome.MALFORMED, problem) from None
        except web.RequestPayloadError as error:
            raise RequestFailed(Outcome.MALFORMED, f"the body cannot be read: {error}") from error
        raise RequestFailed(
            Outcome.TOO_LARGE,
            f"the body is larger than the limit of {self._body_limit / MIB:g} MiB; raise "
            "--body-limit, or lower the scheduler's percentageOfNodesToScore",
        )

    def _ask(self, verb: Verb, body: bytes, started: float) -> Answer:
        # Recorded here, so that a failure counts even if the scheduler has stopped waiting.
        answer = self._worker.ask(verb, body)
        self._record(verb, answer, started)
        return answer

    def _record(self, verb: Verb, answer: Answer, started: float) -> None:
        self._metrics.observe(verb, answer, time.monotonic() - started)
        if answer.problem:
            about = {"verb": verb, "pod": answer.pod, "outcome": answer.outcome}
            log.write("error", "request failed", **about, error=answer.problem)

    async def _health(self, request: web.Request) -> web.Response:
        if problem := self._worker.problem:
            return web.Response(text=f"{problem}\n", status=HTTPStatus.SERVICE_UNAVAILABLE)
        return web.Response(text="ok\n")

    async def _expose(self, request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        body = encode(self._metrics.registry)
        return web.Response(body=body, headers={"Content-Type": content_type})
