import json

from hypothesis import given
from hypothesis import strategies as st

from kubesched.testing import strategies
from kubesched_scheduler.cluster import ApiObject, Cluster
from kubesched_scheduler.manifests import from_manifest, to_manifest
from support.shim import node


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
    cluster = Cluster([a, b])
    assert (holders("a"), b.data in cluster.node_list()) == ({"x": 2, "y": 1}, True)
    cluster.put(with_images("b", y=2))
    assert (holders("a"), b.data in cluster.node_list()) == ({"x": 1, "y": 2}, False)
    cluster.delete(a)
    assert (holders("a"), holders("b"), a.data in cluster.node_list()) == (None, {"y": 1}, False)
    cluster.replace("v1", "Node", [a])
    assert (cluster.nodes, holders("a")) == ({"a": a}, {"x": 1, "y": 1})
