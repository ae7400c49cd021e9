"""The stock rules follow the store: they answer as if they had read it afresh, but read little."""

import gc
import random
import weakref

import pytest
from hypothesis import settings

from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.manifests import from_manifest
from kubesched_scheduler.stock import KINDS, VERSIONS, Stock, _census, _memos, defaults
from support import full_cluster, stage


def objects_of(scenario):
    nodes = [from_manifest(each, "Node") for each in scenario.nodes]
    running = [from_manifest(each, "Pod") for each in scenario.running]
    pending = [from_manifest(each, "Pod") for each in scenario.pending]
    return nodes, [*map(ApiObject.plain, scenario.objects)], running, pending


def namespace(name, team):
    metadata = {"name": name, "labels": {"team": team}}
    return ApiObject.plain({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})


def answers(stock, pod, names):
    return stock.refusals(pod, names), stock.scores(pod, names), stock.undecided(pod)


def afresh(cluster, rules):
    others = [each for kind in KINDS for each in cluster.objects(*kind).values()]
    return Stock(Store([*cluster.nodes.values(), *cluster.pods.values(), *others]), rules)


@pytest.mark.parametrize("seed", range(max(12, settings().max_examples // 25)))
def test_any_run_of_changes_gives_the_answers_of_a_fresh_start(seed, monkeypatch):
    monkeypatch.setattr(_memos, "_MOST_MEMOS", 4096 if seed % 3 else 3)
    rng, rules = random.Random(seed), defaults(VERSIONS[seed % len(VERSIONS)])
    nodes, others, running, pending = objects_of(full_cluster.generate(seed, nodes=6, pods=30))
    later_nodes, later_others, _, _ = objects_of(full_cluster.generate(seed + 9, nodes=6))
    asked, spare = pending[:12], pending[12:]
    cluster = Store([*nodes, *others, *running])
    stock = Stock(cluster, rules)

    def somewhere():
        return rng.choice(spare).on_node(rng.choice(nodes).name)

    def compare():
        fresh, names = afresh(cluster, rules), list(cluster.nodes)
        for pod in rng.sample(asked, 3):
            assert answers(stock, pod, names) == answers(fresh, pod, names)

    changes = [
        lambda: cluster.put(somewhere()),
        lambda: cluster.delete(rng.choice([*spare, *running])),
        lambda: cluster.put(rng.choice([*nodes, *later_nodes])),
        lambda: cluster.delete(rng.choice(nodes[2:])),
        lambda: [cluster.put(each) for each in rng.sample(later_others, 10)],
        lambda: cluster.delete(rng.choice(others)),
        lambda: cluster.put(namespace("shop", rng.choice(("red", "blue")))),
    ]
    for _ in range(24):
        rng.choice(changes)()
        rng.choice(changes)()
        removed = rng.sample(list(cluster.pods.values()), 2)
        with cluster.suppose(added=[somewhere()], removed=removed):
            compare()
        compare()


def replica(name, node=None, app="web"):
    selector = {"matchLabels": {"app": app}}
    apart = [{"labelSelector": selector, "topologyKey": "host"}]
    spread = {"labelSelector": selector, "topologyKey": "host", "maxSkew": 1}
    manifest = stage.pod(
        name,
        affinity={"podAntiAffinity": {full_cluster.REQUIRED: apart}},
        topologySpreadConstraints=[spread | {"whenUnsatisfiable": "DoNotSchedule"}],
        volumes=[{"name": f"kube-api-access-{name}", "projected": {}}],
        nodeName=node,
    )
    manifest["metadata"]["labels"] = {"app": app}
    return from_manifest(manifest, "Pod")


def host(name):
    manifest = stage.node(name)
    manifest["metadata"]["labels"] = {"host": name}
    return from_manifest(manifest, "Node")


def test_after_the_first_cycle_only_the_nodes_that_changed_are_read(monkeypatch):
    names = [f"n{number}" for number in range(20)]
    running = [replica(f"old-{name}", name, app="old") for name in names]
    cluster = Store([*map(host, names), *running])
    stock = Stock(cluster)
    answers(stock, replica("first"), names)
    read, templates = set(), _census.Host.templates
    monkeypatch.setattr(_census.Host, "templates", lambda h: read.add(h.name) or templates(h))
    cluster.put(replica("first", "n3"))
    assert list(answers(stock, replica("second"), names)[0]) == ["n3"]
    assert answers(stock, replica("other", app="other"), names)[0] == {}
    assert read == {"n3"}


def test_counts_stay_right_after_many_nodes_have_come_and_gone():
    cluster = Store([host("a"), host("b"), replica("old", "a")])
    stock = Stock(cluster)
    assert list(stock.refusals(replica("new"), "ab")) == ["a"]
    cluster.put(replica("old", "b"))
    for name in map(str, range(120)):
        cluster.put(host(name))
        stock.undecided(replica("new"))
        cluster.delete(host(name))
    assert list(stock.refusals(replica("new"), "ab")) == ["b"]


def test_replicas_have_one_shape():
    shape = Stock(Store()).shape
    assert shape(replica("one")) == shape(replica("two")) != shape(replica("three", app="db"))


def test_a_store_is_not_kept_alive():
    cluster = Store([host("a")])
    Stock(cluster).refusals(replica("new"), "a")
    kept = weakref.ref(cluster)
    del cluster
    gc.collect()
    assert kept() is None
