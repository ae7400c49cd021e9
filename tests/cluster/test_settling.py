"""The real scheduler reports what `settle()` and `compare` go by, under the names they expect."""

import pytest

from kubesched.testing import Harness, make_node, make_pod
from kubesched_deploy.rehearsal import _settling
from kubesched_testing._real_cluster import RealCluster, control_plane
from support.cluster import program
from support.sources import plugin_file

pytestmark = pytest.mark.cluster


def test_settling_never_falls_back_on_a_pause(monkeypatch, tmp_path):
    for name in ("etcd", "kube-apiserver", "kube-scheduler"):
        program(name)
    monkeypatch.setattr(_settling, "_UNCOUNTED_PAUSE", float("inf"))
    node = make_node("a", allocatable={"cpu": 1})
    pods = [make_pod(name, requests={"cpu": 1}) for name in ("first", "second")]
    plugin = Harness(plugin_file(tmp_path, "FilterPlugin", "Pod"))
    with control_plane() as plane, RealCluster(plugin, plane) as cluster:
        cluster.add(node, pods[0])
        assert cluster.settle() == {"first": "a"}
        cluster.add(pods[1])
        assert cluster.settle() == {"first": "a", "second": None}
        cluster.delete("first")
        assert cluster.settle() == {"second": "a"}

        old = make_node("b", status={"nodeInfo": {"kubeletVersion": "v1.20.4"}})
        with pytest.warns(UserWarning, match=r"your cluster is of 1\.20"):
            cluster.add(old)
