"""What `kubesched manifests` prints is accepted by an API server with RBAC, and works there."""

import copy
import itertools
import json
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from urllib.error import HTTPError

import pytest
import yaml

from kubesched_deploy.control_plane import Client
from kubesched_deploy.deployment._rbac import GRANTED
from support import examples, served, stage, upstream
from support.cluster import ApiError, failure_of, node_of, program
from support.command import kubesched
from support.extender import until
from support.gating import admitted, gates, version_flag
from support.kubelet import Pod
from support.planned import GANGS, gang

pytestmark = pytest.mark.cluster

IMAGE = "registry.example.com/cheap:1.0"
PLUGIN = """
from datetime import timedelta
from kubesched import FilterPlugin, Pod, RefreshPlugin, Status, Watch

class Plugin(FilterPlugin, RefreshPlugin):
    watches = (Pod, Watch("v1", "ConfigMap", "default"))
    refresh_interval = timedelta(minutes=1)

    def __init__(self, config, handle):
        self.handle, self.allowed = handle, config

    def refresh(self):
        pass

    def filter(self, state, pod, node_info):
        return None if f"$(POD_IP) {node_info.name}" == self.allowed else Status.unschedulable()
"""


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "cheap").mkdir()
    (tmp_path / "cheap" / "plugin.py").write_text(PLUGIN, "utf-8")
    return tmp_path / "cheap"


def printed(cluster, plugin, *flags):
    done = kubesched("manifests", plugin, "--image", IMAGE, version_flag(cluster), *flags)
    assert done.status == 0, done.err
    return done.out


def alerts(plugin):
    return kubesched("manifests", plugin, "--image", IMAGE, "--alerts").out


@contextmanager
def applied(cluster, text, images):
    """Yield a function that makes a replica, from the Deployment as the API server has it."""
    created = yaml.safe_load(cluster.kubectl("apply", "-f", "-", "-o", "yaml", text=text))["items"]
    [deployment] = (each for each in created if each["kind"] == "Deployment")
    namespace, spec = deployment["metadata"]["namespace"], deployment["spec"]["template"]["spec"]
    # Here the restricted Pod Security Standard is enforced, and not only warned of.
    pods = f"/api/v1/namespaces/{namespace}/pods?dryRun=All"
    cluster.request("POST", pods, {"metadata": {"name": "trial"}, "spec": spec})
    try:
        yield lambda: Pod(cluster, namespace, spec, images)
    finally:
        cluster.kubectl("delete", "--wait=false", "-f", "-", text=text)


def bound(cluster, replica, name, **spec):
    cluster.create_pods([stage.pod(name, **spec)])
    scheduler = replica.processes["scheduler"]
    return scheduler.wait_for(lambda: node_of(cluster.pods()[name]), f"{name} to be bound")


def leads(replica):
    metrics = replica.get("scheduler", "/metrics", "https")
    return re.search(r"^leader_election_master_status\S* 1$", metrics, re.MULTILINE)


def test_two_replicas_bind_beside_the_default_scheduler_and_fail_over(cluster, plugin):
    cluster.create_nodes(stage.node(f"n{number}") for number in range(150))
    flags = "--scheduler-name=failover", "--guest-config=$(POD_IP) n77"
    default = stage.configuration({"schedulerName": "default-scheduler"})
    with (
        cluster.scheduler(default, verbosity=2, elect=True),
        applied(cluster, printed(cluster, plugin, *flags), {IMAGE: {"/plugin": plugin}}) as replica,
        replica() as first,
        replica() as second,
    ):
        assert bound(cluster, first.start(), "one", schedulerName="failover") == "n77"
        assert bound(cluster, first, "theirs")
        second.start().processes["scheduler"].wait_for(second.ready, "the standby to be ready")
        for each, name in itertools.product((first, second), ("plugin", "scheduler")):
            assert each.passes(name, "livenessProbe")
        assert leads(first)
        assert not leads(second)

        # The pod's address offers metrics, with all that the alerts ask for, but no verb.
        metrics = first.get("plugin", "/metrics") + first.get("scheduler", "/metrics", "https")
        rules = yaml.safe_load(alerts(plugin))["groups"][0]["rules"]
        for rule in rules:
            assert f"\n{re.search(r'([a-z_]+)[{]', rule['expr'])[1]}" in metrics, rule
        for verb in ("/filter", "/bind"):
            with pytest.raises(HTTPError, match="404"):
                first.get("plugin", verb, body=b"{}")
        assert not [name for name, each in first.processes.items() if "forbidden" in each.output()]

        for process in first.processes.values():
            process.kill()
        assert bound(cluster, second, "two", schedulerName="failover") == "n77"


