"""Reading requests: their shape, and their pod."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubesched import Status
from kubesched_extender.shared import log
from kubesched_scheduler.manifests.limits import MAX_DEPTH
from support.extender import args, passed, pod

VERBS = ("filter", "prioritize")


@pytest.fixture
def client(serve):
    made = serve(filter=lambda *_: None, score=lambda *_: 10)
    made.show(["n1"])
    return made


def nested(depth):
    """Return a body whose lists and mappings are `depth` deep in all."""
    lists = depth - 2
    return args(pod() | {"x": "@"}, ["n1"]).replace(b'"@"', b"[" * lists + b"]" * lists)


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "truncated"),
        (args(pod(), ["n1"])[:-9], "JSON"),
        (b"[]", "Expected `object`"),
        (b"{}", "it has no Pod"),
        (b'{"Pod": null, "Nodes": {}}', "it has no Pod"),
        (b'{"Pod": {}}', "it has no NodeNames"),
        (b'{"Pod": {}, "NodeNames": 3}', "Expected `array`"),
        (b'{"\xff": 1}', "JSON"),
        (args(pod(), ["n1"]).replace(b"n1", b"\xff"), "JSON"),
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
        (b'{"Pod": {}, "Nodes": {"items": []}}', "`kubesched config PLUGIN --extender URL`"),
        (args({"spec": {"priority": "high"}}, []), "Pod.spec.priority: expected a whole number"),
        (args({"metadata": {"labels": {"a": 1}}}, []), "Pod.metadata.labels.a: expected text"),
    ],
    ids=range(3),
)
def test_an_error_that_the_scheduler_must_be_able_to_show(client, verb, status, body, words):
    assert words in client.send(verb, body)["Error"]
    assert client.status == status


def test_requests_at_the_edges(client):
    assert passed(client.send("filter", nested(MAX_DEPTH))) == ["n1"]
    no_nodes = b'{"pod": {}, "nodenames": [], "Newer": 1}'
    assert passed(client.send("filter", no_nodes)) == []
    assert client.send("prioritize", no_nodes) == []


_KEYS = st.sampled_from(["metadata", "name", "uid", "resourceVersion", "spec", "kind", "labels"])
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=3),
)


def test_any_pod_gets_an_answer_in_json(client):
    @given(_JSON, st.lists(_JSON, max_size=2), st.sampled_from(VERBS))
    def check(any_pod, names, verb):
        result = client.send(verb, json.dumps({"Pod": any_pod, "NodeNames": names}).encode())
        assert client.last.outcome == "ok" or result["Error"]

    check()


def test_fields_from_a_newer_kubernetes_are_named_once(client, capfd, monkeypatch):
    monkeypatch.setattr(log, "_warned", set())
    for name in "ab":
        newer = pod(name) | {"spec": {"novel": {"big": 2**70}}}
        assert passed(client.filter(newer, ["n1"])) == ["n1"]
    (line,) = capfd.readouterr().err.splitlines()
    assert "novel" in line
    client.filter(pod() | {f"field{number}": 1 for number in range(1000)}, [])
    *warnings, last = capfd.readouterr().err.splitlines()
    assert len(warnings) == log.MAX_WARNINGS - 1
    assert "will log no more" in last


def test_objects_are_not_defaulted(serve):
    client = serve(filter=lambda s, pod, n: Status.unschedulable(repr(pod.spec.scheduler_name)))
    assert client.filter(pod(), ["n1"])["FailedNodes"] == {"n1": "''"}
