"""What the server does before a request comes: filling caches, scoring, and timed retries."""

import json
import re

import pytest

from kubesched_build.pipeline import build
from kubesched_build.source import PluginSource
from support import examples
from support.extender import Server, args, node, pod, scores, until
from support.mock_api import MockApi

PLUGIN = """
import os
from datetime import UTC, datetime, timedelta

from kubesched import FilterPlugin, Pod, ScorePlugin, Status

def note(*words):
    os.write(2, f"NOTE {' '.join(words)}\\n".encode())

def count(node_info):
    note("count", node_info.name)
    return len(node_info.pods)

def unused(node_info):
    "Not node_info.cached(unused), and not in a comment either."
    note("unused", node_info.name)  # node_info.cached(unused)

def zone(node_info):
    return int(node_info.node.metadata.labels.get("zone", "0"))

def broken(node_info):
    return 1 / 0

class Plugin(FilterPlugin, ScorePlugin):
    watches = (Pod,)

    def __init__(self, config, handle):
        self.handle, self.config = handle, config

    def own(self, node_info):
        note("own", node_info.name)
        while self.config == "stuck":
            pass

    def filter(self, state, pod, node_info):
        if pod.metadata.name == "rare":
            node_info.cached(broken), node_info.cached(self.own)
        if pod.metadata.name == "later":
            self.handle.retry_at(datetime.now(UTC) + timedelta(seconds=1))
        if pod.metadata.name in ("later", "never"):
            return Status.unschedulable("not now")

    def score(self, state, pod, node_info):
        note("score", pod.metadata.name, node_info.name)
        return 1 + node_info.cached(count) + node_info.cached(zone)
"""


@pytest.fixture
def api():
    with MockApi() as made:
        for name in "ab":
            made.put("Node", node(name))
        made.put("Pod", pod("running") | {"spec": {"nodeName": "b"}})
        yield made


def serve(api, folder, *flags, **options):
    (folder / "plugin.py").write_text(PLUGIN)
    return Server(folder / "log", folder / "plugin.py", api.kubeconfig(folder), *flags, **options)


def notes(server, kind):
    return sorted(re.findall(rf"NOTE {kind} ([\w ]+)", server.log()))


def cycle(server, name, scored="ab"):
    server.post("filter", args(pod(name), ["a", "b"]))
    body = json.dumps({"Pod": pod(name), "NodeNames": [*scored]}, separators=(",", ":"))
    return scores(server.post("score", body)[1]) if scored else None


def test_cached_functions_have_run_before_the_server_is_ready_and_again_on_a_standby(api, tmp_path):
    with serve(api, tmp_path, "--timeout=60", constants={"sync._COLD_SECONDS": 0}) as server:
        server.wait_until_ready()
        assert notes(server, "count") == notes(server, "own") == ["a", "b"]
        api.put("Pod", pod("new") | {"spec": {"nodeName": "a"}})
        until(lambda: notes(server, "count") == ["a", "a", "b"])
        assert notes(server, "score") == notes(server, "unused") == []
        assert cycle(server, "first") == {"a": 2, "b": 2}
        assert notes(server, "count") == ["a", "a", "b"]


def test_a_standby_fills_its_caches_from_a_node_as_it_is_now(api, tmp_path):
    with serve(api, tmp_path, "--timeout=60", constants={"sync._COLD_SECONDS": 0}) as server:
        server.wait_until_ready()
        api.put("Node", node("a") | {"metadata": {"name": "a", "labels": {"zone": "7"}}})
        until(lambda: notes(server, "count") == ["a", "a", "b"])
        assert cycle(server, "first") == {"a": 8, "b": 2}


@pytest.mark.slow
def test_a_built_file_fills_its_caches_too(api, tmp_path):
    (tmp_path / "plugin.py").write_text(re.sub("os.write.*", 'print("NOTE", *words)', PLUGIN))
    built = build(PluginSource.find(tmp_path), warn=lambda _: None).core
    with Server(tmp_path / "log", built, api.kubeconfig(tmp_path), "--timeout=60") as server:
        server.wait_until_ready()
        assert notes(server, "count") == notes(server, "own") == ["a", "b"]
        assert cycle(server, "first") == {"a": 1, "b": 2}
        assert notes(server, "count") == ["a", "b"]


def test_a_cached_function_that_never_ends_does_not_keep_the_server_from_serving(api, tmp_path):
    with serve(api, tmp_path, "--guest-config=stuck", "--timeout=1") as server:
        server.wait_until_ready()
        assert "the plugin's caches could not be filled" in server.log()
        assert cycle(server, "first") == {"a": 1, "b": 2}


def test_a_planner_starts_on_a_cluster_with_no_nodes(tmp_path):
    with MockApi() as api:
        given = examples.FOLDER / "gang", api.kubeconfig(tmp_path)
        with Server(tmp_path / "log", *given) as server:
            server.wait_until_ready()
            assert server.metric("kubesched_plugin_restarts_total") == 0


def test_scoring_starts_early_only_while_the_scheduler_asks_for_those_scores(api, tmp_path):
    with serve(api, tmp_path, "--timeout=60") as server:
        server.wait_until_ready()
        assert cycle(server, "p1") == cycle(server, "p2") == {"a": 1, "b": 2}
        assert notes(server, "score p2") == ["a", "b"]
        cycle(server, "p3", scored="")
        until(lambda: notes(server, "score p3") == ["a", "b"])
        cycle(server, "p4", scored="")
        assert cycle(server, "p5") == {"a": 1, "b": 2}
        assert cycle(server, "p6", scored="b") == {"b": 2}
        assert notes(server, "score p4") == []


def test_a_refused_pod_is_retried_at_the_moment_that_the_plugin_gave(api, tmp_path):
    with serve(api, tmp_path, "--timeout=60") as server:
        server.wait_until_ready()
        cycle(server, "never", scored=""), cycle(server, "later", scored="")
        retried = until(lambda: api.written("status"))
        assert [each["metadata"]["uid"] for each in retried] == ["uid-later"]