def test_the_configuration_comes_from_a_secret(cluster, plugin):
    cluster.create_nodes(stage.node(f"n{number}") for number in range(9))
    text = printed(cluster, plugin, "--scheduler-name=discreet", "--guest-config-secret=rule:text")
    with applied(cluster, text, {IMAGE: {"/plugin": plugin}}) as replica:
        value = "--from-literal=text=$(POD_IP) n7"
        cluster.kubectl("create", "secret", "generic", "rule", value, "-n", "kubesched-discreet")
        with replica() as first:
            assert bound(cluster, first.start(), "one", schedulerName="discreet") == "n7"
            assert "$(POD_IP) n7" not in first.processes["plugin"].output()


def test_the_usage_history_outlasts_a_rollout_and_no_other_config_map_can_be_touched(cluster):
    fair = GANGS.with_name("fair_share")
    text = printed(cluster, fair, "--scheduler-name=fair")
    maps = "/api/v1/namespaces/kubesched-fair/configmaps"
    with applied(cluster, text, {IMAGE: {"/plugin": fair}}) as replica:
        with replica() as old:
            old.start()
            until(lambda: cluster.answers(f"{maps}/kubesched-fair-usage"))
        history = {"format": 1, "at": time.time(), "accounts": {"lab": {"cpu": 1000}}}
        data = {"data": {"usage.json": json.dumps(history)}}
        cluster.request("PATCH", f"{maps}/kubesched-fair-usage", data)
        cluster.kubectl("apply", "-f", "-", text=text)
        lease = "/apis/coordination.k8s.io/v1/namespaces/kubesched-fair/leases/kubesched-fair"
        cluster.request("DELETE", lease)  # So that the new scheduler need not wait for it.
        with replica() as new:
            new.start()
            figure = r'account_usage{account="lab",resource="cpu"} 99\d\.'
            until(lambda: re.search(figure, new.get("plugin", "/metrics")), pause=0.5)
        account = "--as=system:serviceaccount:kubesched-fair:kubesched-fair"
        with pytest.raises(AssertionError, match="forbidden"):
            cluster.kubectl("create", "configmap", "other", "-n", "kubesched-fair", account)


def test_gated_gangs_start_and_the_plugin_can_change_nothing_but_its_gate(cluster):
    flags = "--gate-label=example.com/gang", "--gate-label=team"
    text = printed(cluster, GANGS, *flags)
    served.create_nodes(cluster, [served.node(f"n{number}", 1) for number in range(3)])

    def gates_for(*labels, **spec):
        return gates(admitted(cluster, labels, **{"schedulerName": "gang"} | spec))

    with applied(cluster, text, {IMAGE: {"/plugin": GANGS}}) as replica, replica() as first:
        ours, theirs = "kubesched.io/queue", "example.com/quota"
        until(lambda: gates_for("team") == [ours])
        until(lambda: gates_for("example.com/gang") == [ours])
        assert gates_for("team", "example.com/gang") == [ours]
        assert gates_for("team", schedulingGates=[{"name": ours}]) == [ours]
        assert gates_for("team", schedulingGates=[{"name": theirs}]) == [theirs, ours]
        assert gates_for() == gates_for("app") == gates_for("team", nodeName="n0") == []
        assert gates_for("team", schedulerName="default-scheduler") == []

        held = gang("held", 2, [0], schedulerName="gang", schedulingGates=[{"name": theirs}])
        cluster.create_pods([*held, *gang("train", 3, schedulerName="gang")])
        scheduler = first.start().processes["scheduler"]
        scheduler.wait_for(lambda: sum(map(bool, map(node_of, cluster.pods().values()))) == 3, "it")

        token = cluster.token_for("kubesched-gang", "kubesched-gang")
        sidecar = Client(cluster.port, cluster.certificate, token)
        for name, spec in (
            ("train-0", {"containers": [held[0]["spec"]["containers"][0] | {"image": "another"}]}),
            ("train-0", {"activeDeadlineSeconds": 1}),
            ("held-0", {"nodeSelector": {"zone": "a"}}),
            ("held-0", {"schedulingGates": [{"name": ours}]}),
        ):
            with pytest.raises(ApiError, match="may only remove the scheduling gate"):
                sidecar.request("PATCH", f"{served.PODS}/{name}", {"spec": spec})
        sidecar.disconnect()


