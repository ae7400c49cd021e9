"""Faults injected beside the real scheduler. After each, every pod that fits is bound in 30 s."""

import asyncio
import contextlib
import json
import os
import ssl
import sys
import threading
import time
from base64 import b64encode
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import Mock

import psutil
import pytest

from kubesched_extender.needs import RETRY, Needs
from kubesched_extender.server.kube.client import Api
from kubesched_extender.server.kube.devices import release_devices
from kubesched_extender.server.kube.retries import Retries
from kubesched_extender.settings import ClusterSettings
from kubesched_extender.shared import log
from kubesched_extender.shared.protocol import PodHeader
from kubesched_scheduler.plugins import open_guest
from kubesched_scheduler.stock import Version
from support.cluster import LOOPBACK
from support.extender import Server, has_ended, new_authority, until
from support.proxy import Proxy
from support.served import GANG, LIMITED, PODS, Rig, create, create_nodes, grant, node, pod

pytestmark = pytest.mark.cluster

SETTINGS = "/api/v1/namespaces/default/configmaps"
CLAIMS = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims"
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
STICKING = """
import pathlib, re
from datetime import timedelta
from kubesched import FilterPlugin, Pod, RefreshPlugin, Status

class Plugin(FilterPlugin, RefreshPlugin):
    watches = [Pod]
    refresh_interval = timedelta(milliseconds=50)

    def refresh(self):
        if (trigger := pathlib.Path(__file__).with_name("stick")).exists():
            trigger.unlink()
            re.match(r"(a+)+$", "a" * 60 + "b")

    def filter(self, state, pod, node_info):
        return Status.unschedulable("taken") if node_info.pods else None
"""
SWITCHED = """
from kubesched import FilterPlugin, Status, Watch

class Plugin(FilterPlugin):
    watches = [Watch("v1", "ConfigMap", "default")]

    def __init__(self, config, handle):
        self.settings = handle.objects("ConfigMap")

    def filter(self, state, pod, node_info):
        closed = self.settings["default/limit"]["data"]["pods"] == "0"
        return Status.unschedulable("has 0 pods") if closed else None
"""


