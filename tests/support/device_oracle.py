"""Random devices and claims, for `stock_oracle` to try on a real scheduler.

No controller runs, so each pod names its claims. To record the sample for the default tests, put
the newest Kubernetes on PATH, and run in `tests`:

    python -m support.device_oracle
"""

import gzip
import json
import random
import tempfile
from pathlib import Path
from types import SimpleNamespace

from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests.device_claims import read_claim
from kubesched_scheduler.stock.devices import ledger_of
from support import stage, stock_oracle
from support.cluster import control_plane

SAMPLE = stock_oracle.sample_of("devices")
SEEDS = range(6)
GPU, NIC, MIG, DISK = (f"{name}.example.com" for name in ("gpu", "nic", "mig", "disk"))
EXTENDED, NUMA = "example.com/gpu", "example.com/numa"

_OWN, _MEMORY = f'device.attributes["{GPU}"]', f'device.capacity["{GPU}"].memory'
GPU_SELECTORS = [
    f'{_OWN}.model == "h100"',
    f'{_OWN}.model in ["a100", "l4"]',
    f'{_OWN}.model.upperAscii().matches("^[AH]1")',
    f"{_OWN}.index < 3 || {_OWN}.index % 2 == 1",
    f'{_MEMORY}.compareTo(quantity("40Gi")) >= 0',
    f'{_MEMORY}.isLessThan(quantity("0.0625Ti"))',
    f'{_MEMORY}.sub(quantity("30Gi")).add(1).asInteger() > 0',
    f"{_MEMORY}.asApproximateFloat() > 5e10",
    f'{_MEMORY} == quantity("81920Mi")',
    f'{_OWN}.driverVersion.isGreaterThan(semver("1.9.0"))',
    f'{_OWN}.driverVersion.compareTo(semver("v01.10", true)) < 0',
    f'{_OWN}.driverVersion.major() == 1 && isSemver("1.0.0") && !isQuantity("1 Gi")',
    f"has({_OWN}.ecc) && {_OWN}.ecc",
    f"{_OWN}.?ecc.orValue(false)",
    f'cel.bind(own, {_OWN}, own.index > 0 && own.model != "l4")',
    f'{_OWN}.exists(name, name == "ecc")',
    '"example.com" in device.attributes && device.attributes["example.com"].numa == 0',
    '!has(device.attributes["other.example.com"].model)',
    f"{_OWN}.ecc",  # This one fails on a device without the attribute.
]


def generate(seed, pods=45):
    draw, namespace = random.Random(seed), f"devices-{seed}"
    nodes = [_node(draw, f"n{number}") for number in range(6)]
    admin = {"resource.kubernetes.io/admin-access": "true"}
    objects = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": admin}},
        _class(GPU, extendedResourceName=EXTENDED),
        *map(_class, (NIC, MIG, DISK)),
        *(x for node in nodes for x in _local_slices(draw, node["metadata"]["name"])),
        *_shared_slices(draw),
        _object(
            "DeviceTaintRule",
            "repair",
            deviceSelector={"driver": GPU, "pool": f"n{draw.randrange(6)}", "device": "d0"},
            taint={"key": "example.com/repair", "effect": "NoSchedule"},
        ),
    ]
    pending, names = [], []
    for number in range(pods):
        used = [draw.choice(names)] if names and draw.random() < 0.15 else []
        for part in range(draw.choice([0, 1, 1, 1, 1, 2])):
            names.append(f"p{number}-{part}")
            used.append(names[-1])
            objects.append(_object("ResourceClaim", names[-1], devices=_claim(draw)))
            objects[-1]["metadata"]["namespace"] = namespace
        claims = [{"name": name, "resourceClaimName": name} for name in used]
        pod = stage.pod(f"p{number}", resourceClaims=claims)
        pod["metadata"]["namespace"] = namespace
        if not used or draw.random() < 0.05:
            name = draw.choice([EXTENDED, f"deviceclass.resource.kubernetes.io/{GPU}"])
            amounts = {name: str(draw.randint(1, 2))}
            pod["spec"]["containers"][0]["resources"] = {"requests": amounts, "limits": amounts}
        pending.append(pod)
    profile = {"pluginConfig": [{"name": "DynamicResources", "args": {"filterTimeout": "1s"}}]}
    if seed % 2:
        weights = [{"name": name, "weight": 1} for name in ("cpu", EXTENDED)]
        strategy = {"type": "MostAllocated", "resources": weights}
        # The scheduler of 1.37.2 crashes if NodeResourcesBalancedAllocation has these weights too.
        fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": strategy}}
        profile["pluginConfig"].append(fit)
    unused = {"running": [], "nominated": [], "ignored": []}
    return SimpleNamespace(profile=profile, nodes=nodes, objects=objects, pending=pending, **unused)


