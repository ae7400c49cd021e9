"""Reads a kubeconfig as kubectl does: which API server to reach, how, and as which user.

Each field that kubectl acts on is either honoured here or refused by its name. Only the current
context's cluster and user are checked, so a broken entry for another cluster does no harm.
"""

import ipaddress
import os
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import yaml
from msgspec import field
from yarl import URL

from kubesched._internal import InputError

T = TypeVar("T")

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_EXEC_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_ADVICE = "give a kubeconfig whose current context has a cluster and a user"


class Named(msgspec.Struct):
    """An entry of `env` or of `extensions`."""

    name: str
    value: str = ""
    extension: Any = None


class ApiServer(msgspec.Struct, rename="kebab", omit_defaults=True):
    server: str
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[Named] = []


class Exec(msgspec.Struct, rename="camel"):
    api_version: str
    command: str
    args: list[str] = []
    env: list[Named] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class User(msgspec.Struct, rename="kebab"):
    token: str = ""
    token_file: str = field(name="tokenFile", default="")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: bytes = b""
    client_key: str = ""
    client_key_data: bytes = b""
    exec: Exec | None = None
    auth_provider: Any = None
    as_user: str = field(name="as", default="")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class Context(NamedTuple):
    """A cluster and a user, in which the path of every file is absolute."""

    cluster: ApiServer
    user: User

    @property
    def proxy(self) -> str | None:
        """The URL of the proxy from `proxy-url`, or else from HTTPS_PROXY and NO_PROXY."""
        if self.cluster.proxy_url:
            return self.cluster.proxy_url
        server, proxies = URL(self.cluster.server), urllib.request.getproxies_environment()
        host = server.host or ""
        if host == "localhost" or urllib.request.proxy_bypass(f"{host}:{server.port}"):
            return None
        # Go, unlike Python, also reads ranges in NO_PROXY, and never proxies the loopback.
        for exempt in ("127.0.0.0/8", "::1", *proxies.get("no", "").split(",")):
            with suppress(ValueError):
                if ipaddress.ip_address(host) in ipaddress.ip_network(exempt.strip(), False):
                    return None
        proxy = proxies.get(server.scheme)
        return f"http://{proxy}" if proxy and "://" not in proxy else proxy


class _Entry(msgspec.Struct):
    name: str = ""
    cluster: dict[str, Any] = {}
    user: dict[str, Any] = {}
    context: dict[str, Any] = {}


class _File(msgspec.Struct, rename="kebab"):
    current_context: str = ""
    clusters: list[_Entry] = []
    users: list[_Entry] = []
    contexts: list[_Entry] = []


class _Names(msgspec.Struct):
    cluster: str
    user: str = ""


def in_cluster() -> Context:
    """Return the context of this pod's service account, or raise InputError."""
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    token = SERVICE_ACCOUNT / "token"
    if not (host and port and token.exists()):
        missing = token if host and port else "KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT"
        raise InputError(
            f"--in-cluster: {missing} is missing; outside a pod with a service account, pass"
            " --kubeconfig instead"
        )
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = ApiServer(server, certificate_authority=str(SERVICE_ACCOUNT / "ca.crt"))
    return Context(cluster, User(token_file=str(token)))


def read(given: Path) -> Context:
    """Return the current context of a file, or of a list of files written as in KUBECONFIG.

    The first file that has an entry wins. Raise InputError if the context cannot be used.
    """
    listed = [Path(each).expanduser() for each in str(given).split(os.pathsep) if each]
    paths = [given] if given.exists() else [path for path in listed if path.exists()]
    files = {path: _load(path) for path in paths or [given]}
    current = next(filter(None, (file.current_context for file in files.values())), "")
    if not current:
        raise InputError(f"{given}: current-context is not set; {_ADVICE}")
    names, *_ = _find(files, "context", current, _Names)
    cluster, folder, place = _find(files, "cluster", names.cluster, ApiServer)
    _resolve(cluster, folder, "certificate_authority")
    _refuse(place, _cluster_problems(cluster))
    user = User()
    if names.user:
        user, folder, place = _find(files, "user", names.user, User)
        _resolve(user, folder, "token_file", "client_certificate", "client_key")
        if user.exec and os.sep in os.path.normcase(user.exec.command):
            _resolve(user.exec, folder, "command")
        _refuse(place, _user_problems(user))
    if "://" not in cluster.server:
        secure = cluster.certificate_authority or cluster.certificate_authority_data
        secure = secure or user.client_certificate or user.client_certificate_data
        scheme = "https" if secure or cluster.insecure_skip_tls_verify else "http"
        cluster.server = f"{scheme}://{cluster.server}"
    return Context(cluster, user)


