import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubesched import Quantity
from kubesched.testing import strategies
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.manifests import from_manifest, to_manifest
from support.shim import node, pod


@given(strategies.pods(), st.lists(st.text("abé", max_size=200), min_size=1, max_size=3))
def test_splicing_in_a_node_gives_the_bytes_of_encoding_again(pod, names):
    spliced, manifest = ApiObject.of("Pod", pod._data), to_manifest(pod._object)
    for name in names:
        spliced = spliced.on_node(name)
    manifest["spec"]["nodeName"] = names[-1]
    assert spliced == from_manifest(manifest, "Pod", defaults=False)


def with_images(name, **sizes):
    images = [{"names": [image], "sizeBytes": size} for image, size in sizes.items()]
    return node(name, status={"images": images})


def test_what_is_derived_from_the_nodes_follows_them():
    def holders(name):
        states = json.loads(cluster.image_states(name))
        return states and {image: state["NumNodes"] for image, state in states.items()}

    a, b = with_images("a", x=1, y=2), with_images("b", x=1)
    cluster = Store([a, b])
    assert (holders("a"), b.data in cluster.node_list()) == ({"x": 2, "y": 1}, True)
    cluster.put(with_images("b", y=2))
    assert (holders("a"), b.data in cluster.node_list()) == ({"x": 1, "y": 2}, False)
    cluster.delete(a)
    assert (holders("a"), holders("b"), a.data in cluster.node_list()) == (None, {"y": 1}, False)
    cluster.replace("v1", "Node", [a])
    assert (cluster.nodes, holders("a")) == ({"a": a}, {"x": 1, "y": 1})


@given(strategies.pods(), st.dictionaries(st.sampled_from("abc"), st.text("xé", max_size=200)))
def test_splicing_in_annotations_gives_the_bytes_of_encoding_again(pod, annotations):
    manifest = to_manifest(pod._object)
    manifest["metadata"]["annotations"] = {**pod.metadata.annotations, **annotations}
    spliced = ApiObject.of("Pod", pod._data).annotated(annotations)
    assert spliced == from_manifest(manifest, "Pod", defaults=False)


def asking(name, cpu, node="", uid=None, **status):
    containers = [{"name": "app", "resources": {"requests": {"cpu": cpu}}}]
    metadata = {"uid": uid or name}
    return pod(name, metadata=metadata, containers=containers, nodeName=node, status=status)


STEPS = st.tuples(
    st.sampled_from(["put", "finish", "delete", "assume", "forget", "read", "hide"]),
    st.sampled_from(["p", "q", "r"]),
    st.integers(1, 3),
    st.sampled_from(["", "a", "b"]),
)


@given(st.lists(STEPS, max_size=25))
def test_a_nodes_pods_requests_and_version_follow_every_change(steps):
    cluster, placed, assumed, seen = Store([node("a")]), {}, set(), {}

    def check(expected):
        for name in "ab":
            here = {uid: cpu for uid, (cpu, place) in expected.items() if place == name}
            assert {each.uid for each in cluster.pods_on(name)} == here.keys()
            assert cluster.requested(name) == ({"cpu": sum(here.values())} if here else {})
            assert seen.setdefault((name, cluster.version(name)), here) == here

    for action, name, cpu, place in steps:
        each = asking(name, cpu, place, phase="Failed" if action == "finish" else "Pending")
        if action in ("finish", "delete") or (action == "forget" and name in assumed):
            placed.pop(name, None)
            assumed.discard(name)
        elif action == "put" and (place or name not in assumed):
            placed[name] = cpu, place
            assumed.discard(name)
        elif action == "assume" and place and (name in assumed or not placed.get(name, (0, ""))[1]):
            placed[name] = cpu, place
            assumed.add(name)
        if action in ("put", "finish"):
            cluster.put(each)
        elif action == "delete":
            cluster.delete(each)
        elif action == "assume" and place:
            cluster.assume(each)
        elif action == "forget":
            cluster.forget(name)
        elif action == "hide":
            with cluster.suppose(removed=[each]):
                check({uid: value for uid, value in placed.items() if uid != name})
        elif action == "read":
            check(placed)
    check(placed)


def test_a_pod_made_again_under_its_name_outlasts_the_old_ones_deletion():
    old, new = asking("web", 1, "a", uid="old"), asking("web", 2, "b", uid="new")
    cluster = Store([old, new])
    cluster.delete(old)
    assert (cluster.pods, [*cluster.objects("v1", "Pod").values()]) == ({"new": new}, [new])


def test_a_new_list_keeps_an_assumed_pod_and_other_namespaces():
    def secret(namespace):
        metadata = {"name": "s", "namespace": namespace}
        return ApiObject.plain({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})

    cluster = Store([asking("p", 1), asking("gone", 1, "a"), secret("x"), secret("y")])
    cluster.assume(asking("p", 1, "a"))
    cluster.replace("v1", "Pod", [asking("p", 1)])
    cluster.replace("v1", "Secret", [], "x")
    assert ([*cluster.pods], [*cluster.objects("v1", "Secret")]) == (["p"], ["y/s"])


@pytest.mark.parametrize(
    ("asked", "held", "reason", "counted"),
    [(1, 2, "", "2"), (3, 2, "Deferred", "3"), (3, 2, "Infeasible", "2"), ("100u", 0, "", "1m")],
)
def test_a_resize_counts_as_in_the_scheduler(asked, held, reason, counted):
    running = [{"name": "app", "resources": {"requests": {"cpu": held}}}]
    conditions = [{"type": "PodResizePending", "status": "True", "reason": reason}]
    each = asking("p", asked, "a", containerStatuses=running, conditions=conditions)
    assert Store([each]).requested("a") == {"cpu": Quantity(counted)}


def test_a_pod_waits_for_every_plugin_that_holds_it():
    cluster = Store()
    cluster.hold(pod("p"), ["x", "y"])
    assert (cluster.allow_waiting("p", "x"), cluster.allowed) == (True, [])
    assert (cluster.allow_waiting("p", "y"), cluster.allowed) == (True, ["p"])
    assert not cluster.allow_waiting("p", "y")


def test_a_supposition_is_undone_whole_with_each_nodes_version():
    nodes = [node("a"), node("b")]
    running, nominated = asking("running", 1, "a"), asking("next", 2, nominatedNodeName="b")
    cluster = Store([*nodes, running, nominated])

    def state():
        loads = [(dict(cluster.requested(name)), cluster.version(name)) for name in "ab"]
        return loads, dict(cluster.pods), dict(cluster.nominations), cluster.pending()

    before, changed = state(), cluster.follow()
    with cluster.suppose(removed=[running]):
        with cluster.suppose(added=[nominated.on_node("a")]):
            assert (cluster.requested("a"), cluster.nominations) == ({"cpu": 2}, {})
            assert cluster.pending() == []
        assert (cluster.requested("a"), [*cluster.nominations]) == ({}, ["next"])
        cluster.assume(nominated.on_node("b"))
        changed.clear()
    assert (state(), changed) == (before, {"a", "b"})


def test_a_nomination_follows_the_status_and_ends_with_a_placement():
    cluster = Store([asking("p", 1)])
    cluster.nominate(asking("p", 1), "a")
    cluster.put(asking("p", 1, message="an update that is about something else"))
    assert cluster.nominations["p"].node == "a"
    cluster.put(asking("p", 1, nominatedNodeName="b"))
    assert cluster.nominations["p"].node == "b"
    cluster.put(asking("p", 1, "c"))
    assert cluster.nominations == {}
