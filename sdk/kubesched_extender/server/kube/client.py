"""Requests to the API server, which are tried again by client-go's rules.

- After a 429, or a 5xx with `Retry-After`, a request waits as long as it was told to.
- A GET whose connection broke is sent again after a second. A write is not, since it may have
  taken effect: `ApiError.definite` tells the caller.
- After a 401 the credentials are renewed, and the request is sent once more.
- A 409 goes to the caller. It means that a precondition failed, which trying again cannot mend.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from functools import cached_property
from http import HTTPStatus
from itertools import count
from typing import Any

import aiohttp
import msgspec
import yaml
from yarl import URL

from kubesched._internal import InputError
from kubesched_extender.needs import Rule
from kubesched_extender.server.kube import kubeconfig, wire
from kubesched_extender.server.kube.credentials import CredentialError, Credentials
from kubesched_extender.settings import ClusterSettings

Query = Mapping[str, str | int]

MAX_RETRIES = 10
_PAUSE_SECONDS = 1
"""Before a retry for which the API server named no time."""
_SECONDS = 30
_AT_ONCE = 16
"""Requests in flight, not counting lists and watches."""
_BOUND = "status.nominatedNodeName: Forbidden"
_JSON = "application/json"
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
_BROKEN = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError)


class ApiError(Exception):
    """`code` is the HTTP status, or 0 if there was no answer."""

    def __init__(self, code: int, problem: str, retry_after: int | None = None) -> None:
        super().__init__(problem)
        self.code = code
        self.retry_after = retry_after
        """The seconds to wait before another try, if one is called for."""
        self.definite = 0 < code < HTTPStatus.INTERNAL_SERVER_ERROR
        """Whether every try of the request is known to have changed nothing."""

    @property
    def transient(self) -> bool:
        """Whether the same request may succeed later."""
        refused = 0 < self.code < HTTPStatus.INTERNAL_SERVER_ERROR
        return not refused or self.code in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.UNAUTHORIZED)


class Api:
    """Each call raises ApiError, and names the RBAC rule that it needs for that error's message."""

    def __init__(self, settings: ClusterSettings) -> None:
        file = settings.kubeconfig
        context = kubeconfig.read(file) if file else kubeconfig.in_cluster()
        try:
            self._credentials = Credentials(context)
        except CredentialError as error:
            raise InputError(f"{file or '--in-cluster'}: {error}") from error
        self._server = URL(context.cluster.server).with_user(None).with_query(None)
        self.address = str(self._server).rstrip("/")
        self._proxy = context.proxy
        if self._proxy and not self._proxy.startswith(("http://", "https://")):
            raise InputError("HTTPS_PROXY: kubesched cannot use a SOCKS proxy; give an HTTP proxy")
        secure = self._server.scheme == "https"
        self._server_name = (secure and context.cluster.tls_server_name) or None
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def close(self) -> None:
        await self._session.close()

    async def get(self, path: str, rule: Rule | None = None, query: Query | None = None) -> Any:
        """Return the decoded JSON at a path."""
        return msgspec.json.decode(await self.send("GET", path, rule, query=query))

    async def may(self, rule: Rule) -> bool:
        """Return whether the server's user has this right."""
        about = {"group": rule.group, "resource": rule.resource, "namespace": rule.namespace or ""}
        for verb in rule.verbs:
            review = {"spec": {"resourceAttributes": about | {"verb": verb}}}
            answer = await self.send("POST", _REVIEWS, None, review)
            if not msgspec.json.decode(answer).get("status", {}).get("allowed"):
                return False
        return True

    async def own_pod(self) -> str:
        """Return the name of the pod that the server's token is bound to, or an empty string."""
        user = msgspec.json.decode(await self.send("POST", _WHO_AM_I, None, {}))["status"]
        extra = user["userInfo"].get("extra", {})
        return "".join(extra.get("authentication.kubernetes.io/pod-name", ()))

    async def patch(self, path: str, rule: Rule, uid: str, patch: Mapping[str, Any]) -> bool:
        """Apply a strategic merge patch. Return False if the object with that UID is gone.

        A patch that nominates a node also returns False if the pod has been bound meanwhile.
        """
        metadata = {**patch.get("metadata", {}), "uid": uid}
        try:
            await self.send("PATCH", path, rule, {**patch, "metadata": metadata})
        except ApiError as error:
            # The API server refuses another object's UID as a change to an immutable field.
            replaced = error.definite and ("metadata.uid" in str(error) or "UID in" in str(error))
            bound = error.code == HTTPStatus.UNPROCESSABLE_ENTITY and _BOUND in str(error)
            if error.code == HTTPStatus.NOT_FOUND or replaced or bound:
                return False
            raise
        return True

    async def apply(self, path: str, rule: Rule, manifest: Mapping[str, Any]) -> None:
        """Create an object or set its fields, by server-side apply."""
        query = {"fieldManager": "kubesched", "force": "true"}
        headers = {"Content-Type": "application/apply-patch+yaml", "Accept": _JSON}
        data = msgspec.json.encode(manifest)
        async with self._open("PATCH", path, rule, headers, query, data) as answer:
            await answer.read()

    async def delete(self, path: str, rule: Rule, uid: str) -> bool:
        """Delete an object, with its own grace period. Return False if that UID is already gone."""
        options = {"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": uid}}
        try:
            await self.send("DELETE", path, rule, options)
        except ApiError as error:
            if error.code in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                return False
            raise
        return True

    async def send(
        self,
        method: str,
        path: str,
        rule: Rule | None,
        body: object = None,
        query: Query | None = None,
    ) -> bytes:
        """Return the body of the answer. A PATCH is a strategic merge patch."""
        media = "application/strategic-merge-patch+json" if method == "PATCH" else _JSON
        headers = {"Content-Type": media, "Accept": _JSON}
        data = None if body is None else msgspec.json.encode(body)
        async with self._open(method, path, rule, headers, query, data) as answer:
            return await answer.read()

    async def stream(
        self, path: str, rule: Rule, accept: str, query: Query, patience: float
    ) -> AsyncIterator[bytes]:
        """Yield nothing once the server has agreed, and then the body as it arrives."""
        # Compressing a list costs both sides more than it saves.
        headers = {"Accept": accept, "Accept-Encoding": "identity"}
        async with self._open("GET", path, rule, headers, query, patience=patience) as answer:
            yield b""
            async for chunk in answer.content.iter_any():
                yield chunk

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        """The connections, which can only be pooled once the event loop runs."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "kubesched"},
        )

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        rule: Rule | None,
        headers: Mapping[str, str],
        query: Query | None,
        data: bytes | None = None,
        patience: float | None = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Yield the first successful answer. Only a stream has `patience`, for each read."""
        timeout = aiohttp.ClientTimeout(sock_connect=_SECONDS, sock_read=patience or _SECONDS)
        url = URL(self.address + path, encoded=True).with_query(query)
        in_doubt = renewed = answered = False
        for retries in count():
            try:
                credential = await self._credentials.get()
                async with (
                    nullcontext() if patience else self._turns,
                    self._session.request(
                        method,
                        url,
                        headers=[*headers.items(), *credential.headers],
                        data=data,
                        timeout=timeout,
                        ssl=credential.tls,
                        server_hostname=self._server_name,
                        proxy=self._proxy,
                        allow_redirects=False,
                    ) as answer,
                ):
                    if answered := answer.status < HTTPStatus.MULTIPLE_CHOICES:
                        yield answer
                        return
                    error = await _refusal(answer, rule)
                if error.code == HTTPStatus.UNAUTHORIZED and not renewed:
                    self._credentials.expire(credential)
                    error.retry_after, renewed = 0, True
            except CredentialError as failure:
                error = ApiError(HTTPStatus.UNAUTHORIZED, str(failure))
            except (aiohttp.ClientError, OSError) as failure:
                error = ApiError(0, f"no answer from {self.address}: {_described(failure)}")
                unreached = isinstance(failure, aiohttp.ClientConnectorError)
                if method == "GET" and isinstance(failure, _BROKEN) and not (unreached or answered):
                    error.retry_after = _PAUSE_SECONDS
            in_doubt = in_doubt or not error.definite
            if error.retry_after is None or retries == MAX_RETRIES:
                error.definite = not in_doubt
                raise error
            await asyncio.sleep(error.retry_after)


