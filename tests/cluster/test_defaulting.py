"""The loader fills in what a real API server does. test_admission.py has the pods."""

import pytest

from kubesched_scheduler.manifests import from_manifest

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
