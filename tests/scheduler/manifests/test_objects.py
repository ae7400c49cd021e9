import copy
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubesched import Quantity
from kubesched._errors import InputError
from kubesched_scheduler.manifests import from_manifest, load_pods, to_manifest


def pod(**spec):
    return from_manifest({"metadata": {"name": "p"}, "spec": spec}, "Pod", warn=pytest.fail)


def with_resources(**resources):
    return pod(containers=[{"resources": resources}]).view


def test_a_bare_pod_is_defaulted():
    view = from_manifest({"metadata": {"name": "p"}}, "Pod").view
    assert (view.metadata.namespace, view.spec.scheduler_name) == ("default", "default-scheduler")
    assert (view.spec.priority, view.status.phase) == (0, "Pending")


def test_what_is_set_stays():
    spec = pod(schedulerName="mine", terminationGracePeriodSeconds=0, priority=7).view.spec
    assert (spec.scheduler_name, spec.priority) == ("mine", 7)
    assert spec.termination_grace_period_seconds == 0


def test_requests_come_from_limits_and_round_up_to_milli():
    view = with_resources(limits={"nvidia.com/gpu": 2, "cpu": 1}, requests={"cpu": "0.1m"})
    requests = view.spec.containers[0].resources.requests
    assert requests == {"nvidia.com/gpu": 2, "cpu": Quantity("1m")}


def test_pod_level_requests_come_from_containers_and_then_limits():
    containers = [{"resources": {"requests": {"cpu": 1}}}] * 2
    view = pod(containers=containers, resources={"limits": {"cpu": 4, "memory": "1Gi"}}).view
    assert view.spec.resources.requests == {"cpu": 2, "memory": Quantity("1Gi")}


@pytest.mark.parametrize(
    ("resources", "qos"),
    [
        ({"limits": {"nvidia.com/gpu": 1}}, "BestEffort"),
        ({"limits": {"cpu": 1}}, "Burstable"),
        ({"limits": {"cpu": 1, "memory": "1Gi"}}, "Guaranteed"),
    ],
)
def test_quality_of_service(resources, qos):
    assert with_resources(**resources).status.qos_class == qos


@pytest.mark.parametrize(
    ("image", "policy"),
    [
        ("app", "Always"),
        ("localhost:5000/app", "Always"),
        ("app:1", "IfNotPresent"),
        ("app@sha256:" + "0" * 64, "IfNotPresent"),
    ],
)
def test_pull_policy(image, policy):
    assert pod(containers=[{"image": image}]).view.spec.containers[0].image_pull_policy == policy


def test_host_network_claims_container_ports():
    view = pod(hostNetwork=True, containers=[{"ports": [{"containerPort": 80}]}]).view
    (port,) = view.spec.containers[0].ports
    assert (port.host_port, port.protocol) == (80, "TCP")


def test_allocatable_comes_from_capacity():
    manifest = {"metadata": {"name": "a"}, "status": {"capacity": {"cpu": "0.1m"}}}
    assert from_manifest(manifest, "Node").view.status.allocatable == {"cpu": Quantity("1m")}
    plain = from_manifest(manifest, "Node", defaults=False).view
    assert (plain.status.allocatable, plain.status.capacity) == ({}, {"cpu": Quantity("100u")})


def test_defaulting_twice_changes_nothing_and_spares_the_input():
    manifest = {"metadata": {"name": "p"}, "spec": {"containers": [{"resources": {"limits": {}}}]}}
    before = copy.deepcopy(manifest)
    once = from_manifest(manifest, "Pod")
    assert manifest == before
    assert from_manifest(to_manifest(once), "Pod").data == once.data


def test_python_values_are_accepted():
    moment = datetime(2024, 1, 1, tzinfo=UTC)
    manifest = {
        "metadata": {"name": "a\ud800", "creationTimestamp": moment, "finalizers": ("x",)},
        "status": {"capacity": {"cpu": Quantity(2)}},
    }
    view = from_manifest(manifest, "Node").view
    assert (view.metadata.name, view.metadata.creation_timestamp) == ("a\ufffd", moment)
    assert (view.metadata.finalizers, view.status.capacity) == (("x",), {"cpu": 2})


def test_assume_sets_the_node_on_a_copy():
    pending = pod()
    assumed = pending.on_node("n1")
    assert (assumed.view.spec.node_name, assumed.uid) == ("n1", pending.uid)
    assert "nodeName" not in to_manifest(pending)["spec"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"priority": 2**31}, "priority: expected a whole number from -2147483648 to 2147483647"),
        ({"priority": 1.5}, "priority: expected a whole number, found the number 1.5"),
        ({"priority": True}, "priority: expected a whole number, found the boolean true"),
        ({"priority": "5"}, 'priority: expected a whole number, found the text "5": remove the'),
        ({"nodeSelector": {"v": 1.1}}, "nodeSelector.v: expected text, found the number 1.1: put"),
        ({"nodeSelector": ["a=b"]}, "nodeSelector: expected a mapping, found a list"),
        ({"containers": ["app"]}, 'containers[0]: expected a mapping, found the text "app"'),
        ({"overhead": {"memory": "1GB"}}, "overhead.memory: expected a quantity, found the text"),
        ({"overhead": {"cpu": float("nan")}}, "overhead.cpu: expected a quantity"),
        ({"overhead": {"cpu": 10**5000}}, "overhead.cpu: expected a quantity, found a huge number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_values(spec, message):
    with pytest.raises(InputError) as caught:
        pod(**spec)
    assert str(caught.value).startswith(f"Pod.spec.{message}")


@pytest.mark.parametrize("time", ["2024-01-01", "2024-01-01T00:00:00", "2024-02-30T00:00:00Z", 5])
def test_wrong_times(time):
    with pytest.raises(InputError, match="creationTimestamp: expected a time with its zone"):
        from_manifest({"metadata": {"creationTimestamp": time}}, "Pod")


def test_the_wrong_kind_is_refused():
    with pytest.raises(InputError, match='expected Pod, found the text "Node"'):
        from_manifest({"kind": "Node"}, "Pod")


KEYS = "metadata name uid ownerReferences kind items spec template containers resources limits cpu"
anything = st.recursive(
    st.sampled_from([None, True, 1, 0.5, "", "a", "1Gi", "Pod", "Job", "List"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
)


@given(st.sampled_from(["Pod", "Job", "PodList"]), anything, anything)
def test_any_shape_loads_or_is_refused_with_the_file(tmp_path_factory, kind, metadata, spec):
    path = tmp_path_factory.getbasetemp() / "shape.json"
    path.write_text(json.dumps({"kind": kind, "metadata": metadata, "spec": spec, "items": spec}))
    try:
        outcome = all(item.view.metadata.name for item in load_pods(path, warn=len))
    except InputError as error:
        outcome = str(error).startswith(str(path))
    assert outcome
