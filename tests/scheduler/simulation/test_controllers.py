"""Jobs follow their spec, and training jobs give their pods."""

import pytest

from kubesched_scheduler.manifests import load_pods
from support.simulating import ARRIVAL, DURATION, files, node, pod, simulate

IGNORE = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}
TEMPLATE = {"spec": {"restartPolicy": "Never", "containers": pod("", cpu=1)["spec"]["containers"]}}
ONE_NODE = [node("a", cpu=8)]
URGENT = pod("urgent", "100s", "10s", cpu=8, priority=1)


def workload(api, kind, spec, **annotations):
    annotations = {f"kubesched.io/{key.replace('_', '-')}": x for key, x in annotations.items()}
    metadata = {"name": "train", "annotations": {DURATION: "1000s"} | annotations}
    return {"apiVersion": api, "kind": kind, "metadata": metadata, "spec": spec}


def job(pods, annotations=(), **spec):
    spec = {"parallelism": pods, "completions": pods, "template": TEMPLATE} | spec
    return workload("batch/v1", "Job", spec, **dict(annotations))


def job_set(annotations=(), **spec):
    def part(name, replicas, pods):
        own = {"parallelism": pods, "completions": pods, "backoffLimit": 0, "template": TEMPLATE}
        return {"name": name, "replicas": replicas, "template": {"spec": own}}

    spec["replicatedJobs"] = [part("leader", 1, 1), part("workers", 2, 2)]
    return workload("jobset.x-k8s.io/v1alpha2", "JobSet", spec, **dict(annotations))


def pytorch_job(**spec):
    types = {"Master": {"template": TEMPLATE}, "Worker": {"replicas": 2, "template": TEMPLATE}}
    return workload("kubeflow.org/v1", "PyTorchJob", {"pytorchReplicaSpecs": types, **spec})


@pytest.fixture
def run(tmp_path):
    def run(*pods, nodes=ONE_NODE, flags=()):
        outcome = simulate(tmp_path, nodes, list(pods), "-o", "json", *flags)
        assert (outcome.status, outcome.err) == (0, "")
        (run.result,) = outcome.json["runs"]
        run.pods = {x["name"]: x for x in run.result["pods"] if x["name"] != "urgent"}
        return [(each["start"], each["end"]) for each in run.pods.values()]

    return run


def test_a_job_runs_all_its_completions_and_no_more_at_once_than_its_parallelism(run):
    assert run(job(2, completions=5)) == [(0, 1000)] * 2 + [(1000, 2000)] * 2 + [(2000, 3000)]
    jobs = run.result["jobs"]
    assert (jobs["total"], jobs["waited"], jobs["completion"]["mean"]) == (1, 0, 3000)
    assert jobs["boundedSlowdown"]["mean"] == 1


def test_a_job_of_eight_that_is_evicted_whole_fails(run, tmp_path):
    assert run(job(8), URGENT) == [(None, None)] * 8
    assert (run.result["jobs"]["failed"], run.result["work"]["cpu"]["lost"]) == (1, 8 * 130)
    report = simulate(tmp_path, ONE_NODE, [job(8), URGENT]).out
    assert "With none, 8 pods failed:" in report
    assert "its Job has failed: BackoffLimitExceeded; to let a Job outlast" in report
    assert "waiting:" not in report


@pytest.mark.parametrize(
    ("pods", "spec", "start"),
    [
        (8, {"podFailurePolicy": IGNORE}, 130 + 600),
        (8, {"backoffLimit": 8}, 100 + 600),
        (3, {"podFailurePolicy": IGNORE}, 130 + 40),
        (8, {"backoffLimitPerIndex": 1, "completionMode": "Indexed"}, 140),
    ],
)
def test_a_job_that_outlasts_an_eviction_backs_off_for_each_pod_that_failed(run, pods, spec, start):
    assert run(job(pods, **spec), URGENT) == [(start, start + 1000)] * pods


