"""`kubesched serve` with a watch, on a mock API server. These tests play the scheduler."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import pytest

from support.command import kubesched
from support.extender import Server, args, node, pod, scores, until
from support.mock_api import KINDS, MockApi

LIMITED = Path(__file__).parents[1] / "plugins" / "limited.py"
_numbers = count()


class Stage:
    def __init__(self, api, server):
        self.api, self.server = api, server
        self._filtered = set()

    def node(self, **labels):
        name = f"n{next(_numbers)}"
        self.api.put("Node", node(name, **labels))
        self.catch_up("Node")
        return name

    def pod(self, on=None, **wishes):
        made = pod(f"p{next(_numbers)}", **wishes) | {"spec": {"nodeName": on} if on else {}}
        self.api.put("Pod", made)
        self.catch_up("Pod")
        return made

    def catch_up(self, kind):
        until(lambda: self.server.watched(kind) == len(self.api.objects[kind]))

    def ask(self, verb, the_pod, *names):
        self._filtered.add(the_pod["metadata"]["uid"])
        return self.server.post(verb, args(the_pod, names))[1]

    def pods_on(self, name):
        """Return how many pods the plugin sees there, which its score tells."""
        (score,) = scores(self.ask("score", pod("probe"), name)).values()
        if not score:  # The node is full, and its refusal tells.
            return int(self.ask("filter", pod("probe"), name)["FailedNodes"][name].split()[1])
        return {3: 0, 48: 1}[score]

    def binding(self, the_pod, name):
        """Return the body of a /bind, after a /filter if the pod has had none."""
        if the_pod["metadata"]["uid"] not in self._filtered:
            self.ask("filter", the_pod, name)
        keys = {"PodName": "name", "PodNamespace": "namespace", "PodUID": "uid"}
        return json.dumps({k: the_pod["metadata"][v] for k, v in keys.items()} | {"Node": name})

    def bind(self, the_pod, name):
        """Return the error, which is empty if there is none."""
        return self.server.post("bind", self.binding(the_pod, name))[1]["Error"]

    def bind_unasked(self, the_pod, name):
        self._filtered.add(the_pod["metadata"]["uid"])
        return self.bind(the_pod, name)

    def hold(self, the_pod, name):
        """Return a connection whose /bind waits at Permit."""
        waiting = self.server.metric("kubesched_waiting_pods")
        connection = self.server.connect()
        connection.request("POST", "/bind", self.binding(the_pod, name))
        until(lambda: self.server.metric("kubesched_waiting_pods") == waiting + 1)
        return closing(connection)

    def hooks(self, the_pod):
        return re.findall(
            rf"hook=(\w+) pod=shop/{the_pod['metadata']['name']}\n", self.server.log()
        )

    def retries(self, the_pod):
        patches = self.api.written("status")
        return [each for each in patches if each["metadata"]["uid"] == the_pod["metadata"]["uid"]]

    def settle(self):
        until(lambda: self.server.metric("kubesched_reserved_pods") == 0)


@contextmanager
def serving(api, folder, plugin=LIMITED, *more, **options):
    flags = "--timeout=60", "--scheduler-name=default-scheduler", "--probe-port=0", *more
    with Server(folder / "log", plugin, api.kubeconfig(folder), *flags, **options) as server:
        server.wait_until_ready()
        made = Stage(api, server)
        made.folder = folder
        yield made
        assert "Traceback" not in server.log()


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with MockApi() as api, serving(api, tmp_path_factory.mktemp("watching")) as made:
        yield made


def error_of(connection):
    return json.load(connection.getresponse())["Error"]


def test_names_are_filtered_and_scored_by_the_watched_cluster(stage):
    empty, half, full = stage.node(), stage.node(), stage.node()
    for name in (half, full, full):
        stage.pod(on=name)
    result = stage.ask("filter", pod(), empty, half, full, "unknown")
    assert (result["NodeNames"], result["FailedNodes"]) == ([empty, half], {full: "has 2 pods"})
    assert list(result["FailedAndUnresolvableNodes"]) == ["unknown"]
    assert scores(stage.ask("score", pod(), empty, half)) == {empty: 3, half: 48}
    assert scores(stage.ask("prioritize", pod(), empty, half)) == {empty: 0, half: 5}
    whole = json.dumps({"Pod": pod(), "Nodes": {"items": [node(half)]}})
    assert "the scheduler sends whole nodes" in stage.server.post("filter", whole)[1]["Error"]

    foreign = pod() | {"spec": {"schedulerName": "other"}}
    assert stage.ask("filter", foreign, full)["NodeNames"] == [full]


def test_a_nominated_pod_counts_on_its_node_against_pods_of_no_higher_priority(stage):
    name, plain, urgent = stage.node(), stage.pod(), stage.pod()
    stage.pod(name)
    nominee = pod("nominee") | {"spec": {"priority": 5}, "status": {"nominatedNodeName": name}}
    urgent["spec"]["priority"] = 6
    stage.api.put("Pod", urgent), stage.api.put("Pod", nominee)
    stage.catch_up("Pod")
    assert stage.ask("filter", nominee, name)["NodeNames"] == [name]
    assert stage.ask("filter", urgent, name)["NodeNames"] == [name]
    assert stage.ask("filter", plain, name)["FailedNodes"] == {name: "has 2 pods"}

    stage.api.put("Pod", nominee | {"status": {}})
    until(lambda: stage.retries(plain))
    assert stage.ask("filter", plain, name)["NodeNames"] == [name]


def test_a_bind_runs_every_hook_and_writes_annotations_and_events(stage):
    name, the_pod = stage.node(), stage.pod(announce="")
    stage.ask("filter", the_pod, name)
    assert stage.bind(the_pod, name) == ""
    stage.settle()
    assert stage.hooks(the_pod) == ["reserve", "permit", "pre_bind", "post_bind"]
    seat = f"{the_pod['metadata']['name']} on {name}"
    binding = stage.api.written("binding")[-1]["metadata"]
    assert binding["uid"] == the_pod["metadata"]["uid"]
    assert binding["annotations"] == {"example.com/seat": seat}
    (event,) = until(lambda: stage.api.written("events"))
    assert (event["note"], event["regarding"]["uid"]) == (seat, binding["uid"])
    assert stage.pods_on(name) == 1


@pytest.mark.parametrize("how", ["refuse", "raise"])
@pytest.mark.parametrize("hook", ["reserve", "permit", "pre_bind"])
def test_a_refusal_or_an_error_gives_the_node_back(stage, hook, how):
    name, the_pod = stage.node(), stage.pod(**{how: hook})
    assert {"refuse": f"not at {hook}", "raise": "no good"}[how] in stage.bind(the_pod, name)
    stage.settle()
    assert stage.hooks(the_pod)[-2:] == [hook, "unreserve"]
    assert stage.hooks(the_pod).count("unreserve") == 1
    assert stage.pods_on(name) == 0


def test_only_a_pod_that_was_passed_for_that_node_is_bound(stage):
    asked, unasked, refused = stage.node(zone="a"), stage.node(zone="a"), stage.node(zone="b")
    the_pod, before = stage.pod(zone="a"), len(stage.api.written("binding"))
    assert "has not passed the pod" in stage.bind_unasked(the_pod, asked)
    assert stage.ask("filter", the_pod, asked, refused)["NodeNames"] == [asked]
    for name in (unasked, refused):
        assert f"has not passed the pod for node {name}" in stage.bind(the_pod, name)
    renamed = {"metadata": stage.pod()["metadata"] | {"uid": the_pod["metadata"]["uid"]}}
    assert "has not passed the pod" in stage.bind(renamed, asked)
    assert "has yet to reach the watch" in stage.bind(pod("made-up"), asked)
    assert len(stage.api.written("binding")) == before
    assert stage.bind(the_pod, asked) == ""


PICKY = """
from kubesched import FilterPlugin, PreBindPlugin, Status

