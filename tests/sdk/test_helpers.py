import pytest

from kubesched import Quantity, helpers
from kubesched.testing import make_pod
from support.views import node, pod


def container(cpu, **fields):
    return {"resources": {"requests": {"cpu": cpu}}, **fields}


APP, INIT, SIDECAR = container("100m"), container("200m"), container("100m", restartPolicy="Always")


@pytest.mark.parametrize(
    ("spec", "cpu"),
    [
        ({}, "100m"),
        ({"initContainers": [SIDECAR, INIT]}, "300m"),
        ({"initContainers": [INIT, SIDECAR]}, "200m"),
        ({"initContainers": [SIDECAR, INIT], "overhead": {"cpu": "50m"}}, "350m"),
        ({"resources": {"requests": {"cpu": 2, "a.com/b": 1}}, "overhead": {"cpu": 1}}, "3"),
    ],
)
def test_pod_requests(spec, cpu):
    assert helpers.pod_requests(pod(containers=[APP], **spec)) == {"cpu": Quantity(cpu)}


def test_a_default_counts_for_each_container_that_does_not_name_the_resource():
    three = pod(containers=[APP, container(0), {"name": "silent"}])
    default = {"cpu": Quantity(1), "memory": Quantity("1Mi")}
    expected = {"cpu": Quantity("1100m"), "memory": Quantity("3Mi")}
    assert helpers.pod_requests(three, default=default) == expected


def test_pod_level_requests_can_be_left_out():
    whole = pod(containers=[APP], resources={"requests": {"cpu": 2}}, overhead={"cpu": 1})
    assert helpers.pod_requests(whole, pod_level=False) == {"cpu": Quantity("1100m")}


def held(name, cpu):
    return {"name": name, "resources": {"requests": {"cpu": cpu}}}


SWAPPING = {"containers": [container(1, name="a"), container(3, name="b")]}
BEFORE = {"containerStatuses": [held("a", 3), held("b", 1)]}
WHOLE = {"containers": [APP], "resources": {"requests": {"cpu": 2}}}
INFEASIBLE = {"conditions": [{"type": "PodResizePending", "reason": "Infeasible"}]}


@pytest.mark.parametrize(
    ("spec", "status", "cpu"),
    [
        pytest.param(SWAPPING, BEFORE, 6, id="the sum of each container's greatest size"),
        pytest.param(SWAPPING, BEFORE | held("", 4), 4, id="from 1.37, the greatest of the sums"),
        pytest.param(WHOLE, held("", 5), 5, id="a pod that has yet to shrink"),
        pytest.param(WHOLE, held("", 1) | {"allocatedResources": {"cpu": 3}}, 3, id="allocated"),
        pytest.param(WHOLE, held("", 1), 2, id="a pod that has yet to grow"),
        pytest.param(WHOLE, held("", 1) | INFEASIBLE, 1, id="a pod that cannot grow"),
    ],
)
def test_pod_requests_during_a_resize(spec, status, cpu):
    status = {key: value for key, value in status.items() if key != "name"}
    resizing = make_pod(spec=spec, status=status)
    assert helpers.pod_requests(resizing) == {"cpu": Quantity(cpu)}


@pytest.mark.parametrize(
    ("toleration", "tolerated"),
    [
        ({"operator": "Exists", "effect": "NoSchedule"}, False),
        ({"operator": "Exists"}, True),
        ({"key": "k", "value": "v"}, True),
        ({"key": "k"}, False),
        ({"key": "other", "operator": "Exists"}, False),
    ],
)
def test_tolerations(toleration, tolerated):
    tainted = node(taints=[{"key": "k", "value": "v", "effect": "NoExecute"}])
    assert (helpers.untolerated_taints(pod(tolerations=[toleration]), tainted) == []) is tolerated


def test_prefer_no_schedule_counts_only_when_asked_for():
    tainted = node(taints=[{"effect": "PreferNoSchedule"}, {"effect": "NoSchedule"}])
    soft, hard = tainted.spec.taints
    assert helpers.untolerated_taints(pod(), tainted) == [hard]
    assert helpers.untolerated_taints(pod(), tainted, "PreferNoSchedule") == [soft]


