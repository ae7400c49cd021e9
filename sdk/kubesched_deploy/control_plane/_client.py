"""JSON over HTTPS to a server of the control plane."""

import json
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from http.client import HTTPException, HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from kubesched._internal import KubeschedError
from kubesched_deploy.control_plane._process import LOOPBACK, PATIENCE

_IDLE = 30
"""Seconds for which an unused connection is trusted. The servers close one after 90."""


class ApiError(KubeschedError):
    """`code` is the HTTP status, or 0 if there was no answer."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Resource(NamedTuple):
    prefix: str
    plural: str
    namespaced: bool
    has_status: bool

    def path(self, namespace: str | None = None, name: str = "") -> str:
        scope = f"/namespaces/{quote(namespace or 'default', safe='')}" if self.namespaced else ""
        return f"{self.prefix}{scope}/{self.plural}/{quote(name, safe='')}".removesuffix("/")


class Client:
    """Keeps a connection for each thread that uses it."""

    def __init__(self, port: int, certificate: Path, token: str) -> None:
        self.port, self.certificate, self.token = port, certificate, token
        self._connections: dict[int, HTTPSConnection] = {}
        self._last_use: dict[int, float] = {}
        self._resources: dict[tuple[str, str], Resource] = {}

    def request(self, method: str, path: str, body: object = None) -> Any:
        """A PATCH is a JSON merge patch."""
        return json.loads(self.send(method, path, None if body is None else json.dumps(body)))

    def send(self, method: str, path: str, body: str | None = None) -> bytes:
        thread = threading.get_ident()
        try:
            if thread not in self._connections:
                self._connections[thread] = self._connect()
            elif time.monotonic() - self._last_use[thread] > _IDLE:
                self._connections[thread].close()  # The next request opens it again.
            self._last_use[thread] = time.monotonic()
            return self._answer(self._connections[thread], method, path, body).read()
        except (OSError, HTTPException) as error:
            if broken := self._connections.pop(thread, None):
                broken.close()
            raise ApiError(0, f"{method} {path}: no answer: {error}") from error

    def answers(self, path: str) -> bool:
        with suppress(ApiError):
            self.send("GET", path)
            return True
        return False

    def watch(self, path: str) -> Iterator[dict[str, Any]]:
        """Yield the events of a watch until the server ends it, or ends."""
        with closing(self._connect(timeout=None)) as connection, suppress(OSError, HTTPException):
            lines = self._answer(connection, "GET", path, None)
            yield from (json.loads(line) for line in lines if line.endswith(b"\n"))

    def resource(self, api_version: str, kind: str) -> Resource | None:
        """Return where the server keeps a kind, if it serves it."""
        prefix = "/api/v1" if api_version == "v1" else f"/apis/{quote(api_version)}"
        if (api_version, kind) not in self._resources and self.answers(prefix):
            found = {
                each["name"]: each for each in self.request("GET", prefix).get("resources", ())
            }
            for name, each in found.items():
                if "/" not in name:
                    resource = Resource(prefix, name, each["namespaced"], f"{name}/status" in found)
                    self._resources[api_version, each["kind"]] = resource
        return self._resources.get((api_version, kind))

    def forget_resources(self) -> None:
        """Have `resource` ask the server again, after a kind has been removed."""
        self._resources.clear()

    def create(self, manifest: Mapping[str, Any]) -> dict[str, Any]:
        api_version, kind = manifest["apiVersion"], manifest["kind"]
        if (resource := self.resource(api_version, kind)) is None:
            raise ApiError(404, f"this API server has no {kind} in {api_version}")
        path = resource.path(manifest["metadata"].get("namespace"))
        created: dict[str, Any] = self.request("POST", path, manifest)
        return created

    def disconnect(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    def _connect(self, timeout: float | None = PATIENCE) -> HTTPSConnection:
        context = ssl.create_default_context(cafile=self.certificate)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # The server signs its own certificate.
        return HTTPSConnection(LOOPBACK, self.port, context=context, timeout=timeout)

    def _answer(
        self, connection: HTTPSConnection, method: str, path: str, body: str | None
    ) -> HTTPResponse:
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": media}
        connection.request(method, path, body and body.encode(), headers)
        response = connection.getresponse()
        if response.status >= 300:
            message = response.read().decode(errors="replace")
            with suppress(ValueError, LookupError):
                message = json.loads(message)["message"]
            raise ApiError(response.status, message)
        return response
