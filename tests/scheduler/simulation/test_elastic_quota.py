"""Whom examples/elastic_quota evicts when several resources, devices or gangs are involved."""

import pytest

from support import examples
from support.command import kubesched
from support.simulating import files, node

GPU = "nvidia.com/gpu"
QUOTA = examples.FOLDER / "elastic_quota"
WITH_GANGS = examples.FOLDER.parent / "tests" / "cluster" / "plugins" / "mixed"
HEADER = "name,namespace,arrival,duration,replicas,cpu,gpu,priority,labels\n"


def quota(team, **spec):
    metadata = {"name": "quota", "namespace": team}
    kind = {"apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "ElasticQuota"}
    return kind | {"metadata": metadata, "spec": spec}


def gpu_node(name, gpus, cpu=64):
    return node(name, cpu=cpu, **{GPU: gpus})


@pytest.fixture
def run(tmp_path):
    def run(cluster, rows, plugin=QUOTA, header=HEADER):
        """Return each pod's last start, and the names of the victims."""
        nodes, jobs = files(tmp_path, cluster, header + "\n".join(rows))
        outcome = kubesched("simulate", plugin, "--nodes", nodes, "--pods", jobs, "-o", "json")
        assert outcome.status == 0, outcome.err
        run.pods = pods = outcome.json["runs"][0]["pods"]
        victims = [each["name"] for each in pods for _ in each.get("evictions", ())]
        return {each["name"]: each["start"] for each in pods}, victims

    return run


def test_a_team_at_its_maximum_evicts_its_own_lower_pod(run):
    cluster = [gpu_node("a", 8), gpu_node("b", 8), quota("lab", max={GPU: 4})]
    rows = ["low,lab,0,1h,2,1,2,0,", "urgent,lab,60,1h,1,1,2,100,", "peer,lab,120,1h,1,1,2,0,"]
    starts, victims = run(cluster, rows)
    assert (starts["urgent"], len(victims)) == (90, 1)
    assert starts["peer"] >= 3600


def test_a_missing_minimum_is_zero(run):
    cluster = [gpu_node("a", 4), quota("guest", max={GPU: 4}), quota("lab", min={GPU: 2})]
    starts, victims = run(cluster, ["g,guest,0,1h,2,1,2,0,", "own,lab,60,1h,1,1,2,0,"])
    assert (starts["own"], len(victims)) == (90, 1)


def test_only_a_team_that_has_borrowed_what_is_short_loses_a_pod(run):
    cluster = [
        gpu_node("a", 4),
        quota("lab", min={GPU: 2, "cpu": 2}),
        quota("guest", min={GPU: 0, "cpu": 8}),
        quota("shop", min={GPU: 2, "cpu": 8}),
    ]
    rows = ["guest,guest,0,1h,1,1,2,5,", "lab,lab,10,1h,1,8,2,0,", "shop,shop,60,1h,1,1,2,0,"]
    starts, victims = run(cluster, rows)
    assert (starts["shop"], victims) == (90, ["guest"])


def test_borrowing_a_plentiful_resource_does_not_cost_an_owner_its_guarantee(run):
    cluster = [
        gpu_node("a", 2),
        quota("lab", min={GPU: 2, "cpu": 8}),
        quota("guest", min={"cpu": 8}),
    ]
    starts, victims = run(cluster, ["guest,guest,0,1h,1,2,2,0,", "own,lab,60,1h,1,9,2,0,"])
    assert (starts["own"], victims) == (90, ["guest"])


def test_two_teams_that_each_borrow_what_the_other_owns_do_not_evict_each_other(run):
    cluster = [gpu_node("a", 2, cpu=8), quota("lab", min={GPU: 2}), quota("shop", min={"cpu": 8})]
    starts, victims = run(cluster, ["shop,shop,0,1h,1,8,2,0,", "lab,lab,60,1h,1,8,2,0,"])
    assert (starts["lab"], victims) == (3600, [])


@pytest.mark.parametrize("launchers_node", [[], [node("plain")]])
def test_a_borrowing_gang_goes_with_its_launcher_that_uses_no_gpu(run, launchers_node):
    cluster = [gpu_node(name, 8, cpu=8 if launchers_node else 64) for name in "ab"]
    cluster += [*launchers_node, quota("lab", min={GPU: 8}), quota("guest", min={GPU: 8})]
    gang = "example.com/gang=g;example.com/gang-size=3"
    rows = [f"launcher,guest,0,23h,1,1,0,0,{gang}", f"worker,guest,0,23h,2,8,8,0,{gang}"]
    starts, victims = run(cluster, [*rows, "own,lab,60,1h,1,1,8,0,"], WITH_GANGS)
    assert (starts["own"], victims) == (90, ["launcher", "worker-0", "worker-1"])


def test_a_gang_that_is_larger_than_the_minimum_reclaims_nothing(run):
    cluster = [gpu_node("a", 8), gpu_node("b", 8), quota("lab", min={GPU: 8}), quota("guest")]
    gang = "example.com/gang=g;example.com/gang-size=2"
    rows = ["guest,guest,0,1h,1,1,8,0,", f"own,lab,60,1h,2,1,8,0,{gang}"]
    starts, victims = run(cluster, rows, WITH_GANGS)
    assert (starts["own-0"], victims) == (3600, [])
