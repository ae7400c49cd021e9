"""A refused sample, on a mock API server. tests/cluster has the same on the real scheduler."""

import json
from pathlib import Path

import pytest

from kubesched_extender.server.sampling import is_sample
from support.extender import Server, node, pod, until
from support.mock_api import MockApi

LIMITED = Path(__file__).parents[1] / "plugins" / "limited.py"
SAMPLE = [f"n{number}" for number in range(100)]
ROOM = {"status": {"allocatable": {"pods": "110"}}}


@pytest.mark.parametrize(
    ("shown", "nodes", "expected"),
    [(420, 1000, True), (500, 5000, True), (100, 101, True), (100, 100, False), (99, 900, False)],
)
def test_the_sizes_of_a_sample(shown, nodes, expected):
    assert is_sample(shown, nodes) == expected


def test_a_node_beyond_the_sample_is_nominated_and_then_another(tmp_path):
    def refuse(the_pod):
        """Return the status with which the pod is retried."""
        before = len(api.written("status"))
        body = json.dumps({"Pod": the_pod, "NodeNames": SAMPLE})
        assert server.post("filter", body)[1]["NodeNames"] == []
        return until(lambda: api.written("status")[before:])[0]["status"]

    def preemptible(the_pod):
        body = {"Pod": the_pod, "NodeNameToMetaVictims": {"tainted": {"Pods": []}}}
        return list(server.post("preempt", json.dumps(body))[1]["NodeNameToMetaVictims"])

    with MockApi() as api:
        for name in SAMPLE:
            api.put("Node", node(name, zone="b") | ROOM)
        for name in ("x", "y"):
            api.put("Node", node(name, zone="a") | ROOM)
        taints = {"spec": {"taints": [{"key": "k", "effect": "NoSchedule"}]}}
        api.put("Node", node("tainted", zone="a") | ROOM | taints)
        flags = api.kubeconfig(tmp_path), "--timeout=60"
        patient = {"sampling._PREEMPTION_SECONDS": 3600}
        with Server(tmp_path / "log", LIMITED, *flags, constants=patient) as server:
            server.wait_until_ready()
            picky = pod(zone="a")
            first = refuse(picky)
            assert preemptible(picky) == []
            second = refuse(picky | {"status": first})
            assert {each["nominatedNodeName"] for each in (first, second)} == {"x", "y"}

            # With no node left, the server takes its own nomination back.
            for name in ("x", "y"):
                api.delete("Node", node(name))
            until(lambda: server.watched("Node") == 101)
            assert refuse(picky | {"status": second})["nominatedNodeName"] is None
            assert preemptible(picky) == ["tainted"]
            assert preemptible(picky) == [], "a second preemption came before the first could show"

            # A preemption's nomination stays.
            preempting = pod("preempting", zone="a") | {"status": {"nominatedNodeName": "n1"}}
            api.put("Node", node("z", zone="a") | ROOM)
            until(lambda: server.watched("Node") == 102)
            server.post("filter", json.dumps({"Pod": preempting, "NodeNames": SAMPLE}))
            api.put("Node", node("n1", zone="c") | ROOM)
            patches = until(
                lambda: [p for p in api.written("status") if p["metadata"]["uid"] != "uid-web"]
            )
            assert "nominatedNodeName" not in patches[0]["status"]
