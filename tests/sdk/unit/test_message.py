import copy
from collections.abc import Mapping
from datetime import UTC, datetime

from fakes import api_object, entries, field, raises

from kubesched import Node, Pod, Quantity
from kubesched.v1 import ObjectMeta


def test_fields_are_typed():
    taint = field(1, "gpu") + field(3, "NoSchedule") + field(4, field(1, 1704067200))
    allocatable = entries(2, {"cpu": field(1, "1500m")})
    node = Node(api_object("n1", spec=field(4, 1) + field(5, taint), status=allocatable))
    assert node.metadata.name == "n1"
    assert node.spec.unschedulable is True
    assert [(each.key, each.value) for each in node.spec.taints] == [("gpu", "")]
    assert node.spec.taints[0].time_added == datetime(2024, 1, 1, tzinfo=UTC)
    assert node.status.allocatable["cpu"] == Quantity("1.5")


def test_unset_fields_read_as_empty():
    pod = Pod(b"")
    assert (
        pod.spec.affinity.node_affinity.preferred_during_scheduling_ignored_during_execution == ()
    )
    assert pod.metadata.labels == {}
    assert pod.spec.node_name == ""
    assert pod.spec.priority is None
    assert pod.metadata.creation_timestamp is None
    assert not pod
    assert not pod.spec.affinity


def test_a_pointer_message_is_truthy_when_present_and_a_value_when_not_zero():
    assert Pod(api_object("p", spec=field(18, b""))).spec.affinity
    assert not Pod(api_object("p", spec=field(10, ""))).spec
    assert Pod(api_object("p", spec=field(25, 0))).spec, "priority 0 is set"


def test_negative_integers_keep_their_sign():
    assert Pod(api_object("p", spec=field(25, -(2**31)))).spec.priority == -(2**31)


def test_inlined_fields_read_from_their_parent():
    volume = field(1, "logs") + field(2, field(1, field(1, "/var/log")))
    assert Pod(api_object("p", spec=field(1, volume))).spec.volumes[0].host_path.path == "/var/log"


def test_a_field_is_decoded_when_read_and_only_once():
    pod = Pod(api_object("p", spec=b"\xff"))
    assert pod.metadata is pod.metadata
    with raises(ValueError, "corrupt"):
        _ = pod.spec.node_name


def test_maps_are_mappings():
    labels = Pod(api_object("p", labels={"a": "1", "é": "", "ab": "2"})).metadata.labels
    assert isinstance(labels, Mapping)
    assert (labels["ab"], labels.get("é"), labels.get("b"), labels.get("b", 7)) == (
        "2",
        "",
        None,
        7,
    )
    assert "a" in labels
    assert not any(key in labels for key in ("", "c", 1, None, "\ud800"))
    assert list(labels.items()) == [("a", "1"), ("é", ""), ("ab", "2")]
    assert {"a": "1"}.items() <= labels.items()
    assert {**labels} == dict(labels) == labels
    with raises(KeyError, "'c'"):
        labels["c"]


def test_keys_and_values_that_differ_in_one_byte_stay_apart():
    for length in range(1, 42):
        texts = ["a" * length, *(f"{'a' * at}b".ljust(length, "a") for at in range(length))]
        wanted = dict(zip(texts, reversed(texts), strict=True))
        labels = Pod(api_object("p", labels=wanted)).metadata.labels
        assert {key: labels[key] for key in texts} == wanted == dict(labels.items())
        assert "c" * length not in labels


def test_the_same_bytes_read_as_text_and_as_a_quantity():
    amount = field(1, "2")
    data = api_object("n1", labels={"a": amount}, status=entries(2, {"cpu": amount}))
    for node in Node(data), Node(data):
        assert node.metadata.labels["a"] == amount.decode()
        assert node.status.allocatable["cpu"] == Quantity(2)


def test_objects_and_maps_work_in_patterns():
    match Pod(api_object("p", labels={"tier": "web"})).metadata:
        case ObjectMeta(name="p", labels={"tier": tier}):
            assert tier == "web"
        case other:
            raise AssertionError(other)


def test_a_misspelt_field_is_reported_in_the_same_words_everywhere():
    with raises(AttributeError, "'PodSpec' object has no attribute 'nodeName'"):
        _ = Pod(b"").spec.nodeName


def test_objects_are_read_only():
    pod = Pod(api_object("p"))
    with raises(AttributeError, "ObjectMeta.name is read-only"):
        pod.metadata.name = "q"
    with raises(AttributeError, "read-only"):
        del pod.metadata
    with raises(TypeError):
        pod.metadata.labels["a"] = "b"


def test_invalid_utf8_is_replaced():
    assert Pod(field(1, field(1, b"a\xff"))).metadata.name == "a\ufffd"


def test_objects_compare_copy_and_print():
    pod = Pod(api_object("p", labels={"a": "b"}, spec=field(18, b"")))
    assert {pod, copy.deepcopy(pod)} == {Pod(pod._data)}
    assert pod != Node(pod._data)
    assert copy.deepcopy(pod.spec.affinity)
    assert copy.copy(pod.metadata.labels) == {"a": "b"}
    assert repr(pod.metadata) == "ObjectMeta(name='p', uid='uid-p', labels={'a': 'b'})"
