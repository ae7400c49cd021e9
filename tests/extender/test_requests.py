"""Reading requests: their shape, their objects, and the node cache."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubesched import Status
from kubesched_extender.plugin_process.requests import Reader
from kubesched_extender.plugin_process.unwatched_stages import UnwatchedStages
from kubesched_extender.shared import log
from kubesched_extender.shared.protocol import parse_args
from kubesched_scheduler.manifests.limits import MAX_DEPTH
from support import shim
from support.extender import args, node, passed, pod

VERBS = ("filter", "prioritize")


@pytest.fixture
def client(serve):
    return serve(filter=lambda *_: None, score=lambda *_: 10)


def nested(depth):
    """Return a body whose lists and mappings are `depth` deep in all."""
    lists = depth - 4
    return args(pod(), [node("n1") | {"x": "@"}]).replace(b'"@"', b"[" * lists + b"]" * lists)


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "truncated"),
        (args(pod(), ["n1"])[:-9], "JSON"),
        (b"[]", "Expected `object`"),
        (b"{}", "it has no Pod"),
        (b'{"Pod": null, "Nodes": {}}', "it has no Pod"),
        (b'{"Pod": {}}', "it has no Nodes"),
        (b'{"Pod": {}, "Nodes": {"items": 3}}', "items"),
        (b'{"\xff": 1}', "JSON"),
        (args(pod(), ["n1"]).replace(b"n1", b"\xff"), "Nodes.items[0]"),
        (nested(MAX_DEPTH + 1), f"more than {MAX_DEPTH} deep"),
        (nested(10**6), f"more than {MAX_DEPTH} deep"),
    ],
    ids=range(11),
)
def test_a_malformed_request(client, verb, body, words):
    assert words in client.send(verb, body)["Error"]
    assert client.status == 400
    assert passed(client.filter(pod(), ["n1"])) == ["n1"]


@pytest.mark.parametrize(("verb", "status"), [("filter", 200), ("prioritize", 400)])
@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b'{"Pod": {}, "Nodes": null, "NodeNames": ["n1"]}', "set nodeCacheCapable: false"),
        (args({"spec": {"priority": "high"}}, []), "Pod.spec.priority: expected a whole number"),
        (args(pod(), ["n1", node("n2", a=1)]), "Nodes.items[1].metadata.labels.a: expected text"),
        (args(pod(), [{"metadata": {"uid": 7}}]), "Nodes.items[0].metadata.uid: expected text"),
        (args(pod(), [None]), "Nodes.items[0].metadata.name: missing"),
        (args(pod(), ["n1", "n1"]), '"n1" is used twice'),
    ],
    ids=range(6),
)
def test_an_error_that_the_scheduler_must_be_able_to_show(client, verb, status, body, words):
    assert words in client.send(verb, body)["Error"]
    assert client.status == status


def test_requests_at_the_edges(client):
    assert passed(client.send("filter", nested(MAX_DEPTH))) == ["n1"]
    no_nodes = b'{"pod": {}, "nodes": {"items": null}, "Newer": 1}'
    assert passed(client.send("filter", no_nodes)) == []
    assert client.send("prioritize", no_nodes) == []


_KEYS = st.sampled_from(["metadata", "name", "uid", "resourceVersion", "spec", "kind", "labels"])
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=3),
)


@given(_JSON, st.lists(_JSON, max_size=2), st.sampled_from(VERBS))
def test_any_objects_get_an_answer_in_json(any_pod, nodes, verb):
    with shim.plugin(filter=lambda *_: None, score=lambda *_: 10) as plugin:
        body = json.dumps({"Pod": any_pod, "Nodes": {"items": nodes}}).encode()
        answer = UnwatchedStages(plugin).answer_unwatched(verb, body)
    result = json.loads(answer.body)
    assert answer.outcome == "ok" or result["Error"]


def test_fields_from_a_newer_kubernetes_are_echoed_and_named_once(client, capfd, monkeypatch):
    monkeypatch.setattr(log, "_warned", set())
    for version in "12":
        nodes = [node(name, version) | {"spec": {"novel": {"big": 2**70}}} for name in "ab"]
        assert client.filter(pod(), nodes)["Nodes"]["items"] == nodes
    (line,) = capfd.readouterr().err.splitlines()
    assert "novel" in line
    client.filter(pod() | {f"field{number}": 1 for number in range(1000)}, [])
    *warnings, last = capfd.readouterr().err.splitlines()
    assert len(warnings) == log.MAX_WARNINGS - 1
    assert "will log no more" in last


def test_objects_are_not_defaulted(serve):
    client = serve(filter=lambda s, pod, n: Status.unschedulable(repr(pod.spec.scheduler_name)))
    assert client.filter(pod(), ["n1"])["FailedNodes"] == {"n1": "''"}


def read(reader, *nodes):
    return reader.read(parse_args(args(pod(), nodes)))


def test_a_node_is_encoded_once_for_each_version():
    reader = Reader()
    first = read(reader, node("n1", x="old")).nodes["n1"]
    assert read(reader, node("n1", x="old")).nodes["n1"] is first
    assert read(reader, node("n1", "2", x="new")).nodes["n1"].view.metadata.labels["x"] == "new"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"uid": "recreated"}),
        ({}, {"name": "copy"}),
        ({"uid": ""}, {"uid": ""}),
        ({"resourceVersion": ""}, {"resourceVersion": ""}),
        ({"resourceVersion": None}, {"resourceVersion": None}),
    ],
)
def test_a_node_that_may_differ_is_encoded_again(before, after):
    reader = Reader()
    read(reader, {"metadata": node("n1", x="old")["metadata"] | before})
    (again,) = read(reader, {"metadata": node("n1", x="new")["metadata"] | after}).nodes.values()
    assert again.view.metadata.labels["x"] == "new"


@pytest.mark.parametrize("bound", ["max_nodes", "max_bytes"])
def test_the_cache_forgets_the_least_recently_used(bound):
    size = len(read(Reader(), "a").nodes["a"].data)
    reader = Reader(**{bound: 2 if bound == "max_nodes" else 2 * size})
    assert [read(reader, name).cached for name in "abacab"] == [0, 0, 1, 0, 1, 0]
