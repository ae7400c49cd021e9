"""The scheduler's side of the extender protocol, and `kubesched serve` as a child process."""

import contextlib
import http.client
import json
import os
import re
import subprocess
import sys
import time

import psutil
import pytest

from support.cluster import LOOPBACK, PATIENCE
from support.mock_api import MockApi

prometheus = pytest.importorskip("prometheus_client.parser", reason="needs the serve extra")


def new_authority():
    return pytest.importorskip("trustme", reason="needs trustme, of the tests group").CA()


def node(name, version="1", **labels):
    metadata = {"name": name, "uid": f"uid-{name}", "resourceVersion": version, "labels": labels}
    return {"metadata": metadata}


def pod(name="web", **annotations):
    metadata = {"name": name, "namespace": "shop", "uid": f"uid-{name}", "annotations": annotations}
    return {"metadata": metadata}


def args(the_pod, names):
    """Return a request's body."""
    return json.dumps({"Pod": the_pod, "Nodes": None, "NodeNames": names}).encode()


def passed(result):
    assert result["Error"] == ""
    return result["NodeNames"]


def scores(result):
    return {entry["Host"]: entry["Score"] for entry in result}


def until(condition, pause=0.05):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(pause)
    return value


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Server:
    """Listens on a free loopback port until its `with` block ends.

    `constants` changes the server's own, as in `{"holds.HOLD_SECONDS": 600}`. `prelude` is
    Python to run in the server first. Servers whose logs share a folder are on one host.
    """

    def __init__(self, log, plugin, *flags, constants=None, prelude=""):
        self._log = log
        program = "-m", "kubesched_cli"
        if constants or prelude:
            lines = [
                f"import kubesched_extender.server.{name.rpartition('.')[0]} as module;"
                f" module.{name.rpartition('.')[2]} = {value!r}"
                for name, value in (constants or {}).items()
            ]
            lines.append(prelude)
            lines.append("import runpy; runpy.run_module('kubesched_cli', run_name='__main__')")
            program = "-c", "\n".join(lines)
        command = [sys.executable, *program, "serve", plugin, "--port=0", *flags]
        env = os.environ | {"XDG_STATE_HOME": str(log.parent / "state")}
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                command, stdout=output, stderr=subprocess.STDOUT, env=env
            )

    def __enter__(self):
        try:
            self.url, port = self.wait_for(r"url=(\S+:(\d+))\n").groups()
        except BaseException:
            self.__exit__()
            raise
        self.port = int(port)
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def plugin_process(self):
        children = psutil.Process(self.process.pid).children()
        (plugin,) = (each for each in children if "spawn_main" in " ".join(each.cmdline()))
        return plugin

    def kill_plugin(self):
        self.plugin_process().kill()

    def wait_until_ready(self, pause=0.05, tls=None):
        until(lambda: self.send("GET", "/readyz", tls=tls)[0] == 200, pause)

    def watched(self, kind):
        labels = {"api_version": "v1", "kind": kind, "watched_namespace": ""}
        return self.metric("kubesched_watch_objects", **labels)

    def log(self):
        return self._log.read_text(encoding="utf-8", errors="replace")

    def wait_for(self, pattern):
        deadline = time.monotonic() + PATIENCE
        while True:
            running = self.process.poll() is None
            if found := re.search(pattern, self.log()):
                return found
            assert running, self.log()
            assert time.monotonic() < deadline, self.log()
            time.sleep(0.05)

    def connect(self, tls=None, port=None):
        if tls:
            return http.client.HTTPSConnection(LOOPBACK, self.port, timeout=PATIENCE, context=tls)
        return http.client.HTTPConnection(LOOPBACK, port or self.port, timeout=PATIENCE)

    def send(self, method, path, body=None, tls=None):
        with contextlib.closing(self.connect(tls)) as connection:
            connection.request(method, path, body)
            response = connection.getresponse()
            return response.status, response.read()

    def post(self, verb, body, tls=None):
        status, content = self.send("POST", f"/{verb}", body, tls)
        return status, json.loads(content)

    def samples(self):
        text = self.send("GET", "/metrics")[1].decode()
        families = prometheus.text_string_to_metric_families(text)
        return [sample for family in families for sample in family.samples]

    def metric(self, name, /, **labels):
        (value,) = (s.value for s in self.samples() if (s.name, s.labels) == (name, labels))
        return value


@contextlib.contextmanager
def serving_nodes(names, log, plugin, *flags, tls=None, **options):
    """Yield a ready `Server` that watches a mock API server with these nodes."""
    with MockApi() as api:
        for name in names:
            api.put("Node", node(name))
        with Server(log, plugin, api.kubeconfig(log.parent), *flags, **options) as server:
            server.wait_until_ready(tls=tls)
            yield server
