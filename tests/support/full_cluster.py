"""Seeded clusters that use every default filter and score, and profiles that vary their args."""

import copy
import random
from typing import NamedTuple

from kubesched_scheduler.stock import NEWEST
from support import loaded_cluster, stage
from support.loaded_cluster import GPU, HOSTNAME

ZONE, REGION = "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
NAMESPACES = {"shop": {"team": "red"}, "blog": {"team": "red"}, "lab": {"team": "blue"}}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
DRIVER, EBS, UNITS = "disk.example.com", "ebs.csi.aws.com", "vendor.example/units"
_ZONES, _APPS = ("a", "b", "c"), ("web", "db", "cache", "queue")
_IMAGES = {"app:latest": 300, "big:1": 1900, "example.com:5000/tool:latest": 700, "tiny:1": 20}
PORTWORX = "pxd.portworx.com"
_STORAGE = "storage.k8s.io/v1"


class Scenario(NamedTuple):
    profile: dict
    ignored: list
    """The resources that an extender has the scheduler ignore."""
    nodes: list
    objects: list
    running: list
    nominated: list
    """Pods of a high priority that wait, with the node that each is nominated to."""
    pending: list


def generate(seed, *, version=NEWEST, nodes=14, pods=60):
    rng = random.Random(seed)
    hosts, running, pending = loaded_cluster.generate(
        seed, nodes=nodes, pods=pods + 2, crowded=seed % 4 == 3, spread=True
    )
    names = [node["metadata"]["name"] for node in hosts]
    for node in hosts:
        _locate(rng, node)
    objects = [*_owners(), *_storage(rng, names)]
    for pod in running:
        _vary(rng, pod, version, picky=0.5 * 14 / nodes, running=True)
        objects += _ephemeral(rng, pod, names)
    for pod in pending:
        _vary(rng, pod, version, picky=1, running=False)
    for pod in pending[2::5]:  # Replicas, which share whatever is cached for the pod before.
        before = pending[pending.index(pod) - 1]
        pod["spec"] = copy.deepcopy(before["spec"])
        pod["metadata"] = before["metadata"] | {"name": pod["metadata"]["name"]}
    nominated = [(pod, rng.choice(names)) for pod in pending[:2]]
    return Scenario(*_profile(rng, seed), hosts, objects, running, nominated, pending[2:])


def _object(kind, name, namespace=None, version="v1", **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    metadata |= fields.pop("metadata", {})
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def _locate(rng, node):
    labels = node["metadata"]["labels"]
    if rng.random() < 0.85:
        labels |= {ZONE: rng.choice(_ZONES), REGION: rng.choice(("north", "north", "south"))}
        if rng.random() < 0.7:
            labels["topology.ebs.csi.aws.com/zone"] = labels[ZONE]
    if rng.random() < 0.07:
        del labels[HOSTNAME]
    if rng.random() < 0.3:
        node["status"]["allocatable"][UNITS] = "2"
    if rng.random() < 0.5:
        node["spec"]["taints"].append({"key": "soft", "effect": "PreferNoSchedule"})
    if rng.random() < 0.6:
        node["status"]["declaredFeatures"] = ["RestartAllContainersOnContainerExits"]
    node["status"]["images"] = [
        {"names": [name], "sizeBytes": size * 2**20}
        for name, size in _IMAGES.items()
        if rng.random() < 0.5
    ]


def _owners():
    """Yield the services and controllers that default spreading reads."""
    template = stage.pod("any")["spec"]
    for namespace in NAMESPACES:
        for app, kind in zip(
            _APPS, ("ReplicaSet", "StatefulSet", "ReplicationController"), strict=False
        ):
            old, labels = kind == "ReplicationController", {"app": app}
            spec = {
                "selector": labels if old else {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": template},
            }
            yield _object(kind, app, namespace, "v1" if old else "apps/v1", spec=spec)
    for name, selector in (("track", {"track": "a"}), ("queue", {"app": "queue"}), ("bare", None)):
        spec = {"selector": selector, "clusterIP": "None"}
        yield _object("Service", name, "shop", spec=spec)


def _in(key, *values):
    return {"key": key, "operator": "In", "values": list(values)}


def _volume(rng, name, nodes):
    """Return a volume that is tied to some nodes, in one of the ways that volumes can be."""
    source = rng.choice(
        [{"csi": {"driver": DRIVER, "volumeHandle": name}}] * 4
        + [{"awsElasticBlockStore": {"volumeID": name}}, {"nfs": {"server": "nfs", "path": "/"}}]
    )
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], **source}
    labels, chance = {}, rng.random()
    if chance < 0.3:
        by_name = {"matchFields": [_in("metadata.name", rng.choice(nodes))]}
        by_zone = {"matchExpressions": [_in(ZONE, *rng.sample(_ZONES, 2))]}
        by_host = {"matchExpressions": [_in(HOSTNAME, *rng.sample(nodes, 4))]}
        terms = [rng.choice((by_zone, by_zone, by_host, by_name, by_zone | by_name))]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
    elif chance < 0.6:
        labels = rng.choice(
            ({ZONE: "a"}, {ZONE: "b__c"}, {OLD_ZONE: "a__b"}, {REGION: "north", ZONE: "a__c"})
        )
    return _object("PersistentVolume", name, metadata={"labels": labels}, spec=spec)


