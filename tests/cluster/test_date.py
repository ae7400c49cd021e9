"""Upstream's scheduler has a false date, and places no pod by it."""

import pytest

from support import guests, stage, upstream
from support.cluster import failure_of, node_of

pytestmark = pytest.mark.upstream


def test_a_node_in_its_maintenance_window_gets_no_pod(cluster):
    binary, dated = upstream.scheduler(), guests.module("dated")
    down = stage.node("down")
    notes = {dated.SINCE: "2025-01-01T00:00Z", dated.UNTIL: "2999-01-01T00:00Z"}
    down["metadata"]["annotations"] = notes
    cluster.create_nodes([down])
    shared = guests.shared("dated:Window", "lowered")
    profile = stage.profile({"Window": (shared.path, shared.config())})
    with cluster.scheduler(stage.configuration(profile), binary) as scheduler:
        pod = scheduler.schedule([stage.pod("web")])["web"]
    assert node_of(pod) is None
    assert "run the plugin with `kubesched serve` (dated.py:" in failure_of(pod)
