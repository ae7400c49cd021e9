import re

import pytest
import yaml

from support import examples
from support.command import kubesched
from support.sources import plugin_file

IMAGE = "registry.example.com/cheap:1.0"
GIVEN = "--image", IMAGE, "--kubernetes-version=1.35.4"
WASM = "--wasm-scheduler=example.com/host:1", "--allow-version-skew"


@pytest.fixture
def plugin(tmp_path):
    return plugin_file(tmp_path, "FilterPlugin ScorePlugin")


def manifests(plugin, *flags):
    done = kubesched("manifests", plugin, *GIVEN, *flags)
    assert done.status == 0, done.err
    return list(yaml.safe_load_all(done.out))


def only(objects, kind):
    [found] = (each for each in objects if each["kind"] == kind)
    return found


def template(objects):
    return only(objects, "Deployment")["spec"]["template"]


def configuration(objects):
    return yaml.safe_load(only(objects, "ConfigMap")["data"]["scheduler.yaml"])


def test_a_second_scheduler_with_a_sidecar(plugin):
    objects = manifests(plugin, "--kubernetes-version=v1.33.2-eks-4096722")
    spec = template(objects)["spec"]
    [sidecar], [scheduler] = spec["initContainers"], spec["containers"]
    assert scheduler["image"] == "registry.k8s.io/kube-scheduler:v1.33.2"
    assert (sidecar["image"], sidecar["restartPolicy"]) == (IMAGE, "Always")
    assert sidecar["startupProbe"]["httpGet"]["path"] == "/readyz"
    assert sidecar["command"][:3] == ["kubesched", "serve", "/plugin/cheap.py"]
    assert only(objects, "Deployment")["spec"]["replicas"] == 2
    assert only(objects, "PodDisruptionBudget")["spec"]["maxUnavailable"] == 1
    config = configuration(objects)
    assert [each["schedulerName"] for each in config["profiles"]] == ["cheap"]
    assert config["leaderElection"]["resourceName"] == "kubesched-cheap"


def test_the_plugin_is_where_its_projects_dockerfile_puts_it(tmp_path):
    kubesched("new", project := tmp_path / "mine")
    (project / "others").mkdir()
    inner = plugin_file(project / "others", "ScorePlugin")
    for given, expected in ((project, "/plugin"), (inner, "/plugin/others/cheap.py")):
        [sidecar] = template(manifests(given))["spec"]["initContainers"]
        assert sidecar["command"][2] == expected


def test_a_given_namespace_is_not_ours_to_create(plugin):
    objects = manifests(plugin, "--namespace=tools")
    assert "Namespace" not in [each["kind"] for each in objects]
    assert {each["metadata"].get("namespace") for each in objects} == {"tools", None}


def test_a_changed_configuration_rolls_the_pods(plugin):
    first, same, other = (template(manifests(plugin, f"--weight={n}")) for n in (1, 1, 2))
    assert first == same
    assert first["metadata"]["annotations"] != other["metadata"]["annotations"]


@pytest.mark.parametrize(
    ("watches", "expected"),
    [
        ("Pod", [(None, "resource.k8s.io", "resourceclaimtemplates")]),
        ("Watch('v1', 'ConfigMap', 'prices')", [("prices", "", "configmaps")]),
        ("Watch('example.com/v1', 'Policy')", [(None, "example.com", "policies")]),
    ],
)
def test_the_plugin_is_granted_only_what_a_scheduler_lacks(tmp_path, watches, expected):
    objects = manifests(plugin_file(tmp_path, "FilterPlugin PermitPlugin", watches))
    rules = [
        (each["metadata"].get("namespace"), *rule["apiGroups"], *rule["resources"], rule["verbs"])
        for each in objects
        for rule in each.get("rules", ())
    ]
    lease = "kubesched-cheap", "coordination.k8s.io", "leases", ["get", "update"]
    # The built-in role covers a waiting pod's device claims only where that feature is on.
    devices = [
        (None, "resource.k8s.io", "resourceclaims/status", ["patch"]),
        (None, "resource.k8s.io", "resourceclaims/binding", ["patch"]),
    ]
    watched = [(*rule, ["list", "watch"]) for rule in expected]
    assert sorted(rules, key=str) == sorted([lease, *devices, *watched], key=str)


