"""The cluster view, from source, as a component and as a core module."""

import json
from pathlib import Path

import pytest

from kubesched import Code, Watch
from kubesched._runtime.watches import watches_of
from kubesched.testing import Harness, PluginFailure, Session, make_node, make_pod
from kubesched_build import wasm
from kubesched_extender.needs import Needs, Source
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.cycle import Cycle, Profile, filter_nodes
from kubesched_scheduler.plugins import Plugin, inspect_file, open_guest
from kubesched_testing._objects import cluster_of
from support import guests, shim
from support.command import kubesched
from support.watching import FORMS, built, config_map, guest_in

HERE = Path(__file__).parent
A, B = make_node("a"), make_node("b")
NAMES = "[each.metadata.name for each in node.pods]"


@pytest.fixture(scope="module", params=FORMS)
def start(request):
    guest = guest_in(request.param, HERE)

    def start(nodes=(A,), existing=(), objects=()):
        return Session(Plugin(guest), cluster_of(nodes, existing, objects))

    return start


def pod(name="new", **hooks):
    return make_pod(name, annotations=hooks)


def saw(result, hook="filter"):
    lines = [line.pairs for line in result.logs if line.message == "saw"]
    return [json.loads(pairs["value"]) for pairs in lines if pairs["hook"] == hook]


def test_a_node_has_its_unfinished_pods_and_those_just_placed(start):
    existing = [
        make_pod("running", node="a", requests={"cpu": "250m", "memory": "1Gi"}),
        make_pod("done", node="a", requests={"cpu": 9}, status={"phase": "Succeeded"}),
        make_pod("elsewhere", node="b", requests={"cpu": 9}),
    ]
    with start([A], existing) as session:
        session.schedule(make_pod("placed", requests={"cpu": 1, "example.com/gpu": 2}))
        asked = f"[{NAMES}, dict(node.requested), node.requested['none']]"
        assert saw(session.schedule(pod(filter=asked))) == [
            [["running", "placed"], {"cpu": "1250m", "memory": "1Gi", "example.com/gpu": "2"}, "0"]
        ]


def test_devices_are_counted_for_any_pod_of_the_cluster(start):
    request = {"name": "gpus", "exactly": {"deviceClassName": "gpu.example.com", "count": 2}}
    template = {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaimTemplate",
        "metadata": {"name": "two", "namespace": "default"},
        "spec": {"spec": {"devices": {"requests": [request]}}},
    }
    claims = [{"name": name, "resourceClaimTemplateName": "two"} for name in "ab"]
    old = make_pod("old", node="a", spec={"resourceClaims": claims})
    asked = "[dict(handle.devices(*node.pods)), handle.devices(pod)['gpu.example.com']]"
    with start([A], [old], [template]) as session:
        assert saw(session.filter(pod(filter=asked), A)) == [[{"gpu.example.com": 4}, 0]]
        session.filter(pod("keeps", filter="self.computed.extend(node.pods)"), A)
        session._cluster.delete(old._object)
        with pytest.raises(PluginFailure, match="the pod old, which has left the cluster"):
            session.filter(pod(filter="handle.devices(*self.computed)"), A)


def test_a_version_of_a_pod_is_decoded_once_and_its_requests_are_the_callers_own(start):
    existing = [make_pod(name, node="a", requests={"cpu": 1}) for name in ("same", "grows")]
    spoil = "[self.computed.append(x) or helpers.pod_requests(x).clear() for x in node.pods]"
    asked = (
        "{x.metadata.name: [any(x is y for y in self.computed), helpers.pod_requests(x)['cpu']]"
        " for x in node.pods}"
    )
    with start([A], existing) as session:
        session.filter(pod("first", filter=spoil), A)
        session._cluster.put(make_pod("grows", node="a", requests={"cpu": 2})._object)
        assert saw(session.filter(pod(filter=asked), A)) == [
            {"same": [True, "1"], "grows": [False, "2"]}
        ]


def test_a_pod_never_sees_itself(start):
    hooks = dict.fromkeys(("filter", "reserve", "permit"), f"[{NAMES}, len(node.requested)]")
    with start() as session:
        outcome = session.schedule(make_pod(node="a", annotations=hooks, requests={"cpu": 1}))
    assert [saw(outcome, hook) for hook in hooks] == [[[[], 0]]] * 3


def test_more_pods_than_the_guests_buffer_holds(start):
    existing = [make_pod(f"p{n}", node="a", annotations={"x": "y" * 9000}) for n in range(20)]
    with start([A], existing) as session:
        assert saw(session.schedule(pod(filter="len(node.pods)"))) == [20]


def test_preemption_changes_the_node_before_it_tells_the_plugin(start):
    victim, rival = make_pod("victim", node="a"), make_pod("rival")
    new = pod(filter=NAMES, add_pod=NAMES, remove_pod=NAMES)
    with start([A], [victim]) as session:
        assert saw(session.remove_pod(new, victim, A), "remove_pod") == [[]]
        assert saw(session.add_pod(new, rival, A), "add_pod") == [["rival"]]
        assert saw(session.filter(new, A)) == [["rival"]]


