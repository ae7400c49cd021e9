"""The usage history lives in the cluster, and so outlasts any server."""

import contextlib
import json

import pytest

from kubesched_extender.needs import GET_LEASE
from support import examples
from support.cluster import ApiError
from support.extender import until
from support.planned import Planned, pod
from support.served import Rig

pytestmark = pytest.mark.cluster

FAIR = examples.FOLDER / "fair_share"
NAMED = "--scheduler-name=default-scheduler"
OFTEN = {"history.PERIOD_SECONDS": 0.5}
MAPS = "/api/v1/namespaces/kube-system/configmaps"
HISTORY, COPY = f"{MAPS}/kube-scheduler-usage", f"{MAPS}/kube-scheduler-usage-damaged"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-scheduler"


@pytest.fixture
def stack(cluster):
    with contextlib.ExitStack() as made:
        yield made
    for path in (HISTORY, COPY, LEASE):
        with contextlib.suppress(ApiError):
            cluster.request("DELETE", path)


@pytest.fixture
def rig(cluster, tmp_path, stack):
    made = Planned(cluster, tmp_path, stack)
    made.rules = [GET_LEASE]
    made.ensure("v1", "Namespace", metadata={"name": "lab"})
    made.nodes(1)
    return made


def stored(rig):
    """Return the CPU seconds that the cluster has for the account `lab`."""
    with contextlib.suppress(ApiError):
        history = json.loads(rig.cluster.request("GET", HISTORY)["data"]["usage.json"])
        assert history["format"] == 1
        return history["accounts"].get("lab", {}).get("cpu", 0)
    return 0


def shown(server, name="usage", **labels):
    wanted = f"kubesched_account_{name}", {"account": "lab", **labels}
    return next((x.value for x in server.samples() if (x.name, x.labels) == wanted), 0)


def test_the_history_survives_kill_9_and_a_change_of_leader(rig, stack, tmp_path):
    config = rig.config(FAIR) | {"leaderElection": {"retryPeriod": "500ms"}}
    server = rig.serve(FAIR, NAMED, constants=OFTEN)
    leader = rig.schedule_with(config, elect=True)
    rig.add(pod("job", team="lab"), pod("huge", cpu=2, team="lab"))
    until(lambda: shown(server, "pods") == 1 and shown(server, "oldest_wait_seconds"))
    until(lambda: stored(rig) > 2)
    rig.delete("job", "huge")  # From here on, only the history knows that the job has run.
    until(lambda: not server.watched("Pod"))
    used = stored(rig) * 0.999

    server.kill_plugin()
    until(lambda: server.metric("kubesched_plugin_restarts_total"))
    server.wait_until_ready()
    version = rig.cluster.request("GET", HISTORY)["metadata"]["resourceVersion"]
    until(lambda: rig.cluster.request("GET", HISTORY)["metadata"]["resourceVersion"] != version)
    assert stored(rig) > used

    server.kill()
    server = rig.serve(FAIR, NAMED, constants=OFTEN)
    until(lambda: shown(server, resource="cpu") > used)

    other = Rig(rig.cluster, tmp_path, stack)
    other.rules = rig.rules
    standby = other.serve(FAIR, NAMED, constants=OFTEN)
    other.schedule_with(config | {"extenders": other.config(FAIR)["extenders"]}, elect=True)
    assert stored(rig) > used
    leader.__exit__(None, None, None)
    rig.cluster.request("DELETE", LEASE)
    until(lambda: shown(standby, resource="cpu") > used)
    assert stored(rig) > used


@pytest.mark.parametrize("text", ['{"format": 1, "at": 5, "accou', '{"format": 99}'])
def test_a_damaged_history_is_reported_and_kept_and_a_new_one_begins(rig, text):
    damaged = {"metadata": {"name": "kube-scheduler-usage"}, "data": {"usage.json": text}}
    rig.cluster.request("POST", MAPS, damaged)
    server = rig.serve(FAIR, constants=OFTEN)
    rig.schedule_with(rig.config(FAIR))
    rig.add(pod("job", team="lab"))
    server.wait_for("the usage history is damaged, and starts afresh; kube-scheduler-usage-damaged")
    rig.says("kube-scheduler-usage", "UsageDamaged")
    assert rig.cluster.request("GET", COPY)["data"] == damaged["data"]
    until(lambda: rig.cluster.request("GET", HISTORY)["data"] != damaged["data"] and stored(rig))
