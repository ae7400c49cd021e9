"""What the C twins of the helpers must match. tests/oracle compares the helpers with Go's."""

from itertools import product

from fakes import api_object, entries, field, raises

from kubesched import Node, Pod, helpers
from kubesched.v1 import LabelSelector

EFFECTS = "NoSchedule", "NoExecute", "PreferNoSchedule"
LABELS = {"zone": "a", "cores": "16", "blank": ""}
NODE = Node(api_object("n1", labels=LABELS))
REQUIREMENTS = {
    ("zone", "In", "b", "a"): True,
    ("zone", "In", "b"): False,
    ("blank", "In", ""): True,
    ("absent", "In", ""): False,
    ("zone", "NotIn", "a"): False,
    ("zone", "NotIn", "aa"): True,
    ("absent", "NotIn", "a"): True,
    ("blank", "Exists"): True,
    ("absent", "Exists"): False,
    ("blank", "DoesNotExist"): False,
    ("absent", "DoesNotExist"): True,
    ("cores", "Gt", "8"): True,
    ("cores", "Lt", "8"): False,
}


def fields(*values):
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


def requirement(key, operator, *values):
    return fields(key, operator) + b"".join(field(3, value) for value in values)


def term(*requirements):
    return b"".join(field(1, requirement(*each)) for each in requirements)


def pod_with(node_affinity, selector=None):
    spec = entries(7, selector or {}) + field(18, field(1, node_affinity))
    return Pod(api_object("web", spec=spec))


def test_untolerated_taints_are_those_that_no_toleration_tolerates():
    taints = b"".join(field(5, fields(*each)) for each in product("kj", ("", "v"), EFFECTS))
    node = Node(api_object("n1", spec=taints))
    for parts in product(("", "k"), ("", "Equal", "Exists", "Odd"), ("", "v"), ("", *EFFECTS)):
        pod = Pod(api_object("web", spec=field(22, fields("x")) + field(22, fields(*parts))))
        left = [t for t in node.spec.taints if not helpers.tolerates(pod.spec.tolerations[1], t)]
        hard = [taint for taint in left if taint.effect != "PreferNoSchedule"]
        assert helpers.untolerated_taints(pod, node) == hard
        assert helpers.untolerated_taints(pod=pod, node=node) == hard
        assert helpers.untolerated_taints(pod, node, EFFECTS) == left
        assert helpers.untolerated_taints(pod, node, effects=list(EFFECTS[:2])) == hard
        assert helpers.untolerated_taints(pod, node, set(EFFECTS)) == left


def test_a_wrong_call_of_a_helper_raises_as_python_would():
    with raises(TypeError, "missing 1 required"):
        helpers.untolerated_taints(Pod())
    with raises(TypeError, "multiple values"):
        helpers.untolerated_taints(Pod(), NODE, (), effects=())
    with raises(AttributeError, "spec"):
        helpers.untolerated_taints(Pod(), "n1")


def test_a_term_needs_all_its_requirements_and_a_pod_any_of_its_terms():
    for (one, first), (other, second) in product(REQUIREMENTS.items(), repeat=2):
        both = pod_with(field(1, field(1, term(one, other))))
        either = pod_with(field(1, field(1, term(one)) + field(1, term(other))))
        weighed = pod_with(field(2, fields(1, term(one))) + field(2, fields(10, term(other))))
        assert helpers.matches_required_node_affinity(both, NODE) is (first and second)
        assert helpers.matches_required_node_affinity(either, NODE) is (first or second)
        assert helpers.preferred_node_affinity_score(weighed, NODE) == first + 10 * second


def test_the_node_selector_counts_beside_the_terms_and_an_empty_term_matches_nothing():
    met = field(1, field(1, term(("zone", "Exists"))))
    assert helpers.matches_required_node_affinity(pod_with(met, {"zone": "a"}), NODE)
    assert not helpers.matches_required_node_affinity(pod_with(met, {"zone": "b"}), NODE)
    empty = pod_with(field(1, field(1, b"")) + field(2, fields(5, b"")), {"zone": "a"})
    assert not helpers.matches_required_node_affinity(empty, NODE)
    assert helpers.preferred_node_affinity_score(empty, NODE) == 0


def test_a_label_selector_reads_a_nodes_labels_as_it_does_a_dict():
    for each, met in REQUIREMENTS.items():
        if each[1] not in ("Gt", "Lt"):
            selector = LabelSelector(field(2, requirement(*each)))
            assert helpers.matches_label_selector(selector, NODE.metadata.labels) is met
            assert helpers.matches_label_selector(selector, LABELS) is met
