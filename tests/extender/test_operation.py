"""Live data, the plugin's own metrics and threads, full memory, and new certificates."""

import asyncio
import json
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import MagicMock

import pytest
from aiohttp.test_utils import TestClient, TestServer

from kubesched_build import pipeline
from kubesched_build.source import PluginSource
from kubesched_extender.server.http import Endpoints
from kubesched_extender.settings import ServerSettings
from kubesched_extender.shared.pinned import Pinned
from kubesched_scheduler.plugins import identify
from support.cluster import LOOPBACK, PATIENCE
from support.extender import (
    Server,
    args,
    new_authority,
    node,
    passed,
    pod,
    scores,
    serving_nodes,
    until,
)
from support.mock_api import MockApi

PLUGIN = """
import logging, pathlib, threading
from datetime import timedelta

from prometheus_client import Counter
from kubesched import FilterPlugin, RefreshPlugin, ScorePlugin, klog

__version__ = "1.2"
SCORED = Counter("shop_scored", "Nodes scored.")
KEEP = []

def chatter():
    klog.info("from klog", answer=42)
    logging.getLogger("shop").error("from logging")
    print("from print")

class Plugin(FilterPlugin, ScorePlugin, RefreshPlugin):
    refresh_interval = timedelta(milliseconds=50)

    def __init__(self, config, handle):
        threading.Thread(target=chatter).start()

    def refresh(self):
        self.price = int(pathlib.Path(__file__).with_name("price").read_text())

    def close(self):
        klog.info("closed")

    def filter(self, state, pod, node_info):
        if pod.metadata.name == "greedy":
            KEEP.append(b"x" * 20_000_000)

    def score(self, state, pod, node_info):
        SCORED.inc()
        return self.price
"""


def write_certificates(folder):
    """Return a client that the new ones admit, and that trusts only them."""
    authority = new_authority()
    authority.cert_pem.write_to_path(folder / "ca")
    authority.issue_cert(LOOPBACK).private_key_and_cert_chain_pem.write_to_path(folder / "own")
    client = ssl.create_default_context(cafile=folder / "ca")
    authority.issue_cert("scheduler").configure_cert(client)
    return client


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("live")
    (made / "plugin.py").write_text(PLUGIN)
    (made / "price").write_text("30")
    return made


@pytest.fixture(scope="module")
def server(folder):
    flags = "--memory-limit=64Mi", "--timeout=60"
    with serving_nodes(["n1"], folder / "log", folder, *flags) as running:
        yield running
        running.process.terminate()
        assert running.process.wait(PATIENCE) == 0
        assert running.log().endswith('info "closed"\n')


def price(server):
    return scores(server.post("prioritize", args(pod(), ["n1"]))[1])["n1"] * 10


def test_refresh_runs_first_and_then_again_and_a_failure_keeps_the_data(server, folder):
    last = "kubesched_refresh_last_success_timestamp_seconds"
    assert price(server) == 30
    (folder / "price").write_text("dear")
    until(lambda: server.metric("kubesched_refresh_failures_total"))
    succeeded = server.metric(last)
    assert succeeded > 0
    assert price(server) == 30
    server.wait_for("error .*invalid literal for int")
    (folder / "price").write_text("70")
    until(lambda: server.metric(last) > succeeded)
    assert price(server) == 70


def test_the_metrics_have_the_plugins_own_and_its_identity(server, folder):
    before = server.metric("shop_scored_total")
    price(server)
    assert server.metric("shop_scored_total") == before + 1
    (info,) = (s for s in server.samples() if s.name == "kubesched_plugin_info")
    assert (info.labels["name"], info.labels["version"]) == (folder.name, "1.2")
    assert info.labels["digest"].startswith("sha256:")


def test_a_stuck_scrape_takes_no_thread_that_stopping_the_plugin_needs():
    scraping, stopped = threading.Event(), threading.Event()
    waits = []

    def collect():
        scraping.set()
        waits.append(stopped.wait(PATIENCE))
        return []

    async def scrape_and_stop():
        endpoints = Endpoints(MagicMock(), MagicMock(collect=collect), ServerSettings())
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        async with TestClient(TestServer(endpoints.probes(), host=LOOPBACK)) as client:
            scrape = asyncio.ensure_future(client.get("/metrics"))
            while not (scraping.is_set() or scrape.done()):
                await asyncio.sleep(0.01)
            await asyncio.to_thread(stopped.set)
            return (await scrape).status

    assert asyncio.run(scrape_and_stop()) == 200
    assert waits == [True]


