"""What an author is told of the usual mistakes, natively and in wasm."""

import pytest
from hypothesis import strategies as st

from kubesched.testing import PluginFailure, check_contract, make_node, make_pod, strategies
from kubesched_build.pipeline import build
from support.command import kubesched

NODES = [make_node("a"), make_node("b")]
MISTAKEN = """
    import os
    from typing import TypedDict

    TOKEN = os.environ.get("KUBESCHED_TEST_TOKEN")
    NAME = StateKey[str]("name")

    class Config(TypedDict, total=False):
        wait: timedelta

    class Plugin(PreFilterPlugin, FilterPlugin, ScorePlugin, ScoreExtensions):
        def __init__(self, config: Config, handle):
            self.config = config

        def pre_filter(self, state, pod):
            state[NAME], state["name"] = pod.metadata.name, "another entry"

        def filter(self, state, pod, node_info):
            match state[NAME]:
                case "camel":
                    return pod.spec.nodeSelector
                case "debug":
                    breakpoint()
                    return Status.unschedulable(f"{TOKEN} {self.config['wait']}")

        def score(self, state, pod, node_info):
            return 1 // 0

        def normalize_score(self, state, pod, scores): ...
"""


def check_messages(plugin):
    with pytest.raises(PluginFailure, match=r"'nodeSelector'\. Did you mean node_selector\? \("):
        plugin.schedule(make_pod("camel"), NODES)
    with pytest.raises(PluginFailure, match="failed in score: ZeroDivisionError"):
        plugin.schedule(make_pod(), NODES)


def test_natively(harness):
    check_messages(harness(MISTAKEN))


@pytest.mark.slow
def test_in_wasm(harness, monkeypatch):
    monkeypatch.setenv("KUBESCHED_TEST_TOKEN", "hunter22")
    with pytest.warns(UserWarning, match="reads the variable KUBESCHED_TEST_TOKEN"):
        plugin = harness(MISTAKEN, wasm=True)
    check_messages(plugin)
    call = plugin.with_config({"wait": "90s"}).filter(make_pod("debug"), NODES[0])
    assert call.status.reason == "None 0:01:30"
    assert "to debug, run pytest without --wasm" in call.logs[0].message

    source = plugin._program.source
    component = build(source, warn=print).component.read_bytes()  # The core module is compressed.
    assert b"another entry" in component
    assert b"hunter22" not in component

    flags = "--image=a:1", "--kubernetes-version=1.34.3", "--wasm-scheduler=b:1"
    done = kubesched("manifests", source.root, *flags)
    assert done.status == 0
    assert f"\nwarning: {source.file}:8: this reads the variable" in done.err


REUSING = """
    class Plugin(PreFilterPlugin, FilterPlugin, ScorePlugin):
        keep_nodes = timedelta(seconds=5)

        def __init__(self, config, handle):
            self.handle = handle

        def pre_filter(self, state, pod):
            self.handle.reuse_results(" ".join(pod.metadata.labels.get(x, "") for x in KEY))

        def filter(self, state, pod, node_info):
            if pod.metadata.labels.get("avoid") == node_info.name:
                return Status.unschedulable()

        def score(self, state, pod, node_info):
            return int(pod.metadata.labels.get("like") == node_info.name)
"""
PODS = st.sampled_from(["other", "avoid", "like"]).map(lambda x: make_pod(x, labels={x: "a"}))
CLUSTERS = strategies.clusters(nodes=st.sampled_from(NODES), pods=PODS, min_nodes=2, max_existing=0)


@pytest.mark.parametrize(("key", "result"), [("like", "verdict on"), ("avoid", "score of")])
def test_the_contract_finds_an_incomplete_key_with_keep_nodes(harness, key, result):
    with pytest.raises(PluginFailure, match=f"the {result} .* both give handle.reuse_results"):
        check_contract(harness(REUSING.replace("KEY", repr([key]))), CLUSTERS)


def test_and_passes_a_complete_one(harness):
    check_contract(harness(REUSING.replace("KEY", "['like', 'avoid']")), CLUSTERS, max_examples=30)