async def _refusal(answer: aiohttp.ClientResponse, rule: Rule | None) -> ApiError:
    code, problem = answer.status, wire.message_of(await answer.read()) or answer.reason or ""
    # A refusal to impersonate, or one from a webhook, is not mended by the request's own rule.
    if code == HTTPStatus.FORBIDDEN and rule and re.search("cannot (?!impersonate)", problem):
        problem += f"; {remedy(rule)}"
    told = answer.headers.get("Retry-After", "")
    if code == HTTPStatus.TOO_MANY_REQUESTS:
        return ApiError(code, problem, int(told) if told.isdecimal() else _PAUSE_SECONDS)
    if code >= HTTPStatus.INTERNAL_SERVER_ERROR and told.isdecimal():
        return ApiError(code, problem, int(told))
    return ApiError(code, problem)


def _described(failure: Exception) -> str:
    if isinstance(failure, aiohttp.ClientHttpProxyError):  # Its text has the proxy's password.
        return f"the proxy answered {failure.status} {failure.message}"
    return str(failure) or repr(failure)


def remedy(rule: Rule) -> str:
    role = f"a Role in {rule.namespace}" if rule.namespace else "a ClusterRole"
    written = yaml.safe_dump(rule.manifest, default_flow_style=True, width=1000).strip()
    return f"add this rule to {role} of that user: {written}"
