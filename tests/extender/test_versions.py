"""The server applies the stock rules of the cluster's version, on a mock API server."""

from contextlib import contextmanager

import pytest

from kubesched_scheduler.stock import NEWEST
from support import examples, served
from support.extender import Server, args, until
from support.mock_api import MockApi

QUICK = {"versions.POLL_SECONDS": 0.05}


@contextmanager
def planning(folder, api, *flags):
    given = api.kubeconfig(folder), "--timeout=60", *flags
    with Server(folder / "log", examples.FOLDER / "gang", *given, constants=QUICK) as server:
        yield server


def is_planned(api, server, name):
    """Ask about a pod that needs a feature which the node does not declare, a rule from 1.36 on."""
    labels = {"example.com/gang": name, "example.com/gang-size": "1"}
    pod = served.pod(name, labels=labels, schedulerName="default-scheduler")
    rule = {"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [1]}}
    pod["spec"]["containers"][0] |= {"restartPolicy": "Never", "restartPolicyRules": [rule]}
    pod["metadata"] |= {"namespace": "default", "uid": name}
    api.put("Pod", pod)
    server.wait_until_ready()
    until(lambda: server.watched("Pod") == len(api.objects["Pod"]))
    return server.post("filter", args(pod, ["n"]))[1]["NodeNames"] == ["n"]


@pytest.mark.parametrize("flags", [(), ("--scheduler-name=default-scheduler",)])
def test_the_rules_follow_the_cluster_through_an_upgrade(tmp_path, flags):
    with MockApi() as api:
        api.version_of_kubernetes = "v1.34.3-eks-1"
        api.put("Node", served.node("n"))
        with planning(tmp_path, api, *flags) as server:
            assert is_planned(api, server, "before")
            assert "warning" not in server.log()
            api.version_of_kubernetes = "v1.99.0"
            until(lambda: server.metric("kubesched_plugin_restarts_total"))
            assert not is_planned(api, server, "after")
            assert server.log().count(f"not of 1.99, so it applies the rules of {NEWEST}") == 1


def test_a_server_that_starts_while_the_api_server_is_away_waits_for_the_version(tmp_path):
    with MockApi() as api:
        api.version_of_kubernetes, api.answers["version"] = "v1.34.3", (503, "away")
        api.put("Node", served.node("n"))
        with planning(tmp_path, api) as server:
            until(lambda: b"its version" in server.send("GET", "/readyz")[1])
            api.answers.clear()
            assert is_planned(api, server, "p")
