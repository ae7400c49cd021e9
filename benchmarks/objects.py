"""Pods and nodes of the size and shape that a managed cloud cluster has."""

import hashlib
from typing import Any

Manifest = dict[str, Any]

SPOT_TOLERATION = {"key": "cloud.example.com/spot", "value": "true"}

_TIME = "2026-01-05T10:00:00Z"
_CONDITIONS = [
    "KernelDeadlock",
    "ReadonlyFilesystem",
    "CorruptOverlay",
    "FrequentNetDeviceErrors",
    "FrequentKubeletRestart",
    "FrequentRuntimeRestart",
    "NetworkUnavailable",
    "MemoryPressure",
    "DiskPressure",
    "PIDPressure",
    "Ready",
]
_IMAGES = ["example.com/shop/web:4.2", "example.com/mesh/proxy:1.9", "example.com/kube/proxy:1.33"]


def _hex(seed: object, length: int) -> str:
    return hashlib.sha256(str(seed).encode()).hexdigest()[:length]


def node_name(index: int) -> str:
    return f"shop-production-default-pool-{_hex(index, 8)}-{index}"


def minimal_node(index: int) -> Manifest:
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": node_name(index)}}


def real_node(index: int) -> Manifest:
    """About 4 KB as protobuf. Names, identifiers, addresses and memory differ between nodes."""
    name = node_name(index)
    provider = {f"cloud.example.com/node-setting-{number}": "default" for number in range(15)}
    resources = {
        "attachable-volumes": "127",
        "cpu": "7910m",
        "ephemeral-storage": "47060071478",
        "hugepages-1Gi": "0",
        "hugepages-2Mi": "0",
        "memory": f"{29_000_000 + 4 * index}Ki",
        "pods": "110",
    }
    metadata = {
        "name": name,
        "uid": _hex(name, 36),
        "resourceVersion": str(88_000_000 + index),
        "creationTimestamp": _TIME,
        "labels": {
            **provider,
            "kubernetes.io/arch": "amd64",
            "kubernetes.io/hostname": name,
            "kubernetes.io/os": "linux",
            "node.kubernetes.io/instance-type": "standard-8",
            "topology.kubernetes.io/region": "europe-north1",
            "topology.kubernetes.io/zone": "europe-north1-a",
        },
        "annotations": {
            "cloud.example.com/last-applied-labels": ",".join(f"{key}=default" for key in provider),
            "csi.volume.kubernetes.io/nodeid": f'{{"disk.example.com":"instances/{name}"}}',
            "node.alpha.kubernetes.io/ttl": "0",
            "volumes.kubernetes.io/controller-managed-attach-detach": "true",
        },
    }
    spec = {
        "podCIDR": f"10.{index // 256}.{index % 256}.0/24",
        "providerID": f"cloud://shop-production/europe-north1-a/{name}",
        "taints": [
            {"key": "dedicated", "value": "batch", "effect": "PreferNoSchedule"},
            {"key": "cloud.example.com/spot", "value": "true", "effect": "NoSchedule"},
        ],
    }
    status = {
        "addresses": [
            {"type": "InternalIP", "address": f"10.200.{index // 256}.{index % 256}"},
            {"type": "InternalDNS", "address": f"{name}.shop-production.internal"},
            {"type": "Hostname", "address": name},
        ],
        "allocatable": resources,
        "capacity": dict(resources),
        "conditions": [
            {
                "type": kind,
                "status": str(kind == "Ready"),
                "reason": f"Checked{kind}",
                "message": "the node is working as it should",
                "lastHeartbeatTime": _TIME,
                "lastTransitionTime": _TIME,
            }
            for kind in _CONDITIONS
        ],
        "images": [{"names": [image], "sizeBytes": 400_000_000} for image in _IMAGES[index % 2 :]],
        "nodeInfo": {
            "architecture": "amd64",
            "bootID": _hex(f"boot{index}", 36),
            "containerRuntimeVersion": "containerd://2.0.4",
            "kernelVersion": "6.6.72",
            "kubeletVersion": "v1.33.4",
            "machineID": _hex(f"machine{index}", 32),
            "operatingSystem": "linux",
            "osImage": "Debian GNU/Linux 12 (bookworm)",
            "systemUUID": _hex(f"system{index}", 36),
        },
    }
    return {**minimal_node(index), "metadata": metadata, "spec": spec, "status": status}


def minimal_pod() -> Manifest:
    """Its name, and the node that it names, end in the same digit."""
    metadata = {"name": "web-7c9d8b6f54-x2k40", "namespace": "shop", "uid": _hex("pod", 36)}
    spec = {"nodeName": node_name(0)}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def real_pod() -> Manifest:
    """About 3 KB as protobuf."""
    pod = minimal_pod()
    probe = {"httpGet": {"path": "/healthz", "port": 8080}, "periodSeconds": 10}
    amounts = {"cpu": "250m", "memory": "512Mi"}
    volumes = ["settings", "certificates", "service-account-token"]
    pod["metadata"] |= {
        "creationTimestamp": _TIME,
        "labels": {f"app.kubernetes.io/{key}": "web" for key in ("name", "component", "part-of")},
        "annotations": {f"example.com/checksum-{name}": _hex(name, 64) for name in volumes},
        "ownerReferences": [
            {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": _hex("rs", 36)}
        ],
    }
    pod["spec"] |= {
        "containers": [
            {
                "name": f"container-{number}",
                "image": image,
                "env": [{"name": f"SETTING_{n}", "value": _hex(n, 24)} for n in range(17)],
                "ports": [{"containerPort": 8080 + number, "protocol": "TCP"}],
                "resources": {"requests": amounts, "limits": amounts},
                "readinessProbe": probe,
                "volumeMounts": [{"name": name, "mountPath": f"/run/{name}"} for name in volumes],
            }
            for number, image in enumerate(_IMAGES[:2])
        ],
        "tolerations": [
            {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute"}
            for key in ("not-ready", "unreachable")
        ],
        "volumes": [{"name": name, "secret": {"secretName": name}} for name in volumes],
    }
    return pod


def choosy_pod() -> Manifest:
    """A real pod that tolerates the nodes' hard taint, and has each kind of node affinity."""

    def term(*requirements: tuple[str, str, list[str]]) -> Manifest:
        keys = "key", "operator", "values"
        return {"matchExpressions": [dict(zip(keys, each, strict=True)) for each in requirements]}

    zone, kind = "topology.kubernetes.io/zone", "node.kubernetes.io/instance-type"
    required = term((zone, "In", ["europe-north1-b", "europe-north1-a"]), (kind, "NotIn", ["tiny"]))
    affinity = {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [required]},
        "preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": 60, "preference": term((kind, "In", ["standard-8", "standard-16"]))},
            {"weight": 40, "preference": term(("example.com/local-ssd", "Exists", []))},
        ],
    }
    pod = real_pod()
    pod["spec"]["tolerations"].append(SPOT_TOLERATION)
    pod["spec"] |= {
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "affinity": {"nodeAffinity": affinity},
    }
    return pod