def _object(kind, name, **spec):
    metadata = {"name": name}
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec}


def _selecting(expression):
    return [{"cel": {"expression": expression}}]


def _class(driver, **more):
    return _object(
        "DeviceClass", driver, selectors=_selecting(f'device.driver == "{driver}"'), **more
    )


def _node(draw, name):
    room = {"cpu": "64", "memory": "64Gi", "pods": "110"}
    room |= {EXTENDED: "2"} if draw.random() < 0.15 else {}
    metadata = {"name": name, "labels": {"rack": draw.choice("ab")}}
    status = {"capacity": room, "allocatable": room}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}


def _pool(driver, name, parts, *, generation=1, missing=0, **reach):
    pool = {"name": name, "generation": generation, "resourceSliceCount": len(parts) + missing}
    prefix = f"{name}-{driver}-{generation}"
    return [
        _object("ResourceSlice", f"{prefix}-{at}", driver=driver, pool=pool, **reach, **part)
        for at, part in enumerate(parts)
    ]


def _local_slices(draw, node):
    gpus = [_gpu(draw, index) for index in range(draw.choice([2, 4, 8, 8]))]
    parts = [{"devices": gpus[:1]}, {"devices": gpus[1:]}]
    if draw.random() < 0.04:
        parts.append({"devices": gpus[:1]})  # A device that is listed twice spoils the pool.
    yield from _pool(GPU, node, parts, generation=2, missing=draw.random() < 0.04, nodeName=node)
    if draw.random() < 0.3:
        yield from _pool(GPU, node, [{"devices": [_gpu(draw, 99)]}], nodeName=node)
    if draw.random() < 0.7:
        yield from _pool(NIC, node, [{"devices": [_nic(draw, x) for x in (0, 1)]}], nodeName=node)
    if draw.random() < 0.6:
        sizes = draw.sample([1, 1, 1, 2, 2, 3, 4, 7], 6)
        counters = [{"name": "card", "counters": {"slices": {"value": "7"}}}]
        parts = [{"sharedCounters": counters}, {"devices": [*map(_partition, range(6), sizes)]}]
        yield from _pool(MIG, node, parts, nodeName=node)


def _gpu(draw, index):
    model, memory = draw.choice([("h100", "80Gi"), ("a100", "40Gi"), ("l4", "24Gi")])
    attributes = {
        "model": {"string": model},
        "index": {"int": index},
        "driverVersion": {"version": draw.choice(["1.9.0", "1.10.0-rc.1", "1.10.0+b7", "2.0.0"])},
        **({"ecc": {"bool": draw.random() < 0.7}} if draw.random() < 0.8 else {}),
        **({NUMA: {"int": index % 2}} if draw.random() < 0.9 else {}),
    }
    device = {"name": f"d{index}", "attributes": attributes}
    if draw.random() < 0.12:
        effect = draw.choice(["NoSchedule", "NoExecute", "None"])
        device["taints"] = [{"key": "example.com/hot", "value": "very", "effect": effect}]
    return device | {"capacity": {"memory": {"value": memory}}}


def _nic(draw, index):
    policy = draw.choice(
        [
            None,
            {"default": "1G", "validRange": {"min": "1G", "step": "2G", "max": "7G"}},
            {"default": "2G", "validValues": ["2G", "5G"]},
        ]
    )
    shared = policy is not None or draw.random() < 0.7
    return {
        "name": f"d{index}",
        "attributes": {NUMA: {"int": index}},
        "allowMultipleAllocations": shared,
        "capacity": {"bandwidth": {"value": "10G"} | ({"requestPolicy": policy} if policy else {})},
    }


def _partition(index, size):
    consumed = [{"counterSet": "card", "counters": {"slices": {"value": str(size)}}}]
    return {
        "name": f"d{index}",
        "attributes": {"size": {"int": size}},
        "consumesCounters": consumed,
    }


