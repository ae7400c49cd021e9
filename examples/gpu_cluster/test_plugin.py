"""One test for each part of the policy. `pytest --wasm` runs them against the built file."""

from datetime import timedelta

import pytest

from kubesched.testing import make_claim, make_devices, make_node, make_pod

GPU, DEVICE_CLASS = "nvidia.com/gpu", "gpu.nvidia.com"
HOUR, MINUTE = timedelta(hours=1), timedelta(minutes=1)


class Lab:
    """Two racks of two nodes with 8 GPUs each. Two teams are guaranteed 16 GPUs each."""

    def __init__(self, cluster, claims):
        self.cluster, self.claims = cluster, claims
        for name in ("a1", "a2", "b1", "b2"):
            room = {"cpu": 8} if claims else {"cpu": 8, GPU: 8}
            labels = {"topology.example.com/rack": name[0]}
            cluster.add(make_node(name, labels=labels, allocatable=room))
            cluster.add(*make_devices(name, 8, device_class=DEVICE_CLASS) if claims else ())
        for team in ("speech", "vision"):
            self.quota(team, min={GPU: 16})

    def quota(self, team, **spec):
        kind = {"apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "ElasticQuota"}
        self.cluster.add(kind | {"metadata": {"name": "gpus", "namespace": team}, "spec": spec})

    def submit(self, job, team, pods=1, hours=10, gang=False, size=None, first=0):
        """Add pods that each take a whole node. Return their nodes."""
        labels = {"batch.kubernetes.io/job-name": job}
        labels["example.com/gang-size"] = size or str(pods if gang else 1)
        wants = {"requests": {GPU: 8}}
        if self.claims:
            claim = make_claim("node", 8, device_class=DEVICE_CLASS, namespace=team)
            self.cluster.add(claim)
            wants = {"claims": [claim]}
        given = {
            "namespace": team,
            "labels": labels,
            "spec": {"activeDeadlineSeconds": hours * 3600},
        }
        self.cluster.add(*(make_pod(f"{job}-{first + n}", **given, **wants) for n in range(pods)))
        return self.nodes(job)

    def nodes(self, job):
        return sorted(x for name, x in self.cluster.settle().items() if x and name.startswith(job))


@pytest.fixture(params=[False, True], ids=["resources", "claims"])
def lab(cluster, request):
    return Lab(cluster, claims=request.param)


def test_a_gang_starts_whole_in_one_rack(lab):
    lab.submit("lone", "vision")
    assert lab.submit("gang", "speech", 2, gang=True) == ["b1", "b2"]


def test_an_owner_takes_back_its_minimum_once_the_borrowers_have_had_their_minimum_run(lab):
    assert len(lab.submit("sweep", "vision", 4)) == 4
    assert lab.submit("gang", "speech", 2, gang=True) == []
    lab.cluster.advance(29 * MINUTE)
    assert lab.cluster.evicted == []
    lab.cluster.advance(2 * MINUTE)
    assert (len(lab.nodes("gang")), len(lab.nodes("sweep"))) == (2, 2)
    lab.submit("more", "speech")
    lab.cluster.advance(HOUR)
    assert len(lab.cluster.evicted) == 2


def test_a_team_stops_at_its_maximum(lab):
    lab.quota("vision", min={GPU: 16}, max={GPU: 24})
    assert len(lab.submit("sweep", "vision", 4)) == 3
    assert "would exceed its maximum" in lab.cluster.reason("sweep-3")


def test_the_team_that_has_used_less_goes_first(lab):
    lab.submit("old", "vision", 2)
    lab.cluster.advance(HOUR)
    lab.submit("new", "speech", 2)
    lab.submit("first", "vision")
    lab.submit("second", "speech")
    lab.cluster.advance(MINUTE)
    lab.cluster.delete("old-0")
    assert (lab.nodes("first"), len(lab.nodes("second"))) == ([], 1)


def test_only_a_job_that_ends_in_time_overtakes_a_waiting_gang(lab):
    lab.submit("other-rack", "vision", 2, hours=9, gang=True)
    lab.submit("running", "vision", hours=2)
    assert lab.submit("gang", "vision", 2, gang=True) == []
    assert lab.submit("long", "vision", hours=3) == []
    assert lab.submit("short", "vision", hours=1) == ["b2"]


def test_a_namespace_with_no_quota_is_never_reclaimed(lab):
    lab.submit("platform", "platform", 4)
    lab.submit("own", "speech")
    lab.cluster.advance(HOUR)
    assert lab.cluster.evicted == []


def test_a_bad_label_holds_back_only_its_own_pod(lab):
    assert lab.submit("typo", "vision", size="two") == []
    assert "example.com/gang-size" in lab.cluster.reason("typo-0")
    assert lab.submit("next", "vision")


def test_a_gang_that_has_lost_a_node_moves_to_a_rack_that_is_kept_for_it(lab):
    assert lab.submit("gang", "speech", 2, gang=True) == ["a1", "a2"]
    lab.cluster.delete("a2")
    lab.submit("gang", "speech", 1, size="2", first=2)
    lab.cluster.advance(11 * MINUTE)
    assert lab.cluster.evicted == ["gang-0"]
    assert lab.submit("sweep", "vision", 2) == ["a1"]
    assert lab.submit("gang", "speech", 1, size="2", first=3) == ["b1", "b2"]
