"""What the recording of the real scheduler cannot show about devices."""

import json
import random
import subprocess
import sys

import pytest

from kubesched.testing import Harness, make_claim, make_devices, make_node, make_pod
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.manifests import claimed_devices
from kubesched_scheduler.stock import Stock, device_capacity, held_devices
from kubesched_scheduler.stock.devices import ledger_of
from support import examples
from support.command import kubesched

PLUGIN = examples.FOLDER / "bin_packing"
GPU = "gpu.example.com"
OWN = f'device.attributes["{GPU}"]'
NODES = [make_node(name, allocatable={"pods": 110}) for name in "ab"]
TEN = str(list(range(10)))


def schedule(claim, *objects):
    objects = objects or make_devices("a", 2, attributes={"model": "h100"})
    pod = make_pod(claims=[claim])
    return Harness(PLUGIN).schedule(pod, NODES, objects=[*objects, claim], fit=True)


def with_requests(*requests, **more):
    claim = make_claim()
    claim["spec"]["spec"]["devices"] = {"requests": list(requests), **more}
    return claim


def exactly(name, count=1, **more):
    return {"name": name, "exactly": {"deviceClassName": GPU, "count": count, **more}}


def store_of(*objects):
    return Store(getattr(x, "_object", None) or ApiObject.plain(x) for x in (*NODES, *objects))


@pytest.mark.parametrize(
    ("selector", "error"),
    [
        (f"{OWN}.memory > 1", "CEL runtime error: no such key: memory"),
        ('device.attributes["other.example.com"].model == ""', "no such key: model"),
        (f"{OWN}.model", "the result is a string, not a bool"),
        ("device.driver ==", "CEL compile error: <input>:1:17: Syntax error"),
        ("devise.driver == 1", "undeclared reference to 'devise"),
        ('quantity("1 GB") == quantity("1G")', "1 GB"),
        ('semver("1.2").major() == 1', "'1.2' is not a semantic version"),
        ('semver("1.0.0").isLessThan(quantity("1"))', "expected a semantic version"),
        (f"{TEN}.all(x, " * 8 + "true" + ")" * 8, "Iteration budget exceeded"),
        ("true && " * 2000 + "true", "longer than 10240 bytes"),
    ],
    ids=range(10),
)
def test_a_selector_that_fails_refuses_only_its_own_pod_with_its_error(selector, error):
    bad, good = make_claim("bad", selector=selector), make_claim("good")
    stock = Stock(store_of(*make_devices("a", 1, attributes={"model": "h100"}), bad, good))
    refusals = stock.refusals(make_pod(claims=[bad])._object, "ab")
    [reason] = {each.reason for each in refusals.values()}
    assert reason.startswith(f'device claim "bad": selector #0 on device {GPU}/a/device-0: ')
    assert error in reason
    assert list(stock.refusals(make_pod(claims=[good])._object, "ab")) == ["b"]


@pytest.mark.parametrize(
    "selector",
    [
        'semver("1.0.0-2").isLessThan(semver("1.0.0-10"))',
        'semver("1.0.0-10").isLessThan(semver("1.0.0-a")) && semver("1.0.0+a") == semver("1.0.0")',
        'semver("1.2.3").minor() == 2 && semver("1.2.3").patch() == 3 && isSemver("v1", true)',
        'sign(quantity("-1m")) == -1 && !quantity("1m").isInteger()',
        'quantity("1").add(quantity("500m")).sub(1).asApproximateFloat() < 1',
    ],
)
def test_the_functions_of_kubernetes(selector):
    assert schedule(make_claim(selector=selector)).node == "a"
    assert schedule(make_claim(selector=f"!({selector})")).node is None


@pytest.mark.parametrize(
    ("selector", "why"),
    [
        (f'sets.contains(["l4"], [{OWN}.model])', "calls sets.contains"),
        (f'{OWN}.all(key, value, value == "l4")', "calls all"),
        ("size(device.driver) < 1.5", "compares numbers of different types"),
        (
            'cel.bind(a, "a", ' + "cel.bind(a, a + a + a, " * 20 + 'a == ""' + ")" * 21,
            "could build too large a value",
        ),
    ],
    ids=range(4),
)
def test_a_selector_that_is_not_evaluated_is_named(selector, why):
    outcome = schedule(make_claim(selector=selector))
    assert outcome.node == "a"
    assert outcome.not_checked == [f'a selector of device claim "gpu", which {why}']


def test_a_running_pod_whose_claim_is_not_in_the_input_is_named():
    claim, old = make_claim(), make_pod("old", node="a", claims=[make_claim("lost", shared=True)])
    stock = Stock(store_of(*make_devices("a", 1), claim, old))
    assert stock.undecided(make_pod(claims=[claim])._object) == [
        "the devices of pod default/old, whose ResourceClaim is not in the input"
    ]


def test_devices_that_are_alike_are_not_tried_in_every_order():
    outcome = schedule(with_requests(exactly("x", 16), exactly("y", 16)), *make_devices("a", 31))
    assert outcome.status.reason.endswith("2 cannot allocate all claims.")


def test_a_search_that_cannot_end_soon_is_given_up():
    device_class, devices = make_devices("a", 31)
    for at, each in enumerate(devices["spec"]["devices"]):
        each["attributes"] = {"index": {"int": at}}
    distinct = [{"distinctAttribute": f"{GPU}/index"}]
    claim = with_requests(exactly("x", 16), exactly("y", 16), constraints=distinct)
    assert "timed out trying to allocate" in schedule(claim, device_class, devices).status.reason