@pytest.mark.parametrize("text", ["y", "1e3", '{"a": "b: #c"}', "a\n---\nkind: Pod\n", "é\x1b "])
def test_users_text_stays_text(plugin, text):
    objects = manifests(plugin, f"--guest-config={text}$(POD_IP)", "--scheduler-name=1e3")
    [sidecar] = template(objects)["spec"]["initContainers"]
    assert sidecar["command"][-1] == f"--guest-config={text}$$(POD_IP)"
    assert configuration(objects)["profiles"][0]["schedulerName"] == "1e3"
    assert [each["kind"] for each in objects] == [each["kind"] for each in manifests(plugin)]


def test_the_wasm_host_takes_the_module_from_the_plugins_image():
    text = '{"reverse": true}\n'
    module = examples.built("nodenumber").core
    objects = manifests(module, *WASM, "--guest-config", text)
    spec = template(objects)["spec"]
    [copier], [scheduler] = spec["initContainers"], spec["containers"]
    assert (copier["image"], scheduler["image"]) == (IMAGE, "example.com/host:1")
    [entry] = configuration(objects)["profiles"][0]["pluginConfig"]
    assert entry["args"] == {"guestURL": f"file://{copier['command'][-1]}", "guestConfig": text}


def test_where_the_scheduler_runs_and_as_whom(plugin):
    flags = "--node-selector=example.com/pool=1", "--toleration=a", "--toleration=b=:NoExecute"
    spec = template(manifests(plugin, *flags, "--run-as-user=auto"))["spec"]
    assert spec["nodeSelector"] == {"kubernetes.io/os": "linux", "example.com/pool": "1"}
    assert spec["tolerations"] == [
        {"key": "a", "operator": "Exists"},
        {"key": "b", "operator": "Equal", "value": "", "effect": "NoExecute"},
    ]
    assert spec["securityContext"].keys() == {"runAsNonRoot", "seccompProfile"}
    for flags, user in (([], 65532), (["--run-as-user=1000"], 1000)):
        context = template(manifests(plugin, *flags))["spec"]["securityContext"]
        assert (context["runAsUser"], context["runAsGroup"]) == (user, user)


def test_a_scheduler_that_cannot_be_made_to_retry_is_warned_of(plugin):
    done = kubesched("manifests", plugin, *GIVEN, "--kubernetes-version=1.31.4")
    assert (done.status, "needs Kubernetes 1.32 or later" in done.err) == (0, True)


@pytest.mark.parametrize(
    ("version", "policy", "warning"),
    [
        ("1.33.0", [], "put the scheduling gate kubesched.io/queue in your pod templates"),
        ("1.35.9", ["v1beta1"] * 2, "--feature-gates=MutatingAdmissionPolicy=true"),
        ("1.36.0", ["v1"] * 2, ""),
    ],
)
def test_the_gate_only_adds_objects_and_fits_the_clusters_version(version, policy, warning):
    given = examples.FOLDER / "gang", f"--kubernetes-version={version}", "--scheduler-image=mine:1"
    plain, done = manifests(*given), kubesched("manifests", *GIVEN, *given, "--gate")
    objects = list(yaml.safe_load_all(done.out))
    plain = [each for each in plain if each["kind"] != "MutatingAdmissionPolicy"]
    assert objects[: len(plain)] == plain
    assert template(objects)["spec"]["containers"][0]["image"] == "mine:1"
    added = objects[len(plain) :]
    assert only(added, "ClusterRole")["rules"][0]["verbs"] == ["patch"]
    assert [each["apiVersion"].partition("/")[2] for each in added[4:]] == policy
    assert warning in done.err if warning else done.err == ""


