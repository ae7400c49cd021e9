"""`kubesched serve` as a process, over loopback."""

import json
import os
import socket
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psutil
import pytest
import yaml

from support import examples
from support.cluster import LOOPBACK, PATIENCE
from support.command import kubesched
from support.extender import (
    Server,
    args,
    has_ended,
    new_authority,
    passed,
    pod,
    scores,
    serving_nodes,
    until,
)
from support.mock_api import MockApi

NODES = ["n1", "n2"]
MAX_IN_FLIGHT = 128
ZONE = examples.FOLDER / "zone"
PLUGIN = """
import os, pathlib, re, signal, threading, time

import msgspec  # Native code, as numpy is.
from kubesched import BindPlugin, FilterPlugin, PreFilterPlugin, ScorePlugin, Status

class Plugin(PreFilterPlugin, FilterPlugin, ScorePlugin, BindPlugin):
    def __init__(self, config: str, handle):
        self.unwanted = config
        assert not pathlib.Path(__file__).with_name("broken").exists()
        threading.Thread(target=self.lurk, daemon=True).start()

    def lurk(self):
        trigger = pathlib.Path(__file__).with_name("stick")
        while not trigger.exists():
            time.sleep(0.01)
        trigger.unlink()
        re.match("(a+)+$", "a" * 60 + "b")

    def pre_filter(self, state, pod):
        wishes = pod.metadata.annotations
        state["score"] = msgspec.json.decode(wishes.get("score", "100"))
        if "gate" in wishes:
            gate = pathlib.Path(wishes["gate"])
            (gate.parent / f"came-{pod.metadata.name}").touch()
            while not gate.exists():
                time.sleep(0.01)
        match wishes.get("do"):
            case "raise": raise ValueError("no good")
            case "block":
                if os.name == "posix":  # As C code is deaf to them.
                    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
                time.sleep(3600)
            case "hold the GIL": re.match("(a+)+b", "a" * 99)
            case "crash": os._exit(7)

    def filter(self, state, pod, node_info):
        return Status.unschedulable("unwanted") if node_info.name == self.unwanted else None

    def score(self, state, pod, node_info):
        return state["score"]

    def bind(self, state, pod, node_name):
        return None
"""


def start(folder, *flags, **options):
    (folder / "plugin.py").write_text(PLUGIN, encoding="utf-8")
    return serving_nodes(NODES, folder / "log", folder, *flags, **options)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    flags = "--guest-config=n2", "--body-limit=1Mi", "--timeout=0"
    with start(tmp_path_factory.mktemp("served"), *flags) as running:
        yield running


@pytest.fixture
def watch(tmp_path):
    with MockApi() as api:
        yield api.kubeconfig(tmp_path)


def works(server):
    status, result = server.post("prioritize", args(pod(), ["n1"]))
    return (status, scores(result)) == (200, {"n1": 10})


def test_it_serves_on_loopback_and_names_the_hooks_that_never_run(server):
    assert server.url.startswith("http://127.0.0.1:")
    assert 'so they never run: bind"' in server.log()
    status, result = server.post("filter", args(pod(), NODES))
    assert (status, passed(result), result["FailedNodes"]) == (200, ["n1"], {"n2": "unwanted"})
    assert works(server)


def test_the_verbs_are_those_that_config_prints(server, tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN, encoding="utf-8")
    config = kubesched("config", tmp_path, "--extender", server.url).out
    (extender,) = yaml.safe_load(config)["extenders"]
    assert passed(server.post(extender["filterVerb"], args(pod(), NODES))[1]) == ["n1"]
    assert scores(server.post(extender["prioritizeVerb"], args(pod(), ["n1"]))[1]) == {"n1": 100}


@pytest.mark.parametrize(("verb", "expected"), [("filter", 200), ("prioritize", 500)])
def test_a_failure_reaches_the_answer_the_log_and_the_metrics(server, verb, expected):
    status, result = server.post(verb, args(pod("bad", do="raise"), NODES))
    assert status == expected
    assert "ValueError: no good (plugin.py:" in result["Error"]
    assert f"verb={verb} pod=shop/bad outcome=plugin_error error=" in server.log()
    assert server.metric("kubesched_requests_total", verb=verb, outcome="plugin_error") == 1
    assert works(server)


def test_concurrent_pods_keep_their_own_state(server):
    def schedule(number):
        body = args(pod(f"p{number}", score=str(number % 11 * 10)), NODES)
        server.post("filter", body)
        return scores(server.post("prioritize", body)[1])["n1"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(schedule, range(100))) == [number % 11 for number in range(100)]