def test_objects_are_those_watched_and_follow_the_cluster(start):
    rack = {"apiVersion": "example.com/v1", "kind": "Rack", "metadata": {"name": "r1"}, "n": [1]}
    stranger = {**rack, "apiVersion": "other.example/v1", "metadata": {"name": "r2"}}
    objects = [config_map("spot", a="1"), config_map("hidden", "other"), rack, stranger]
    asked = "[dict(self.prices), dict(handle.objects('Rack')), 'other/hidden' in self.prices]"
    with start(objects=objects) as session:
        assert saw(session.filter(pod(filter=asked), A)) == [
            [{"prices/spot": objects[0]}, {"r1": rack}, False]
        ]
        session._cluster.put(ApiObject.plain(config_map("spot", a="2")))
        asked = "self.prices['prices/spot']['data']"
        assert saw(session.filter(pod(filter=asked), A)) == [{"a": "2"}]


def test_pods_and_nodes_are_objects_too(start):
    asked = "[handle.objects('Pod')['default/old']['spec']['nodeName'], [*handle.objects('Node')]]"
    with start([A, B], [make_pod("old", node="b")]) as session:
        assert saw(session.filter(pod(filter=asked), A)) == [["b", ["a", "b"]]]


@pytest.mark.parametrize(
    "change", ["['data'].update(a='2')", "['items'].append(1)", "['items'][0].clear()"]
)
def test_objects_are_read_only_and_a_copy_is_not(start, change):
    with start(objects=[config_map("spot") | {"items": [[1]]}]) as session:
        copied = f"copy.deepcopy(self.prices['prices/spot']){change}"
        assert saw(session.filter(pod(filter=copied), A)) == [None]
        with pytest.raises(PluginFailure, match="read-only"):
            session.filter(pod(filter=f"self.prices['prices/spot']{change}"), A)


def test_a_derived_value_lasts_until_the_node_or_its_pods_change(start):
    asked = "[node.cached(self.names), len(self.computed)]"
    with start([A, B]) as session:
        assert saw(session.schedule(pod("one", filter=asked))) == [[[], 1], [[], 2]]
        assert saw(session.schedule(pod("two", filter=asked))) == [[["one"], 3], [[], 3]]
        changed = make_node("b", labels={"new": "label"})
        assert saw(session.filter(pod("three", filter=asked), changed)) == [[[], 4]]


def test_a_value_derived_from_images_follows_the_other_nodes(tmp_path):
    (tmp_path / "plugin.py").write_text(
        "from kubesched import *\n"
        "CALLS = []\n"
        "def holders(node): return node.image_states['app:1'].num_nodes\n"
        "def nested(node): return node.cached(holders)\n"
        "def unrelated(node): return CALLS.append(1) or len(CALLS)\n"
        "class Plugin(FilterPlugin):\n"
        "    watches = [Node]\n"
        "    def filter(self, state, pod, node):\n"
        "        values = [node.cached(each) for each in (holders, nested, unrelated)]\n"
        "        return Status.unschedulable(str(values))\n"
    )
    images = {"images": [{"names": ["app:1"], "sizeBytes": 1}]}
    cluster = Store([shim.node("a", status=images)])

    def seen():
        cycle = Cycle(Profile.of(plugin), cluster, shim.pod())
        filter_nodes(cycle, ["a"])
        return cycle.refused["a"].reason

    with Plugin(open_guest(tmp_path)) as plugin:
        assert seen() == "[1, 1, 1]"
        for name in "bc":
            cluster.put(shim.node(name, status=images))
        assert seen() == "[3, 3, 1]"


def test_a_watch_may_name_its_plural_and_not_a_kind_that_has_no_watch():
    def declared(*watches):
        return watches_of(type("Plugin", (), {"watches": watches}))

    octopi = declared(Watch("zoo.example.com/v1", "Octopus", plural="octopi"))
    assert "octopi" in [rule.resource for rule in Needs(frozenset(), (Source(*octopi[0]),)).rules]
    with pytest.raises(ValueError, match="no API server can watch"):
        declared(Watch("metrics.k8s.io/v1beta1", "NodeMetrics"))
    with pytest.raises(ValueError, match="the plural 'Octopi'"):
        declared(Watch("zoo.example.com/v1", "Octopus", plural="Octopi"))


def test_derived_values_take_bounded_memory(start):
    many = "[node.cached(lambda _, n=n: n) for n in range(99)][-1]"
    sizes = "[len(handle._view._memos), max(len(m) for _, m in handle._view._memos.values())]"
    with start([]) as session:
        for number in range(30):
            node = make_node(f"n{number}")
            assert saw(session.filter(pod(filter=many), node)) == [98]
            session._cluster.delete(node._object)
        [(nodes, values)] = saw(session.filter(pod(filter=sizes), A))
    assert (nodes <= 4, values) == (True, 16)


