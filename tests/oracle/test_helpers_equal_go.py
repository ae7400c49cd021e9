"""The alphabets are small so that things often match, and hold invalid values on purpose."""

import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubesched import Pod, Quantity, helpers
from kubesched_scheduler.stock import NEWEST
from support import views

pytestmark = pytest.mark.go
thoroughly = settings(max_examples=max(settings().max_examples, 500))


def some(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


def few(element, min_size=0):
    return st.lists(element, min_size=min_size, max_size=3)


def one_of(*choices):
    return st.sampled_from(choices)


resource_lists = st.dictionaries(
    one_of("cpu", "memory", "hugepages-2Mi", "example.com/gpu"),
    one_of("0", "100m", "250m", "1", "3", "1Gi", "1G"),
)
resources = some(requests=resource_lists, limits=resource_lists)
containers = few(some({"resources": resources}, restartPolicy=one_of("Always", "Never")))


@thoroughly
@given(
    some(
        {"containers": containers, "initContainers": containers},
        overhead=resource_lists,
        resources=resources,
    )
)
def test_pod_requests(reference, spec):
    expected = reference("requests", pod={"spec": spec})
    assert helpers.pod_requests(views.pod(**spec)) == {k: Quantity(v) for k, v in expected.items()}


def named(prefix, items):
    return [each | {"name": f"{prefix}{number}"} for number, each in enumerate(items)]


held = {"resources": some(requests=resource_lists), "allocatedResources": resource_lists}
resize = some({"type": st.just("PodResizePending"), "reason": one_of("Deferred", "Infeasible")})


@thoroughly
@given(
    some({"containers": containers, "initContainers": containers}, resources=resources),
    some(
        {"containerStatuses": few(some(**held)), "initContainerStatuses": few(some(**held))},
        conditions=few(resize),
        **held,
    ),
)
def test_pod_requests_during_a_resize(reference, spec, status):
    for prefix in ("container", "initContainer"):
        spec[f"{prefix}s"] = named(prefix, spec[f"{prefix}s"])
        status[f"{prefix}Statuses"] = named(prefix, status[f"{prefix}Statuses"])
    # A scheduler gets protobuf, which cannot tell an empty map from none.
    sent = reference("marshal", kind="Pod", object={"spec": spec, "status": status})
    expected = reference("requests", pod=sent["object"])
    ours = helpers.pod_requests(Pod(base64.b64decode(sent["protobuf"])), version=NEWEST)
    assert ours == {name: Quantity(amount) for name, amount in expected.items()}


EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
taints = some({"key": one_of("a", "b"), "effect": one_of(*EFFECTS)}, value=one_of("1", "2"))
tolerations = some(
    key=one_of("a", "b"),
    operator=one_of("Equal", "Exists", "Gt", "exists"),
    value=one_of("1", "2"),
    effect=one_of(*EFFECTS),
)


@thoroughly
@given(few(tolerations), few(taints, 1))
def test_tolerations(reference, tolerations, taints):
    indexes = reference(
        "untolerated", pod={"spec": {"tolerations": tolerations}}, node={"spec": {"taints": taints}}
    )
    pod, node = views.pod(tolerations=tolerations), views.node(taints=taints)
    assert helpers.untolerated_taints(pod, node, EFFECTS) == [node.spec.taints[i] for i in indexes]


keys = one_of("a", "example.com/b")
numbers = one_of("1", "07", "10", str(2**63 - 1))
values = one_of("", "x") | numbers
odd_keys = one_of("", "-a", "A.com/b", "a/b/c", "/a", "a" * 64, "a" * 253 + "/b", "a" * 254 + "/b")
odd_values = one_of("-1", "+1", "1_0", "1.5", " 1", "\u0663", "x\n", "x" * 64, str(2**63))
labels = st.dictionaries(keys, values | values | odd_values)
any_operator = one_of("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "in")
valid_requirements = (
    some({"key": keys, "operator": one_of("In", "NotIn"), "values": few(values, 1)})
    | some({"key": keys, "operator": one_of("Exists", "DoesNotExist")})
    | some({"key": keys, "operator": one_of("Gt", "Lt"), "values": st.tuples(numbers)})
)
requirements = valid_requirements | some(
    {"key": keys | odd_keys, "operator": any_operator}, values=few(values | odd_values)
)
field_requirements = some(
    {
        "key": one_of("metadata.name", "metadata.name", "metadata.uid"),
        "operator": one_of("In", "NotIn", "In", "Exists"),
        "values": one_of(["n1"], ["n2"], [""], [], ["n1", "n2"]),
    }
)
terms = some(matchExpressions=few(requirements), matchFields=few(field_requirements))
metadata = some({"name": one_of("n1", "n2", ""), "labels": labels})


def answer(function, *args):
    """What `reference` gives for an error is None."""
    try:
        return function(*args)
    except ValueError:
        return None


@thoroughly
@given(st.none() | some(matchLabels=labels, matchExpressions=few(requirements)), labels)
def test_label_selectors(reference, selector, labels):
    pod = views.pod(topologySpreadConstraints=[{"labelSelector": selector}])
    view = pod.spec.topology_spread_constraints[0].label_selector
    expected = reference("labelSelector", selector=selector, labels=labels)
    assert answer(helpers.matches_label_selector, view, labels) is expected


@thoroughly
@given(st.none() | some({"nodeSelectorTerms": few(terms)}), st.none() | labels, metadata)
def test_required_node_affinity(reference, required, node_selector, metadata):
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    spec = {"affinity": affinity, "nodeSelector": node_selector}
    expected = reference("requiredAffinity", pod={"spec": spec}, node={"metadata": metadata})
    actual = helpers.matches_required_node_affinity(views.pod(**spec), views.node(**metadata))
    assert actual is expected


@thoroughly
@given(few(some({"weight": st.integers(0, 100), "preference": terms})), metadata)
def test_preferred_node_affinity(reference, preferred, metadata):
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    expected = reference(
        "preferredAffinity", pod={"spec": {"affinity": affinity}}, node={"metadata": metadata}
    )
    pod, node = views.pod(affinity=affinity), views.node(**metadata)
    assert answer(helpers.preferred_node_affinity_score, pod, node) == expected