class Plugin(FilterPlugin, PreBindPlugin):
    def filter(self, state, pod, node_info):
        return Status.unschedulable("in another zone") if pod.metadata.annotations else None

    def pre_bind(self, state, pod, node_name):
        return None
"""


@pytest.mark.parametrize("watches_pods", [True, False])
def test_a_request_cannot_pass_a_pod_off_as_another(tmp_path, watches_pods):
    (tmp_path / "picky.py").write_text(PICKY)
    plugin = LIMITED if watches_pods else tmp_path / "picky.py"
    with MockApi() as api, serving(api, tmp_path, plugin) as stage:
        name, real = stage.node(), stage.pod(zone="a")
        for version in ("", "1", "99999"):
            metadata = real["metadata"] | {"annotations": {}, "resourceVersion": version}
            for spec in ({}, {"schedulerName": "other"}):
                stage.ask("filter", {"metadata": metadata, "spec": spec}, name)
                assert "in another zone" in stage.bind(real, name)
        assert api.written("binding") == []
        assert stage.bind(stage.pod(), name) == ""


@pytest.mark.parametrize(("profile", "error"), [("other", ""), ("alien", "is not a profile")])
def test_a_pod_that_passes_untouched_is_bound_if_its_profile_is_the_schedulers(
    tmp_path, profile, error
):
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    config["profiles"] = [{"schedulerName": name} for name in ("default-scheduler", "other")]
    (tmp_path / "config").write_text(json.dumps(config))
    flag = f"--scheduler-config={tmp_path / 'config'}"
    with MockApi() as api, serving(api, tmp_path, LIMITED, flag) as stage:
        name, the_pod = stage.node(), pod() | {"spec": {"schedulerName": profile}}
        api.put("Pod", the_pod)
        assert "has not passed the pod" in stage.bind_unasked(the_pod, name)
        assert stage.ask("filter", the_pod, name)["NodeNames"] == [name]
        assert error in stage.bind(the_pod, name)
        assert (len(api.written("binding")), stage.hooks(the_pod)) == (0 if error else 1, [])


def test_the_next_pod_is_held_until_the_last_one_is_reserved(tmp_path):
    endless = {"holds.HOLD_SECONDS": 3600}
    with MockApi() as api, serving(api, tmp_path, constants=endless) as stage:
        server, name, last, following = stage.server, stage.node(), stage.pod(), stage.pod()
        stage.pod(on=name)
        assert stage.ask("filter", last, name)["NodeNames"] == [name]
        with closing(server.connect()) as early:
            early.request("POST", "/filter", args(following, [name]))
            until(lambda: server.metric("kubesched_requests_in_flight") == 1)
            assert stage.bind(last, name) == ""
            assert json.load(early.getresponse())["FailedNodes"] == {name: "has 2 pods"}
        assert server.metric("kubesched_hold_duration_seconds_count", result="placed") == 1


def test_late_binds_are_filtered_again(stage):
    name, pods = stage.node(), [stage.pod() for _ in range(4)]
    refused = stage.server.metric("kubesched_refused_binds_total")
    for each in pods:
        assert stage.ask("filter", each, name)["NodeNames"] == [name]
    with ThreadPoolExecutor(4) as pool:
        errors = sorted(pool.map(lambda each: stage.bind(each, name), pods))
    assert errors == ["", "", *[f"node {name} no longer fits: has 2 pods"] * 2]
    assert stage.server.metric("kubesched_refused_binds_total") == refused + 2


@pytest.mark.parametrize("ending", ["allow", "reject", "disconnect", "delete", "retry"])
def test_how_a_wait_at_permit_ends(stage, ending):
    name, other, held = stage.node(), stage.node(), stage.pod(wait="600")
    with stage.hold(held, name) as connection:
        assert stage.pods_on(name) == 1
        if ending == "delete":
            stage.api.delete("Pod", held)
        elif ending == "retry":
            stage.ask("filter", held, name)
        elif ending != "disconnect":
            assert stage.bind(stage.pod(**{ending: held["metadata"]["uid"]}), other) == ""
        if ending != "disconnect":
            assert bool(error_of(connection)) == (ending != "allow")
    stage.settle()
    assert stage.hooks(held)[-1] == ("post_bind" if ending == "allow" else "unreserve")
    assert stage.pods_on(name) == (ending == "allow")


def test_a_wait_times_out(stage):
    assert "after waiting 50ms at plugin" in stage.bind(stage.pod(wait="0.05"), stage.node())


def test_a_new_process_has_the_cluster_and_the_reservations(stage):
    name, held = stage.node(), stage.pod(wait="600")
    stage.pod(on=name)
    labels = {"api_version": "v1", "kind": "Pod", "watched_namespace": ""}
    lists = stage.server.metric("kubesched_watch_lists_total", **labels)
    with stage.hold(held, name) as connection:
        assert "exited with status 7" in stage.ask("filter", pod(do="crash"), name)["Error"]
        assert stage.pods_on(name) == 2
        assert stage.bind(stage.pod(allow=held["metadata"]["uid"]), stage.node()) == ""
        assert error_of(connection) == ""
    assert stage.server.metric("kubesched_watch_lists_total", **labels) == lists


def test_a_bind_that_the_api_server_refuses_or_does_not_confirm(stage):
    name, forbidden, unconfirmed = stage.node(), stage.pod(), stage.pod()
    stage.api.answers["binding"] = 403, 'User "x" cannot create resource "pods/binding"'
    assert "resources: [pods/binding], verbs: [create]}" in stage.bind(forbidden, name)
    stage.api.answers.clear()
    stage.api.lose_bind_answers = True
    assert "no answer from" in stage.bind(unconfirmed, name)
    stage.api.lose_bind_answers = False
    stage.settle()
    assert (stage.hooks(forbidden)[-1], stage.hooks(unconfirmed)[-1]) == ("unreserve", "post_bind")
    assert stage.pods_on(name) == 1


def test_a_plugin_that_never_waits_keeps_its_rule(tmp_path):
    with MockApi() as api, serving(api, tmp_path, LIMITED.with_name("seated.py")) as stage:
        name, (forbidden, first, late) = stage.node(), (stage.pod() for _ in range(3))
        api.answers["binding"] = 403, "not today"
        assert "not today" in stage.bind(forbidden, name)
        api.answers.clear()
        stage.settle()
        assert stage.hooks(forbidden)[:2] == ["reserve", "unreserve"]

        for each in (late, first):
            assert stage.ask("filter", each, name)["NodeNames"] == [name]
        assert stage.bind(first, name) == ""
        assert api.written("binding")[-1]["metadata"]["annotations"] == {"example.com/seat": name}
        assert stage.bind(late, name) == f"node {name} no longer fits: taken"
        until(lambda: stage.hooks(first) == ["reserve", "dropped"])


@pytest.mark.parametrize("pods", [[], None])
def test_a_node_without_victims_as_1_38_offers_it_gains_none(stage, pods):
    full = stage.node()
    stage.pod(on=full), stage.pod(on=full)
    body = {"Pod": pod(), "NodeNameToMetaVictims": {full: {"Pods": pods, "NumPDBViolations": 0}}}
    assert stage.server.post("preempt", json.dumps(body))[1] == {"NodeNameToMetaVictims": {}}


def test_preemption_keeps_the_nodes_that_pass_without_their_victims(stage):
    names = [stage.node(zone=zone) for zone in "aaab"]
    pods = {name: [{"UID": stage.pod(on=name)["metadata"]["uid"]} for _ in "12"] for name in names}
    victims = {
        name: {"Pods": pods[name][:number], "NumPDBViolations": 1}
        for name, number in zip(names, (2, 1, 0, 1), strict=True)
    }
    body = {"Pod": pod(zone="a", **{"most-victims": "1"}), "NodeNameToMetaVictims": victims}
    result = stage.server.post("preempt", json.dumps(body))[1]
    assert result == {"NodeNameToMetaVictims": {names[1]: victims[names[1]]}}
    assert stage.pods_on(names[1]) == 2


def test_a_rejected_pod_is_retried_once_after_any_number_of_changes(stage):
    def change():
        name = f"c{next(_numbers)}"
        stage.api.put("ConfigMap", {"metadata": {"name": name, "namespace": "default"}})

    name, rejected, later = stage.node(), stage.pod(zone="a"), stage.pod(zone="a")
    assert stage.ask("filter", rejected, name)["NodeNames"] == []
    change()
    until(lambda: stage.retries(rejected))
    # Pods are retried in order, so a second retry of the first pod would come before this one's.
    assert stage.ask("filter", later, name)["NodeNames"] == []
    for _ in range(20):
        change()
    until(lambda: stage.retries(later))
    assert len(stage.retries(rejected)) == 1


def test_a_new_server_reads_back_rejected_pods_and_the_nodes_of_unbound_volumes(tmp_path):
    refused = {"conditions": [{"type": "PodScheduled", "reason": "Unschedulable"}]}
    foreign = pod("foreign") | {"status": refused, "spec": {"schedulerName": "other"}}
    rejected, untried = pod("rejected") | {"status": refused}, pod("untried")
    volume = {"name": "v", "persistentVolumeClaim": {"claimName": "disk"}}
    stateful = pod("stateful") | {"spec": {"volumes": [volume]}}
    with MockApi() as api:
        api.put("Node", node("n1"))
        api.claims["disk"] = {"volume.kubernetes.io/selected-node": "n1"}
        for each in (foreign, untried, stateful, rejected):
            api.put("Pod", each)
        with serving(api, tmp_path, constants={"recovery._RESTORE_SECONDS": 3600}) as stage:
            until(lambda: stage.retries(rejected))
            assert len(api.written("status")) == 1
            assert stage.hooks(stateful) == [], "a standby's server ran hooks"
            assert stage.pods_on("n1") == 1
            assert stage.bind_unasked(stateful, "n1") == ""
            assert stage.hooks(stateful).count("reserve") == 1


def test_a_throttled_binding_is_tried_again_and_keeps_its_reservation(stage):
    name, the_pod = stage.node(), stage.pod()
    stage.api.hiccups["binding"] = [(429, 0)] * 9 + [(503, 0)]
    assert stage.bind(the_pod, name) == ""
    stage.settle()
    assert stage.hooks(the_pod) == ["reserve", "permit", "pre_bind", "post_bind"]


def test_a_wait_that_the_scheduler_cuts_short_is_named_with_both_times(stage):
    with stage.hold(stage.pod(wait="777"), stage.node()):
        pass
    stage.server.wait_for(r"for up to 777 s, but the scheduler hung up after \d+ s.*httpTimeout")
    stage.settle()


def test_a_node_that_a_replay_refuses_is_not_scored(stage):
    kept, filled, first = stage.node(), stage.node(), pod("first")
    assert stage.ask("filter", first, kept, filled)["NodeNames"] == [kept, filled]
    stage.ask("filter", pod("second"), kept, filled)
    for _ in range(2):
        stage.pod(on=filled)
    replays = stage.server.metric("kubesched_replays_total")
    assert scores(stage.ask("score", first, kept, filled)) == {kept: 3, filled: 0}
    assert stage.server.metric("kubesched_replays_total") == replays + 1


def test_a_kind_that_cannot_be_watched_is_named(stage):
    stage.api.unwatchable.add("ConfigMap")
    stage.api.hiccups["configmaps"] = [(410, None)]
    stage.api.disconnect()
    problem = b"ConfigMap of v1 cannot be watched, since the API server allows only get on it"
    until(lambda: problem in stage.server.send("GET", "/readyz")[1])
    stage.api.unwatchable.clear()
    stage.server.wait_until_ready()


def test_what_changed_during_a_gap_in_the_watch_is_found_with_a_new_token(stage):
    api, name = stage.api, stage.node()
    gone, held = stage.pod(on=name), stage.pod(wait="600")
    resumed = stage.server.log().count("the watch has resumed")
    with stage.hold(held, name) as connection:
        with api.changed:
            api.token = "second"
            (stage.folder / "token").write_text(api.token)
            api.disconnect()
            api.delete("Pod", gone)
            api.delete("Pod", held)
            api.compact()
        assert error_of(connection) == "the pod has been deleted"
    until(lambda: stage.server.log().count("the watch has resumed") == resumed + 3)
    stage.server.wait_until_ready()
    assert "too old" in stage.server.log()
    assert stage.pods_on(name) == 0


def test_nothing_is_decided_while_a_watch_is_broken(stage):
    name = stage.node()
    stage.api.answers["nodes"] = 410, "gone"
    stage.api.disconnect()
    until(lambda: stage.server.metric("kubesched_ready") == 0)
    assert stage.server.send("GET", "/readyz") == (503, b"the watch of Node is stale: gone\n")
    assert stage.server.send("GET", "/healthz")[0] == 200
    assert "is stale" in stage.ask("filter", pod(), name)["Error"]
    stage.api.answers.clear()
    stage.server.wait_until_ready()


@pytest.mark.parametrize("verb", ["filter", "score", "preempt", "bind"])
@pytest.mark.parametrize("body", ["", "{}", '{"Pod": 1, "NodeNames": [], "PodName": ".."}'])
def test_malformed_requests(stage, verb, body):
    assert stage.server.post(verb, body)[0] == 400


@pytest.mark.parametrize("verb", ["filter", "score"])
def test_names_that_are_not_text_are_malformed(stage, verb):
    status, answer = stage.server.post(verb, json.dumps({"Pod": pod(), "NodeNames": [1]}))
    assert (status, "Expected `str`" in answer["Error"]) == (400, True)


def test_the_probe_port_only_reads(stage):
    port = int(stage.server.wait_for(r'probes and metrics" host=127.0.0.1 port=(\d+)')[1])
    for method, path, status in (("GET", "/readyz", 200), ("POST", "/bind", 404)):
        with closing(stage.server.connect(port=port)) as connection:
            connection.request(method, path)
            assert connection.getresponse().status == status


def test_bind_is_not_served_beyond_loopback_without_client_certificates(stage):
    flags = f"--kubeconfig={stage.folder / 'kubeconfig'}", "--host=0.0.0.0"
    # The port is taken, so that it could not listen even if it tried.
    done = kubesched("serve", LIMITED, *flags, f"--port={stage.server.port}")
    assert done.status == 2
    assert "stay on loopback, or pass --client-ca-file" in done.err


def test_a_plural_that_differs_from_the_guess_is_named_with_its_fix(tmp_path, monkeypatch):
    monkeypatch.delitem(KINDS, "configmaps")
    monkeypatch.setitem(KINDS, "configmappen", "ConfigMap")
    with MockApi() as api, serving(api, tmp_path) as stage:
        assert r"add plural=\"configmappen\" to the Watch" in stage.server.log()


@pytest.mark.parametrize("text", [None, "", "[", "clusters: []", "{clusters: [], contexts: []}"])
def test_a_bad_kubeconfig(tmp_path, text):
    if text is not None:
        (tmp_path / "config").write_text(text)
    done = kubesched("serve", LIMITED, f"--kubeconfig={tmp_path / 'config'}")
    assert done.status == 2
    assert done.err.startswith(f"error: {tmp_path / 'config'}: ")
    assert "give a kubeconfig whose" in done.err
