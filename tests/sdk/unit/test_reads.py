"""What a plugin has read of a pod. A read that is missed makes unlike pods share one answer."""

from enum import StrEnum

from fakes import api_object, entries, field

from kubesched import Pod
from kubesched._runtime.reads import fields_read

LABELS = "metadata", "labels"


class Key(StrEnum):
    TEAM = "team"


def keys_read(read):
    """Return the keys of the labels that count as read. None stands for all."""
    pod = Pod(api_object("web", labels={"team": "lab", "app": "web"}))
    read(pod.metadata.labels)
    return {path[2] for path in fields_read(pod) if path[:2] == LABELS and len(path) == 3}


def test_only_the_fields_that_were_read_are_listed():
    pod = Pod(api_object("web", spec=field(2, field(1, "app") + field(2, "image"))))
    assert list(fields_read(pod)) == []
    assert (pod.spec.containers[0].image, pod.spec.priority) == ("image", None)
    containers = "spec", "containers"
    assert set(fields_read(pod)) == {
        ("spec",),
        containers,
        (*containers, "image"),
        ("spec", "priority"),
    }


def test_a_key_counts_however_it_is_looked_up_and_even_if_absent():
    assert keys_read(lambda labels: None) == set()
    assert keys_read(lambda labels: labels.get("team")) == {"team"}
    assert keys_read(lambda labels: labels["team"]) == {"team"}
    assert keys_read(lambda labels: ("app" in labels, "absent" in labels)) == {"app", "absent"}
    assert keys_read(lambda labels: labels.get(Key.TEAM)) in ({"team"}, {None})


def test_no_key_of_many_is_lost():
    keys = set("abcdefg")
    assert keys_read(lambda labels: [labels.get(key) for key in keys]) in (keys, {None})


def test_any_look_at_the_whole_map_counts_as_all_of_it():
    others = (
        lambda labels: list(labels.items()),
        lambda labels: labels == {},
        lambda labels: not labels,
    )
    for read in (list, len, dict, repr, *others):
        assert keys_read(read) == {None}, read


def test_a_quantity_beyond_the_limits_reads_as_the_largest():
    pod = Pod(api_object("web", spec=entries(32, {"cpu": field(1, "1e2000")})))
    assert pod.spec.overhead["cpu"] == 10**30
