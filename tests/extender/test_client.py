"""The client of the API server: the kubeconfigs that it reads, and when it tries again."""

import asyncio
import base64
import json
import os
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from kubesched._errors import InputError
from kubesched_extender.needs import BIND
from kubesched_extender.server.kube import client, credentials, kubeconfig
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.settings import ClusterSettings
from support.cluster import LOOPBACK
from support.extender import new_authority
from support.proxy import Proxy

V1 = "client.authentication.k8s.io/v1"
HELPER = """
import json, os, pathlib, sys
folder = pathlib.Path(__file__).parent
with (folder / "runs").open("a") as runs:
    print(os.environ["KUBERNETES_EXEC_INFO"], file=runs)
if "FAIL" in os.environ:
    sys.exit(os.environ["FAIL"])
print(json.dumps({"kind": "ExecCredential", "status": json.loads(sys.argv[1])}))
"""


class Echo(BaseHTTPRequestHandler):
    """Records each request, and gives the scripted answers first."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        names = (self.connection.getpeercert() or {}).get("subjectAltName", ())
        seen = {"headers": self.headers, "body": body, "names": [name for _, name in names]}
        self.server.seen.append(SimpleNamespace(path=self.path, **seen))
        status, retry_after, *said = (
            self.server.script.pop(0) if self.server.script else (200, None)
        )
        if status:
            self.send_response(status)
            if retry_after is not None:
                self.send_header("Retry-After", retry_after)
            self.end_headers()
            self.wfile.write(json.dumps({"message": "".join(said)}).encode())

    do_POST = do_PATCH = do_DELETE = do_GET


@pytest.fixture(scope="module")
def running():
    authority = new_authority()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("api.example").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_OPTIONAL
    with ThreadingHTTPServer((LOOPBACK, 0), Echo) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.authority = authority
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


class Rig:
    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.seen, self.script = server.seen, server.script = [], []
        server.authority.cert_pem.write_to_path(folder / "ca.crt")
        (folder / "helper.py").write_text(f"#!{sys.executable}{HELPER}")
        (folder / "helper.py").chmod(0o700)

    def config(self, user=None, **cluster):
        known = {
            "server": f"https://{LOOPBACK}:{self.server.server_port}",
            "certificate-authority": "ca.crt",
            "tls-server-name": "api.example",
        }
        cluster = known | {key.replace("_", "-"): value for key, value in cluster.items()}
        return {
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "unrelated", "user": None}, {"name": "u", "user": user}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }

    def write(self, config, name="config"):
        (self.folder / name).write_text(json.dumps(config))
        return self.folder / name

    def api(self, user=None, **cluster):
        return Api(ClusterSettings(self.write(self.config(user, **cluster))))

    def sent(self, user=None, **cluster):
        """Return the request that a GET under this kubeconfig sends."""
        use(self.api(user, **cluster), get)
        return self.seen[-1]

    def helper(self, status, **fields):
        arguments = [str(self.folder / "helper.py"), json.dumps(status)]
        return {"exec": {"apiVersion": V1, "command": sys.executable, "args": arguments} | fields}

    def runs(self):
        return [*map(json.loads, (self.folder / "runs").read_text().splitlines())]

    def tokens(self):
        return [each.headers["Authorization"].removeprefix("Bearer ") for each in self.seen]


@pytest.fixture
def rig(running, tmp_path):
    return Rig(running, tmp_path)


@pytest.fixture
def pauses(monkeypatch):
    """The seconds of each pause of the client, none of which is really taken."""
    taken = []

    async def sleep(seconds):
        taken.append(seconds)

    fake = SimpleNamespace(sleep=sleep, Semaphore=asyncio.Semaphore)
    monkeypatch.setattr(client, "asyncio", fake)
    return taken


def use(api, *calls):
    async def run():
        try:
            return [await call(api) for call in calls][-1]
        finally:
            await api.close()

    return asyncio.run(run())


def get(api):
    return api.get("/version")


def post(api):
    return api.send("POST", "/binding", BIND, {})


def failure(api, call=get):
    with pytest.raises(ApiError) as raised:
        use(api, call)
    return raised.value


# Kubeconfigs


@pytest.mark.parametrize("version", [V1, f"{V1}beta1"])
def test_exec_beside_an_empty_token_is_told_of_the_cluster(rig, version):
    user = rig.helper({"token": "t"}, apiVersion=version, provideClusterInfo=True) | {"token": ""}
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    use(rig.api(user, extensions=[extension]), get, get)
    assert rig.tokens() == ["t", "t"]
    (info,) = rig.runs()
    assert (info["apiVersion"], info["spec"]["interactive"]) == (version, False)
    assert info["spec"]["cluster"] == {
        "server": f"https://{LOOPBACK}:{rig.server.server_port}",
        "tls-server-name": "api.example",
        "certificate-authority-data": base64.b64encode(
            rig.server.authority.cert_pem.bytes()
        ).decode(),
        "config": {"audience": "a"},
    }


def test_exec_runs_again_after_its_expiry_and_after_a_401(rig):
    use(
        rig.api(rig.helper({"token": "t", "expirationTimestamp": "2001-01-01T00:00:00Z"})), get, get
    )
    assert len(rig.runs()) == 2
    rig.script += [(401, None)] * 2
    assert failure(rig.api(rig.helper({"token": "t"}))).code == 401
    assert len(rig.runs()) == 4


def test_a_token_takes_the_place_of_exec(rig):
    rig.sent(rig.helper({"token": "unused"}) | {"token": "static"})
    assert (rig.tokens(), (rig.folder / "runs").exists()) == (["static"], False)


@pytest.mark.parametrize("source", ["exec", "data", "files"])
def test_client_certificates(rig, source):
    issued = rig.server.authority.issue_cert("alice")
    certificate, key = issued.cert_chain_pems[0].bytes(), issued.private_key_pem.bytes()
    (rig.folder / "crt").write_bytes(certificate)
    (rig.folder / "key").write_bytes(key)
    users = {
        "exec": rig.helper(
            {"clientCertificateData": certificate.decode(), "clientKeyData": key.decode()}
        ),
        "data": {
            "client-certificate-data": base64.encodebytes(certificate).decode(),
            "client-key-data": base64.b64encode(key).decode(),
        },
        "files": {"client-certificate": "crt", "client-key": "key"},
    }
    sent = rig.sent(users[source])
    assert (sent.names, sent.headers["Authorization"]) == (["alice"], None)


@pytest.mark.skipif(os.name == "nt", reason="needs a script that runs by its #! line")
def test_a_relative_command_is_beside_the_kubeconfig(rig):
    rig.sent(rig.helper({}, command="./helper.py", args=['{"token": "near"}']))
    assert rig.tokens() == ["near"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"env": [{"name": "FAIL", "value": "log in first"}]}, "status 1: log in first"),
        ({"command": "./absent", "installHint": "get it from IT"}, "; get it from IT"),
        ({"args": ["-c", "print('hello')"]}, "did not print an ExecCredential"),
        ({}, "neither a token nor a certificate"),
    ],
)
def test_a_failing_exec_says_why(rig, fields, words):
    assert words in str(failure(rig.api(rig.helper({}, **fields))))


def test_a_relative_token_file_is_read_again_before_any_401(rig, monkeypatch):
    def write(token):
        return lambda _: asyncio.to_thread((rig.folder / "token").write_text, token)

    (rig.folder / "token").write_text("old\n")
    monkeypatch.setattr(credentials, "REREAD_SECONDS", 0)
    use(rig.api({"tokenFile": "token"}), get, write("new"), get)
    assert rig.tokens() == ["old", "new"]


def test_in_cluster_uses_the_service_account_and_checks_the_servers_address(rig, monkeypatch):
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", rig.folder)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", LOOPBACK)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(rig.server.server_port))
    with pytest.raises(InputError, match="token is missing; outside a pod"):
        Api(ClusterSettings())
    (rig.folder / "token").write_text("mounted")
    assert "IP address mismatch" in str(failure(Api(ClusterSettings())))
    assert kubeconfig.in_cluster().user.token_file == str(rig.folder / "token")


def test_impersonation_and_a_password(rig):
    acting = {"as": "bob", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x/y": ["z"]}}
    headers = rig.sent({"username": "u", "password": "p"} | acting).headers
    assert headers["Authorization"] == "Basic dTpw"
    assert [(name, value) for name, value in headers.items() if "Impersonate" in name] == [
        ("Impersonate-User", "bob"),
        ("Impersonate-Uid", "7"),
        ("Impersonate-Group", "a"),
        ("Impersonate-Group", "b"),
        ("Impersonate-Extra-x%2Fy", "z"),
    ]


def test_the_servers_name_is_checked_unless_the_kubeconfig_says_not_to(rig):
    assert "certificate" in str(failure(rig.api(tls_server_name=None)))
    unchecked = {"certificate_authority": None, "insecure_skip_tls_verify": True}
    assert rig.sent(tls_server_name=None, **unchecked).path == "/version"


def test_a_server_with_a_path_and_no_scheme(rig):
    assert rig.sent(server=f"{LOOPBACK}:{rig.server.server_port}/k8s/c1/").path == "/k8s/c1/version"


def test_proxy_url(rig):
    with Proxy(rig.server.server_port) as proxy:
        assert rig.sent(proxy_url=proxy.url).path == "/version"
    assert proxy.asked == [f"{LOOPBACK}:{rig.server.server_port}"]


@pytest.mark.parametrize(
    ("host", "proxied"),
    [("api.example", True), ("a.corp", False), ("10.1.2.3", False), (LOOPBACK, False)],
)
def test_which_servers_use_the_environments_proxy(monkeypatch, host, proxied):
    monkeypatch.setattr(os, "environ", {"HTTPS_PROXY": "gate:3128", "NO_PROXY": ".corp,10.0.0.0/8"})
    context = kubeconfig.Context(kubeconfig.ApiServer(f"https://{host}"), kubeconfig.User())
    assert context.proxy == ("http://gate:3128" if proxied else None)


def test_several_files_merge_and_the_first_entry_wins(rig):
    (rig.folder / "inner").mkdir()
    (rig.folder / "inner" / "token").write_text("first")
    first = rig.write({"users": [{"name": "u", "user": {"tokenFile": "token"}}]}, "inner/config")
    second = rig.write(rig.config({"token": "second"}))
    listed = os.pathsep.join(map(str, (rig.folder / "absent", first, second)))
    use(Api(ClusterSettings(Path(listed))), get)
    assert rig.tokens() == ["first"]


@pytest.mark.parametrize(
    ("user", "cluster", "field"),
    [
        ({"auth-provider": {"name": "oidc"}}, {}, "auth-provider"),
        ({"exec": {"apiVersion": f"{V1}alpha1", "command": "x"}}, {}, "exec.apiVersion"),
        (
            {"exec": {"apiVersion": V1, "command": "x", "interactiveMode": "Always"}},
            {},
            "exec.interactiveMode",
        ),
        ({"exec": {"apiVersion": V1}}, {}, "command"),
        ({"as-groups": ["a"]}, {}, "as-groups"),
        ({"tokenFile": "absent"}, {}, "tokenFile"),
        ({"token": 7}, {}, "token"),
        ({"token": "a\nb"}, {}, "token"),
        ({"client-certificate": "ca.crt"}, {}, "client-key"),
        ({"client-certificate": "ca.crt", "client-key": "ca.crt"}, {}, "client-key"),
        ({}, {"proxy_url": f"socks5://{LOOPBACK}:1"}, "proxy-url"),
        ({}, {"server": "ftp://x"}, "server"),
        ({}, {"certificate_authority": "config"}, "certificate-authority"),
        ({}, {"certificate_authority_data": "@"}, "certificate-authority-data"),
        ({}, {"insecure_skip_tls_verify": True}, "insecure-skip-tls-verify"),
    ],
)
def test_what_is_not_honoured_is_refused_by_name(rig, user, cluster, field):
    with pytest.raises(InputError) as raised:
        rig.api(user, **cluster)
    assert field in str(raised.value).removeprefix(str(rig.folder / "config"))


# Trying again


@pytest.mark.parametrize("call", [get, post])
def test_retry_after_is_obeyed_ten_times(rig, pauses, call):
    rig.script += [(429, 3), (429, None), (500, 0), (503, 7)]
    use(rig.api(), call)
    assert pauses == [3, 1, 0, 7]
    rig.script += [(429, 2)] * 12
    error = failure(rig.api(), call)
    assert (error.code, error.definite, error.retry_after, len(rig.script)) == (429, True, 2, 1)


def test_a_stream_obeys_retry_after(rig, pauses):
    async def read(api):
        return [chunk async for chunk in api.stream("/pods", BIND, "*/*", {}, 60)]

    rig.script.append((429, 4))
    assert (b"message" in b"".join(use(rig.api(), read)), pauses) == (True, [4])


@pytest.mark.parametrize(
    ("script", "code", "definite"),
    [
        ([(409, 1)], 409, True),
        ([(500, None)], 500, False),
        ([(0, None)], 0, False),
        ([(504, 1), (409, None)], 409, False),
    ],
)
def test_a_write_that_is_not_tried_again(rig, pauses, script, code, definite):
    rig.script += script
    error = failure(rig.api(), post)
    assert (error.code, error.definite, len(rig.seen)) == (code, definite, len(script))


def test_a_get_is_sent_again_after_a_broken_connection(rig, pauses):
    rig.script += [(0, None)] * 4
    use(rig.api(), get)
    assert len(rig.seen) == 5


@pytest.mark.parametrize(("status", "done"), [(200, True), (404, False), (409, False)])
def test_delete_names_the_uid(rig, status, done):
    rig.script.append((status, None))
    assert use(rig.api(), lambda api: api.delete("/pod", BIND, "u1")) is done
    assert json.loads(rig.seen[-1].body)["preconditions"] == {"uid": "u1"}