def test_devices_are_counted_as_a_resource_quota_does_and_held_as_they_were_allocated():
    alternatives = [{"name": f"s{n}", "deviceClassName": GPU, "count": n} for n in (9, 2)]
    every = {"name": "all", "exactly": {"deviceClassName": "nic", "allocationMode": "All"}}
    claim = with_requests({"name": "gpu", "firstAvailable": alternatives}, every)
    shared = make_claim("shared", 3, shared=True)
    pods = [
        make_pod("x", node="a", claims=[claim, shared]),
        make_pod("y", node="a", claims=[shared]),
    ]
    devices = (
        *make_devices("a", 8),
        *make_devices("a", 2, device_class="nic"),
        *make_devices("b", 4),
    )
    store = store_of(*devices, claim, shared, *pods)
    assert [claimed_devices(store, x._object) for x in pods] == [{GPU: 12, "nic": 32}, {GPU: 3}]
    assert [held_devices(store, x._object) for x in pods] == [{GPU: 5, "nic": 2}, {}]
    assert (device_capacity(store), device_capacity(store, "b")) == ({GPU: 12, "nic": 2}, {GPU: 4})


@pytest.mark.parametrize("seed", range(20))
def test_a_rollback_gives_every_pod_its_own_devices_again(seed):
    draw = random.Random(seed)
    claims = [make_claim(f"c{n}", 1 + n % 3, shared=n > 2) for n in range(5)]
    store = store_of(*make_devices("a", 8), *make_devices("b", 8), *claims)
    stock, names = Stock(store), iter(range(999))

    def place():
        pod = make_pod(f"p{next(names)}", claims=[draw.choice(claims)])._object
        if free := sorted({"a", "b"} - stock.refusals(pod, "ab").keys()):
            store.assume(pod.on_node(draw.choice(free)))

    def state():
        ledger = ledger_of(store)
        held = {uid: [x for _, x in ledger.allocations(uid)] for uid in store.pods}
        grants = [x.device for y in {x for each in held.values() for x in each} for x in y.grants]
        assert sorted(grants) == sorted(ledger.taken.whole)
        assert all(held.values())
        return held

    def try_out(depth):
        before = state()
        with store.suppose():
            for _ in range(4):
                store.remove(draw.sample(list(store.pods.values()), min(len(store.pods), 1)))
                place()
                place()
                if depth and draw.random() < 0.5:
                    try_out(depth - 1)
        assert state() == before

    for _ in range(8):
        place()
    try_out(2)


def run(folder, *objects, flags=()):
    items = [getattr(each, "_written", each) for each in (*NODES, *objects)]
    path = folder / "dump.json"
    path.write_text(json.dumps({"kind": "List", "items": items}), encoding="utf-8")
    return [
        "run",
        str(PLUGIN),
        f"--nodes={path}",
        f"--pods={path}",
        *flags,
    ]


def test_a_rescheduled_pod_gives_up_the_devices_that_the_dump_shows(tmp_path):
    claim = make_claim(shared=True)
    old = make_pod("old", node="a", owner="ReplicaSet", claims=[claim], metadata={"uid": "1"})
    result = {"request": "devices", "driver": GPU, "pool": "a", "device": "device-0"}
    on_a = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}]
    claim["status"] = {
        "allocation": {
            "devices": {"results": [result]},
            "nodeSelector": {"nodeSelectorTerms": on_a},
        },
        "reservedFor": [{"resource": "pods", "name": "old", "uid": "1"}],
    }
    objects = *make_devices("a", 1), *make_devices("b", 1), claim, old
    done = kubesched(*run(tmp_path, *objects, flags=["--reschedule", "-o", "json"]))
    [pod] = json.loads(done.out)["pods"]
    assert [name for name, each in pod["nodes"].items() if "scores" in each] == ["a", "b"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"apiVersion": "resource.k8s.io/v1beta1"}, "write it as resource.k8s.io/v1"),
        (with_requests(exactly("x", "two")), "spec.spec.devices.requests[0].exactly.count"),
    ],
)
def test_a_claim_that_cannot_be_read_refuses_only_its_own_pod(tmp_path, change, words):
    claim = make_claim() | change
    pods = make_pod("bad", claims=[claim]), make_pod("good", claims=[good := make_claim("good")])
    given = run(tmp_path, *make_devices("a", 1), claim, good, *pods, flags=["--all-nodes"])
    done = kubesched(*given)
    assert "2 pods: 1 unschedulable, 1 placed" in done.out
    assert 'the ResourceClaimTemplate "default/gpu"' in done.out
    assert words in done.out


def test_a_missing_template_is_named_by_default_and_refused_with_fit(tmp_path):
    given = run(tmp_path, *make_devices("a", 1), make_pod(claims=[make_claim()]))
    missing = 'resourceclaimtemplate.resource.k8s.io "gpu" not found'
    assert f"not checked: the device claims: {missing}" in kubesched(*given).out
    assert f"0/2 nodes are available: {missing}" in kubesched(*given, "--fit").out


def test_a_cluster_without_devices_never_loads_the_cel_library(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "kubesched_cli"]
    command += run(tmp_path, make_pod(), flags=["--stock"])
    imports = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stderr
    assert "dynamic_resources" in imports
    assert "cel_expr" not in imports