def _claim(name, namespace, volume=None, mode="ReadWriteOnce", phase="Bound", **spec):
    spec |= {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
    metadata = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}} if volume else {}
    spec |= {"volumeName": volume} if volume else {}
    status = {"phase": phase if volume else "Pending"}
    return _object(
        "PersistentVolumeClaim", name, namespace, metadata=metadata, spec=spec, status=status
    )


def _storage(rng, nodes):
    volumes = []
    for namespace in NAMESPACES:
        for number in range(8):
            volumes.append(name := f"{namespace}-{number}")
            mode = "ReadWriteOncePod" if number < 2 else "ReadWriteOnce"
            yield _volume(rng, name, nodes)
            yield _claim(f"data-{number}", namespace, name, mode)
        yield _claim("lost", namespace, "gone", phase="Lost")
        yield _claim("dangling", namespace, "gone")
        yield _claim("unbound", namespace, storageClassName="at-once")
        yield _claim("local", namespace, storageClassName="by-hand")
        yield _claim("leaving", namespace, volumes[-1])
    yield _object("StorageClass", "at-once", version=_STORAGE, provisioner=DRIVER)
    waits = {"provisioner": "kubernetes.io/no-provisioner"}
    waits |= {"volumeBindingMode": "WaitForFirstConsumer"}
    yield _object("StorageClass", "by-hand", version=_STORAGE, **waits)
    for driver in (DRIVER, EBS):
        spec = {"preventPodSchedulingIfMissing": driver == DRIVER or rng.random() < 0.5}
        yield _object("CSIDriver", driver, version=_STORAGE, spec=spec)
    for node in nodes:
        if rng.random() < 0.8:
            drivers = [
                {"name": driver, "nodeID": node, "allocatable": {"count": rng.randint(1, 3)}}
                for driver in (DRIVER, PORTWORX, EBS)
                # Of two missing drivers, the scheduler would name one at random.
                if driver != EBS or rng.random() < 0.8
            ]
            migrated = f"kubernetes.io/{rng.choice(('aws-ebs', 'gce-pd', 'portworx-volume'))}"
            metadata = {"annotations": {"storage.alpha.kubernetes.io/migrated-plugins": migrated}}
            spec = {"drivers": drivers}
            yield _object("CSINode", node, version=_STORAGE, metadata=metadata, spec=spec)
        if rng.random() < 0.4:
            source = {"persistentVolumeName": rng.choice(volumes)}
            spec = {"attacher": DRIVER, "nodeName": node, "source": source}
            yield _object("VolumeAttachment", node, version=_STORAGE, spec=spec)


def _ephemeral(rng, pod, nodes):
    """Give some running pods an ephemeral volume, and return its claim and volume."""
    if rng.random() > 0.15:
        return []
    name, namespace = f"{pod['metadata']['name']}-scratch", pod["metadata"]["namespace"]
    claim = _claim(name, namespace, name)
    owner = {"apiVersion": "v1", "kind": "Pod", "name": pod["metadata"]["name"], "controller": True}
    claim["metadata"]["ownerReferences"] = [owner]  # It gets a uid when the pod is created.
    template = {"spec": _claim(name, namespace)["spec"]}
    volume = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}}
    pod["spec"]["volumes"].append(volume)
    return [claim, _volume(rng, name, nodes)]