@pytest.fixture
def rig(cluster, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Rig(cluster, tmp_path, stack)


@contextlib.contextmanager
def recovering(rig, pods):
    """Run a block that injects a fault, and then wait for that many pods to be bound."""
    began = time.monotonic()
    yield
    rig.wait_for_placed(pods)
    seconds = time.monotonic() - began
    overload = max(1, psutil.getloadavg()[0] / os.cpu_count())
    print(f"bound after {seconds:.1f} s, with {overload:.1f} tasks for each core")
    assert seconds < 30 * overload


def written(folder, source):
    (folder / "plugin").mkdir()
    (folder / "plugin" / "plugin.py").write_text(source)
    return folder / "plugin"


def members(size, numbers):
    labels = {"example.com/gang": "job", "example.com/gang-size": str(size)}
    return [pod(f"job{n}", labels=labels) for n in numbers]


@pytest.mark.parametrize("killed", [False, True], ids=["replaced", "server killed too"])
def test_a_refresh_that_never_gives_up_the_gil(rig, tmp_path, killed):
    plugin = written(tmp_path, STICKING)
    create_nodes(rig.cluster, [node(f"n{n}") for n in range(20)])
    rig.start(plugin, "--timeout=4")
    stuck = rig.server.plugin_process()
    with recovering(rig, 20):
        (plugin / "stick").touch()
        until(lambda: not (plugin / "stick").exists())
        create(rig.cluster, [pod(f"p{n}") for n in range(20)])
        if killed:
            rig.server.kill()
            rig.serve(plugin)
    assert has_ended(stuck)
    assert set(Counter(rig.placed().values()).values()) == {1}
    if not killed:
        assert "was stuck outside its hooks" in rig.server.log()
        assert rig.server.metric("kubesched_plugin_restarts_total") >= 1


@pytest.mark.parametrize("watches_pods", [True, False])
def test_pods_rejected_before_a_restart_bind_when_the_limit_is_raised(rig, tmp_path, watches_pods):
    cluster, plugin = rig.cluster, LIMITED if watches_pods else written(tmp_path, SWITCHED)
    create_nodes(cluster, [node("n1")])
    create(cluster, [{"metadata": {"name": "limit"}, "data": {"pods": "0"}}], SETTINGS)
    try:
        scheduler = rig.start(plugin)
        create(cluster, [pod(f"p{n}") for n in range(5)])
        # The scheduler's own note on each pod makes it try once more. Then the pod rests.
        until(lambda: len(scheduler.entries("Unable to schedule pod; no fit")) >= 10)
        rig.server.kill()
        server = rig.serve(plugin)
        until(lambda: server.metric("kubesched_requests_total", verb="filter", outcome="ok") >= 5)
        with recovering(rig, 5):
            cluster.request("PATCH", f"{SETTINGS}/limit", {"data": {"pods": "5"}})
    finally:
        cluster.request("DELETE", f"{SETTINGS}/limit")


class Throttle(BaseHTTPRequestHandler):
    """An admission webhook that has the API server answer 429 to each pod's first two Bindings."""

    def log_message(self, *_):
        pass

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        self.server.tries[request["name"]] += 1
        status = {"code": 429, "reason": "TooManyRequests", "details": {"retryAfterSeconds": 1}}
        allowed = self.server.tries[request["name"]] > 2
        review["response"] = {"uid": request["uid"], "allowed": allowed, "status": status}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


@contextlib.contextmanager
def throttled_bindings(cluster):
    authority, tls = new_authority(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(LOOPBACK).configure_cert(tls)
    with ThreadingHTTPServer((LOOPBACK, 0), Throttle) as server, contextlib.ExitStack() as stack:
        server.socket, server.tries = tls.wrap_socket(server.socket, server_side=True), Counter()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        bindings = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/binding"]}
        webhook = {
            "name": "throttle.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "rules": [bindings | {"operations": ["CREATE"]}],
            "clientConfig": {
                "url": f"https://{LOOPBACK}:{server.server_port}",
                "caBundle": b64encode(authority.cert_pem.bytes()).decode(),
            },
        }
        create(cluster, [{"metadata": {"name": "throttle"}, "webhooks": [webhook]}], WEBHOOKS)
        stack.callback(cluster.request, "DELETE", f"{WEBHOOKS}/throttle")
        yield server.tries


def test_throttled_bindings_do_not_split_a_gang(rig):
    create_nodes(rig.cluster, [node("n1")])
    with throttled_bindings(rig.cluster) as tries:
        rig.start(GANG)
        with recovering(rig, 4):
            create(rig.cluster, members(4, range(4)))
    assert list(tries.values()) == [3] * 4
    assert rig.server.metric("kubesched_requests_total", verb="bind", outcome="api_error") == 0


def test_a_wait_longer_than_the_schedulers_http_timeout(rig):
    create_nodes(rig.cluster, [node("n1")])
    rig.serve(LIMITED)
    config = rig.config(LIMITED)
    config["extenders"][0]["httpTimeout"] = "3s"
    rig.schedule_with(config)
    create(rig.cluster, [pod("patient", wishes={"wait": "600"})])
    rig.server.wait_for(r"up to 600 s, but the scheduler hung up after \d s.*httpTimeout")
    with recovering(rig, 1):
        rig.cluster.request("PATCH", f"{PODS}/patient", {"metadata": {"annotations": None}})


def test_a_managed_clusters_kubeconfig_works_as_it_does_for_kubectl(rig, tmp_path):
    cluster, version = rig.cluster, "client.authentication.k8s.io/v1"
    printed = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": cluster.token}}
    command = {"command": sys.executable, "args": ["-c", f"print({json.dumps(printed)!r})"]}
    acting = "system:serviceaccount:default:acted"
    user = {"exec": command | {"apiVersion": version, "interactiveMode": "Never"}, "as": acting}
    create_nodes(cluster, [node("n1")])
    with Proxy(cluster.port) as proxy:
        place = {
            "server": f"https://{LOOPBACK}:{cluster.port}",
            "certificate-authority": os.path.relpath(cluster.certificate, tmp_path),
            "tls-server-name": "kubernetes.default.svc",
            "proxy-url": proxy.url,
        }
        config = {
            "clusters": [{"name": "c", "cluster": place}],
            "users": [{"name": "u", "user": user | {"token": ""}}, {"name": "x", "user": None}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }
        (tmp_path / "config").write_text(json.dumps(config))
        flag = f"--kubeconfig={tmp_path / 'config'}"
        assert acting in cluster.kubectl("auth", "whoami", flag)
        proxy.asked.clear()
        with Server(tmp_path / "log", LIMITED, flag, f"--port={rig.port}") as server:
            server.wait_for(f"{acting}.* cannot list")
            grant(cluster, "acted", Needs.of(open_guest(LIMITED)).rules)
            server.wait_until_ready()
            rig.schedule_with(rig.config(LIMITED))
            with recovering(rig, 1):
                create(cluster, [pod("web")])
        assert proxy.asked


def test_patch_and_delete_leave_alone_another_pod_of_that_name(cluster):
    async def act(uid):
        api, path = Api(ClusterSettings(cluster.kubeconfig())), f"{PODS}/web"
        try:
            patch = {"status": {"nominatedNodeName": "n1"}}
            patched = await api.patch(f"{path}/status", RETRY, uid, patch)
            return patched, await api.delete(path, RETRY, uid)
        finally:
            await api.close()

    (made,) = create(cluster, [pod("web")])
    assert asyncio.run(act("an-earlier-uid")) == (False, False)
    assert "nominatedNodeName" not in cluster.pods()["web"]["status"]
    assert asyncio.run(act(made["metadata"]["uid"])) == (True, True)
    assert asyncio.run(act(made["metadata"]["uid"])) == (False, False)


def test_nominating_a_pod_that_has_been_bound_meanwhile_is_quiet(cluster, monkeypatch):
    async def wake(uid):
        api = Api(ClusterSettings(cluster.kubeconfig()))
        try:
            await Retries(api, int, Mock()).wake(PodHeader("default", "web", uid), "n2")
        finally:
            await api.close()

    warnings = []
    monkeypatch.setattr(log, "warn_once", warnings.append)
    (made,) = create(cluster, [pod("web", nodeName="n1")])
    asyncio.run(wake(made["metadata"]["uid"]))
    assert warnings == []
    refuses = Version.parse(cluster.request("GET", "/version")["gitVersion"]) >= (1, 35)
    assert ("nominatedNodeName" not in cluster.pods()["web"]["status"]) == refuses


def test_a_refused_pods_devices_are_released_with_the_rights_that_the_server_asks_for(cluster):
    async def release(named):
        api = Api(ClusterSettings(cluster.kubeconfig(token)))
        try:
            await release_devices(api, named)
        finally:
            await api.close()

    def released(named):
        asyncio.run(release(PodHeader.of(json.dumps(named).encode())))
        return [name for name in "ab" if not cluster.request("GET", f"{CLAIMS}/{name}")["status"]]

    def using(name):
        return {"resourceClaims": [{"name": "gpu", "resourceClaimName": name}]}

    token = cluster.token_for("default", "releasing")
    grant(cluster, "releasing", Needs.of(open_guest(GANG)).rules)
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu"}}
    try:
        for name in "ab":
            claim = {"metadata": {"name": name}, "spec": {"devices": {"requests": [request]}}}
            create(cluster, [claim], CLAIMS)
            result = {"request": "gpu", "driver": "example.com", "pool": "n1", "device": name}
            status = {"allocation": {"devices": {"results": [result]}}}
            cluster.request("PATCH", f"{CLAIMS}/{name}/status", {"status": status})
        (made,) = create(cluster, [pod("web", **using("a"))])
        # The request names another claim than the pod does.
        assert until(lambda: released(made | {"spec": using("b")}), pause=0.5) == ["a"]
    finally:
        cluster.delete_all(CLAIMS)