def test_annotations_are_seen_at_once_and_dropped_with_the_reservation(start):
    look = pod("look", filter="[each.metadata.annotations.get('gpu') for each in node.pods]")
    first = pod("first", reserve="handle.annotate(pod, {'gpu': '3'})")
    with start() as session:
        session.reserve(first, A)
        assert saw(session.filter(look, A)) == [["3"]]
        session.unreserve(first, A)
        assert saw(session.filter(look, A)) == [[]]
        late = "handle.annotate(pod, {'b': pod.metadata.annotations['a']})"
        both = pod(permit="handle.annotate(pod, {'a': 'é'})", pre_bind=late)
        assert session.schedule(both).annotations == {"a": "é", "b": "é"}
        refused = pod("no", reserve=first.metadata.annotations["reserve"], permit="Status(2, 'no')")
        assert session.schedule(refused).annotations == {}


@pytest.mark.parametrize(
    ("hook", "source", "message"),
    [
        ("filter", "handle.annotate(pod, {'a': 'b'})", "only in reserve, permit and pre_bind"),
        ("post_bind", "handle.annotate(pod, {'a': 'b'})", "only in reserve, permit and pre_bind"),
        ("reserve", "handle.annotate(node.pods[0], {'a': 'b'})", "only the pod that the hook"),
        ("reserve", "handle.annotate(pod, {'a b': 'c'})", "'a b' is not an annotation's key"),
        ("reserve", "handle.annotate(pod, {'a': 1})", "the annotation a is a str, not int"),
        ("reserve", "handle.annotate(pod, {'a': 'x' * 2**18})", "at most 256 KiB"),
        ("filter", "handle.objects('configmaps')", 'as a manifest has it: "ConfigMap"'),
        ("filter", "handle.objects('Secret')", r'Rack"\), .*Pod, Watch\("v1", "Secret"\)\]`'),
    ],
)
def test_misuse_is_an_error_that_says_what_to_do(start, hook, source, message):
    existing = [make_pod("old", node="a")]
    with start([A], existing) as session, pytest.raises(PluginFailure, match=message):
        session.schedule(pod(**{hook: source}))


def test_waiting_pods_keep_their_room_and_their_state_until_allowed(start):
    def member(name, permit):
        reserve = "state.update(me=pod.metadata.name)"
        return pod(name, reserve=reserve, permit=permit, pre_bind="state['me']")._object

    allow = f"[{NAMES}, [handle.allow_waiting_pod(u) for u in [*handle.waiting_pods, 'none']]]"
    with start() as session:
        outcomes = session._schedule(
            [member("x", "wait"), member("y", "wait"), member("z", allow), member("late", "wait")]
        )
        assert [outcome.node for outcome in outcomes] == ["a", "a", "a", None]
        assert saw(outcomes[2], "permit") == [[["x", "y"], [True, True, False]]]
        assert [saw(outcome, "pre_bind") for outcome in outcomes] == [["x"], ["y"], ["z"], []]
        assert outcomes[3].status.code == Code.UNSCHEDULABLE
        runtime = "handle._view._in_hook.__self__"
        kept = pod(filter=f"[{NAMES}, len({runtime}._reserved)]")
        assert saw(session.filter(kept, A)) == [[["x", "y", "z"], 0]]
        assert session._plugin.instances == 1


@pytest.mark.slow
def test_only_a_plugin_with_watches_imports_the_view_and_upstreams_host_is_refused():
    def modules(path):
        return {each.module for each in wasm.Module(path.read_bytes()).imports}

    assert modules(built(HERE).core) - modules(guests.built().core) == {"kubesched:plugin/view"}
    assert "kubesched:plugin/view" not in inspect_file(guests.built().component).imports
    (problem,) = inspect_file(built(HERE).core).problems
    assert "run it with `kubesched serve`" in problem


@pytest.mark.slow
def test_the_commands_say_that_it_needs_serve(tmp_path):
    out = tmp_path / "view.wasm"
    assert (
        f"`kubesched serve {out} --kubeconfig FILE`" in kubesched("build", HERE, "--out", out).err
    )
    assert kubesched("inspect", out).status == 1
    refusal = kubesched("config", out)
    assert (refusal.status, refusal.out, "serve" in refusal.err) == (1, "", True)


def test_the_keywords_of_a_single_hook():
    plugin, asked = Harness(HERE), pod(filter=f"[{NAMES}, [*self.prices]]")
    call = plugin.filter(asked, A, existing=[make_pod("old", node="a")], objects=[config_map("x")])
    assert saw(call) == [[["old"], ["prices/x"]]]
    with pytest.raises(ValueError, match='has no node; pass it node="NAME"'):
        plugin.filter(asked, A, existing=[make_pod("old")])
    with pytest.raises(ValueError, match="an existing pod is also named 'new'"):
        plugin.filter(asked, A, existing=[make_pod("new", node="a")])