def test_without_the_gate_its_policy_is_replaced_under_the_name_that_clusters_have(plugin):
    for flags in ((), ("--scheduler-name=cheap", *WASM)):
        given = examples.built("nodenumber").core if flags else plugin
        objects = manifests(given, "--kubernetes-version=1.36.0", *flags)
        policy = only(objects, "MutatingAdmissionPolicy")
        assert policy["metadata"]["name"] == "kubesched-cheap-gate"
        assert [each["expression"] for each in policy["spec"]["matchConditions"]] == ["false"]
    # This cluster may lack the kind.
    assert "MutatingAdmissionPolicy" not in [each["kind"] for each in manifests(plugin)]


@pytest.mark.parametrize("key", ["", "a=b", "a'] || true || ['"])
def test_a_gate_label_must_be_a_key(key):
    done = kubesched("manifests", examples.FOLDER / "gang", *GIVEN, "--gate-label", key)
    assert (done.status, done.out, "is not a label's key" in done.err) == (2, "", True)


@pytest.mark.parametrize("flags", [(), WASM, ("--scheduler-image=mine:1",)])
def test_the_clusters_version_is_asked_for(plugin, flags):
    done = kubesched("manifests", plugin, "--image", IMAGE, *flags)
    assert (done.status, done.out) == (2, "")
    assert "pass --kubernetes-version" in done.err


def test_a_version_that_is_newer_than_any_tested_is_warned_of(plugin):
    for version, warnings in (("1.37.9", 0), ("1.38.0", 1)):
        done = kubesched("manifests", plugin, *GIVEN, f"--kubernetes-version={version}")
        assert (done.status, done.err.count("tested up to Kubernetes 1.37")) == (0, warnings)


@pytest.mark.parametrize(
    ("version", "allowed", "status", "told"),
    [
        ("1.32.0", False, 2, "--allow-version-skew"),
        ("1.33.9", False, 0, None),
        ("1.34.3", False, 0, "claims a device"),
        ("1.35.0", False, 2, "--allow-version-skew"),
        ("1.37.2", False, 2, "claims a device"),
        ("1.37.2", True, 0, "claims a device"),
    ],
)
def test_the_wasm_schedulers_skew_must_be_accepted(version, allowed, status, told):
    flags = f"--kubernetes-version={version}", *WASM[: 1 + allowed]
    done = kubesched("manifests", examples.built("nodenumber").core, *GIVEN, *flags)
    assert (done.status, bool(done.out)) == (status, not status)
    if told:
        assert told in done.err
        assert "The same main.wasm runs under `kubesched serve`" in done.err
    else:
        assert done.err == ""


@pytest.mark.slow
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_warning_of_the_build_is_printed_like_any_other(plugin):
    dated = plugin.read_text("utf-8").replace("return 1", "return int(time.time()) % 100")
    plugin.write_text(f"import time\n{dated}", "utf-8")
    done = kubesched("manifests", plugin, *GIVEN, *WASM)
    assert done.status == 0, done.err
    assert re.search(r"^warning: \S*cheap\.py:\d+", done.err, re.MULTILINE), done.err


def test_an_autoscaler_may_evict_the_schedulers_pods(plugin):
    for objects in (manifests(plugin), manifests(examples.built("nodenumber").core, *WASM)):
        pod = template(objects)
        local = [volume["name"] for volume in pod["spec"]["volumes"] if "emptyDir" in volume]
        key = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
        assert pod["metadata"]["annotations"][key].split(",") == local


