"""What the commands do for a plugin that orders the queue, has groups or preempts."""

import shutil

import pytest
import yaml

from support import examples
from support.command import kubesched

GANG, QUOTA, PACKING = (examples.FOLDER / x for x in ("gang", "elastic_quota", "bin_packing"))
EVICT = {"apiGroups": [""], "resources": ["pods"], "verbs": ["delete"]}


def run(folder, *flags, plugin=None):
    files = "--nodes", folder / "nodes.yaml", "--pods", folder / "pods.yaml"
    return kubesched("run", plugin or folder, *files, *flags)


def manifests(plugin, *flags):
    done = kubesched(
        "manifests", plugin, "--image=example.com/plugin:1", "--kubernetes-version=1.37.2", *flags
    )
    assert done.status == 0, done.err
    return list(yaml.safe_load_all(done.out))


def test_run_shows_the_victims_and_why_only_with_preempt():
    web = run(QUOTA, "--preempt", "-o", "json").json["pods"][0]
    victim = {"name": "train-new", "namespace": "research", "node": "a"}
    assert web["node"] == "a"
    assert web["preemption"] == {
        "why": "no other node can make room",
        "victims": [victim | {"why": "the plugin lists it as evictable"}],
    }
    assert "evicts research/train-new from a: the plugin" in run(QUOTA, "--preempt").out
    assert run(QUOTA, "--fit", "-o", "json").json["pods"][0]["node"] is None


@pytest.mark.slow
def test_a_component_and_a_core_module_plan_as_the_source_does():
    built = examples.built("gang")
    forms = [
        run(GANG, "--fit", "-o", "json", plugin=x) for x in (GANG, built.core, built.component)
    ]
    assert [pod["node"] for pod in forms[0].json["pods"]] == ["a", "a", "b", None, None]
    assert forms[1].json == forms[2].json == forms[0].json


def test_only_a_plugin_that_preempts_is_granted_the_right_to_evict(tmp_path):
    def rules(plugin):
        return [rule for each in manifests(plugin) for rule in each.get("rules", ())]

    gentle = shutil.copy(GANG / "plugin.py", tmp_path)
    source = (GANG / "plugin.py").read_text(encoding="utf-8")
    (tmp_path / "plugin.py").write_text(source.replace(", PreemptionPlugin)", ")"), "utf-8")
    assert [EVICT in rules(each) for each in (GANG, gentle, PACKING)] == [True, False, False]


def test_a_planners_server_is_told_of_its_lease_its_profile_and_a_dry_run():
    (deployment,) = (x for x in manifests(GANG, "--dry-run-evictions") if x["kind"] == "Deployment")
    (server,) = deployment["spec"]["template"]["spec"]["initContainers"]
    assert {
        "--dry-run-evictions",
        "--lease=kubesched-gang/kubesched-gang",
        "--scheduler-config=/etc/kubesched/scheduler.yaml",
    } <= set(server["command"])
    assert "/etc/kubesched" in [mount["mountPath"] for mount in server["volumeMounts"]]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ((), "needs a watch of the cluster; pass --kubeconfig"),
        (("--lease=kube-scheduler",), "is not as in kube-system/kube-scheduler"),
        (("--evictions-per-second=0",), "is not a number above 0"),
        (("--scheduler-config=missing.yaml",), "missing.yaml"),
    ],
)
def test_serve_refuses_what_a_planner_cannot_use(flags, words):
    done = kubesched("serve", GANG, "--port=0", *flags)
    assert (done.status, words in done.err) == (2, True), done.err


def test_serve_takes_the_configuration_that_names_it_with_no_warning(tmp_path):
    file = tmp_path / "scheduler.yaml"
    file.write_text(kubesched("config", GANG, "--extender=http://127.0.0.1:8888").out)
    done = kubesched("serve", GANG, "--port=0", f"--scheduler-config={file}")
    assert "needs a watch of the cluster" in done.err
    assert "warning" not in done.err


def test_the_wasm_host_is_not_configured_for_such_a_plugin():
    done = kubesched("config", GANG)
    assert (done.status, "kubesched serve" in done.err) == (1, True)