def _shared_slices(draw):
    def in_rack(rack):
        expressions = [{"key": "rack", "operator": "In", "values": [rack]}]
        return {"nodeSelector": {"nodeSelectorTerms": [{"matchExpressions": expressions}]}}

    def disks(*reaches):
        return [{"devices": [{"name": f"d{at}", **each} for at, each in enumerate(reaches)]}]

    yield from _pool(DISK, "rack-a", disks({}, {"bindsToNode": True}, {}), **in_rack("a"))
    yield from _pool(DISK, "wide", disks({}), allNodes=True)
    reaches = in_rack("b"), {"nodeName": f"n{draw.randrange(6)}"}, {"allNodes": True}
    yield from _pool(DISK, "each", disks(*reaches), perDeviceNodeSelection=True)


def _claim(draw):
    requests = []
    for number in range(draw.choice([1, 1, 1, 2, 2, 3])):
        if draw.random() < 0.25:
            items = [{"name": f"s{at}", **_request(draw)} for at in range(draw.randint(2, 3))]
            requests.append({"name": f"r{number}", "firstAvailable": items})
        else:
            admin = {"adminAccess": True} if draw.random() < 0.05 else {}
            requests.append({"name": f"r{number}", "exactly": _request(draw) | admin})
    constraints = []
    if draw.random() < 0.3:
        kind = draw.choice(["matchAttribute", "matchAttribute", "distinctAttribute"])
        names = [each["name"] for each in requests if draw.random() < 0.5]
        constraints.append({kind: draw.choice([NUMA, NUMA, f"{GPU}/model"]), "requests": names})
    return {"requests": requests, "constraints": constraints}


def _request(draw):
    driver = draw.choices([GPU, NIC, MIG, DISK, "missing"], [50, 20, 15, 10, 1])[0]
    request = {"deviceClassName": driver}
    if draw.random() < 0.06:
        request["allocationMode"] = "All"
    else:
        request["count"] = draw.choice([1, 1, 1, 1, 2, 2, 3])
    if driver == GPU and draw.random() < 0.6:
        request["selectors"] = _selecting(draw.choice(GPU_SELECTORS))
    if driver == GPU and draw.random() < 0.3:
        hot = {"key": "example.com/hot", "value": draw.choice(["very", "not"])}
        any_taint = {"operator": "Exists"}
        request["tolerations"] = [
            draw.choice([hot, any_taint, any_taint | {"effect": "NoExecute"}])
        ]
    if driver == GPU and draw.random() < 0.1:
        request["capacity"] = {"requests": {"memory": "30Gi"}}
    if driver == NIC and draw.random() < 0.8:
        request["capacity"] = {"requests": {"bandwidth": draw.choice(["500M", "2G", "4G", "8G"])}}
    if driver == MIG and draw.random() < 0.6:
        request["selectors"] = _selecting(
            f'device.attributes["{MIG}"].size >= {draw.randint(1, 4)}'
        )
    return request


def check(recording, folder):
    """Replay twice: with our own choice of devices, and with the allocations that a dump shows."""
    claims = [ApiObject.plain(each) for each in recording["claims"]]

    def claims_for(pod):
        return [x for x in claims if pod.uid in dict(read_claim(x).consumers).values()]

    def compare_devices(cluster, pod):
        ours = (x for _, each in ledger_of(cluster).allocations(pod.uid) for x in each.grants)
        theirs = (x for each in claims_for(pod) for x in read_claim(each).allocation.grants)
        assert sorted(repr(x[1:]) for x in ours) == sorted(repr(x[1:]) for x in theirs), pod.name

    def show_allocations(cluster, pod):
        for each in claims_for(pod):
            cluster.put(each)

    for placed in (show_allocations, compare_devices):
        answers = stock_oracle.replay(recording, folder, placed)
        for name, answer in recording["answers"].items():
            # The scheduler tries devices that are alike in every order, and can run out of time.
            if answer["reasons"] != [stock_oracle.TIMED_OUT]:
                assert answers[name] == answer, f"{name}: {answers[name]} is not {answer}"


def _record_sample():
    recordings = {}
    with tempfile.TemporaryDirectory() as folder, control_plane(Path(folder)) as cluster:
        for seed in SEEDS:
            cluster.clear()
            recordings[seed] = stock_oracle.record(cluster, generate(seed))
    text = json.dumps(recordings, separators=(",", ":"))
    SAMPLE.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    _record_sample()