@pytest.mark.parametrize(
    ("rule", "failed"),
    [
        ({"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget"}]}, 1),
        ({"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}}, 1),
        ({"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}}, 0),
    ],
)
def test_the_first_rule_that_matches_decides(run, rule, failed):
    run(job(1, podFailurePolicy={"rules": [rule, *IGNORE["rules"]]}), URGENT)
    assert run.result["jobs"]["failed"] == failed


def test_a_failed_job_gives_up_its_other_pods(run):
    urgent, late = pod("urgent", "100s", cpu=1, priority=1), pod("late", "101s", "1s", cpu=7)
    assert run(job(8, backoffLimit=0, completions=9), urgent, late)[-1] == (160, 161)
    assert (run.result["failed"], run.result["queueLength"]["peak"]) == (9, 3)


def test_a_failed_index_does_not_stop_the_others(run):
    spec = {"backoffLimitPerIndex": 0, "completionMode": "Indexed"}
    run(job(8, **spec), pod("urgent", "100s", cpu=1, priority=1))
    assert (run.result["failed"], run.result["finished"]) == (1, 7)


def test_a_jobs_own_deadline_includes_its_wait(run):
    first = pod("urgent", "0s", "500s", cpu=8)
    assert run(first, job(1, activeDeadlineSeconds=1200)) == [(None, None)]
    assert run.pods["train-0"]["failed"] == 1200


def test_a_job_with_rounds_cannot_need_all_its_pods(tmp_path):
    outcome = simulate(tmp_path, ONE_NODE, [job(2, {"needs_all_pods": "true"}, completions=3)])
    assert outcome.status == 2
    assert "more completions than parallelism" in outcome.err


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (job_set(), ["leader-0-0", "workers-0-0", "workers-0-1", "workers-1-0", "workers-1-1"]),
        (pytorch_job(), ["master-0", "worker-0", "worker-1"]),
    ],
)
def test_a_training_job_is_one_job_that_needs_all_its_pods(run, given, names):
    given = given | {"metadata": {"name": "train", "annotations": {ARRIVAL: "1s", DURATION: "9s"}}}
    spans = run(pod("urgent", "0s", "100s", cpu=7), given, flags=("--namespace", "lab"))
    assert list(run.pods) == [f"train-{name}" for name in names]
    assert spans == [(1, 109)] + [(100, 109)] * len(names[1:])
    assert {(x["namespace"], x["job"]) for x in run.pods.values()} == {("lab", "train")}


@pytest.mark.parametrize(("restarts", "ends"), [(0, {None}), (1, {1160})])
def test_a_job_set_restarts_whole_as_often_as_it_may(run, restarts, ends):
    urgent = pod("urgent", "100s", "10s", cpu=4, priority=1)
    assert {end for _, end in run(job_set(failurePolicy={"maxRestarts": restarts}), urgent)} == ends


def test_a_job_set_gives_each_job_a_domain_of_its_own(run):
    given = job_set()
    given["metadata"]["annotations"]["alpha.jobset.sigs.k8s.io/exclusive-topology"] = "rack"
    run(given, nodes=[node(name, {"rack": name[0]}) for name in ("a1", "a2", "b1", "b2", "c1")])
    assert [each["node"][0] for each in run.pods.values()] == list("abbcc")


def test_without_replicas_each_template_gives_one_pod(tmp_path):
    _, path = files(
        tmp_path,
        [],
        [
            job_set(),
            pytorch_job(),
            pytorch_job(runPolicy={"suspend": True}) | {"metadata": {"name": "off"}},
        ],
    )
    names = [each.name for each in load_pods(path, warn=pytest.fail)]
    assert names[:4] == ["train-leader-0", "train-workers-0", "train-master", "train-worker"]
    assert len(load_pods(path, replicas=True)) == 8


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ({}, "needs at least one pod template"),
        ({"Worker": {"replicas": 2}}, "Worker.template: missing"),
        ({"Worker": {"replicas": "two", "template": TEMPLATE}}, "Worker.replicas"),
        ({"Worker": {"replicas": 10**9, "template": TEMPLATE}}, "more than 500,000 replicas"),
    ],
)
def test_a_bad_training_job_is_refused(tmp_path, types, message):
    outcome = simulate(tmp_path, ONE_NODE, [pytorch_job(pytorchReplicaSpecs=types)])
    assert outcome.status == 2
    assert message in outcome.err