def test_lines_from_its_threads_keep_their_format(server):
    server.wait_for(r'Z info "from klog" answer=42\n')
    server.wait_for(r'Z error "from logging" logger=shop\n')
    server.wait_for(r'Z info "from print"\n')


def test_a_plugin_that_fills_its_memory_is_replaced_and_counted(server):
    for _ in range(5):
        server.post("filter", args(pod("greedy"), ["n1"]))
    assert passed(server.post("filter", args(pod(), ["n1"]))[1]) == ["n1"]
    assert "--memory-limit" in server.log()
    assert server.metric("kubesched_plugin_restarts_total") == 1


def test_pinned_code_is_the_same_plugin_with_live_data(tmp_path):
    folder = tmp_path / "shop"
    (folder / "rules").mkdir(parents=True)
    (folder / "rules" / "late.py").write_text("LIMIT = 1")
    (folder / "rules" / "data.json").write_text("1")
    (folder / "plugin.py").write_text(
        "from kubesched import FilterPlugin\n"
        "class Plugin(FilterPlugin):\n"
        "    def filter(self, state, pod, node_info):\n"
        "        import rules.late\n"
    )
    identity, pinned = identify(folder), Pinned.of(folder)
    assert pinned.intact
    (folder / "rules" / "late.py").write_text("LIMIT = 2")
    assert not pinned.intact
    copy = pinned.write(tmp_path / "copy")
    assert identify(copy) == identity
    (folder / "rules" / "data.json").write_text("2")
    assert json.loads((copy.parent / "rules" / "data.json").read_text()) == 2


def test_certificates_are_read_again_when_they_change(folder, tmp_path):
    def admitted(client):
        try:
            return server.send("GET", "/healthz", tls=client)[0] == 200
        except OSError:
            return False

    old = write_certificates(tmp_path)
    flags = [f"--{flag}-file={tmp_path / 'own'}" for flag in ("cert", "key")]
    flags.append(f"--client-ca-file={tmp_path / 'ca'}")
    with serving_nodes([], tmp_path / "log", folder, *flags, tls=old) as server:
        assert admitted(old)
        (tmp_path / "own").write_text("half written")
        assert admitted(old)
        assert "the old certificates stay in use" in server.log()
        new = write_certificates(tmp_path)
        old.load_verify_locations(tmp_path / "ca")
        assert admitted(new)
        assert not admitted(old)


@pytest.mark.slow
def test_a_built_instance_that_fills_its_memory_is_replaced_and_counted(tmp_path):
    def ask(name):
        return server.post("filter", json.dumps({"Pod": pod(name), "NodeNames": ["n1"]}))[1]

    (tmp_path / "plugin.py").write_text(
        "from kubesched import FilterPlugin, Pod, Status\n"
        "KEEP = []\n"
        "class Plugin(FilterPlugin):\n"
        "    watches = [Pod]\n"
        "    def filter(self, state, pod, node_info):\n"
        "        if pod.metadata.name == 'greedy':\n"
        "            KEEP.append(b'x' * 20_000_000)\n"
        "        return Status.unschedulable(f'{len(node_info.pods)} pods, {len(KEEP)} kept')\n"
    )
    built = pipeline.build(PluginSource.find(tmp_path)).core
    with MockApi() as api:
        api.put("Node", node("n1"))
        api.put("Pod", pod() | {"spec": {"nodeName": "n1"}})
        flags = api.kubeconfig(tmp_path), "--memory-limit=64Mi", "--timeout=60"
        with Server(tmp_path / "log", built, *flags) as server:
            server.wait_until_ready()
            assert ask("greedy")["FailedNodes"] == {"n1": "1 pods, 1 kept"}
            assert "MemoryError" in until(lambda: ask("greedy")["Error"])
            assert ask("modest")["FailedNodes"] == {"n1": "1 pods, 0 kept"}
            assert server.metric("kubesched_plugin_restarts_total") == 1
