"""Gangs that claim devices, served beside the real scheduler and the real controller of claims."""

import contextlib
import time

import pytest

from kubesched.testing import make_claim, make_devices
from kubesched_extender.plugin_process.planner.promises import PATIENCE
from support import stock_oracle
from support.cluster import control_plane, controller_manager
from support.extender import until
from support.planned import GANGS, QUOTA_API, QUOTAS, Planned, gang, pod

pytestmark = pytest.mark.cluster

API = "/apis/resource.k8s.io/v1"
CLAIMS = f"{API}/namespaces/default/resourceclaims"
CONTROLLERS = "resourceclaim-controller,garbage-collector-controller"


@pytest.fixture
def rig(tmp_path):
    """A control plane of its own, as the controllers would act on what other tests have left."""
    (tmp_path / "cluster").mkdir()
    with control_plane(tmp_path / "cluster") as cluster, contextlib.ExitStack() as stack:
        stack.enter_context(controller_manager(cluster, CONTROLLERS))
        yield Planned(cluster, tmp_path, stack)


def needs_1_36(rig):
    if stock_oracle.version_of(rig.cluster) < (1, 36):
        pytest.skip("needs Kubernetes 1.36, which has this feature of devices on")


def create(rig, *manifests):
    for each in manifests:
        fields = {key: each[key] for key in ("metadata", "spec")}
        rig.ensure(each["apiVersion"], each["kind"], **fields)


def equip(rig, nodes, count, edit=lambda node, at, device: device):
    rig.nodes(nodes, cpu=64)
    for node in range(nodes):
        device_class, devices = make_devices(f"n{node}", count)
        listed = enumerate(devices["spec"]["devices"])
        devices["spec"]["devices"] = [edit(node, at, each) for at, each in listed]
        create(rig, device_class, devices)


def claiming(rig, pods, count, selector=None):
    name = f"for-{pods[0]['metadata']['name']}"
    create(rig, make_claim(name, count, selector=selector))
    for each in pods:
        each["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": name}]
    return pods


def allocated(rig):
    """Return the claims that have devices, by the name of their pod."""
    claims = rig.cluster.request("GET", CLAIMS)["items"]
    having = (each for each in claims if each["status"].get("allocation"))
    return {each["metadata"]["ownerReferences"][0]["name"]: each for each in having}


def test_a_gang_takes_no_device_until_all_of_it_fits_and_then_preempts_like_any_other(rig):
    equip(rig, 6, 8)
    rig.start(GANGS)
    rig.add(*claiming(rig, [pod("lone-0", priority=10), pod("lone-1", priority=10)], 8))
    rig.seen.wait_for("lone", 2)
    rig.add(*claiming(rig, gang("six", 6), 8))
    rig.says("six-0", 'group "six" needs nodes for 6 members, and 4 fit')
    rig.settle()
    assert sorted(allocated(rig)) == ["lone-0", "lone-1"]

    rig.add(*claiming(rig, gang("x", 4), 4), *claiming(rig, gang("y", 4), 4))
    rig.seen.wait_for("", 10)
    rig.add(*claiming(rig, gang("huge", 7, priority=100), 8))
    rig.says("huge-0", "even an empty cluster has room for only 6")
    assert rig.seen.evicted == {}

    rig.add(*claiming(rig, gang("high", 4, priority=100), 8))
    rig.seen.wait_for("high", 4)
    rig.settle()
    assert sorted({name[0] for name in rig.seen.evicted}) == ["x", "y"]
    assert (
        sorted(allocated(rig))
        == rig.seen.running()
        == [
            *(f"high-{n}" for n in range(4)),
            *("lone-0", "lone-1"),
        ]
    )

    rig.delete(*rig.seen.running())
    rig.seen.wait_for("six", 6)
    assert rig.server.metric("kubesched_missed_wakeups") == 0


def test_a_large_gang_starts_on_the_devices_of_its_victims_at_the_first_try(rig):
    """The controller takes seconds to make and to free so many claims."""
    equip(rig, 10, 8)
    rig.start(GANGS)
    rig.add(*claiming(rig, [pod(f"low-{n}") for n in range(80)], 1))
    rig.seen.wait_for("low", 80)
    rig.add(*claiming(rig, gang("high", 36, priority=100), 2))
    rig.seen.wait_for("high", 36)
    assert len(rig.seen.evicted) == 72
    assert "about to try again" not in str(rig.cluster.events())