def _mount(rng):
    shared = {"readOnly": rng.random() < 0.5}
    if rng.random() < 0.3:
        return rng.choice(
            (
                {"awsElasticBlockStore": {"volumeID": rng.choice(("vol-1", "vol-2"))}},
                *({"portworxVolume": {"volumeID": f"px-{number}"}} for number in range(4)),
                {"gcePersistentDisk": {"pdName": "disk", **shared}},
                {
                    "iscsi": {
                        "targetPortal": "san",
                        "iqn": "iqn.2001-04.com.x:y",
                        "lun": 0,
                        **shared,
                    }
                },
                {"rbd": {"monitors": rng.sample("xyz", 2), "image": "disk", **shared}},
            )
        )
    broken = ("absent", "lost", "dangling", "unbound", "local", "leaving")
    name = rng.choice(broken) if rng.random() < 0.15 else f"data-{rng.randrange(8)}"
    return {"persistentVolumeClaim": {"claimName": name}}


def _term(rng, keys):
    apps = rng.sample(_APPS, 2)
    term = {"topologyKey": rng.choice(keys)}
    if rng.random() < 0.95:
        term["labelSelector"] = rng.choice(
            [{"matchLabels": {"app": apps[0]}}] * 4
            + [
                {"matchExpressions": [_in("app", *apps)]},
                {"matchExpressions": [_in("app", *apps) | {"operator": "NotIn"}]},
                {"matchExpressions": [{"key": "canary", "operator": "Exists"}]},
                {},
            ]
        )
        if rng.random() < 0.2:
            term[rng.choice(("matchLabelKeys", "mismatchLabelKeys"))] = ["track"]
    if rng.random() < 0.2:
        term["namespaces"] = rng.sample(list(NAMESPACES), rng.randint(1, 2))
    if rng.random() < 0.25:
        not_red = {"matchExpressions": [_in("team", "red") | {"operator": "NotIn"}]}
        term["namespaceSelector"] = rng.choice(({}, {"matchLabels": {"team": "red"}}, not_red))
    return term