def test_pods_start_after_manifests_without_the_gate_replace_those_with_it(cluster, plugin):
    """The new plugin does not plan, so no planner would ever let a gated pod through."""
    name = "--scheduler-name=ungated"
    gating = printed(cluster, GANGS, name, "--gate")
    plain = printed(cluster, plugin, name, "--guest-config=$(POD_IP) n1")
    cluster.create_nodes(stage.node(f"n{number}") for number in range(3))
    ours = [{"name": "kubesched.io/queue"}]

    def is_gating():
        return bool(gates(admitted(cluster, (), schedulerName="ungated")))

    cluster.kubectl("apply", "-f", "-", text=gating)
    until(is_gating)
    cluster.create_pods([stage.pod("before", schedulerName="ungated")])
    cluster.create_pods([stage.pod("foreign", schedulerName="other", schedulingGates=ours)])
    with applied(cluster, plain, {IMAGE: {"/plugin": plugin}}) as replica, replica() as pod:
        if int(cluster.request("GET", "/version")["minor"]) >= 36:
            until(lambda: not is_gating())
        assert bound(cluster, pod.start(), "after", schedulerName="ungated") == "n1"
        assert until(lambda: node_of(cluster.pods()["before"])) == "n1"
        # As from a policy that these manifests cannot replace, or from a pod's template.
        assert bound(cluster, pod, "later", schedulerName="ungated", schedulingGates=ours) == "n1"
        assert gates(cluster.pods()["foreign"]) == ["kubesched.io/queue"]
    cluster.kubectl("delete", "--wait=false", "--ignore-not-found", "-f", "-", text=gating)


def test_a_gate_label_that_is_left_out_stops_gating(cluster):
    flags = "--scheduler-name=relabelled", "--gate-label=kept"
    both = printed(cluster, GANGS, *flags, "--gate-label=dropped")

    def is_gated(label):
        return bool(gates(admitted(cluster, [label], schedulerName="relabelled")))

    with applied(cluster, both, {}):
        until(lambda: is_gated("dropped"))
        cluster.kubectl("apply", "-f", "-", text=printed(cluster, GANGS, *flags))
        until(lambda: not is_gated("dropped"))
        assert is_gated("kept")


def test_each_score_of_the_real_scheduler_gets_ten_times_its_weight(cluster):
    def plugins(config):
        with cluster.scheduler(config, verbosity=2) as scheduler:
            [entry] = scheduler.entries("the scheduler starts to work with those plugins")
        return {point: each["Enabled"] or [] for point, each in entry["Plugins"].items()}

    done = kubesched("config", examples.FOLDER / "nodenumber", "--extender=http://127.0.0.1:1")
    default, ours = plugins(stage.configuration({})), plugins(yaml.safe_load(done.out))
    assert len(default["Score"]) >= 7
    for each in (*default["Score"], *default.get("PlacementScore", ())):
        each["Weight"] *= 10
    assert ours == default


