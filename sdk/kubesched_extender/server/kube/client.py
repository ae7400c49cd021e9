"""Requests to the API server. lightkube reads the configuration and signs them."""

import asyncio
import json
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any

import httpx2 as httpx
import msgspec
import yaml
from lightkube import ConfigError, KubeConfig
from lightkube.config.client_adapter import ConnectionParams

from kubesched._errors import InputError
from kubesched_extender.needs import Rule
from kubesched_extender.server.kube import wire
from kubesched_extender.settings import ClusterSettings

_SECONDS = 30
_AT_ONCE = 16
"""The client's pool takes quadratic time over its waiting requests, so they wait outside it."""


class ApiError(Exception):
    """`code` is the HTTP status, or 0 if there was no answer."""

    def __init__(self, code: int, problem: str) -> None:
        super().__init__(problem)
        self.code = code

    @property
    def definite(self) -> bool:
        """Whether the request is known to have changed nothing."""
        return 0 < self.code < HTTPStatus.INTERNAL_SERVER_ERROR


class Api:
    """Each request names the rule that it needs, for the message if it is forbidden."""

    def __init__(self, settings: ClusterSettings) -> None:
        origin = settings.kubeconfig or "--in-cluster"
        try:
            if settings.kubeconfig:
                config = KubeConfig.from_file(settings.kubeconfig).get()
            else:
                config = KubeConfig.from_service_account().get()
            assert config  # Without a default, it raises instead.
            options = ConnectionParams(httpx.Timeout(_SECONDS)).httpx_params(config)
            # Python 3.13 refuses the authorities of some clusters, which Go accepts.
            options["verify"].verify_flags &= ~ssl.VERIFY_X509_STRICT
            self._client = httpx.AsyncClient(**options, headers={"User-Agent": "kubesched"})
        except (ConfigError, OSError, ValueError, AssertionError, httpx.InvalidURL) as error:
            raise InputError(f"{origin}: {error}; {_advice(settings)}") from error
        except (LookupError, TypeError, AttributeError, yaml.YAMLError) as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else "cannot be read"
            raise InputError(f"{origin}: {problem}; {_advice(settings)}") from error
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def close(self) -> None:
        await self._client.aclose()

    async def get(self, path: str, rule: Rule | None = None) -> Any:
        return msgspec.json.decode(await self.send("GET", path, rule))

    async def send(self, method: str, path: str, rule: Rule | None, body: object = None) -> bytes:
        """A PATCH is a strategic merge patch."""
        media = "strategic-merge-patch+json" if method == "PATCH" else "json"
        headers = {"Content-Type": f"application/{media}"}
        content = None if body is None else json.dumps(body)
        async with self._turns, self._open(method, path, rule, headers, content=content) as answer:
            return await answer.aread()

    async def stream(
        self, path: str, rule: Rule, accept: str, query: Mapping[str, str | int], patience: float
    ) -> AsyncIterator[bytes]:
        """Yield nothing once the server has agreed, and then the body as it arrives."""
        # Compressing a list costs both sides more than it saves.
        headers = {"Accept": accept, "Accept-Encoding": "identity"}
        timeout = httpx.Timeout(_SECONDS, read=patience)
        async with self._open("GET", path, rule, headers, params=query, timeout=timeout) as answer:
            yield b""
            async for chunk in answer.aiter_bytes():
                yield chunk

    @asynccontextmanager
    async def _open(
        self, method: str, path: str, rule: Rule | None, headers: dict[str, str], **options: Any
    ) -> AsyncIterator[httpx.Response]:
        try:
            async with self._client.stream(method, path, headers=headers, **options) as answer:
                if not answer.is_success:
                    problem = wire.message_of(await answer.aread()) or answer.reason_phrase
                    if answer.status_code == HTTPStatus.FORBIDDEN and rule and "cannot" in problem:
                        problem += f"; {_remedy(rule)}"
                    raise ApiError(answer.status_code, problem)
                yield answer
        except (httpx.HTTPError, OSError, ConfigError, ValueError, KeyError) as error:
            # The last three are from a token's file, or a command that should print one.
            problem = f"no answer from {self._client.base_url}: {str(error) or repr(error)}"
            raise ApiError(0, problem) from error


def _advice(settings: ClusterSettings) -> str:
    if settings.kubeconfig:
        return "give a kubeconfig whose current context has a cluster and a user"
    return "outside a pod with a service account, pass --kubeconfig instead"


def _remedy(rule: Rule) -> str:
    role = f"a Role in {rule.namespace}" if rule.namespace else "a ClusterRole"
    written = yaml.safe_dump(rule.manifest, default_flow_style=True, width=1000).strip()
    return f"add this rule to {role} of that user: {written}"
