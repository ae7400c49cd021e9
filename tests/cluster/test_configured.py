"""A scheduler does what the configuration from `kubesched config` is meant to say."""

import pytest
import yaml

from support import stage, upstream
from support.cluster import Exited, failure_of, node_of
from support.command import kubesched
from support.sources import plugin_file


@pytest.mark.cluster
def test_a_merged_file_with_an_old_lock_starts(cluster, tmp_path):
    old = stage.configuration({}) | {"leaderElection": {"resourceLock": "configmaps"}}
    (path := tmp_path / "old.yaml").write_text(yaml.safe_dump(old), "utf-8")
    with pytest.raises(Exited, match="resourceLock"), cluster.scheduler(old, elect=True):
        pass
    plugin = plugin_file(tmp_path, "ScorePlugin")
    done = kubesched("config", plugin, "--extender=http://127.0.0.1:1", "--merge", path)
    assert 'resourceLock was the text "configmaps", and is now "leases"' in done.err
    config = yaml.safe_load(done.out)
    config["leaderElection"]["resourceName"] = "merged"
    # With one node there is no scoring, so the extender is not called.
    cluster.create_nodes([stage.node("n1")])
    with cluster.scheduler(config, verbosity=2, elect=True) as scheduler:
        assert node_of(scheduler.schedule([stage.pod("web")])["web"]) == "n1"


@pytest.mark.upstream
def test_post_filter_runs_before_preemption(cluster, tmp_path):
    binary, module = upstream.scheduler(), tmp_path / "main.wasm"
    built = kubesched("build", plugin_file(tmp_path, "PostFilterPlugin"), "--out", module)
    assert built.status == 0, built.err
    config = yaml.safe_load(kubesched("config", module).out)
    config["profiles"].append({"schedulerName": "plain"})
    cluster.create_nodes([stage.node("n1", pods=1)])
    with cluster.scheduler(config, binary, verbosity=2) as scheduler:
        assert not stage.preempts(cluster, scheduler)
        pods = cluster.pods()
        assert "nobody is evicted" in failure_of(pods["urgent"])
        assert "deletionTimestamp" not in pods["victim"]["metadata"]
        # Without the plugin, the same pod does evict.
        cluster.request("DELETE", "/api/v1/namespaces/default/pods/urgent")
        other = stage.pod("other", priorityClassName="urgent", schedulerName="plain")
        assert scheduler.schedule([other])["other"]["status"]["nominatedNodeName"] == "n1"
