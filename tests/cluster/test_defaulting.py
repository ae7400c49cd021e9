"""The manifest loader fills in what a real API server does."""

import pytest

from kubesched_scheduler.manifests import from_manifest

pytestmark = pytest.mark.cluster


def container(name="app", image="app", **fields):
    return {"name": name, "image": image, **fields}


def sized(name="app", **resources):
    return container(name, resources=resources)


FIELD = {"fieldRef": {"fieldPath": "metadata.name"}}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1.5Gi"}}}
VOLUMES = [
    {},
    {"hostPath": {"path": "/data"}},
    {"secret": {"secretName": "s"}},
    {"configMap": {"name": "c"}},
    {"downwardAPI": {"items": [{"path": "name", **FIELD}]}},
    {"projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}},
    {"ephemeral": {"volumeClaimTemplate": {"spec": CLAIM}}},
    {"azureDisk": {"diskName": "d", "diskURI": "https://example.com/d"}},
    {"rbd": {"monitors": ["m"], "image": "i"}},
    {"iscsi": {"targetPortal": "p", "iqn": "iqn.2001-04.com.example:disk", "lun": 0}},
    {"scaleIO": {"gateway": "g", "system": "s", "volumeName": "v"}},
]
SPECS = {
    "bare": {},
    "images": {
        "containers": [
            container(f"c{index}", image)
            for index, image in enumerate(
                ["app:latest", "app:1", "localhost:5000/app", "app@sha256:" + "0" * 64]
            )
        ]
    },
    "limits": {
        "containers": [sized(limits={"cpu": 1.5, "example.com/gpu": 2}, requests={"cpu": "0.1m"})],
        "initContainers": [sized("init", limits={"memory": 129e6})],
    },
    "guaranteed": {"containers": [sized(limits={"cpu": "1000m", "memory": "0.5Gi"})]},
    "pod limits": {
        "resources": {"limits": {"cpu": 4, "memory": "1Gi"}},
        "containers": [sized(requests={"cpu": 1}), sized("b", limits={"cpu": "500m"})],
    },
    "pod guaranteed": {"resources": {"limits": {"cpu": 4, "memory": "1Gi"}}},
    "huge pages": {
        "resources": {"requests": {"cpu": 1}},
        "containers": [sized(limits={"cpu": 1, "hugepages-2Mi": "4Mi"})],
    },
    "host network": {
        "hostNetwork": True,
        "containers": [container(ports=[{"containerPort": 80}])],
    },
    "probes": {
        "containers": [
            container(
                livenessProbe={"httpGet": {"port": "http"}},
                readinessProbe={"grpc": {"port": 80}, "periodSeconds": 0},
                env=[{"name": "NAME", "valueFrom": FIELD}],
            )
        ]
    },
    "volumes": {
        "serviceAccountName": "default",
        "volumes": [{"name": f"v{i}", **source} for i, source in enumerate(VOLUMES)],
    },
    "critical": {"priorityClassName": "system-node-critical", "serviceAccount": "old"},
}


def assert_same(manifest, stored, kind):
    ours = from_manifest(manifest, kind, warn=pytest.fail).view
    theirs = from_manifest(stored, kind, defaults=False, warn=pytest.fail).view
    assert ours.metadata.namespace == theirs.metadata.namespace
    assert repr(ours.spec) == repr(theirs.spec)
    assert repr(ours.status) == repr(theirs.status)


@pytest.mark.parametrize("name", SPECS)
def test_pods(cluster, name):
    pod = {"metadata": {"name": "pod"}, "spec": {"containers": [container()]} | SPECS[name]}
    assert_same(pod, *cluster.create_pods([pod]), "Pod")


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
    assert_same(node, *cluster.create_nodes([node]), "Node")
