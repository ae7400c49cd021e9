"""Jobs that claim their GPUs through DRA."""

import pytest

from kubesched.testing import make_claim, make_devices
from support import examples
from support.command import kubesched
from support.simulating import files, node, pod, simulate

DEVICES = "gpu.example.com.deviceclass.resource.k8s.io/devices"
CLUSTER = [each for name in "abcd" for each in (node(name), *make_devices(name, 8))]


def quota(team, **spec):
    kind = {"apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "ElasticQuota"}
    return kind | {"metadata": {"name": "quota", "namespace": team}, "spec": spec}


@pytest.mark.parametrize("table", [True, False])
def test_claims_for_160_gpus_queue_in_a_cluster_of_32(tmp_path, table):
    claim = make_claim("eight", 8)
    claims = [{"name": "gpus", "resourceClaimTemplateName": "eight"}]
    pods = [pod(f"job-{n}", duration="1h", cpu=0, resourceClaims=claims) for n in range(20)]
    given = f"name,duration,replicas,{DEVICES}\njob,1h,20,8\n" if table else [claim, *pods]
    outcome = simulate(tmp_path, CLUSTER, given, "-o", "json")
    (run,) = outcome.json["runs"]
    assert (outcome.err, run["end"], run["sizeResource"]) == ("", 5 * 3600, DEVICES)
    assert run["allocation"] == {DEVICES: {"mean": 1, "peak": 1}}
    assert run["work"] == {DEVICES: {"useful": 160 * 3600, "lost": 0, "idle": 0}}
    assert "gpu.example.com devices allocated" in simulate(tmp_path, CLUSTER, given).out


def test_a_shared_claim_counts_once(tmp_path):
    claims = [{"name": "gpus", "resourceClaimName": "ours"}]
    pods = [pod(name, duration="1h", cpu=0, resourceClaims=claims) for name in "xy"]
    outcome = simulate(tmp_path, CLUSTER, [make_claim("ours", 8, shared=True), *pods], "-o", "json")
    assert outcome.json["runs"][0]["work"][DEVICES]["useful"] == 8 * 3600


def test_a_node_takes_its_devices_with_it(tmp_path):
    failing = node("a")
    failing["metadata"]["annotations"] = {"kubesched.io/events": "fail 30m"}
    jobs = f"name,duration,replicas,{DEVICES}\njob,1h,4,8\n"
    (run,) = simulate(tmp_path, [failing, *CLUSTER[1:]], jobs, "-o", "json").json["runs"]
    assert (run["end"], run["work"][DEVICES]["lost"]) == (7200, 8 * 1800)
    assert run["allocation"][DEVICES]["mean"] == pytest.approx((1 + 1 / 3) / 2)


def test_a_column_for_an_unknown_class_is_refused(tmp_path):
    outcome = simulate(tmp_path, CLUSTER, f"name,{DEVICES.replace('gpu', 'gpus')}\njob,8\n")
    assert outcome.status == 2
    assert 'no DeviceClass "gpus.example.com" (did you mean "gpu.example.com"?)' in outcome.err


def test_elastic_quota_counts_and_reclaims_claimed_devices(tmp_path):
    quotas = quota("none", max={DEVICES: 0}), quota("guest"), quota("lab", min={DEVICES: 8})
    rows = "refused,none,0,1h,1,8\nguest,guest,0,1h,4,8\nown,lab,60,1h,1,8\n"
    header = f"name,namespace,arrival,duration,replicas,{DEVICES}\n"
    nodes, jobs = files(tmp_path, [*CLUSTER, *quotas], header + rows)
    flags = "--nodes", nodes, "--pods", jobs, "-o", "json"
    (run,) = kubesched("simulate", examples.FOLDER / "elastic_quota", *flags).json["runs"]
    refused, *_, own = run["pods"]
    assert f"would exceed its maximum of {DEVICES}" in refused["reason"]
    assert (own["start"], run["evictions"]) == (90, 1)