def test_the_scheduler_itself_can_run_on_tainted_nodes(cluster, plugin):
    for name in ("system", "gpu"):
        metadata = {"name": name, "labels": {"kubernetes.io/os": "linux", "pool": name}}
        taint = {"key": "dedicated", "value": name, "effect": "NoSchedule"}
        room = {"allocatable": {"cpu": "4", "memory": "4Gi", "pods": "9"}}
        cluster.create_nodes([{"metadata": metadata, "spec": {"taints": [taint]}, "status": room}])
    cases = {
        "plain": [],
        "by-value": ["--toleration=dedicated=system:NoSchedule", "--run-as-user=auto"],
        "by-label": ["--toleration=dedicated", "--node-selector=pool=gpu"],
    }
    pods = []
    for name, flags in cases.items():
        objects = yaml.safe_load_all(printed(cluster, plugin, *flags))
        [spec] = (o["spec"]["template"]["spec"] for o in objects if o["kind"] == "Deployment")
        del spec["priorityClassName"]
        pods.append({"metadata": {"name": name}, "spec": spec})
    with cluster.scheduler(stage.configuration({}), verbosity=2) as scheduler:
        placed = {name: node_of(pod) for name, pod in scheduler.schedule(pods).items()}
    assert placed == {"plain": None, "by-value": "system", "by-label": "gpu"}


def test_each_permission_that_is_added_is_needed(cluster, plugin):
    text = printed(cluster, plugin, "--scheduler-name=least")
    roles = [each for each in yaml.safe_load_all(text) if "rules" in each]
    added = [(role, verb) for role in roles for rule in role["rules"] for verb in rule["verbs"]]
    assert [verb for _, verb in added] == ["get", "update", *["list", "watch"] * 2]
    with applied(cluster, text, {IMAGE: {"/plugin": plugin}}) as replica:
        for role, verb in added:
            less = copy.deepcopy(role)
            [rule] = less["rules"]
            rule["verbs"].remove(verb)
            cluster.kubectl("apply", "-f", "-", text=yaml.safe_dump(less))
            [resource] = rule["resources"]
            with replica() as pod:
                process = pod.run("scheduler" if resource == "leases" else "plugin")
                refusal = re.compile(rf'cannot {verb} resource \\?"{resource}')
                process.wait_for(lambda p=process, r=refusal: r.search(p.output()), "a refusal")
                assert resource == "leases" or not pod.passes("plugin", "readinessProbe")
            cluster.kubectl("apply", "-f", "-", text=yaml.safe_dump(role))


def test_the_built_in_roles_grant_what_is_left_to_them(cluster):
    roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles/system:"
    granted = {
        triple
        for name in ("kube-scheduler", "volume-scheduler")
        for rule in cluster.request("GET", roles + name)["rules"]
        if "resourceNames" not in rule
        for triple in itertools.product(rule["apiGroups"], rule["resources"], rule["verbs"])
    }
    assert {(*key, verb) for key, verbs in GRANTED.items() for verb in verbs} <= granted


@pytest.mark.upstream
def test_the_wasm_host(cluster):
    module = examples.built("nodenumber").core
    images = {
        IMAGE: {"/plugin/main.wasm": module},
        "host:1": {"/kube-scheduler-wasm-extension": upstream.scheduler()},
    }
    cluster.create_nodes(stage.node(f"n{number}") for number in range(10))
    text = printed(
        cluster, module, "--wasm-scheduler=host:1", "--allow-version-skew", "--weight=100"
    )
    with applied(cluster, text, images) as replica, replica() as pod:
        assert bound(cluster, pod.start(), "web7", schedulerName="nodenumber") == "n7"
        assert pod.ready()


