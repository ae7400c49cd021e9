"""Both guarantees of `keep_nodes`, in upstream's scheduler with its default plugins."""

from itertools import count

import pytest

from support import guests, stage, upstream
from support.cluster import failure_of, node_of
from support.stage import node, pod

pytestmark = pytest.mark.upstream

CHANGED = "has changed, so the pod will be tried again"


def configuration(**points):
    shared = guests.shared("keeping:Open", "lowered")
    return stage.configuration(stage.profile({"Open": (shared.path, shared.config())}, **points))


def affinity(*avoided, preferred=None):
    def term(operator, names):
        each = ({"key": "metadata.name", "operator": operator, "values": [n]} for n in names)
        return {"matchFields": list(each)}

    if preferred:
        terms = [{"weight": 100, "preference": term("In", [preferred])}]
        return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}
    selector = {"nodeSelectorTerms": [term("NotIn", avoided)]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": selector}}


class Scene:
    def __init__(self, cluster, scheduler):
        self.cluster, self.scheduler = cluster, scheduler
        self._numbers = count()

    def set_closed(self, names, closed):
        """Change the nodes, and wait until the scheduler knows."""
        updates = len(self.scheduler.entries("Update event for node")) + len(names)
        labels = {"closed": "yes" if closed else None}
        for name in names:
            self.cluster.request("PATCH", f"/api/v1/nodes/{name}", {"metadata": {"labels": labels}})
        self.scheduler.wait_for(
            lambda: len(self.scheduler.entries("Update event for node")) >= updates, "the nodes"
        )

    def place(self, copies=1, **spec):
        """Return the nodes of new pods, once all are bound."""
        pods = [pod(f"web-{next(self._numbers)}", **spec) for _ in range(copies)]
        names = [each["metadata"]["name"] for each in self.cluster.create_pods(pods)]

        def nodes():
            current = self.cluster.pods()
            found = {node_of(current[name]) for name in names}
            return None not in found and found

        return self.scheduler.wait_for(nodes, "the pods to be bound")

    def retried(self):
        return len({e["regarding"]["name"] for e in self._events() if CHANGED in e.get("note", "")})

    def _events(self):
        return self.cluster.request("GET", "/apis/events.k8s.io/v1/events")["items"]


def test_no_pod_of_a_burst_is_bound_to_a_node_that_has_closed(cluster):
    names = [f"n{number}" for number in range(150)]
    cluster.create_nodes(map(node, names))
    with cluster.scheduler(configuration(), upstream.scheduler(), 4) as scheduler:
        scene = Scene(cluster, scheduler)
        scene.place(20)
        scene.set_closed(names[5:], True)
        assert scene.place(100) <= set(names[:5])
        scheduler.wait_for(scene.retried, "a sign that nodes had been kept")


def test_no_pod_is_left_pending_or_evicted_because_of_an_old_node(cluster):
    """Preemption runs before the plugin's PostFilter here, which is the harder order."""
    cluster.create_nodes([node("a-first"), node("b-changing"), node("c-small", pods=1)])
    urgent = {"metadata": {"name": "keeps"}, "value": 1000}
    cluster.request("POST", "/apis/scheduling.k8s.io/v1/priorityclasses", urgent)
    # One at a time, the nodes are filtered in order, so all but the first may be old. The plugin
    # goes first, so that NodeAffinity can refuse a node that it has passed.
    config = configuration(filter={"enabled": [{"name": "Open"}]}) | {"parallelism": 1}
    only_small = affinity("a-first", "b-changing")
    with cluster.scheduler(config, upstream.scheduler(), 4) as scheduler:
        scene = Scene(cluster, scheduler)
        scene.place(affinity=affinity("c-small"))
        assert scene.place(affinity=only_small) == {"c-small"}

        # As it was kept, the full node would be worth an eviction.
        scene.set_closed(["c-small"], True)
        hopeless = pod("hopeless", affinity=only_small, priorityClassName="keeps")
        assert "1 closed" in failure_of(scheduler.schedule([hopeless])["hopeless"])
        cluster.request("DELETE", "/api/v1/namespaces/default/pods/hopeless")
        scene.set_closed(["c-small"], False)

        for retries, spec in ((2, {}), (4, {"priorityClassName": "keeps"})):
            scene.set_closed(["b-changing"], True)
            assert scene.place(affinity=affinity(preferred="b-changing")) == {"a-first"}
            scene.place()

            # As it was kept, the only node with room is closed.
            scene.set_closed(["b-changing"], False)
            assert scene.place(affinity=affinity("a-first"), **spec) == {"b-changing"}
            scheduler.wait_for(lambda wanted=retries: scene.retried() == wanted, "the retries")
            scene.place()
        assert "running RemovePod on PreFilter plugin" in scheduler.output()
    assert not any("deletionTimestamp" in each["metadata"] for each in cluster.pods().values())
