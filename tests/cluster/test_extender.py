"""The stock scheduler, set up by `kubesched config --extender`, calls `kubesched serve`."""

import json
import ssl
from contextlib import ExitStack

import pytest
import yaml

from support import examples, random_cluster, stage
from support.cluster import LOOPBACK, failure_of, node_of
from support.command import kubesched
from support.extender import Server, new_authority

pytestmark = pytest.mark.cluster

WEIGHT = 3


def watch(cluster):
    return f"--kubeconfig={cluster.kubeconfig()}"


def configuration(plugin, server, *flags):
    config = yaml.safe_load(kubesched("config", plugin, "--extender", server.url, *flags).out)
    # Only the served plugin may turn a node down, or score it.
    enabled = [{"name": "PrioritySort"}, {"name": "DefaultBinder"}]
    only = {"multiPoint": {"enabled": enabled, "disabled": [{"name": "*"}]}}
    config["profiles"][0]["plugins"] = only
    return config


def test_pods_are_bound_and_scored_as_run_predicts(cluster, tmp_path):
    plugin = examples.built("taint_toleration").core
    nodes, pods = random_cluster.generate(7, nodes=100, pods=200)
    nodes = cluster.create_nodes(nodes)
    with ExitStack() as stack:
        server = stack.enter_context(Server(tmp_path / "log", plugin, watch(cluster)))
        server.wait_until_ready()
        config = configuration(plugin, server, f"--weight={WEIGHT}")
        scheduler = stack.enter_context(cluster.scheduler(config))
        settled = scheduler.schedule(pods)
        logged, totals = scheduler.scores(), scheduler.totals()
        assert server.metric("kubesched_replays_total") == 0
    # The module also exports a do-nothing postfilter, which is not the author's.
    assert 'never run: events_to_register"' in server.log()

    for name, items in (("nodes", nodes), ("pods", pods)):
        (tmp_path / name).write_text(json.dumps({"kind": "List", "items": items}), encoding="utf-8")
    files = "--nodes", tmp_path / "nodes", "--pods", tmp_path / "pods"
    predicted = kubesched(
        "run", examples.FOLDER / "taint_toleration", *files, "--no-fit", "-o", "json"
    ).json
    assert len(predicted["pods"]) == len(settled) == 200
    seen, sizes = set(), set()
    for pod in predicted["pods"]:
        name = pod["name"]
        ours = {node: it["total"] for node, it in pod["nodes"].items() if it["feasible"]}
        assert ours[node_of(settled[name])] == max(ours.values())
        assert {node: by[server.url] for node, by in logged[name].items()} == ours
        assert totals[name] == {node: score * 10 * WEIGHT for node, score in ours.items()}
        seen.update(ours.values())
        sizes.add(len(ours))
    assert len(seen) > 3, "too dull a cluster"
    assert len(sizes) > 3, "too dull a cluster"


def test_reasons_and_errors_reach_the_pod_over_mutual_tls(cluster, tmp_path):
    authority = new_authority()
    authority.cert_pem.write_to_path(tmp_path / "ca")
    files = {}
    for owner in (LOOPBACK, "scheduler"):
        authority.issue_cert(owner).private_key_and_cert_chain_pem.write_to_path(tmp_path / owner)
        files[owner] = [f"--{part}-file={tmp_path / owner}" for part in ("cert", "key")]
    cluster.create_nodes([stage.node("n1"), stage.node("n2")])
    flags = *files[LOOPBACK], f"--client-ca-file={tmp_path / 'ca'}"
    plugin, client = examples.FOLDER / "zone", ssl.create_default_context(cafile=tmp_path / "ca")
    client.load_cert_chain(tmp_path / "scheduler")
    with Server(tmp_path / "log", plugin, watch(cluster), *flags) as server:
        server.wait_until_ready(tls=client)
        config = configuration(plugin, server, *files["scheduler"], f"--ca-file={tmp_path / 'ca'}")
        with cluster.scheduler(config) as scheduler:
            pods = [stage.pod("anywhere"), stage.pod("picky", {"example.com/zone": "a"})]
            settled = scheduler.schedule(pods)
        assert node_of(settled["anywhere"])
        assert "2 not in zone a" in failure_of(settled["picky"])

        config["extenders"][0]["nodeCacheCapable"] = False
        with cluster.scheduler(config) as scheduler:
            failure = failure_of(scheduler.schedule([stage.pod("whole")])["whole"])
        assert "the scheduler sends whole nodes" in failure