def _vary(rng, pod, version, picky, running):
    metadata, spec = pod["metadata"], pod["spec"]
    app = rng.choice(_APPS)
    metadata["namespace"] = rng.choice(("shop", "shop", *NAMESPACES))
    metadata["labels"] |= {"app": app} | ({"canary": ""} if rng.random() < 0.15 else {})
    kind = {"web": "ReplicaSet", "db": "StatefulSet", "cache": "ReplicationController"}.get(app)
    if kind and rng.random() < 0.7:
        group = "v1" if app == "cache" else "apps/v1"
        owner = {"apiVersion": group, "kind": kind, "name": app, "uid": app, "controller": True}
        metadata["ownerReferences"] = [owner]
    if rng.random() < 0.6:
        spec.pop("topologySpreadConstraints", None)
    for constraint in spec.get("topologySpreadConstraints", ()):
        constraint["topologyKey"] = constraint["topologyKey"].replace("disk", ZONE)
    if rng.random() < 0.5:
        spec.pop("nodeSelector", None)
        spec.get("affinity", {}).get("nodeAffinity", {}).pop(REQUIRED, None)
    for container in (*spec["containers"], *spec["initContainers"]):
        container["image"] = rng.choice(("app", "big:1", "example.com:5000/tool", "tiny:1", "new"))
    if rng.random() < 0.08:
        for amounts in spec["containers"][0]["resources"].values():
            amounts[UNITS] = "1"
    mounts = [_mount(rng) for _ in range(rng.choice((0, 0, 0, 1, 1, 2)))]
    spec["volumes"] = [{"name": f"volume-{n}", **mount} for n, mount in enumerate(mounts)]
    if rng.random() < 0.2 and version >= (1, 35):
        image = {"reference": rng.choice(("big:1", "example.com:5000/tool"))}
        spec["volumes"].append({"name": "model", "image": image})
    if rng.random() < 0.15 and version >= (1, 36):  # Earlier API servers refuse this action.
        rule = {"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [88]}}
        spec["containers"][0] |= {"restartPolicy": "Never", "restartPolicyRules": [rule]}
    anywhere = (ZONE, HOSTNAME, REGION, "disk")
    for field, keys in (("podAffinity", anywhere), ("podAntiAffinity", (*[HOSTNAME] * 4, ZONE))):
        rules = {}
        if rng.random() < 0.22 * picky:
            rules[REQUIRED] = [_term(rng, keys) for _ in range(rng.choice((1, 1, 2)))]
        if rng.random() < 0.3 * picky:
            rules[PREFERRED] = [
                {"weight": rng.randint(1, 100), "podAffinityTerm": _term(rng, anywhere)}
                for _ in range(rng.randint(1, 2))
            ]
        if rules:
            spec.setdefault("affinity", {})[field] = rules
    if running and rng.random() < 0.25:
        pod["status"] = _resizing(rng, spec)


def _resizing(rng, spec):
    def cpu():
        return {"cpu": rng.choice(("50m", "400m", "1200m"))}

    def held():
        return {"resources": {"requests": cpu()}, "allocatedResources": cpu()}

    def statuses(containers):
        return [{"name": each["name"], **held()} for each in containers if rng.random() < 0.8]

    reason = rng.choice(("Deferred", "Infeasible"))
    condition = {"type": "PodResizePending", "status": "True", "reason": reason}
    return {
        "containerStatuses": statuses(spec["containers"]),
        "initContainerStatuses": statuses(spec["initContainers"]),
        "conditions": [condition],
        **(held() if rng.random() < 0.4 else {}),
    }


def _profile(rng, seed):
    """Return a profile, and what an extender ignores. Every third seed has the defaults."""
    if seed % 3 == 0:
        return {}, []
    resources = [
        {"name": name, "weight": rng.randint(1, 5)}
        for name in ("cpu", "memory", "ephemeral-storage", GPU)
        if name == "cpu" or rng.random() < 0.7
    ]
    kind = ("RequestedToCapacityRatio", "MostAllocated", "LeastAllocated")[seed // 3 % 3]
    strategy = {"type": kind, "resources": resources}
    if kind == "RequestedToCapacityRatio":
        levels = sorted(rng.sample(range(101), rng.randint(2, 4)))
        shape = [{"utilization": level, "score": rng.randint(0, 10)} for level in levels]
        strategy["requestedToCapacityRatio"] = {"shape": shape}
    ignoring = ({}, {"ignoredResources": [UNITS]}, {"ignoredResourceGroups": ["vendor.example"]})
    preference = {"weight": 30, "preference": {"matchExpressions": [_in(ZONE, "b")]}}
    elsewhere = {"matchExpressions": [_in("cores", "2") | {"operator": "NotIn"}]}
    added = rng.choice(({PREFERRED: [preference]}, {REQUIRED: {"nodeSelectorTerms": [elsewhere]}}))
    constraints = [
        {"topologyKey": key, "maxSkew": rng.randint(1, 3), "whenUnsatisfiable": action}
        for key, action in ((ZONE, "DoNotSchedule"), (HOSTNAME, "ScheduleAnyway"))
        if rng.random() < 0.8
    ]
    args = {
        "NodeResourcesFit": {"scoringStrategy": strategy, **rng.choice(ignoring)},
        "NodeResourcesBalancedAllocation": {"resources": [{"name": r["name"]} for r in resources]},
        "NodeAffinity": {"addedAffinity": added},
        "PodTopologySpread": {"defaultingType": "List", "defaultConstraints": constraints},
        "InterPodAffinity": {
            "hardPodAffinityWeight": rng.choice((0, 1, 60)),
            "ignorePreferredTermsOfExistingPods": rng.random() < 0.4,
        },
    }
    chosen = [name for name in args if name == "NodeResourcesFit" or rng.random() < 0.6]
    optional = ["VolumeRestrictions", "VolumeZone", "NodePorts", "TaintToleration", "ImageLocality"]
    plugins = {
        "multiPoint": {"disabled": [{"name": name} for name in rng.sample(optional, seed % 2 * 2)]},
        "filter": {"enabled": [{"name": rng.choice(("InterPodAffinity", "NodeUnschedulable"))}]},
        "score": {"enabled": [{"name": rng.choice(list(args)), "weight": rng.randint(2, 9)}]},
    }
    profile = {"plugins": plugins, "pluginConfig": [{"name": n, "args": args[n]} for n in chosen]}
    return profile, [GPU] if seed % 5 == 2 else []
