"""A TrainJob gives the pods of its runtime."""

import pytest

from kubesched_scheduler.manifests import load_pods
from support.simulating import DURATION, files, node, pod, simulate

API = "trainer.kubeflow.org/v1alpha1"
TRAINS = {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}}


def part(name, metadata=None, requests=None):
    resources = {"requests": requests or {"cpu": "1", "memory": "1Gi"}}
    spec = {"containers": [{"name": "node", "image": "base", "resources": resources}]}
    return {"name": name, "template": {"metadata": metadata, "spec": {"template": {"spec": spec}}}}


def runtime(*parts, kind="ClusterTrainingRuntime", **policy):
    template = {"spec": {"replicatedJobs": list(parts) or [part("node", TRAINS)]}}
    spec = {"mlPolicy": {"numNodes": 2} | policy, "template": template}
    return {"apiVersion": API, "kind": kind, "metadata": {"name": "torch"}, "spec": spec}


def train_job(**spec):
    metadata = {"name": "tune", "annotations": {DURATION: "9s"}}
    spec = {"runtimeRef": {"name": "torch"}} | spec
    return {"apiVersion": API, "kind": "TrainJob", "metadata": metadata, "spec": spec}


def loaded(folder, *objects, warn=pytest.fail):
    pods = load_pods(files(folder, [], list(objects))[1], replicas=True, warn=warn)
    return {each.name: each.view.spec for each in pods}


def requests(spec):
    return {name: str(x) for name, x in spec.containers[0].resources.requests.items()}


@pytest.mark.parametrize("runtime_with_nodes", [True, False])
def test_it_is_one_job_that_needs_all_its_pods(tmp_path, runtime_with_nodes):
    nodes = [node("a", cpu=8, memory="8Gi")]
    pods = [pod("first", "0s", "100s", cpu=7), train_job(trainer={"numNodes": 3})]
    (nodes if runtime_with_nodes else pods).append(runtime())
    outcome = simulate(tmp_path, nodes, pods, "-o", "json", "--namespace=lab")
    assert (outcome.status, outcome.err) == (0, "")
    ours = outcome.json["runs"][0]["pods"][1:]
    assert [x["name"] for x in ours] == [f"tune-node-0-{index}" for index in range(3)]
    assert {(x["namespace"], x["job"], x["end"]) for x in ours} == {("lab", "tune", 109)}


def test_its_settings_and_patches_are_merged_into_the_runtimes(tmp_path):
    selecting = {"template": {"spec": {"template": {"spec": {"nodeSelector": {"pool": "a"}}}}}}
    parts = {"replicatedJobs": [{"name": "node"} | selecting]}
    job = train_job(
        trainer={"image": "own", "resourcesPerNode": {"requests": {"cpu": 4}}},
        runtimePatches=[{"manager": "me", "trainingRuntimeSpec": {"template": {"spec": parts}}}],
    )
    plain = train_job() | {"metadata": {"name": "plain"}}
    pods = loaded(tmp_path, job, plain, runtime(part("data"), part("node", TRAINS)))
    seen = {
        name: (requests(x)["cpu"], x.containers[0].image, dict(x.node_selector))
        for name, x in pods.items()
    }
    changed = {name: x for name, x in seen.items() if x != ("1", "base", {})}
    assert changed == {f"tune-node-0-{index}": ("4", "own", {"pool": "a"}) for index in range(2)}
    assert (len(seen), requests(pods["tune-node-0-0"])["memory"]) == (6, "1Gi")


@pytest.mark.parametrize(("shares", "cpus"), [(True, "4444"), (False, "11114")])
def test_an_mpi_launcher_may_count_as_one_of_the_nodes(tmp_path, shares, cpus):
    mpi = runtime(
        part("node"), part("launcher", TRAINS), numNodes=1, mpi={"runLauncherAsNode": shares}
    )
    job = train_job(trainer={"numNodes": 4, "resourcesPerNode": {"requests": {"cpu": 4}}})
    assert "".join(requests(x)["cpu"] for x in loaded(tmp_path, mpi, job).values()) == cpus


def test_a_dump_that_has_its_pods_needs_no_runtime(tmp_path):
    running = pod("tune-node-0-0-abcde")
    running["metadata"]["labels"] = {"jobset.sigs.k8s.io/jobset-name": "tune"}
    assert list(loaded(tmp_path, train_job(), running)) == ["tune-node-0-0-abcde"]


@pytest.mark.parametrize(
    ("objects", "fix"),
    [
        ([train_job()], "kubectl get clustertrainingruntime torch -o yaml"),
        ([train_job(), runtime(kind="TrainingRuntime")], "lacks its ClusterTrainingRuntime"),
        ([train_job(podTemplateOverrides=[{}]), runtime()], "write it as runtimePatches"),
    ],
)
def test_pods_that_cannot_be_known_are_left_out_with_the_fix(tmp_path, objects, fix):
    warnings = []
    assert list(loaded(tmp_path, pod("other"), *objects, warn=warnings.append)) == ["other"]
    [warning] = warnings
    assert fix in warning


@pytest.mark.parametrize(
    ("objects", "place"),
    [
        ([train_job(trainer={"numNodes": "two"}), runtime()], "spec.trainer.numNodes"),
        (
            [train_job(), runtime(part("node", TRAINS, {"cpu": "lots"}))],
            "spec.template.spec.replicatedJobs[0].template.spec.template.spec.containers[0]",
        ),
        ([train_job(), runtime() | {"spec": {}}], "spec.template.spec.replicatedJobs: missing"),
        ([train_job()], "lacks its ClusterTrainingRuntime"),
    ],
)
def test_an_error_names_its_place(tmp_path, objects, place):
    outcome = simulate(tmp_path, [node("a")], objects)
    assert (outcome.status, place in outcome.err) == (2, True), outcome.err