def test_a_gang_shares_one_claim_and_another_asks_for_a_resource_of_the_class(rig):
    needs_1_36(rig)
    equip(rig, 3, 2)
    create(rig, make_claim("both", 2, shared=True))
    sharing, extended = gang("sharing", 3), gang("extended", 2)
    for each in sharing:
        each["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimName": "both"}]
    for each in extended:
        limits = {"deviceclass.resource.kubernetes.io/gpu.example.com": 2}
        each["spec"]["containers"][0]["resources"] = {"limits": limits}
    rig.start(GANGS)
    rig.add(*sharing, *extended)
    placed = rig.wait_for_placed(5)
    assert len({placed[f"sharing-{n}"] for n in range(3)}) == 1
    assert len(set(placed.values())) == 3
    assert "about to try again" not in str(rig.cluster.events())


def test_a_quota_counts_the_devices_that_a_pod_claims(rig):
    equip(rig, 1, 8)
    rig.quotas(default=(8, 8))
    quota = f"/apis/{QUOTA_API}/namespaces/default/elasticquotas/quota"

    def allow(count):
        name = "gpu.example.com.deviceclass.resource.k8s.io/devices"
        rig.cluster.request("PATCH", quota, {"spec": {"max": {name: count}}})

    allow(0)
    rig.start(QUOTAS)
    rig.add(*claiming(rig, [pod("train")], 8))
    rig.says("train", "deviceclass.resource.k8s.io/devices")
    assert (rig.seen.running(), allocated(rig)) == ([], {})
    allow(8)
    rig.seen.wait_for("train", 1)


def indexed(_, at, device):
    return device | {"attributes": {"index": {"int": at}}}


def test_members_reach_the_scheduler_in_the_order_that_gives_each_its_device(rig):
    equip(rig, 1, 2, indexed)
    rig.start(GANGS)
    easy, picky = gang("pair", 2)
    selector = 'device.attributes["gpu.example.com"].index == 0'
    rig.add(*claiming(rig, [easy], 1), *claiming(rig, [picky], 1, selector), in_order=True)
    rig.seen.wait_for("pair", 2)


def test_no_member_starts_if_the_scheduler_finds_other_devices_than_the_plan(rig):
    """The plan cannot judge a selector with `sets`, so it counts on both devices."""
    equip(rig, 1, 2, indexed)
    rig.start(GANGS)
    members = gang("pair", 2)
    selector = 'sets.contains([0], [device.attributes["gpu.example.com"].index])'
    rig.add(*claiming(rig, members, 1, selector))
    until(lambda: rig.server.metric("kubesched_waiting_pods") == 1)
    until(lambda: "about to try again" in rig.describe("pair-0") and not allocated(rig), pause=0.2)
    assert rig.seen.bound == {}


def test_a_promise_lasts_while_a_device_is_attached(rig):
    needs_1_36(rig)
    conditions = {"bindingConditions": ["Attached"], "bindingFailureConditions": ["Failed"]}
    equip(rig, 2, 1, lambda node, _, device: device | (conditions if node else {}))
    rig.start(GANGS)
    rig.add(*claiming(rig, gang("slow", 2), 1))
    before = until(lambda: len(found := allocated(rig)) == 2 and found)
    time.sleep(PATIENCE[0] + 3)
    assert (allocated(rig), rig.seen.running()) == (before, [])

    for claim in before.values():
        [result] = claim["status"]["allocation"]["devices"]["results"]
        attached = {"type": "Attached", "status": "True", "reason": "Done", "message": ""}
        attached["lastTransitionTime"] = "2026-01-01T00:00:00Z"
        device = {key: result[key] for key in ("driver", "pool", "device")}
        status = {"status": {"devices": [device | {"conditions": [attached]}]}}
        rig.cluster.request("PATCH", f"{CLAIMS}/{claim['metadata']['name']}/status", status)
    rig.seen.wait_for("slow", 2)