def test_monitoring_is_optional(plugin):
    plain, monitored = manifests(plugin), manifests(plugin, "--monitoring")
    assert [each["kind"] for each in monitored[len(plain) :]] == ["PodMonitor", "PrometheusRule"]
    alerts = kubesched("manifests", plugin, "--image", IMAGE, "--alerts")
    assert yaml.safe_load(alerts.out) == monitored[-1]["spec"]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--scheduler-name=Cheap", "cannot name a scheduler's objects"),
        ("--scheduler-name=a\nkind: Pod", "cannot name a scheduler's objects"),
        ("--scheduler-name=", "cannot name a scheduler's objects"),
        (f"--scheduler-name={'a' * 54}", "of up to 53"),
        ("--scheduler-name=default-scheduler", "choose another name"),
        ("--namespace=a.b", "is not a name"),
        ("--namespace=", "is not a name"),
        ("--image=a b", "is not an image"),
        ("--kubernetes-version=1.30.1", "from 1.31.0 on"),
        ("--kubernetes-version=1.36", "is not a whole version"),
        ("--kubernetes-version=1.36.1000", "is not a whole version"),
        ("--kubernetes-version=1.36.3-", "is not a whole version"),
        ("--allow-version-skew", "goes with --wasm-scheduler"),
        ("--node-selector=pool", "is not a label"),
        ("--node-selector=a=b\nc", "is not a label"),
        ("--toleration=a=b:Never", "is not a taint"),
        ("--toleration=", "is not a taint"),
        ("--run-as-user=0", "is neither a user ID"),
        ("--gate", "nothing would remove the gate"),
        ("--wasm-program=/host", "goes with --wasm-scheduler"),
    ],
)
def test_bad_arguments(plugin, argument, message):
    done = kubesched("manifests", plugin, *GIVEN, argument)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_the_wasm_host_is_refused_for_a_plugin_that_watches(tmp_path):
    plugin = plugin_file(tmp_path, "FilterPlugin", "Pod")
    done = kubesched("manifests", plugin, *GIVEN, *WASM)
    assert (done.status, done.out) == (1, "")
    assert "kubesched serve" in done.err


@pytest.mark.parametrize(("given", "key"), [("prices", "config"), ("prices:a.json", "a.json")])
def test_only_the_plugin_gets_a_configuration_from_a_secret(plugin, given, key):
    spec = template(manifests(plugin, "--guest-config-secret", given))["spec"]
    [sidecar], [scheduler] = spec["initContainers"], spec["containers"]
    secret = {"secretName": "prices", "items": [{"key": key, "path": "config"}]}
    assert {"name": "secret", "secret": secret} in spec["volumes"]
    [folder] = (each["mountPath"] for each in sidecar["volumeMounts"] if each["name"] == "secret")
    assert f"--guest-config-file={folder}/config" in sidecar["command"]
    assert "secret" not in str(scheduler)


@pytest.mark.parametrize(
    "flags", [("",), ("Prices",), ("a:b/c",), ("a", "--guest-config=1"), ("a", *WASM)], ids=str
)
def test_a_wrong_use_of_a_secret_is_refused(plugin, flags):
    done = kubesched("manifests", plugin, *GIVEN, "--guest-config-secret", *flags)
    assert (done.status, done.out) == (2, "")
    assert "--guest-config-secret" in done.err


@pytest.mark.parametrize(
    "flag", ["--dry-run-evictions", "--evict-any-scheduler", "--public-metrics"]
)
def test_a_switch_reaches_the_sidecar_only_if_it_is_given(plugin, flag):
    for given in ([], [flag]):
        [sidecar] = template(manifests(plugin, *given))["spec"]["initContainers"]
        assert (flag in sidecar["command"]) == bool(given)


def test_a_configuration_that_no_command_could_hold_is_refused(plugin, tmp_path):
    (tmp_path / "config").write_text("é" * 70_000, "utf-8")
    done = kubesched("manifests", plugin, *GIVEN, "--guest-config-file", tmp_path / "config")
    assert (done.status, done.out) == (2, "")
    assert "pass --guest-config-secret" in done.err
