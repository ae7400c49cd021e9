"""The loader fills in what a real API server does. test_admission.py has the pods."""

import pytest

from kubesched_scheduler.manifests import from_manifest, load_pods
from support.charts import FLAWED_POD

pytestmark = pytest.mark.cluster


@pytest.mark.parametrize(
    "fields",
    [
        {"spec": {"podCIDR": "10.1.0.0/24"}, "status": {"capacity": {"cpu": 0.5, "pods": 110}}},
        {"spec": {"podCIDRs": ["10.1.0.0/24"]}},
        {"status": {"capacity": {"cpu": 2, "pods": 110}, "allocatable": {"cpu": "1.0001"}}},
    ],
)
def test_nodes(cluster, fields):
    node = {"metadata": {"name": "node"}, **fields}
    (stored,) = cluster.create_nodes([node])
    ours = from_manifest(node, "Node", warn=pytest.fail).view
    theirs = from_manifest(stored, "Node", defaults=False, warn=pytest.fail).view
    assert ours.metadata.namespace == theirs.metadata.namespace
    assert repr(ours.spec) == repr(theirs.spec)
    assert repr(ours.status) == repr(theirs.status)


def test_a_flawed_pod_is_read_as_kubectl_reads_it(cluster, tmp_path):
    cluster.kubectl("apply", "-f", "-", text=FLAWED_POD)
    theirs = from_manifest(cluster.pods()["flawed"], "Pod").view
    (path := tmp_path / "pod.yaml").write_text(FLAWED_POD, "utf-8")
    ours = load_pods(path)[0].view
    assert dict(ours.metadata.labels) == dict(theirs.metadata.labels)
    assert repr(ours.spec.containers[0].env) == repr(theirs.spec.containers[0].env)