def misplaced(cluster, scheduler, name):
    """Return which pods get a node, of those that the cluster's own scheduler leaves pending."""
    version = "resource.k8s.io/v1"
    request = {"name": "gpu", "exactly": {"deviceClassName": name}}
    for kind, spec in (
        ("DeviceClass", {}),
        ("ResourceClaim", {"devices": {"requests": [request]}}),
    ):
        cluster.create(
            {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}
        )
    specs = {
        "device": {"resourceClaims": [{"name": "gpu", "resourceClaimName": name}]},
        "pod-level": {"resources": {"requests": {"cpu": "1000"}}},
    }
    if int(cluster.request("GET", "/version")["minor"]) >= 36:
        specs["node-feature"] = {}
    pods = [stage.pod(key, schedulerName=name, **spec) for key, spec in specs.items()]
    for pod in pods[2:]:
        rule = {"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [1]}}
        pod["spec"]["containers"][0] |= {"restartPolicy": "Never", "restartPolicyRules": [rule]}
    cluster.create_pods(pods)

    def tried():
        found = [cluster.pods()[key] for key in specs]
        return all(node_of(each) or failure_of(each) for each in found)

    scheduler.wait_for(tried, "the pods to be tried")
    return {key: bool(node_of(cluster.pods()[key])) for key in specs}


@pytest.mark.upstream
def test_the_wasm_host_has_the_faults_that_manifests_warns_of(cluster):
    cluster.create_nodes([served.node("n1")])
    config = stage.configuration({"schedulerName": "outdated"})
    with cluster.scheduler(config, upstream.scheduler(), 2) as scheduler:
        assert set(misplaced(cluster, scheduler, "outdated").values()) == {True}


def test_the_same_module_runs_beside_the_stock_scheduler_without_those_faults(cluster, tmp_path):
    (tmp_path / "built").mkdir()
    module = shutil.copy(examples.built("nodenumber").core, tmp_path / "built" / "main.wasm")
    cluster.create_nodes(served.node(f"n{number}") for number in range(10))
    text = printed(cluster, module, "--scheduler-name=current", "--weight=100")
    with applied(cluster, text, {IMAGE: {"/plugin": module.parent}}) as replica, replica() as pod:
        assert bound(cluster, pod.start(), "web7", schedulerName="current") == "n7"
        assert set(misplaced(cluster, pod.processes["scheduler"], "current").values()) == {False}


SERIES = {
    "NoLeader": ("leader_election_master_status", "", "1+0x90", "0+0x90"),
    "SchedulingErrors": ("scheduler_schedule_attempts_total", "error", "3+0x90", "0+1x90"),
    "PluginNotReady": ("kubesched_ready", "", "1+0x90", "0+0x90"),
    "PluginFailing": ("kubesched_requests_total", "", "3+0x90", "0+1x90"),
    "PluginRestarting": ("kubesched_plugin_restarts_total", "", "3+0x90", "0+1x90"),
    "WatchLagging": ("kubesched_watch_lag_seconds_bucket", "", "0+0x90", "0+1x90"),
    "DataStale": ("kubesched_refresh_last_success_timestamp_seconds", "", "0+60x90", "0+0x90"),
}
"""For each alert: its metric, a label's value, and a value each minute when well and when not."""


def test_each_alert_fires_when_it_should_and_only_then(plugin, tmp_path):
    promtool = program("promtool", "Debian: prometheus")
    (tmp_path / "rules.yaml").write_text(text := alerts(plugin), "utf-8")
    names = [rule["alert"] for rule in yaml.safe_load(text)["groups"][0]["rules"]]
    assert names == [f"Kubesched{name}" for name in SERIES]

    def case(broken):
        ours = 'namespace="kubesched-cheap",pod="kubesched-cheap-7d9f8b6c5d-x2x4z"'
        series = [
            {
                "series": f'{metric}{{{ours},result="{result}",outcome="failed",le="{bound}"}}',
                "values": ill if name == broken else well,
            }
            for name, (metric, result, well, ill) in SERIES.items()
            for bound in ("10", "+Inf")
        ]
        firing = {"labels": f'{{alertname="Kubesched{broken}"}}', "value": 1}
        check = {
            "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": "80m",
            "exp_samples": [firing] if broken else [],
        }
        return {"interval": "1m", "input_series": series, "promql_expr_test": [check]}

    tests = {"rule_files": ["rules.yaml"], "tests": [case(name) for name in (None, *SERIES)]}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(tests), "utf-8")
    for command in (("check", "rules", "rules.yaml"), ("test", "rules", "tests.yaml")):
        subprocess.run([promtool, *command], cwd=tmp_path, check=True)