def expression(key, operator, *values):
    return {"key": key, "operator": operator, "values": values}


def term(*expressions):
    return {"matchExpressions": expressions}


MET, UNMET = expression("zone", "In", "a"), expression("zone", "In", "b")
NODE = node("n1", {"zone": "a", "cores": "16"})


@pytest.mark.parametrize(
    ("terms", "matches"),
    [
        ([], False),
        ([{}], False),
        ([term(UNMET), term(MET)], True),
        ([term(UNMET, MET)], False),
        ([term(expression("absent", "NotIn", "a"), expression("absent", "DoesNotExist"))], True),
        ([term(expression("cores", "Gt", "8"), expression("cores", "Lt", "100"))], True),
        ([term(expression("zone", "Gt", "8"))], False),
        ([term(expression("zone", "NotIn"))], False),
        ([term(expression("zone", "Bogus")), term(MET)], True),
        ([{"matchFields": [expression("metadata.name", "In", "n1")]}], True),
        ([{"matchFields": [expression("metadata.name", "NotIn", "n1")]}], False),
    ],
)
def test_required_node_affinity(terms, matches):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    affinity = {"nodeAffinity": required}
    assert helpers.matches_required_node_affinity(pod(affinity=affinity), NODE) is matches
    elsewhere = pod(affinity=affinity, nodeSelector={"zone": "b"})
    assert not helpers.matches_required_node_affinity(elsewhere, NODE)


def test_node_selector_alone():
    assert helpers.matches_required_node_affinity(pod(), NODE)
    assert helpers.matches_required_node_affinity(pod(nodeSelector={"zone": "a"}), NODE)
    assert not helpers.matches_required_node_affinity(pod(nodeSelector={"absent": ""}), NODE)


def preferring(*weighted):
    terms = [{"weight": weight, "preference": preference} for weight, preference in weighted]
    return pod(
        affinity={"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}
    )


def test_preferred_node_affinity():
    wishes = preferring((1, term(MET)), (2, term(UNMET)), (4, {}), (8, term(MET)))
    assert helpers.preferred_node_affinity_score(wishes, NODE) == 9
    with pytest.raises(ValueError, match="'cores': Gt needs exactly one value, an integer"):
        helpers.preferred_node_affinity_score(
            preferring((1, term(expression("cores", "Gt", "many")))), NODE
        )


def label_selector(value):
    spread = pod(topologySpreadConstraints=[{"labelSelector": value}])
    return spread.spec.topology_spread_constraints[0].label_selector


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        (None, False),
        ({}, True),
        ({"matchLabels": {"zone": "a"}}, True),
        ({"matchLabels": {"zone": "a"}, **term(UNMET)}, False),
    ],
)
def test_label_selectors(selector, matches):
    assert helpers.matches_label_selector(label_selector(selector), {"zone": "a"}) is matches


def test_a_label_selector_cannot_compare_numbers():
    with pytest.raises(ValueError, match="'Gt' is none of In, NotIn"):
        helpers.matches_label_selector(label_selector(term(expression("a", "Gt", "1"))), {})


@pytest.mark.parametrize(
    ("raw", "default", "reverse", "min_max"),
    [
        ([], [], [], []),
        ([0, 0], [0, 0], [100, 100], [0, 0]),
        ([7, 7], [100, 100], [0, 0], [0, 0]),
        ([1, 2, 3], [33, 66, 100], [67, 34, 0], [0, 50, 100]),
        ([0, 29, 100], [0, 29, 100], [100, 71, 0], [0, 28, 100]),
        ([-1, 3], [-33, 100], [133, 0], [0, 100]),
        ([8 << 30, 32 << 30], [25, 100], [75, 0], [0, 100]),
    ],
)
def test_normalizers(raw, default, reverse, min_max):
    def normalized(function, **options):
        scores = {f"n{index}": score for index, score in enumerate(raw)}
        function(scores, **options)
        return list(scores.values())

    assert normalized(helpers.normalize_default) == default
    assert normalized(helpers.normalize_default, reverse=True) == reverse
    assert normalized(helpers.normalize_min_max) == min_max
