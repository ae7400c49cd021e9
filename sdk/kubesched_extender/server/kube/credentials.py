"""Keeps the credentials of a kubeconfig's user current, as client-go does.

Tokens and certificates in files are read again every minute. An `exec` command runs again when
what it returned expires. Both also happen at once after the API server has answered 401.
"""

import asyncio
import base64
import math
import os
import ssl
import tempfile
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from kubesched_extender.server.kube.kubeconfig import ApiServer, Context, Exec, User

REREAD_SECONDS = 60.0
_EXEC_SECONDS = 60
_EXEC_EXTENSION = "client.authentication.k8s.io/exec"
_LONGEST_MESSAGE = 1000


class CredentialError(Exception):
    """The message starts with the kubeconfig's field that is at fault."""


class Credential(NamedTuple):
    headers: list[tuple[str, str]]
    tls: ssl.SSLContext
    expires: float
    """By `time.time`."""


class _Status(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _Output(msgspec.Struct):
    status: _Status


class Credentials:
    """Reads the context's files at once, and raises CredentialError if one is of no use."""

    def __init__(self, context: Context) -> None:
        self._cluster, self._user = context
        self._pems: tuple[bytes, bytes, bytes] | None = None
        self._renewing = asyncio.Lock()
        self._current = self._from_files()
        # A token, a password or a certificate takes the place of the command.
        user = self._user
        static = _authorization(user) or user.client_certificate or user.client_certificate_data
        self._exec = None if static else user.exec
        if self._exec:
            self.expire(self._current)

    async def get(self) -> Credential:
        """Return what to sign the next request with, or raise CredentialError."""
        if time.time() >= self._current.expires:
            async with self._renewing:
                if time.time() >= self._current.expires:
                    await self._renew()
        return self._current

    def expire(self, refused: Credential) -> None:
        """Have the next request renew this credential, unless that has already happened."""
        if refused is self._current:
            self._current = refused._replace(expires=0)

    async def _renew(self) -> None:
        if self._exec:
            status = await _run(self._exec, self._cluster)
            ends = status.expiration_timestamp
            self._current = self._made(
                status.token and f"Bearer {status.token}",
                status.client_certificate_data.encode(),
                status.client_key_data.encode(),
                ends.timestamp() if ends else math.inf,
            )
        else:
            # A file may be caught half written. The old credential then serves a little longer.
            self._current = self._current._replace(expires=time.time() + 1)
            with suppress(CredentialError):
                self._current = self._from_files()

    def _from_files(self) -> Credential:
        user = self._user
        return self._made(
            _authorization(user),
            user.client_certificate_data or _read("client-certificate", user.client_certificate),
            user.client_key_data or _read("client-key", user.client_key),
            time.time() + REREAD_SECONDS,
        )

    def _made(self, authorization: str, certificate: bytes, key: bytes, until: float) -> Credential:
        cluster = self._cluster
        authority = cluster.certificate_authority_data or _read(
            "certificate-authority", cluster.certificate_authority
        )
        # Connections are pooled by their TLS context, so a new one is made only when it differs.
        if (pems := (authority, certificate, key)) != self._pems:
            self._tls = _tls(*pems, verify=not cluster.insecure_skip_tls_verify)
            self._pems = pems
        headers = [("Authorization", authorization), *_impersonation(self._user)]
        if not all(value.isprintable() for _, value in headers):
            raise CredentialError("token or as: holds a line break or a control character")
        return Credential([header for header in headers if header[1]], self._tls, until)


def _authorization(user: User) -> str:
    try:
        token = _read("tokenFile", user.token_file).decode(errors="replace").strip()
    except CredentialError:
        if not user.token:
            raise
        token = ""
    if token := token or user.token.strip():
        return f"Bearer {token}"
    if user.username:
        return f"Basic {base64.b64encode(f'{user.username}:{user.password}'.encode()).decode()}"
    return ""


def _impersonation(user: User) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return headers


def _read(field: str, path: str) -> bytes:
    try:
        return Path(path).read_bytes() if path else b""
    except OSError as error:
        raise CredentialError(f"{field}: {path}: {error.strerror}; correct that path") from error


def _tls(authority: bytes, certificate: bytes, key: bytes, *, verify: bool) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cadata=authority.decode("ascii", "ignore") or None)
    except (ssl.SSLError, ValueError) as error:
        raise CredentialError("certificate-authority: give a certificate, as PEM") from error
    # Python 3.13 refuses the authorities of some clusters, which Go accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if certificate:
        try:
            with tempfile.TemporaryDirectory() as folder:  # ssl reads a key only from a file.
                (pair := Path(folder, "pair.pem")).write_bytes(b"\n".join((certificate, key)))
                context.load_cert_chain(pair, password="")
        except ssl.SSLError as error:
            problem = "give a certificate and its own key, as PEM and with no password"
            raise CredentialError(f"client-certificate, client-key: {problem}") from error
        except OSError as error:
            problem = f"needs a temporary file: {error}; set TMPDIR to a writable folder"
            raise CredentialError(f"client-certificate: {problem}") from error
    return context


async def _run(plugin: Exec, cluster: ApiServer) -> _Status:
    """Run a credential plugin, and return what it printed.

    https://kubernetes.io/docs/reference/access-authn-authz/authentication/#client-go-credential-plugins
    """
    spec: dict[str, object] = {"interactive": False}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    info = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    env = os.environ | {each.name: each.value for each in plugin.env}
    env["KUBERNETES_EXEC_INFO"] = msgspec.json.encode(info).decode()
    name = f"exec: {plugin.command}"
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command, *plugin.args, env=env, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
        )
    except (OSError, ValueError) as error:
        hint = plugin.install_hint or "install it, or correct exec.command"
        raise CredentialError(f"{name}: {getattr(error, 'strerror', error)}; {hint}") from error
    try:
        output, errors = await asyncio.wait_for(process.communicate(), _EXEC_SECONDS)
    except TimeoutError:
        raise CredentialError(f"{name} was still running after {_EXEC_SECONDS} s") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        said = errors.decode(errors="replace").strip()[-_LONGEST_MESSAGE:]
        raise CredentialError(f"{name} exited with status {process.returncode}: {said}")
    try:
        status = msgspec.json.decode(output, type=_Output).status
    except ValueError as error:
        raise CredentialError(f"{name} did not print an ExecCredential: {error}") from error
    if not (status.token or (status.client_certificate_data and status.client_key_data)):
        raise CredentialError(f"{name} printed neither a token nor a certificate with its key")
    return status


def _cluster_info(cluster: ApiServer) -> dict[str, object]:
    authority = cluster.certificate_authority_data or _read(
        "certificate-authority", cluster.certificate_authority
    )
    inline = msgspec.structs.replace(
        cluster, certificate_authority="", certificate_authority_data=authority, extensions=[]
    )
    config = (each.extension for each in cluster.extensions if each.name == _EXEC_EXTENSION)
    return {**msgspec.to_builtins(inline), "config": next(config, None)}
