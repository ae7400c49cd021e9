"""The Go host and the shim, which were written apart, give the same results."""

import pytest

from kubesched._runtime.hooks import HOOKS
from kubesched_scheduler.cluster import Store
from kubesched_scheduler.manifests import from_manifest, load_nodes, load_pods
from kubesched_scheduler.plugins import Plugin, open_guest, wasm_guest
from support import examples, naive, stage

pytestmark = pytest.mark.go


def flat(pairs):
    return [text for pair in pairs for text in pair if text != "(MISSING)"]


def from_shim(call):
    logs = [(*line[:2], flat(line.pairs)) for line in call.logs]
    events = [(*event[:4], tuple(event.regarding)) for event in call.events]
    registered = [list(event) for event in call.cluster_events or ()]
    results = call.node_names, call.nominated_node, registered
    return call.code, call.reason, call.value, results, logs, events


def from_go(result):
    logs = [(line["severity"], line["message"], line["pairs"]) for line in result.logs]
    texts = ("Eventtype", "Reason", "Action", "Note")
    events = [
        (*(event[key] for key in texts), tuple(event["RegardingReference"].values()))
        for event in result.events
    ]
    value = result.score or result.mode or result.timeout_ms
    results = result.node_names, result.nominated, result.cluster_events or []
    return result.code, result.reason, value, results, logs, events


def compare(shim, real, nodes, pods):
    cluster, names = Store(nodes), [node.name for node in nodes]
    codes = dict.fromkeys(names, 2)
    assert real.hooks == set(shim.guest.exports)
    for pod in pods:
        for hook in (hook for hook in HOOKS if hook in real.hooks - {"unreserve"}):
            for name in names if hook in ("filter", "score") else names[:1]:
                ours = shim.call(hook, cluster, pod, name, target=pod, nodes=names, values=codes)
                theirs = real.call(hook, pod, node=name, target=pod, nodes=names, codes=codes)
                assert not theirs.trap + theirs.panic
                assert from_go(theirs) == from_shim(ours), (pod.name, hook, name)


@pytest.mark.parametrize("name", examples.NAMES)
def test_a_built_example_does_in_wazero_what_its_source_does_in_the_shim(go, name):
    folder, config = examples.FOLDER / name, examples.config(name)
    nodes, pods = load_nodes(folder / "nodes.yaml"), load_pods(folder / "pods.yaml")
    assert nodes
    assert pods
    go.set_cluster(nodes)
    with Plugin(open_guest(folder), config=config) as shim:
        compare(shim, go.load(examples.built(name).core, config), nodes, pods)


@pytest.mark.parametrize("severity", range(4))
@pytest.mark.parametrize(
    "wasm",
    [naive.logs_every_level(), naive.records_events("web"), naive.no_node_names()],
    ids=["logs", "events", "node names"],
)
def test_both_hosts_have_the_same_quirks(load_bytes, wasm, severity):
    nodes, pods = (
        [from_manifest(stage.node("n1"), "Node")],
        [from_manifest(stage.pod("web"), "Pod")],
    )
    with Plugin(wasm_guest(wasm, "naive"), severity=severity) as shim:
        compare(shim, load_bytes(wasm, severity=severity), nodes, pods)