@pytest.mark.parametrize("chunked", [False, True])
def test_the_body_limit(server, chunked):
    def post(size):
        body = args(pod(), NODES).ljust(size)
        return server.post("filter", iter([body]) if chunked else body)

    for size in (2**20 + 1, 2**21):
        status, result = post(size)
        assert status == 413
        assert "limit of 1 MiB; raise --body-limit" in result["Error"]
    assert post(2**20)[0] == 200


def test_other_requests_add_no_series_and_no_stack_dump(server):
    before = server.send("GET", "/metrics")[1].count(b"\n")
    assert server.send("POST", "/bind", b"{}")[0] == 404
    assert server.send("GET", "/filter")[0] == 405
    assert server.post("filter", b"{")[0] == 400
    with socket.create_connection((LOOPBACK, server.port)) as connection:
        connection.sendall(b"POST /filter HTTP/1.1\r\nno header\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    assert server.send("GET", "/metrics")[1].count(b"\n") == before
    assert "Traceback" not in server.log()


def test_a_busy_plugin_leaves_health_answering_and_the_queue_bounded(server, tmp_path):
    def in_flight():
        return server.metric("kubesched_requests_in_flight")

    gate = tmp_path / "open"
    with ExitStack() as stack, ExitStack() as clients:
        stack.callback(gate.touch)
        for number in range(MAX_IN_FLIGHT):
            connection = clients.enter_context(closing(server.connect()))
            connection.request("POST", "/filter", args(pod(f"p{number}", gate=str(gate)), NODES))
            until((tmp_path / "came-p0").exists)
        until(lambda: in_flight() == MAX_IN_FLIGHT)
        assert server.send("GET", "/healthz") == (200, b"ok\n")
        assert server.post("filter", args(pod(), NODES))[0] == 503
        clients.close()
        until(lambda: in_flight() == 0)
    assert works(server)
    assert len(list(tmp_path.glob("came-*"))) == 1, "requests whose clients had left were run"
    abandoned = server.metric("kubesched_requests_total", verb="filter", outcome="abandoned")
    assert abandoned == MAX_IN_FLIGHT
    assert "outcome=abandoned" in server.log()


def test_a_stuck_or_crashed_plugin_is_replaced(tmp_path):
    killed = "timed out, and was killed"
    endings = {"block": killed, "hold the GIL": "timed out", "crash": "exited with status 7"}
    with start(tmp_path, "--timeout=1") as server:
        for mistake, words in endings.items():
            assert words in server.post("filter", args(pod(do=mistake), NODES))[1]["Error"]
            assert works(server)
        assert server.metric("kubesched_plugin_restarts_total") == len(endings)

        for edit in (lambda path: path.write_text("1 / 0"), lambda path: path.unlink()):
            edit(tmp_path / "plugin.py")
            server.post("filter", args(pod(do="crash"), NODES))
            assert works(server), "it did not run the code that it started with"

        (tmp_path / "broken").touch()
        server.post("filter", args(pod(do="crash"), NODES))
        assert "did not start again" in server.post("filter", args(pod(), NODES))[1]["Error"]
        assert server.send("GET", "/healthz")[0] == server.send("GET", "/readyz")[0] == 503
        (tmp_path / "broken").unlink()
        assert works(server)
        assert server.send("GET", "/healthz")[0] == 200


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_sigterm_finishes_the_requests_in_flight(tmp_path):
    gate, body = tmp_path / "open", args(pod(), NODES)
    with (
        start(tmp_path, "--timeout=0") as server,
        closing(server.connect()) as running,
        closing(server.connect()) as arriving,
    ):
        running.request("POST", "/filter", args(pod(gate=str(gate)), NODES))
        arriving.request("POST", "/filter", body[:9], {"Content-Length": len(body)})
        until(lambda: server.metric("kubesched_requests_in_flight") == 2)
        family = [psutil.Process(server.process.pid)]
        family += family[0].children()
        for member in family:  # As a service manager does.
            member.terminate()
        server.wait_for("stopping")
        with pytest.raises(ConnectionRefusedError):
            server.send("GET", "/healthz")
        arriving.send(body[9:])
        gate.touch()
        for connection in (running, arriving):
            assert passed(json.load(connection.getresponse())) == NODES
        assert server.process.wait(PATIENCE) == 0
    assert "Traceback" not in server.log()


def stick(server, folder):
    """Have the plugin's own thread take the GIL for ever. Return the plugin's process."""
    process = server.plugin_process()
    (folder / "stick").touch()
    until(lambda: not (folder / "stick").exists())
    used = process.cpu_times().user
    until(lambda: has_ended(process) or process.cpu_times().user > used + 0.05)
    return process


def test_a_process_that_is_stuck_outside_its_hooks_is_replaced_with_no_request(tmp_path):
    with start(tmp_path, "--timeout=1", constants={"supervisor.PICKUP_SECONDS": 0}) as server:
        stuck = stick(server, tmp_path)
        server.wait_for("error .*was stuck outside its hooks, and was killed")
        assert has_ended(stuck)
        assert works(server)
        assert server.metric("kubesched_plugin_restarts_total") == 1
        server.wait_until_ready()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, whose kernel ends the process")
@pytest.mark.parametrize("replaced", [False, True])
def test_a_stuck_plugin_does_not_outlive_a_killed_server(tmp_path, replaced):
    with start(tmp_path, "--timeout=0") as server:
        if replaced:
            server.post("filter", args(pod(do="crash"), NODES))
            assert works(server)
        stuck = stick(server, tmp_path)
        children = psutil.Process(server.process.pid).children()
    try:
        until(lambda: all(map(has_ended, children)))
    finally:
        if not has_ended(stuck):
            stuck.kill()


def test_a_built_plugin(tmp_path):
    flags = '--guest-config={"reverse": true}', "--log-severity=2", "--timeout=60"
    built = examples.built("nodenumber").core
    with serving_nodes(NODES, tmp_path / "log", built, *flags) as server:
        result = server.post("prioritize", args(pod("web-2"), NODES))[1]
    assert scores(result) == {"n1": 1, "n2": 0}
    assert 'so they never run: events_to_register"' in server.log()
    assert "execute Score" not in server.log()


@pytest.fixture
def authority(tmp_path):
    made = new_authority()
    own = made.issue_cert(LOOPBACK)
    made.cert_pem.write_to_path(tmp_path / "ca")
    own.cert_chain_pems[0].write_to_path(tmp_path / "cert")
    own.private_key_pem.write_to_path(tmp_path / "key")
    return made


def tls_flags(folder, cert="cert", key="key", ca="ca"):
    files = {"cert": cert, "key": key, "client-ca": ca}
    return [f"--{flag}-file={folder / name}" for flag, name in files.items() if name]


@pytest.mark.parametrize("ca", ["ca", None])
def test_tls(tmp_path, authority, ca):
    def client(signer):
        context = ssl.create_default_context(cafile=tmp_path / "ca")
        if signer:
            signer.issue_cert("scheduler").configure_cert(context)
        return context

    def admitted(context):
        try:
            return passed(server.post("filter", args(pod(), NODES), context)[1]) == NODES
        except OSError:
            return False

    flags = tls_flags(tmp_path, ca=ca)
    with serving_nodes(NODES, tmp_path / "log", ZONE, *flags, tls=client(authority)) as server:
        assert admitted(client(None)) == admitted(client(new_authority())) == (not ca)
        assert not admitted(None)
        assert admitted(client(authority))
    assert server.url.startswith("https://")
    assert {line.split()[1] for line in server.log().splitlines()} == {"info"}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"key": None}, "go together"),
        ({"cert": None, "key": None}, "--client-ca-file goes with"),
        ({"key": "absent"}, "absent: No such file"),
        ({"cert": "ca"}, "a certificate and its own key"),
        ({"ca": "key"}, "key: holds no certificate"),
    ],
)
def test_bad_tls_files(tmp_path, watch, authority, files, words):
    done = kubesched("serve", ZONE, watch, "--port=0", *tls_flags(tmp_path, **files))
    assert done.status == 2
    assert words in done.err


@pytest.mark.parametrize(
    ("given", "status", "words"),
    [
        (["absent.py"], 2, "no such file"),
        ([examples.FOLDER / "nodenumber", "--guest-config={"], 1, "failed to start"),
        ([ZONE, "--port=65536"], 2, "is not a port"),
        ([ZONE, "--host="], 2, "is empty"),
    ],
)
def test_it_does_not_start(watch, given, status, words):
    done = kubesched("serve", watch, "--port=0", *given)
    assert done.status == status
    assert words in done.err


def test_with_no_cluster_it_names_the_flags_to_add():
    done = kubesched("serve", ZONE, "--port=0")
    assert done.status == 2
    assert "pass --kubeconfig FILE, or --in-cluster" in done.err


def test_a_port_in_use(server, watch, tmp_path):
    second = Server(tmp_path / "log", ZONE, watch, f"--port={server.port}")
    assert second.process.wait(PATIENCE) == 2
    last = second.log().splitlines()[-1]
    assert last.startswith(f"error: cannot listen on 127.0.0.1 port {server.port}: ")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    done = kubesched("serve", ZONE)
    assert done.status == 2
    assert "error: kubesched serve needs aiohttp" in done.err
    assert "pip install 'kubesched[serve] @ file:" in done.err