def _load(path: Path) -> _File:
    try:
        return msgspec.convert(_without_nulls(yaml.safe_load(path.read_bytes()) or {}), _File)
    except OSError as error:
        problem = error.strerror
    except yaml.MarkedYAMLError as error:  # Its own text quotes the line, which may be a secret.
        problem = f"line {error.problem_mark.line + 1 if error.problem_mark else 1} is not YAML"
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        problem = f"is not a kubeconfig: {error}"
    raise InputError(f"{path}: {problem}; {_ADVICE}")


def _without_nulls(value: Any) -> Any:
    """Return the value without its null fields, which Go reads as absent."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_without_nulls(each) for each in value if each is not None]
    return value


def _find(files: Mapping[Path, _File], kind: str, name: str, shape: type[T]) -> tuple[T, Path, str]:
    """Return the first entry of this name, the folder of its file, and its place for messages."""
    for path, file in files.items():
        for entry in getattr(file, f"{kind}s"):
            if entry.name == name:
                place, fields = f'{path}: {kind} "{name}"', getattr(entry, kind)
                for key in fields:
                    if str(key).endswith("-data") and isinstance(fields[key], str):
                        fields[key] = "".join(fields[key].split())  # Base64 may be wrapped.
                try:
                    return msgspec.convert(fields, shape), path.absolute().parent, place
                except msgspec.ValidationError as error:
                    raise InputError(f"{place}: {error}; correct that field") from error
    raise InputError(f'{", ".join(map(str, files))}: there is no {kind} "{name}"; {_ADVICE}')


def _resolve(entry: object, folder: Path, *fields: str) -> None:
    for name in fields:
        if path := getattr(entry, name):
            setattr(entry, name, str(folder / path))


def _refuse(place: str, problems: Iterator[str]) -> None:
    if problem := next(problems, None):
        raise InputError(f"{place}: {problem}")


def _cluster_problems(cluster: ApiServer) -> Iterator[str]:
    if not _is_http(cluster.server if "://" in cluster.server else f"https://{cluster.server}"):
        yield "server is not a URL; write it as in https://example.com:6443"
    if cluster.proxy_url and not _is_http(cluster.proxy_url):
        yield "proxy-url must start with http:// or https://; kubesched cannot use a SOCKS proxy"
    has_authority = cluster.certificate_authority or cluster.certificate_authority_data
    if cluster.insecure_skip_tls_verify and has_authority:
        yield "insecure-skip-tls-verify does not go with certificate-authority; remove one of them"


def _user_problems(user: User) -> Iterator[str]:
    if user.auth_provider is not None:
        yield "auth-provider is not supported; use exec, with a command such as kubelogin"
    if user.exec and user.exec.api_version not in _EXEC_VERSIONS:
        yield f"exec.apiVersion must be {' or '.join(_EXEC_VERSIONS)}"
    if user.exec and user.exec.interactive_mode == "Always":
        yield "exec.interactiveMode is Always, but a server has no terminal; set it to IfAvailable"
    if (user.as_uid or user.as_groups or user.as_user_extra) and not user.as_user:
        yield "as-uid, as-groups and as-user-extra go with `as`; name the user to act as"
    has_key = user.client_key or user.client_key_data
    if (user.client_certificate or user.client_certificate_data) and not has_key:
        yield "client-certificate goes with client-key or client-key-data; add the key"


def _is_http(text: str) -> bool:
    try:
        url = URL(text)
    except ValueError:
        return False
    return url.scheme in ("http", "https") and bool(url.host)
