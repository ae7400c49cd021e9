from datetime import UTC, datetime

from kubesched import Node, Pod, Quantity, v1
from support.views import node, pod


def test_reading_through_unset_fields_gives_empty_values():
    spec = Pod().spec
    assert not spec.affinity.node_affinity
    assert spec.containers == ()
    assert spec.resources.requests == {}
    assert (spec.node_name, spec.host_network, spec.priority) == ("", False, None)
    assert Node().metadata.creation_timestamp is None


def test_an_explicit_zero_differs_from_unset():
    spec = pod(priority=0, volumes=[{"emptyDir": {}}, {"emptyDir": {"sizeLimit": 0}}]).spec
    bare, limited = spec.volumes
    assert spec.priority == 0
    assert bare.empty_dir
    assert not bare.host_path
    assert bare.empty_dir.size_limit is None
    assert limited.empty_dir.size_limit == Quantity(0)


def test_acronyms_stay_whole():
    assert node(podCIDRs=["10.0.0.0/24"]).spec.pod_cidrs == ("10.0.0.0/24",)
    assert node(providerID="id").spec.provider_id == "id"
    assert pod(hostIPC=True).spec.host_ipc


def test_times_are_aware_and_ports_are_numbers_or_names():
    (taint,) = node(taints=[{"timeAdded": "1970-01-01T00:00:00Z"}]).spec.taints
    assert taint.time_added == datetime(1970, 1, 1, tzinfo=UTC)
    probes = [{"livenessProbe": {"tcpSocket": {"port": port}}} for port in (80, "http")]
    containers = pod(containers=probes).spec.containers
    assert [c.liveness_probe.tcp_socket.port for c in containers] == [80, "http"]
    assert isinstance(containers[0], v1.Container)
